"""Write a checkpoint's averaged weights as the product reads them, and what PyTorch makes of them, for the tests."""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch import Tensor, nn

from sordino.kernels.network.cells import SINGLES
from sordino.kernels.network.shape import ZONES
from sordino.kernels.network.treble import BANDS
from sordino.rt.demo import CLIP
from sordino.rt.plugins.speech_weights import FORMAT_VERSION, WEIGHTS_PATH
from sordino.train.speech.analysis import HOP_FRAMES, HOPS_PER_UPDATE, RATE_HZ, analyse
from sordino.train.speech.model import MUSIC_SCALE, TAP_SCALE, Model, new_state
from sordino.train.speech.treble import TrebleModel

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


def by_column(layer: nn.Linear, columns: int, scale: float = 1) -> tuple[Tensor, Tensor]:
    return scale * layer.weight, scale * layer.bias.repeat_interleave(columns)


def layers(model: Model, treble: TrebleModel) -> dict[str, tuple[Tensor, Tensor]]:
    """Return the weights and biases of each dense layer, by its place in the kernel's `NetworkEnhancer`."""
    return {
        "network.encode": (model.encode.weight, by_unit(model.zone_bias)),
        "network.gather": (by_unit(model.gather.weight.T).T, model.gather.bias),
        "network.whole.gates": gates(model.whole, 1),
        "network.spread": (by_unit(model.spread.weight), by_unit(model.spread.bias)),
        "network.mix": (model.mix.weight, torch.zeros_like(model.zone_bias)),
        "network.zone.gates": gates(model.zone, ZONES),
        "network.decode": (model.decode.weight, by_unit(model.slope_bias)),
        "filter.layers.first": (model.first.weight, model.bin_bias),
        "filter.layers.second": by_column(model.second, SINGLES),
        "filter.layers.last": by_column(model.last, SINGLES, TAP_SCALE),
        "treble.layers.first": (treble.first.weight, treble.band_bias.T.flatten()),
        "treble.layers.second": by_column(treble.second, BANDS),
        "treble.layers.last": by_column(treble.last, BANDS),
    }


def fields(model: Model, treble: TrebleModel) -> dict[str, Tensor]:
    tensors = {"network.music_biases": MUSIC_SCALE * by_unit(model.music_bias)}
    for name, (weights, biases) in layers(model, treble).items():
        tensors |= {f"{name}.weights": weights, f"{name}.biases": biases}
    return tensors


@torch.enable_grad()
def shipped_model() -> Model:
    """Undo the export. It only moves, repeats and scales numbers, so its gradient takes each back to its place."""
    model, stored = Model(), np.load(WEIGHTS_PATH)
    weights = list(model.parameters())
    for each in weights:
        nn.init.ones_(each)
    tensors = {name: each for name, each in fields(model, TrebleModel()).items() if each.requires_grad}
    outputs = list(tensors.values())
    sums = torch.autograd.grad(
        outputs, weights, [torch.tensor(stored[name]).float() for name in tensors], retain_graph=True
    )
    for each, total, scale in zip(weights, sums, torch.autograd.grad(outputs, weights, outputs), strict=True):
        each.data = (total / scale).contiguous()
    return model


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.speech.export", description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("treble", type=Path, nargs="?", help="left out, the treble's layers are untrained")
    options, model, treble = parser.parse_args(), Model().eval(), TrebleModel()
    model.load_state_dict(torch.load(options.checkpoint)["average"])
    if options.treble:
        treble.load_state_dict(torch.load(options.treble))
    arrays = {name: values.contiguous().half().numpy() for name, values in fields(model, treble).items()}
    np.savez(WEIGHTS_PATH, allow_pickle=False, version=FORMAT_VERSION, **arrays)

    clip, rate_hz = soundfile.read(CLIP, dtype="float32")
    heard = analyse(soxr.resample(clip, rate_hz, RATE_HZ)[None, :CHECK_FRAMES], [False])
    with torch.compiler.set_stance("force_eager"):
        shares, filtered, _ = shipped_model().eval()(heard, torch.ones(1), new_state(1))  # As it was rounded.
    hops = np.arange(0, len(shares), CHECK_EVERY_HOPS)
    np.savez_compressed(CHECK_PATH, hops=hops, shares=shares[hops, 0].numpy(), filtered=filtered[hops, 0].numpy())


if __name__ == "__main__":
    main()
