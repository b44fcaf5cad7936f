"""Write a checkpoint's averaged weights as the product reads them, and what PyTorch makes of them, for the tests."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor, nn

from sordino.kernels.network.shape import ZONES
from sordino.rt.demo import CLIP
from sordino.rt.plugins.speech_weights import FORMAT_VERSION, WEIGHTS_PATH
from sordino.train.speech.analysis import HOP_FRAMES, HOPS_PER_UPDATE, RATE_HZ, analyse
from sordino.train.speech.model import Model, new_state

CHECK_PATH = Path(__file__).parents[2] / "tests/data/network_shares.npz"
CHECK_FRAMES, CHECK_EVERY_HOPS = 200 * HOPS_PER_UPDATE * HOP_FRAMES, 13


def by_unit(values: Tensor) -> Tensor:
    """Reorder the first axis from zone after zone to unit after unit."""
    return values.unflatten(0, (ZONES, -1)).transpose(0, 1).flatten(0, 1)


def gates(lstm: nn.LSTM, zones: int) -> tuple[Tensor, Tensor]:
    from_inputs, from_outputs, *biases = lstm.parameters()
    factors = torch.tensor([1, 1, 2, 1]).repeat_interleave(lstm.hidden_size)
    weights = torch.cat([from_inputs, from_outputs], 1)
    return factors[:, None] * weights, (factors * (biases[0] + biases[1])).repeat_interleave(zones)


def layers(model: Model) -> dict[str, tuple[Tensor, Tensor]]:
    """Return the weights and biases of each dense layer, by its place in the kernel's `Network`."""
    return {
        "encode": (model.encode.weight, by_unit(model.zone_bias)),
        "gather": (by_unit(model.gather.weight.T).T, model.gather.bias),
        "whole.gates": gates(model.whole, 1),
        "spread": (by_unit(model.spread.weight), by_unit(model.spread.bias)),
        "mix": (model.mix.weight, torch.zeros_like(model.zone_bias)),
        "zone.gates": gates(model.zone, ZONES),
        "decode": (model.decode.weight, by_unit(model.slope_bias)),
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.speech.export", description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    model = Model()
    model.load_state_dict(torch.load(parser.parse_args().checkpoint)["average"])
    arrays = {"version": np.array(FORMAT_VERSION)}
    for name, (weights, biases) in layers(model).items():
        arrays |= {f"{name}.weights": weights.contiguous().numpy(), f"{name}.biases": biases.numpy()}
    np.savez(WEIGHTS_PATH, allow_pickle=False, **arrays)

    clip, rate_hz = soundfile.read(CLIP, dtype="float32")
    audio = soxr.resample(clip, rate_hz, RATE_HZ)[None, :CHECK_FRAMES]
    shares = model(analyse(audio, [False])[1], new_state(1))[0][:, 0].numpy()
    hops = np.arange(0, len(shares), CHECK_EVERY_HOPS)
    np.savez_compressed(CHECK_PATH, hops=hops, shares=shares[hops])


if __name__ == "__main__":
    main()
