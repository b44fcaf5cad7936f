"""Word errors of whisper-tiny on the hard set, before and after denoising: python -P -m sordino.bench.word_errors DATA

It needs the `listen` extra, and fetches the model. Without -P, transformers takes our `kernels` for its own.
The recordings come with no text, so errors are counted against what the same model hears in the clean speech.
"""

import argparse
from pathlib import Path

import jiwer
import numpy as np
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from .peers import Audio, denoisers
from .quality import SCORE_RATE_HZ, evaluation_sets, output_of, resampled
from .tables import header, row

MODEL = "openai/whisper-tiny"
CLIPS_A_WINDOW = 4  # The model always works through 30 s.
MOST_TOKENS = 80
ROWS = "unprocessed", "sordino", "sordino --tracker spp", "RNNoise"


class Listener:
    def __init__(self) -> None:
        self._processor = WhisperProcessor.from_pretrained(MODEL)
        self._model = WhisperForConditionalGeneration.from_pretrained(MODEL)

    def texts(self, clips: list[Audio]) -> list[str]:
        windows = [np.concatenate(clips[n : n + CLIPS_A_WINDOW]) for n in range(0, len(clips), CLIPS_A_WINDOW)]
        features = self._processor(windows, sampling_rate=SCORE_RATE_HZ, return_tensors="pt").input_features
        tokens = self._model.generate(features, language="en", max_new_tokens=MOST_TOKENS)
        return [self._processor.tokenizer.normalize(text) for text in self._processor.batch_decode(tokens, True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    pairs, listener, known = evaluation_sets(parser.parse_args().data)["hard"], Listener(), denoisers()
    truths = listener.texts([resampled(clean, rate_hz, SCORE_RATE_HZ) for clean, _, rate_hz in pairs])
    words = np.array([len(truth.split()) for truth in truths])
    header("", f"errors in {words.sum()} words", "more than unprocessed, ± two standard errors")
    errors = {}
    for name in ROWS:
        heard = listener.texts([output_of(known[name], pair) for pair in pairs])
        errors[name] = words * [jiwer.wer(truth, text) for truth, text in zip(truths, heard, strict=True)]
        more = (errors[name] - errors[ROWS[0]]) / words.mean()
        spread = 2 * more.std(ddof=1) / np.sqrt(len(more))
        row(name, f"{errors[name].sum() / words.sum():.1%}", f"{100 * more.mean():+.1f} ± {100 * spread:.1f}")


if __name__ == "__main__":
    main()
