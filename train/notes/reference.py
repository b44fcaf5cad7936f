"""Store what PyTorch answers to a short clip, for the test that the kernel answers the same.

Run it whenever the shipped weights change: `python -m sordino.train.notes.reference CHECKPOINT FILE.npz`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from sordino.kernels.units import hz_of
from sordino.train.notes.__main__ import CHANCES
from sordino.train.notes.bank import RATE_HZ
from sordino.train.notes.examples import planes_of
from sordino.train.notes.model import NoteModel, stacked

KEPT_HOPS = [3, 20, 39]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    model = NoteModel()
    model.load_state_dict(torch.load(arguments.checkpoint)["model"])
    times = np.arange(RATE_HZ * 2 // 5) / RATE_HZ
    chord = sum(np.sin(2 * np.pi * h * hz_of(key, 0) * times) / h for key in (48, 64, 79) for h in range(1, 9))
    audio = (0.1 * chord * (times > 0.15) + np.random.default_rng(0).normal(0, 1e-3, len(times))).astype(np.float16)
    with torch.no_grad():
        outputs = model(stacked(planes_of(audio.astype(np.float32), RATE_HZ)[:, None]))[KEPT_HOPS, 0]
    outputs[..., CHANCES] = outputs[..., CHANCES].sigmoid()
    np.savez(arguments.output, audio=audio, rate_hz=RATE_HZ, hops=KEPT_HOPS, outputs=outputs.mT.numpy())


if __name__ == "__main__":
    main()
