"""Print the weights of `rt/tasks/speech/recognition.py`: a logistic regression of taught words against others."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tasks.speech.endpoints import Endpointer
from sordino.rt.tasks.speech.learning import clips_in, learn_words
from sordino.rt.tasks.speech.recognition import CONFIDENCE, Decoder, evidence_for
from sordino.rt.tasks.speech.sources import RATE_HZ, mono_blocks

ROUNDS, TAUGHT_WORDS, TAUGHT_CLIPS, TRIED_CLIPS = 12, 5, 15, 15
SLOT_FRAMES, ONSET_FRAMES, STEP_FRAMES = 40_000, 16_000, 160
LEVEL, SNRS_DB = 0.05, (10, 10, 35)
SPOKEN = 0.01  # The least power of a word's ends, against its loudest.


def read(path: Path) -> Floats:
    return np.concatenate([*mono_blocks(path, None, RATE_HZ)])


def halves(clip: Floats) -> list[Floats]:
    """Long words are too easily told apart, so each half serves as a word."""
    powers = clip[: len(clip) // STEP_FRAMES * STEP_FRAMES].reshape(-1, STEP_FRAMES).var(axis=1)
    first, last = STEP_FRAMES * np.flatnonzero(powers > SPOKEN * powers.max())[[0, -1]]
    word = clip[first : min(last + STEP_FRAMES, first + SLOT_FRAMES)]
    return [LEVEL * half / half.std() for half in np.array_split(word, 2)]


def trials(words: list[list[Floats]], noises: list[Path], random: Generator) -> Iterator[tuple[Doubles, bool]]:
    """Teach some words. For each sound that comes to the second look, yield its evidence and whether it is right."""
    order = [[clips[each] for each in random.permutation(len(clips))] for clips in words]
    taught = random.choice(len(words), TAUGHT_WORDS, replace=False)
    model = learn_words({str(word): order[word][:TAUGHT_CLIPS] for word in taught}, RATE_HZ)
    decoder = Decoder(model, None, None, 0.0)
    for word, clips in enumerate(order):
        for clip in clips[TAUGHT_CLIPS:][:TRIED_CLIPS]:
            audio = np.resize(read(noises[random.integers(len(noises))]), SLOT_FRAMES)
            audio *= LEVEL * 10 ** (-random.choice(SNRS_DB) / 20) / (audio.std() + 1e-9)
            audio[ONSET_FRAMES:][: len(clip)] += clip
            for utterance in Endpointer(RATE_HZ).feed(audio):
                heard = decoder.decode(utterance) if decoder.may_be_command(utterance) else []
                is_candidate = decoder.command_in(utterance, heard) and heard[0].confidence >= CONFIDENCE
                if is_candidate and (evidence := evidence_for(model, utterance.samples, None)) is not None:
                    yield evidence, heard[0].word == str(word)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.words", description=__doc__)
    parser.add_argument("words", type=Path, help="a sub-folder of clips for each word of three syllables or so")
    parser.add_argument("noises", type=Path, nargs="+")
    options, random = parser.parse_args(), np.random.default_rng(0)
    pairs = ([halves(read(path)) for path in paths] for paths in clips_in(options.words).values())
    words = [list(clips) for word in pairs for clips in zip(*word, strict=True)]
    noises = [path for folder in options.noises for path in audio_files_in(folder)]
    evidence, is_right = zip(*(each for _ in range(ROUNDS) for each in trials(words, noises, random)), strict=True)
    signed = np.where(is_right, 1, -1)[:, None] * np.c_[evidence, -np.ones(len(evidence))]
    fit = minimize(lambda weights: np.logaddexp(0, -signed @ weights).sum(), np.zeros(signed.shape[1]))
    print(f"{sum(is_right)} right of {len(is_right)}; weights {fit.x[:-1].round(2)}, even at {fit.x[-1]:.2f}")


if __name__ == "__main__":
    main()
