"""The network in PyTorch. `kernels/pitch/network/network.py` is the same one for inference."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sordino.kernels.pitch.features import BANDS, BANDS_PER_KEY, KEYS, PLANES
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.wiring import MEMORY, MESSAGE, TAPS, WIDTH

_BANDS_READ = BANDS_PER_KEY * np.arange(KEYS)[:, None] + TAPS[:, 1]
_PLACES = np.where((_BANDS_READ >= 0) & (_BANDS_READ < BANDS), TAPS[:, 0] * BANDS + _BANDS_READ, PLANES * BANDS)
INPUT_MEAN = 0.5  # Taken off for better conditioning, and folded into the bias on export.


def stacked(planes: NDArray[np.float32]) -> Tensor:
    """Turn (hops, clips, planes, bands) into (hops, clips, keys, taps), with zeros beyond the bands."""
    padded = np.pad(planes.reshape(*planes.shape[:2], -1), ((0, 0), (0, 0), (0, 1))) - np.float32(INPUT_MEAN)
    return torch.from_numpy(padded.take(_PLACES, axis=2, mode="wrap"))


class Shifts(torch.autograd.Function):
    """Joins copies that are shifted along an axis. Autograd would make a tensor of zeros for each."""

    @staticmethod
    def forward(context: Any, values: Tensor, axis: int, shifts: list[int]) -> Tensor:
        context.axis, context.shifts = axis, shifts
        reach, size = max(map(abs, shifts)), values.shape[axis]
        padded = nn.functional.pad(values, (0, 0) * (3 - axis) + (reach, reach))
        return torch.cat([padded.narrow(axis, reach + shift, size) for shift in shifts], 3)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        axis, parts = context.axis, gradients[0].chunk(len(context.shifts), 3)
        result = parts[0].new_zeros(parts[0].shape)
        for shift, part in zip(context.shifts, parts, strict=True):
            size = part.shape[axis] - abs(shift)
            result.narrow(axis, max(shift, 0), size).add_(part.narrow(axis, max(-shift, 0), size))
        return result, None, None


def shifted(values: Tensor, axis: int, shifts: list[int]) -> Tensor:
    result: Tensor = Shifts.apply(values, axis, shifts)
    return result


class Exchange(nn.Module):
    """Each key hears a short message from its relatives, and the mean message of all keys."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tell = nn.Linear(width, MESSAGE)
        self.hear = nn.Linear(MESSAGE * len(wiring.RELATIVES), width, bias=False)
        self.crowd = nn.Linear(MESSAGE, width)

    def forward(self, values: Tensor) -> Tensor:
        messages = self.tell(values).relu_()
        heard: Tensor = self.hear(shifted(messages, 2, wiring.RELATIVES.tolist()))
        return heard.add_(values).add_(self.crowd(messages.mean(2, keepdim=True))).relu_()


class NoteModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(len(TAPS), WIDTH, bias=False)
        self.register = nn.Parameter(torch.zeros(1, WIDTH, 12))  # A bias that changes smoothly over the keyboard.
        self.first_exchange = Exchange(WIDTH)
        self.memory = nn.LSTM(WIDTH, MEMORY)
        self.second_exchange = Exchange(MEMORY)
        self.live = nn.Linear(MEMORY, wiring.LIVE_OUTPUTS)
        self.keep = nn.Linear(MEMORY, MESSAGE)
        self.recall = nn.Linear(MESSAGE * len(wiring.LATE_AGES), MEMORY)
        self.late = nn.Linear(MEMORY, wiring.LATE_OUTPUTS)
        with torch.no_grad():
            self.read.weight *= 3
            self.live.bias[[wiring.STRUCK, wiring.HELD, wiring.SOUNDING]] = -3.5
            self.late.bias[[wiring.LATE_ONSET, wiring.LATE_SOUNDING]] = -3.5

    def key_biases(self) -> Tensor:
        biases: Tensor = nn.functional.interpolate(self.register, KEYS, mode="linear", align_corners=True)[0]
        return biases

    def forward(self, taps: Tensor) -> Tensor:
        """Return (hops, clips, keys, outputs): the live outputs and then the late ones, chances as logits."""
        values = self.first_exchange(self.read(taps).add_(self.key_biases().T.contiguous()).relu_())
        values = self.second_exchange(2 * self.memory(values.flatten(1, 2))[0].unflatten(1, taps.shape[1:3]))
        past = shifted(self.keep(values), 0, (-wiring.LATE_AGES).tolist())
        return torch.cat([self.live(values), self.late(self.recall(past).relu_())], 3)
