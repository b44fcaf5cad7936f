"""Wang and Gales's experiment on spoken digits, with each speaker left out in turn. Prints Markdown.

    python -m bench.factorisation DIGITS NOISES

DIGITS holds WORD_SPEAKER_TAKE files at 8 kHz. NOISES holds recordings, one of which is kept for enrolment.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np

from sordino.kernels.adapt.gaussians import Array
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tasks.speech.model import WordModel, train_words
from sordino.rt.tasks.speech.recogniser import Recognition, SpeakerTransform, enrol, recognise
from sordino.rt.tools.evaluation.material import load_speech

from .spoken_digits import RATE_HZ, Clip, mixed, read_clips, strings_of, word_errors

SETS = {"A": "clean", "B": "noise", "C": "channel", "D": "noise, channel"}
NOISY = "BD"
COMBINATIONS = {"vts-mllr": "VTS-MLLR", "joint": "Joint"}
NONE, VTS, CONTROL = "no adaptation", "VTS", "Joint, another speaker's"
ENHANCED = "`denoise --tracker spp`, then batch MLLR"
FROZEN = "Joint, from noise"
ENROLMENT_TAKES, ENROLMENT_STRINGS = 5, 12
RESAMPLES = 2000
Voices: TypeAlias = dict[str, SpeakerTransform]


class Results:
    """A row for each system and string: errors, words, log-likelihood. Every system hears the same strings."""

    def __init__(self) -> None:
        self.rows: dict[str, list[tuple[int, int, float]]] = defaultdict(list)
        self.sets: list[str] = []
        self.speakers: list[str] = []

    def add(self, system: str, said: list[str], heard: Recognition) -> None:
        self.rows[system].append((word_errors(said, heard.text.split()), len(said), heard.log_likelihood))

    def of(self, system: str, sets: str) -> Array:
        return np.array(self.rows[system])[np.isin(self.sets, list(sets))]

    def error(self, system: str, sets: str, less: str | None = None) -> tuple[float, float, float]:
        """Return the word error in percent, or its paired difference, and a 95% bootstrap interval over strings."""
        errors, words, _ = self.of(system, sets).T
        if less:
            errors = errors - self.of(less, sets)[:, 0]
        draws = np.random.default_rng(0).integers(len(words), size=(RESAMPLES, len(words)))
        low, high = np.percentile(errors[draws].sum(axis=1) / words[draws].sum(axis=1), [2.5, 97.5])
        return 100 * errors.sum() / words.sum(), 100 * low, 100 * high


def systems(
    model: WordModel, audio: list[Array], frozen: Voices
) -> Iterator[tuple[str, list[Array], str, SpeakerTransform | None]]:
    yield NONE, audio, "none", None
    yield VTS, audio, "vts", None
    running = Chain(Denoise(tracker="spp")).render(np.concatenate(audio).astype(np.float32), RATE_HZ)
    enhanced = np.split(running, np.cumsum([len(each) for each in audio])[:-1])
    yield ENHANCED, enhanced, "mllr", enrol(model, enhanced, "mllr")
    for scheme, name in COMBINATIONS.items():
        yield f"{name}, batch", audio, scheme, enrol(model, audio, scheme)
    for name, voice in frozen.items():
        yield name, audio, voice.scheme, voice


def trained(clips: list[Clip]) -> WordModel:
    words = sorted({clip.word for clip in clips})
    return train_words({word: [clip.audio for clip in clips if clip.word == word] for word in words}, RATE_HZ)


def enrolments(model: WordModel, clips: list[Clip], noise: Array, snr_db: float, seed: int) -> Voices:
    strings = strings_of([c for c in clips if c.take < ENROLMENT_TAKES], ENROLMENT_STRINGS, np.random.default_rng(seed))
    return {
        f"{name}, from {place}": enrol(model, mixed(strings, sound, snr_db), scheme)
        for place, sound in (("clean", None), ("noise", noise))
        for scheme, name in COMBINATIONS.items()
    }


def run(clips: list[Clip], noises: dict[str, Array], options: argparse.Namespace) -> Results:
    results, random = Results(), np.random.default_rng(options.seed)
    others = [noise for name, noise in noises.items() if name != options.enrolment_noise]
    speakers = {name: [c for c in clips if c.speaker == name] for name in sorted({c.speaker for c in clips})}
    models = {name: trained([c for c in clips if c.speaker != name]) for name in speakers}
    voices = {
        name: enrolments(models[name], own, noises[options.enrolment_noise], options.snr_db, options.seed)
        for name, own in speakers.items()
    }
    for number, (name, own) in enumerate(speakers.items()):
        # The control is enrolled with this speaker's model, since a transform means nothing under another.
        other = list(speakers.values())[number - 1]
        control = enrolments(models[name], other, noises[options.enrolment_noise], options.snr_db, options.seed)
        frozen = voices[name] | {CONTROL: control[FROZEN]}
        for test_set in SETS:
            turn = number + len(speakers) // 2 * (test_set == "D")  # Each speaker meets other noises in B and D.
            for noise in others[turn % len(speakers) :: len(speakers)] if test_set in NOISY else [None]:
                strings = strings_of([c for c in own if c.take >= ENROLMENT_TAKES], options.strings, random)
                audio = mixed(strings, noise, options.snr_db, has_channel=test_set in "CD")
                results.sets += [test_set] * len(strings)
                results.speakers += [name] * len(strings)
                for system, heard, scheme, voice in systems(models[name], audio, frozen):
                    for string, each in zip(strings, heard, strict=True):
                        results.add(system, string.words, recognise(models[name], each, scheme, voice))
    return results


def matrix(results: Results) -> Iterator[str]:
    yield "| system | " + " | ".join(f"{key}: {name}" for key, name in SETS.items()) + " | B and D | log-likelihood |"
    yield "|---" * (len(SETS) + 3) + "|"
    for system in results.rows:
        cells = ["{:.1f} ({:.0f} to {:.0f})".format(*results.error(system, sets)) for sets in (*SETS, NOISY)]
        likelihood = "" if system == ENHANCED else f"{results.of(system, NOISY)[:, 2].mean():.1f}"
        yield f"| {system} | {' | '.join(cells)} | {likelihood} |"
    yield "| words | " + " | ".join(f"{results.of(VTS, sets)[:, 1].sum():.0f}" for sets in (*SETS, NOISY)) + " | |"
    yield "\n| speaker, B and D | " + " | ".join(shown := (NONE, VTS, FROZEN, CONTROL)) + " |\n" + "|---" * 5 + "|"
    for speaker in sorted(set(results.speakers)):
        own = (np.array(results.speakers) == speaker) & np.isin(results.sets, list(NOISY))
        totals = [np.array(results.rows[system])[own].sum(axis=0) for system in shown]
        yield f"| {speaker} | " + " | ".join(f"{100 * errors / words:.1f}" for errors, words, _ in totals) + " |"


CLOSE_POINTS = 3.0
FINDINGS = {
    "1. In batch mode both orders beat VTS, and the order hardly matters": [
        ("Joint, batch", "beats", VTS),
        ("VTS-MLLR, batch", "beats", VTS),
        ("Joint, batch", "is close to", "VTS-MLLR, batch"),
    ],
    "2. From clean speech, Joint helps in noise and VTS-MLLR harms": [
        ("Joint, from clean", "beats", VTS),
        (VTS, "beats", "VTS-MLLR, from clean"),
    ],
    "3. From noise, Joint does better still, and comes close to batch mode": [
        (FROZEN, "beats", "Joint, from clean"),
        (FROZEN, "is close to", "Joint, batch"),
    ],
    "4. Joint beats enhancement followed by MLLR": [("Joint, batch", "beats", ENHANCED)],
    "Ours: frozen Joint helps, by its order and by knowing the speaker": [
        (FROZEN, "beats", VTS),
        (FROZEN, "beats", "VTS-MLLR, from noise"),
        (FROZEN, "beats", CONTROL),
    ],
}


def verdicts(results: Results) -> Iterator[str]:
    """To beat, the whole interval of the difference must lie below zero; to be close, within `CLOSE_POINTS`."""
    yield "| finding | verdict | differences in word error, B and D |\n|---|---|---|"
    for finding, claims in FINDINGS.items():
        parts, held = [], []
        for system, relation, other in claims:
            difference, low, high = results.error(system, NOISY, less=other)
            held.append(high < 0 if relation == "beats" else max(-low, high) < CLOSE_POINTS)
            measured = f"{difference:+.1f} ({low:+.1f} to {high:+.1f})"
            parts.append(f"*{system}* {relation} *{other}*: {'yes' if held[-1] else 'no'}, {measured}")
        verdict = "holds" if all(held) else "holds in part" if any(held) else "not reproduced"
        yield f"| {finding} | {verdict} | {'<br>'.join(parts)} |"


def speed(clips: list[Clip], noise: Array, snr_db: float) -> str:
    own = [clip for clip in clips if clip.speaker == clips[0].speaker]
    model = trained([clip for clip in clips if clip.speaker != clips[0].speaker])
    audio = mixed(strings_of(own, ENROLMENT_STRINGS, np.random.default_rng(0)), noise, snr_db)
    audio_s, times_s = sum(map(len, audio)) / RATE_HZ, []
    for _ in range(3):
        began_s = time.process_time()
        voice = enrol(model, audio)
        enrolled_s = time.process_time()
        for each in audio:
            recognise(model, each, voice=voice)
        times_s.append((enrolled_s - began_s, time.process_time() - enrolled_s))
    enrolment_s, recognition_s = np.min(times_s, axis=0)
    return (
        f"Recognition with frozen Joint takes {recognition_s / audio_s:.4f} of real time, "
        f"and enrolment on {audio_s:.0f} s takes {enrolment_s:.2f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("digits", type=Path)
    parser.add_argument("noises", type=Path)
    parser.add_argument("--enrolment-noise", default="cafe", help="its file's name, without the ending")
    parser.add_argument("--snr-db", type=float, default=5.0)
    parser.add_argument("--strings", type=int, default=25, help="for each speaker, set and noise")
    parser.add_argument("--seed", type=int, default=2012)
    options = parser.parse_args()
    clips = read_clips(options.digits)
    noises = {path.stem: load_speech(path, RATE_HZ, 120 * RATE_HZ) for path in audio_files_in(options.noises)}
    results = run(clips, noises, options)
    print(*matrix(results), "", *verdicts(results), "", sep="\n")
    print(speed(clips, noises[options.enrolment_noise], options.snr_db))


if __name__ == "__main__":
    main()
