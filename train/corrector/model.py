"""The corrector in PyTorch, and the stems that its verdicts give."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sordino.kernels.harmonic.corrector import MOST_NEPERS, OUTPUTS, REST, TONES, TRUSTED, VERSION
from sordino.kernels.harmonic.evidence import BINS, COMMON_INPUTS, OWN_INPUTS
from sordino.kernels.network.shape import HIDDEN_UNITS

CENTRE, GAIN = 0.25, 4.0  # The inputs lie between 0 and 1. The export folds these into the first layer.
TRUST_MARGIN = 1.5  # In log odds. The Kalman filter follows real players better than it does sampled ones.


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.common, self.first = nn.Linear(COMMON_INPUTS, HIDDEN_UNITS), nn.Linear(OWN_INPUTS, HIDDEN_UNITS, False)
        self.second, self.last = nn.Linear(HIDDEN_UNITS, HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, OUTPUTS)

    def forward(
        self, common_inputs: Tensor, own_inputs: Tensor, shares: Tensor, tones: Tensor, mixture: Tensor
    ) -> Tensor:
        """Return each row's estimate, as (examples, rows)."""
        examples, rows = shares.nonzero(as_tuple=True)
        hidden = self.common(GAIN * (common_inputs.float() - CENTRE))[examples]
        hidden = hidden + self.first(GAIN * (own_inputs[examples, rows].float() - CENTRE))
        verdicts = self.last(self.second(hidden.relu()).relu()).clamp(-MOST_NEPERS, MOST_NEPERS)
        outputs = torch.zeros(*shares.shape, OUTPUTS).index_put((examples, rows), verdicts)
        kept, claims = outputs[..., TRUSTED].sigmoid() * tones, shares.log()
        given_up, rest = (tones - kept).sum(1, keepdim=True), mixture - tones.sum(1, keepdim=True)
        return (
            kept
            + (claims + outputs[..., TONES]).softmax(1) * given_up
            + (claims + outputs[..., REST]).softmax(1) * rest
        )

    @torch.no_grad()
    def export(self, path: Path) -> None:
        first_biases = self.common.bias - GAIN * CENTRE * (self.common.weight.sum(1) + self.first.weight.sum(1))
        arrays = {
            "common.weights": GAIN * self.common.weight,
            "common.biases": first_biases.repeat_interleave(BINS),
            "layers.first.weights": GAIN * self.first.weight,
        }
        for name, layer in (("second", self.second), ("last", self.last)):
            arrays |= {
                f"layers.{name}.weights": layer.weight,
                f"layers.{name}.biases": layer.bias.repeat_interleave(BINS),
            }
        arrays["layers.last.biases"].view(OUTPUTS, BINS)[TRUSTED] += TRUST_MARGIN
        np.savez_compressed(
            path, allow_pickle=False, version=VERSION, **{name: each.numpy() for name, each in arrays.items()}
        )
