"""The network in PyTorch. `kernels/network` is the same network, one step at a time."""

from typing import TypeAlias

import torch
from torch import Tensor, nn

from sordino.kernels.network.cells import SINGLES
from sordino.kernels.network.features import SNR
from sordino.kernels.network.phases import TAPS
from sordino.kernels.network.shape import (
    FILTER_INPUTS,
    FIRST_INPUT,
    HIDDEN_UNITS,
    INPUTS,
    REACH,
    RULE_ROWS,
    SLOPES,
    WHOLE_UNITS,
    ZONE_CELLS,
    ZONE_UNITS,
    ZONES,
)
from sordino.train.speech.analysis import HOPS_PER_UPDATE, Analysis

TAP_SCALE = 0.25  # These two set how fast their layers learn.
MUSIC_SCALE = 4

State: TypeAlias = list[Tensor]  # The output and the cell of each LSTM, shaped (scenes, zones or 1, units).


def new_state(scenes: int) -> State:
    return [torch.zeros(scenes, *shape) for shape in 2 * [(1, WHOLE_UNITS)] + 2 * [(ZONES, ZONE_UNITS)]]


def rectified(x: Tensor) -> Tensor:
    """`relu`, without the mask of booleans that is slow when compiled."""
    return (x + x.abs()) / 2


def recur(lstm: nn.LSTM, inputs: Tensor, state: State) -> tuple[Tensor, State]:
    """Run over (updates, scenes, zones, units), each zone by itself."""
    outputs, last = lstm(inputs.flatten(1, 2), tuple(part.flatten(0, 1)[None] for part in state))
    return outputs.view(inputs.shape), [part.detach().view(state[0].shape) for part in last]


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Linear(INPUTS * ZONE_CELLS, ZONE_UNITS, bias=False)
        self.zone_bias = nn.Parameter(0.1 * torch.randn(ZONES * ZONE_UNITS))
        self.music_bias = nn.Parameter(torch.zeros(ZONES * ZONE_UNITS))
        self.gather = nn.Linear(ZONES * ZONE_UNITS, WHOLE_UNITS)
        self.whole = nn.LSTM(WHOLE_UNITS, WHOLE_UNITS)
        self.spread = nn.Linear(WHOLE_UNITS, ZONES * ZONE_UNITS)
        self.mix = nn.Linear(3 * ZONE_UNITS, ZONE_UNITS, bias=False)
        self.zone = nn.LSTM(ZONE_UNITS, ZONE_UNITS)
        self.decode = nn.Linear(2 * ZONE_UNITS, RULE_ROWS * ZONE_CELLS, bias=False)
        slopes = torch.zeros(ZONES, RULE_ROWS, ZONE_CELLS)
        slopes[:, SNR] = 2  # It starts as a soft gate on the SNR.
        self.slope_bias = nn.Parameter(slopes.flatten())
        self.first = nn.Linear(FILTER_INPUTS, HIDDEN_UNITS, bias=False)
        self.bin_bias = nn.Parameter(torch.zeros(SINGLES * HIDDEN_UNITS))
        self.second, self.last = nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, 2 * TAPS)
        for weights in self.last.parameters():  # The filter starts by changing nothing.
            nn.init.zeros_(weights)

    @property
    def precision(self) -> torch.dtype:
        """Training is quicker with short numbers. The product has full ones."""
        return torch.bfloat16 if self.training else torch.float32

    def rounding(self) -> torch.autocast:
        return torch.autocast("cpu", torch.bfloat16, enabled=self.training)

    def forward(self, heard: Analysis, keeps_music: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """Return the shares by cell, and the lowest bins as filtered but for their shares."""
        with self.rounding():
            whole, encoded = self.encoded(heard.features[::HOPS_PER_UPDATE], keeps_music)
        whole, whole_state = recur(self.whole, whole.float(), state[:2])
        with self.rounding():
            mixed = self.mixed(encoded, whole)
        zone, zone_state = recur(self.zone, mixed.float(), state[2:])
        with self.rounding():
            shares, filtered = self.decoded(zone, mixed, heard.features, heard.phases, heard.taps)
        return shares, filtered, whole_state + zone_state

    @torch.compile(dynamic=False)
    def encoded(self, features: Tensor, keeps_music: Tensor) -> tuple[Tensor, Tensor]:
        by_zone = features[:, :, FIRST_INPUT:].unflatten(-1, (ZONES, -1)).transpose(2, 3).flatten(3)
        biases = self.zone_bias + MUSIC_SCALE * keeps_music[:, None] * self.music_bias
        encoded = rectified(self.encode(by_zone) + biases.view(-1, ZONES, ZONE_UNITS).to(self.precision))
        return self.gather(encoded.flatten(2)).relu()[:, :, None], encoded

    @torch.compile(dynamic=False)
    def mixed(self, encoded: Tensor, whole: Tensor) -> Tensor:
        padded = nn.functional.pad(encoded, (0, 0, 1, 1))
        near = torch.cat([padded[:, :, :-2], encoded, padded[:, :, 2:]], -1)
        return rectified(self.mix(near) + self.spread(whole).view(encoded.shape))

    @torch.compile(dynamic=False)
    def decoded(
        self, zone: Tensor, mixed: Tensor, features: Tensor, phases: Tensor, taps: Tensor
    ) -> tuple[Tensor, Tensor]:
        decoded = self.decode(torch.cat([zone, mixed], -1)) + self.slope_bias.view(ZONES, -1)
        rule = decoded.unflatten(-1, (-1, ZONE_CELLS)).transpose(2, 3).flatten(3).repeat_interleave(HOPS_PER_UPDATE, 0)
        shares = ((rule[:, :, :SLOPES] * features[:, :, :SLOPES]).sum(2) + rule[:, :, SLOPES]).sigmoid()
        padded = nn.functional.pad(shares, (REACH, 0))
        near = [padded[:, :, None, start : start + SINGLES] for start in range(2 * REACH + 1)]
        rows = phases, features[..., :SINGLES], rule[:, :, SLOPES + 1 :, :SINGLES], *near
        inputs = torch.cat([each.to(self.precision).permute(2, 0, 1, 3) for each in rows])
        hidden = (self.first.weight @ inputs.flatten(1)).view(HIDDEN_UNITS, -1, SINGLES)
        ones = torch.ones(HIDDEN_UNITS, hidden.shape[1], 1)  # A product's gradient is quicker than a broadcast's.
        hidden = rectified(torch.baddbmm(hidden, ones, self.bin_bias.view(-1, 1, SINGLES))).flatten(1)
        hidden = rectified(self.second.weight @ hidden + self.second.bias[:, None].to(self.precision))
        factors = TAP_SCALE * (self.last.weight @ hidden + self.last.bias[:, None]).view(-1, *inputs.shape[1:])
        real, imaginary = taps[:, :, 0], taps[:, :, 1]
        for row in range(0, 2 * TAPS, 2):
            a, b, c, d = taps[:, :, row], taps[:, :, row + 1], factors[row], factors[row + 1]
            real, imaginary = real + a * c - b * d, imaginary + a * d + b * c
        return shares, torch.stack([real, imaginary], 2)
