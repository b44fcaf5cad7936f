"""Missed and false spoken commands, by the least confidence, and word errors in long recordings.

python -m bench.spoken_commands SPEECH PIANOS. SPEECH holds `digits`, `clean` and `noise`, and PIANOS FLAC files.
Each speaker's model knows the digits 0 to 4 from ten clips each. Sound goes through the listener's own steps.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.tasks.speech.endpoints import Endpointer
from sordino.rt.tasks.speech.learning import learn_words
from sordino.rt.tasks.speech.recogniser import HeardWord
from sordino.rt.tasks.speech.recognition import Decoder
from sordino.rt.tasks.speech.sources import RATE_HZ, Recording, mono_blocks

from .spoken_digits import RATE_HZ as DIGITS_HZ
from .spoken_digits import Clip, read_clips, word_errors

KNOWN, TRAINING_TAKES = "01234", 10
SLOT_S, ONSET_S = 2.5, 1.0  # A word is said in each slot.
ON_TIME_S = 0.5  # A command that starts further from the onset came from the noise.
CONFIDENCES = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9])
NOISES = {"quiet": ("office", 35), "car at 10 dB": ("car", 10), "cafe at 10 dB": ("cafe", 10)}
LONGEST_S = 30


def heard(recording: Recording, rate_hz: int | None = None) -> Floats:
    return np.concatenate([*mono_blocks(recording, rate_hz, RATE_HZ)])


def session(clips: Sequence[Clip], noise: Floats, snr_db: float) -> Floats:
    slots, onset = np.zeros((len(clips), round(SLOT_S * RATE_HZ)), np.float32), round(ONSET_S * RATE_HZ)
    for slot, clip in zip(slots, clips, strict=True):
        word = heard(clip.audio, DIGITS_HZ)[: len(slot) - onset]
        slot[onset : onset + len(word)] = 0.05 * word / word.std()
    return np.asarray(slots.ravel() + np.resize(noise, slots.size) * 0.05 * 10 ** (-snr_db / 20) / noise.std())


def commands(decoder: Decoder, audio: Floats) -> Iterator[HeardWord]:
    for utterance in Endpointer(RATE_HZ).feed(audio):
        if decoder.may_be_command(utterance) and (word := decoder.command_in(utterance, decoder.decode(utterance))):
            yield word


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("pianos", type=Path)
    options = parser.parse_args()
    other_sounds = {
        "read speech": options.speech / "clean",
        "noises": options.speech / "noise",
        "piano": options.pianos,
    }
    clips = read_clips(options.speech / "digits")
    speakers = sorted({clip.speaker for clip in clips})
    counts: dict[str, list[float]] = defaultdict(list)  # The confidence of each command, by the table's row.
    totals: dict[str, float] = defaultdict(float)
    errors, started_s, audio_s = dict.fromkeys(NOISES, 0), time.process_time(), 0.0
    for number, speaker in enumerate(speakers):
        own = [clip for clip in clips if clip.speaker == speaker]
        taught = {word: [c.audio for c in own if c.word == word and c.take < TRAINING_TAKES] for word in KNOWN}
        decoder = Decoder(learn_words(taught, DIGITS_HZ), None, None, 0.0)
        known = [clip for clip in own if clip.word in KNOWN and TRAINING_TAKES <= clip.take < 2 * TRAINING_TAKES]
        others = [clip for clip in own if clip.word not in KNOWN and clip.take < TRAINING_TAKES]
        for name, (noise_name, snr_db) in NOISES.items():
            noise = heard(options.speech / f"noise/{noise_name}.flac")
            audio = session(known, noise, snr_db)
            for word in commands(decoder, audio):
                slot, start_s = divmod(word.start_s, SLOT_S)
                is_right = word.word == known[int(slot)].word and abs(start_s - ONSET_S) < ON_TIME_S
                counts[f"{'obeyed' if is_right else 'mistaken'}, {name}"].append(word.confidence)
            words = [each.word for each in decoder.sure(decoder.all_words_in(audio, RATE_HZ))]
            errors[name] += word_errors([clip.word for clip in known], words)
            counts[f"other digits, {name}"] += [w.confidence for w in commands(decoder, session(others, noise, snr_db))]
            for row, said in (("obeyed", known), ("mistaken", known), ("other digits", others)):
                totals[f"{row}, {name}"] += len(said)
            audio_s += SLOT_S * (2 * len(known) + len(others))
        for name, folder in other_sounds.items():
            for path in sorted(folder.glob("*.flac"))[number % 2 :: 2]:
                audio = heard(path)[: LONGEST_S * RATE_HZ]
                counts[f"{name} (of seconds)"] += [word.confidence for word in commands(decoder, audio)]
                totals[f"{name} (of seconds)"] += len(audio) / RATE_HZ
                audio_s += len(audio) / RATE_HZ
    print(f"{'least confidence':28}{'of':>6}", *(f"{least:5}" for least in CONFIDENCES))
    for row, total in sorted(totals.items()):
        print(f"{row:28}{total:6.0f}", *(f"{(np.array(counts[row]) >= least).sum():5}" for least in CONFIDENCES))
    for name, count in errors.items():
        print(f"word errors in long recordings, {name}: {count / totals[f'obeyed, {name}']:.1%}")
    print(f"processor time, training included: {(time.process_time() - started_s) / audio_s:.2%} of the audio's length")


if __name__ == "__main__":
    main()
