"""Train the speech network, on one core. Run it again with the same checkpoint to go on from where it stopped."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sordino.train.speech.analysis import HOP_FRAMES, RATE_HZ, Analysis
from sordino.train.speech.corpus import read_corpora
from sordino.train.speech.export import shipped_model
from sordino.train.speech.loss import WEIGHTS, losses, synthesise
from sordino.train.speech.model import Model, State, new_state
from sordino.train.speech.muon import Muon
from sordino.train.speech.scenes import Mixer, Scenes

SCENES, PARTS, HELD_BATCHES = 16, 3, 3  # A scene is learnt in parts, each from the state that the last one left.
WARM_SHARE = 0.25  # Scenes that start in the state of the last one, as in a run of hours.
PEAK_RATE, WARM_UP_STEPS, COOLING_SHARE = 2e-3, 40, 0.85
AVERAGE_STEPS, SAVE_STEPS = 200, 300


@torch.compile(dynamic=False)
def judged(spectra: Tensor, shares: Tensor, filtered: Tensor, targets: Tensor) -> dict[str, Tensor]:
    return losses(synthesise(spectra, shares, filtered), targets[:, :-HOP_FRAMES])


def part_losses(model: Model, scenes: Scenes, state: State) -> Iterator[dict[str, Tensor]]:
    """Yield the terms of the loss for each part in turn, and move `state` on."""
    parts = *(each.chunk(PARTS) for each in scenes.heard), scenes.targets.chunk(PARTS, 1)
    for *arrays, targets in zip(*parts, strict=True):
        heard = Analysis(*arrays)
        shares, filtered, state[:] = model(heard, scenes.keeps_music, state)
        yield judged(heard.spectra, shares, filtered, targets)


def weighted(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum()


class Run:
    """Everything that a checkpoint holds."""

    def __init__(self, path: Path, model: Model) -> None:
        self.path, self.model, self.average = path, model, Model()
        self.muon = Muon(weights for weights in self.model.parameters() if weights.ndim == 2)
        self.adam = torch.optim.Adam(weights for weights in self.model.parameters() if weights.ndim == 1)
        self.steps, self.minutes = 0, 0.0
        if path.exists():
            saved = torch.load(path)
            self.steps, self.minutes = saved["steps"], saved["minutes"]
            for name in ("model", "average", "muon", "adam"):
                getattr(self, name).load_state_dict(saved[name])

    def save(self) -> None:
        saved = {name: getattr(self, name).state_dict() for name in ("model", "average", "muon", "adam")}
        torch.save(saved | {"steps": self.steps, "minutes": self.minutes}, self.path.with_suffix(".new"))
        self.path.with_suffix(".new").replace(self.path)

    def step(self, loss: Tensor, progress: float) -> None:
        self.steps += 1
        self.model.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, error_if_nonfinite=True)
        rate = PEAK_RATE * min(self.steps / WARM_UP_STEPS, 1, max((1 - progress) / COOLING_SHARE, 0.02))
        for optimiser in (self.muon, self.adam):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        for mean, weights in zip(self.average.parameters(), self.model.parameters(), strict=True):
            mean.data.lerp_(weights.data, 1 / min(self.steps, AVERAGE_STEPS))

    @torch.no_grad()
    def report(self, held: list[Scenes]) -> None:
        rows = [terms for scenes in held for terms in part_losses(self.average, scenes, new_state(SCENES))]
        means = {name: torch.stack([row[name] for row in rows]).mean() for name in WEIGHTS}
        terms = ", ".join(f"{name} {mean:.4f}" for name, mean in means.items())
        print(
            f"step {self.steps}, {self.minutes:.1f} min: loss on fixed scenes {weighted(means):.4f} ({terms})",
            flush=True,
        )


def train(run: Run, mixer: Mixer, held: list[Scenes], minutes: float) -> None:
    state, began_minutes = new_state(SCENES), time.process_time() / 60 - run.minutes
    while run.minutes < minutes:
        is_warm = torch.from_numpy(mixer.random.random((SCENES, 1, 1)) < WARM_SHARE)
        state = [part * is_warm for part in state]
        for terms in part_losses(run.model, mixer.batch(SCENES), state):
            run.step(weighted(terms), run.minutes / minutes)
        run.minutes = time.process_time() / 60 - began_minutes
        if run.steps % SAVE_STEPS == 0 or run.minutes >= minutes:
            run.save()
            run.report(held)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.speech", description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--minutes", type=float, default=60, help="of CPU time in all; the rate falls to match")
    parser.add_argument("--afresh", action="store_true", help="start from random weights, not the shipped ones")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(options.checkpoint, Model() if options.afresh or options.checkpoint.exists() else shipped_model())
    corpora = read_corpora(options.corpus, RATE_HZ)
    mixer = Mixer(corpora, np.random.default_rng(0))
    held = [mixer.batch(SCENES) for _ in range(HELD_BATCHES)]
    mixer = Mixer(corpora, np.random.default_rng(1 + run.steps))
    train(run, mixer, held, options.minutes)


if __name__ == "__main__":
    main()
