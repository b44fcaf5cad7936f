"""The network in PyTorch. `kernels/network/layers.py` is the same network, one step at a time."""

from typing import TypeAlias

import torch
from torch import Tensor, nn

from sordino.kernels.network.features import SNR
from sordino.kernels.network.shape import FIRST_INPUT, INPUTS, SLOPES, WHOLE_UNITS, ZONE_CELLS, ZONE_UNITS, ZONES

State: TypeAlias = list[Tensor]  # The output and the cell of each LSTM, shaped (scenes, zones or 1, units).


def new_state(scenes: int) -> State:
    return [torch.zeros(scenes, *shape) for shape in 2 * [(1, WHOLE_UNITS)] + 2 * [(ZONES, ZONE_UNITS)]]


def recur(lstm: nn.LSTM, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """Run over (updates, scenes, zones, units), each zone by itself."""
    outputs, last = lstm(inputs.flatten(1, 2), tuple(part.flatten(0, 1)[None] for part in state))
    return outputs.view(inputs.shape), [part.detach().view(state[0].shape) for part in last]


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Linear(INPUTS * ZONE_CELLS, ZONE_UNITS, bias=False)
        self.zone_bias = nn.Parameter(0.1 * torch.randn(ZONES * ZONE_UNITS))
        self.gather = nn.Linear(ZONES * ZONE_UNITS, WHOLE_UNITS)
        self.whole = nn.LSTM(WHOLE_UNITS, WHOLE_UNITS)
        self.spread = nn.Linear(WHOLE_UNITS, ZONES * ZONE_UNITS)
        self.mix = nn.Linear(3 * ZONE_UNITS, ZONE_UNITS, bias=False)
        self.zone = nn.LSTM(ZONE_UNITS, ZONE_UNITS)
        self.decode = nn.Linear(2 * ZONE_UNITS, (SLOPES + 1) * ZONE_CELLS, bias=False)
        slopes = torch.zeros(ZONES, SLOPES + 1, ZONE_CELLS)
        slopes[:, SNR] = 2  # It starts as a soft gate on the SNR.
        self.slope_bias = nn.Parameter(slopes.flatten())

    def forward(self, features: Tensor, state: State) -> tuple[Tensor, State]:
        """Turn (updates, hops in each, scenes, zones, features, cells in each) into (hops, scenes, cells) shares."""
        encoded = (self.encode(features[:, 0, :, :, FIRST_INPUT:].flatten(3)) + self.zone_bias.view(ZONES, -1)).relu_()
        whole, whole_state = recur(self.whole, self.gather(encoded.flatten(2)).relu()[:, :, None], state[:2])
        padded = nn.functional.pad(encoded, (0, 0, 1, 1))
        near = torch.cat([padded[:, :, :-2], encoded, padded[:, :, 2:]], -1)
        mixed = (self.mix(near) + self.spread(whole).view(encoded.shape)).relu_()
        zone, zone_state = recur(self.zone, mixed, state[2:])
        decoded = self.decode(torch.cat([zone, mixed], -1)) + self.slope_bias.view(ZONES, -1)
        slopes, offsets = decoded.unflatten(-1, (-1, ZONE_CELLS))[:, None].split([SLOPES, 1], -2)
        odds = (slopes * features[..., :SLOPES, :]).sum(-2) + offsets.squeeze(-2)
        return odds.sigmoid().flatten(3).flatten(0, 1), whole_state + zone_state
