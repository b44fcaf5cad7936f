"""Train the separator's corrector, on one core."""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from sordino.rt.contract.midi import DRUM_CHANNEL
from sordino.train.corrector.examples import EXAMPLES_A_SCENE, Examples, backward_examples, forward_examples
from sordino.train.corrector.model import Model
from sordino.train.corrector.scenes import DRUM_KEYS, Stage
from sordino.train.notes import bank
from sordino.train.notes.additive import additive_piano, additive_voice
from sordino.train.notes.studio import Bank
from sordino.train.speech.corpus import Corpus
from sordino.train.speech.muon import Muon

KITS = 0, 8, 16, 24, 25, 32, 40
BATCH, PEAK_RATE = 2048, 6e-3
GOOD_ENOUGH = 0.01  # An error this far under a stem's power is not worth much more effort.


def build_stage(fonts: list[Path], speech: Path, random: Generator) -> Stage:
    def from_fonts(programs: dict[int, tuple[int, int]]) -> list[bank.Instrument]:
        return [instrument for font in fonts for instrument in bank.font_instruments(font, programs)]

    pianos = 6 * from_fonts(bank.PIANO_PROGRAMS) + [additive_piano(random) for _ in range(8)]
    held = 3 * from_fonts(bank.HELD_PROGRAMS) + [additive_voice(random) for _ in range(30)]
    held = [sorted(tones, key=lambda tone: tone.pitch) for tones in held]
    strokes = [(key, 100) for key in DRUM_KEYS]
    kits = [bank.font_notes(font, kit, strokes, DRUM_CHANNEL) for font in fonts for kit in KITS]
    return Stage(Bank(pianos, held, from_fonts(bank.PLUCKED_PROGRAMS), []), kits, Corpus(speech, bank.RATE_HZ), random)


def train(scenes: list[Examples], epochs: int) -> Model:
    """Raise the mean SDR: each stem's squared errors count by the inverse of their sum in the last epoch."""
    common, own, shares, tones, truths = (torch.from_numpy(np.concatenate(each)) for each in zip(*scenes, strict=True))
    powers = truths.abs().square().unflatten(0, (-1, EXAMPLES_A_SCENE)).sum(1)
    is_judged = powers > 0
    is_judged[:, -1] = False  # Nobody listens to the noise.
    model, errors, batches = Model(), 0.2 * powers, len(truths) // BATCH
    optimisers = (
        Muon(p for p in model.parameters() if p.ndim == 2),
        torch.optim.Adam(p for p in model.parameters() if p.ndim == 1),
    )
    for epoch in range(epochs):
        weights, errors = is_judged / (errors + GOOD_ENOUGH * powers + 1e-20), torch.zeros_like(errors)
        for step, batch in enumerate(torch.randperm(len(truths)).view(batches, BATCH), epoch * batches):
            truth, scene = truths[batch], batch // EXAMPLES_A_SCENE
            estimates = model(common[batch], own[batch], shares[batch], tones[batch], truth.sum(1, keepdim=True))
            error = torch.view_as_real(estimates - truth).square().sum(2)
            errors.index_add_(0, scene, error.detach())
            model.zero_grad()
            torch.autograd.backward((weights[scene] * error).sum())
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = PEAK_RATE * min((step + 1) / 100, 1 - step / (epochs * batches))
                optimiser.step()
        print(f"epoch {epoch + 1}: {mean_sdr_db(powers[is_judged], errors[is_judged]):.2f} dB", flush=True)
    return model


def mean_sdr_db(powers: Tensor, errors: Tensor) -> float:
    return float(10 * (powers / errors).log10().mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.corrector", description=__doc__)
    parser.add_argument("weights", type=Path, help="the .npz file to write")
    parser.add_argument("--font", type=Path, nargs="+", required=True, help="General MIDI sound fonts")
    parser.add_argument("--speech", type=Path, required=True, help="a folder like the speech network's `speech`")
    parser.add_argument("--backwards", action="store_true", help="for the backward pass of --offline")
    parser.add_argument("--scenes", type=int, default=400)
    parser.add_argument("--epochs", type=int, default=10)
    options, random = parser.parse_args(), np.random.default_rng(0)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    stage = build_stage(options.font, options.speech, random)
    examples_of = backward_examples if options.backwards else forward_examples
    scenes = [examples_of(stage.scene(), random) for _ in range(options.scenes)]
    train(scenes, options.epochs).export(options.weights)


if __name__ == "__main__":
    main()
