"""Adam in the eigenbasis of each matrix's gradients: a reconstruction of the optimiser known as SOAP.

The matrices are tiny and the batches dear, so its cost does not show, and it needs far fewer steps than Adam.
"""

import torch
from torch import Tensor, nn

MOMENTUM, MEMORY, DECAY = 0.93, 0.98, 0.01
STEPS_A_BASIS = 10


class Soap:
    def __init__(self, model: nn.Module) -> None:
        self.parameters = list(model.parameters())
        self.states = [self._new_state(self._as_matrix(parameter)) for parameter in self.parameters]

    @staticmethod
    def _as_matrix(values: Tensor) -> Tensor:
        return values.detach().view(-1, values.shape[-1])

    @staticmethod
    def _new_state(matrix: Tensor) -> dict[str, Tensor]:
        state = {"mean": torch.zeros_like(matrix), "power": torch.zeros_like(matrix)}
        for side, size in zip(("left", "right"), matrix.shape, strict=True):
            state |= {side: torch.eye(size), f"{side}_moments": torch.zeros(size, size)}
        return state

    def step(self, step: int, rate: float) -> None:
        """Move the parameters against their gradients. Steps count from 1."""
        for parameter, state in zip(self.parameters, self.states, strict=True):
            assert parameter.grad is not None
            gradient, left, right = self._as_matrix(parameter.grad), state["left"], state["right"]
            state["mean"].lerp_(gradient, 1 - MOMENTUM)
            state["power"].lerp_((left.T @ gradient @ right) ** 2, 1 - MEMORY)
            spread = (state["power"] / (1 - MEMORY**step)).sqrt() + 1e-8
            move = (left.T @ state["mean"] @ right / (1 - MOMENTUM**step) / spread).clamp(-2, 2)
            self._as_matrix(parameter).mul_(1 - rate * DECAY).sub_(left @ move @ right.T, alpha=rate)
            for side, moments in (("left", gradient @ gradient.T), ("right", gradient.T @ gradient)):
                state[f"{side}_moments"].lerp_(moments, 1 - MEMORY)
            if step % STEPS_A_BASIS == 1:
                new_left, new_right = (
                    torch.linalg.eigh(state[f"{side}_moments"].double())[1].float() for side in ("left", "right")
                )
                state["power"] = (new_left.T @ left) ** 2 @ state["power"] @ (right.T @ new_right) ** 2
                state["left"], state["right"] = new_left, new_right
