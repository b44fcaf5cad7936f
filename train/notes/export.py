"""Writes a model's weights in the form that the kernel reads."""

from pathlib import Path

import numpy as np
import torch

from sordino.kernels.pitch.network.wiring import VERSION
from sordino.rt.base.atomic import whole_or_nothing
from sordino.train.notes.model import INPUT_MEAN, NoteModel


def export(model: NoteModel, path: Path) -> None:
    state = model.state_dict()
    read = state["read.weight"]
    layers = {name: (state[f"{name}.weight"], state[f"{name}.bias"]) for name in ("live", "keep", "recall", "late")}
    layers["read"] = read, model.key_biases().detach() - INPUT_MEAN * read.sum(1, keepdim=True)
    layers["memory.gates"] = (
        torch.cat([state["memory.weight_ih_l0"], state["memory.weight_hh_l0"] / 2], 1),  # The state is doubled.
        state["memory.bias_ih_l0"] + state["memory.bias_hh_l0"],
    )
    for name in ("first_exchange", "second_exchange"):
        layers[f"{name}.tell"] = state[f"{name}.tell.weight"], state[f"{name}.tell.bias"]
        heard = torch.cat([state[f"{name}.hear.weight"], state[f"{name}.crowd.weight"]], 1)
        layers[f"{name}.hear"] = heard, state[f"{name}.crowd.bias"]
    arrays = {f"{name}.weights": weights.numpy() for name, (weights, _) in layers.items()}
    arrays |= {f"{name}.biases": biases.reshape(len(biases), -1).numpy() for name, (_, biases) in layers.items()}
    with whole_or_nothing(path) as partial:
        np.savez(partial, allow_pickle=False, version=VERSION, **arrays)
