"""The activation functions of the speech network and the note networks."""

from sordino.kernels.jit import Floats, f32, kernel
from sordino.kernels.spectral.fastmath import fast_exp


@kernel
def sigmoid(x: f32) -> f32:
    return f32(1) / (f32(1) + fast_exp(-x))


@kernel
def tanh(x: f32) -> f32:
    return f32(2) / (f32(1) + fast_exp(f32(-2) * x)) - f32(1)


@kernel
def squash(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = sigmoid(values[index])


@kernel
def rectify(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = max(values[index], f32(0))  # A condition would become a masked store, which is slow.
