"""Train one note network: `python -m sordino.train.notes --help`. Run the same command again to resume."""

import argparse
import time
from collections import deque
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.wiring import OUTPUTS
from sordino.rt.base.atomic import whole_or_nothing
from sordino.train.notes import bank
from sordino.train.notes.additive import additive_piano, additive_voice
from sordino.train.notes.examples import Example, example_of
from sordino.train.notes.export import export
from sordino.train.notes.model import NoteModel, stacked
from sordino.train.notes.noises import folder_recordings
from sordino.train.notes.soap import Soap
from sordino.train.notes.studio import HOPS, Bank, random_take

CROP_HOPS, CROPS, SETTLING_HOPS = 100, 4, 8
POOL_CLIPS, STEPS_A_CLIP, STEPS_A_SAVE = 300, 2, 100
LATE = wiring.LIVE_OUTPUTS
ONSETS = [wiring.STRUCK, LATE + wiring.LATE_ONSET]
CHANCES = [*ONSETS, wiring.HELD, wiring.SOUNDING, LATE + wiring.LATE_SOUNDING]
VELOCITIES = [wiring.VELOCITY, LATE + wiring.LATE_VELOCITY]
DETUNES = [wiring.DETUNE, LATE + wiring.LATE_DETUNE]
PIANO_SHARES = {"piano": 1.0, "ensemble": 0.15}
CHANCE_WEIGHTS = {"piano": (3.0, 3.0, 0.25, 0.15, 0.25), "ensemble": (0.4, 0.4, 0.3, 1.0, 1.0)}
VELOCITY_WEIGHTS = {"piano": 0.9, "ensemble": 0.15}
DETUNE_WEIGHTS = {"piano": 0.15, "ensemble": 1.6}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=PIANO_SHARES)
    parser.add_argument("checkpoint", type=Path, help="made or resumed; the weights go beside it, as .npz")
    parser.add_argument("--font", type=Path, nargs="+", required=True, help="General MIDI sound fonts")
    parser.add_argument("--pianos", type=Path, nargs="*", default=[], help="folders of notes named KEY-LAYER.flac")
    parser.add_argument("--voices", type=Path, nargs="*", default=[], help="the same, of instruments that hold a note")
    parser.add_argument("--noises", type=Path, nargs="*", default=[], help="folders of noise or speech, drawn equally")
    parser.add_argument("--steps", type=int, default=8000, help="in all; the rate of learning falls to 0 at the last")
    parser.add_argument("--rate", type=float, default=6e-3, help="the highest rate of learning")
    return parser.parse_args()


def load_bank(arguments: argparse.Namespace, rng: Generator) -> Bank:
    def from_fonts(programs: dict[int, tuple[int, int]]) -> list[bank.Instrument]:
        return [instrument for font in arguments.font for instrument in bank.font_instruments(font, programs)]

    def by_pitch(instruments: list[bank.Instrument]) -> list[bank.Instrument]:
        return [sorted(instrument, key=lambda tone: tone.pitch) for instrument in instruments]

    pianos = from_fonts(bank.PIANO_PROGRAMS) + [bank.folder_instrument(folder) for folder in arguments.pianos]
    noises = [folder_recordings(folder) for folder in arguments.noises]
    if arguments.kind == "piano":
        return Bank(5 * pianos + [additive_piano(rng) for _ in range(12)], [], [], noises)
    held = from_fonts(bank.HELD_PROGRAMS) + [bank.folder_instrument(folder) for folder in arguments.voices]
    voices = by_pitch(3 * held + [additive_voice(rng) for _ in range(60)])
    return Bank(pianos, voices, from_fonts(bank.PLUCKED_PROGRAMS), noises)


def random_batch(pool: deque[Example], rng: Generator) -> tuple[Tensor, Tensor]:
    starts = np.maximum(rng.integers(-70, HOPS - CROP_HOPS, CROPS), 0)  # How a stream begins needs learning too.
    crops = [(pool[rng.integers(len(pool))], start) for start in starts]
    planes = np.stack([example.planes[start : start + CROP_HOPS] for example, start in crops], 1, dtype=np.float32)
    targets = np.stack([example.targets[start : start + CROP_HOPS] for example, start in crops], 1, dtype=np.float32)
    targets[: wiring.LATE_LAG_HOPS + 4, starts > 0, :, LATE:] = targets[:SETTLING_HOPS, starts > 0] = np.nan
    return stacked(planes), torch.from_numpy(targets)


def losses(outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return each output's summed error a hop, and its gradient: cross-entropy for chances, Huber's for amounts."""
    is_chance = torch.zeros(OUTPUTS, dtype=torch.bool)
    is_chance[CHANCES] = True
    errors = (torch.where(is_chance, outputs.sigmoid(), outputs) - targets).nan_to_num_(0)
    slopes = torch.where(is_chance, errors, (5 * errors).clamp_(-1, 1))
    return (errors * slopes).flatten(0, 2).sum(0) / (CROP_HOPS * CROPS), slopes / (CROP_HOPS * CROPS)


def main() -> None:
    arguments = parse_arguments()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    model, first_step = NoteModel(), 0
    optimiser = Soap(model)
    if arguments.checkpoint.exists():
        saved = torch.load(arguments.checkpoint)
        model.load_state_dict(saved["model"])
        optimiser.states, first_step = saved["optimiser"], saved["step"]
    rng = np.random.default_rng(first_step)
    instruments, pool = load_bank(arguments, rng), deque[Example](maxlen=POOL_CLIPS)
    weights, errors = torch.full((OUTPUTS,), 0.15), torch.zeros(OUTPUTS)
    weights[CHANCES] = torch.tensor(CHANCE_WEIGHTS[arguments.kind])
    weights[DETUNES] = DETUNE_WEIGHTS[arguments.kind]
    weights[VELOCITIES] = VELOCITY_WEIGHTS[arguments.kind]
    for step in range(first_step + 1, arguments.steps + 1):
        for _ in range(max(step % STEPS_A_CLIP == 0, 30 - len(pool))):
            pool.append(example_of(random_take(rng, instruments, PIANO_SHARES[arguments.kind])))
        taps, targets = random_batch(pool, rng)
        outputs = model(taps)
        error, gradient = losses(outputs.detach(), targets)
        model.zero_grad()
        outputs.backward(gradient * weights)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 3)
        optimiser.step(step, arguments.rate * min(step / 50, 1, 1.5 * (1 - step / arguments.steps)))
        errors += error / STEPS_A_SAVE
        if step % STEPS_A_SAVE == 0 or step == arguments.steps:
            with whole_or_nothing(arguments.checkpoint) as partial:
                torch.save({"model": model.state_dict(), "optimiser": optimiser.states, "step": step}, partial)
            export(model, arguments.checkpoint.with_suffix(".npz"))
            print(f"step {step}, {time.process_time():.0f} s:", *(f"{error:.3f}" for error in errors), flush=True)
            errors.zero_()


if __name__ == "__main__":
    main()
