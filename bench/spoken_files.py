"""Word errors of `recognize` on short recordings, with and without noise round the words. Prints Markdown.

    python -m bench.spoken_files DIGITS NOISES

The folders are those of bench/factorisation.py. Each speaker is left out in turn, and enrols in the first noise.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import sordino
from sordino.kernels.adapt.gaussians import Array
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tools.evaluation.material import load_speech

from .spoken_digits import EDGE_S, RATE_HZ, Clip, Spoken, mixed, read_clips, strings_of, word_errors

SNR_DB, ENROLMENT_TAKES, TESTED_WORDS = 5, 6, 72
EDGE_FRAMES = round(EDGE_S * RATE_HZ)
SCHEMES = "none", "vts", "vts-mllr", "joint"


def tested_sets(clips: list[Clip], random: np.random.Generator) -> dict[str, list[Spoken]]:
    alone = [clips[index] for index in random.permutation(len(clips))[:TESTED_WORDS]]
    padded = {
        "one digit": [Spoken([clip.word], np.pad(clip.audio, EDGE_FRAMES), len(clip.audio)) for clip in alone],
        "four digits": strings_of(clips, TESTED_WORDS // 4, random),
    }
    sets = {}
    for name, takes in padded.items():
        sets[f"{name}, in {EDGE_S:g} s of noise"] = takes
        sets[f"{name}, cut tight"] = [take._replace(audio=take.audio[EDGE_FRAMES:-EDGE_FRAMES]) for take in takes]
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", type=Path)
    parser.add_argument("noises", type=Path)
    options, random = parser.parse_args(), np.random.default_rng(0)
    clips = read_clips(options.digits)
    first, *others = (load_speech(path, RATE_HZ, 60 * RATE_HZ).astype(float) for path in audio_files_in(options.noises))
    speakers, errors = sorted({clip.speaker for clip in clips}), defaultdict[tuple[str, str], int](int)
    for speaker in speakers:
        own = [clip for clip in clips if clip.speaker == speaker]
        taught: defaultdict[str, list[Array]] = defaultdict(list)
        for clip in clips:
            taught[clip.word] += [clip.audio] * (clip.speaker != speaker)
        words = sordino.learn_words(taught, RATE_HZ)
        enrolled = [clip for clip in own if clip.take < ENROLMENT_TAKES]
        speech = mixed(strings_of(enrolled, len(enrolled) // 4, random), first, SNR_DB)
        profile = sordino.enroll(np.concatenate(speech), RATE_HZ, words=words)
        sets = tested_sets([clip for clip in own if clip.take >= ENROLMENT_TAKES], random)
        for name, takes in sets.items():
            for index, take in enumerate(takes):
                noise = others[index % len(others)]
                (audio,) = mixed([take], np.roll(noise, random.integers(len(noise))), SNR_DB)
                for scheme in SCHEMES:
                    voice = None if scheme in ("none", "vts") else profile
                    heard = sordino.recognize(audio, RATE_HZ, words=words, adapt=scheme, voice=voice)
                    errors[scheme, name] += word_errors(take.words, [each.word for each in heard])
    print(f"| `--adapt` | {' | '.join(sets)} |\n" + "|---" * (len(sets) + 1) + "|")
    for scheme in SCHEMES:
        print(f"| `{scheme}` |", *(f"{errors[scheme, name] / (TESTED_WORDS * len(speakers)):.0%} |" for name in sets))


if __name__ == "__main__":
    main()
