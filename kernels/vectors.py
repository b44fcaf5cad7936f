"""Small operations on arrays of float32, written so that they vectorise."""

from sordino.kernels.jit import Floats, f32, kernel
from sordino.kernels.jit.language import reduction
from sordino.kernels.jit.primitives import copy


@reduction
def total(values: Floats) -> f32:
    result = f32(0)
    for index in range(len(values)):
        result += values[index]
    return result


@reduction
def largest(values: Floats, at_least: f32) -> f32:
    for index in range(len(values)):
        at_least = values[index] if values[index] > at_least else at_least
    return at_least


@kernel
def fill(values: Floats, value: f32) -> None:
    for index in range(len(values)):
        values[index] = value


@kernel
def push(history: Floats, samples: Floats) -> None:
    """Append `samples`, and drop as many of the oldest."""
    copy(history[len(samples) :], history)
    copy(samples, history[len(history) - len(samples) :])


@kernel
def blur(values: Floats, result: Floats) -> None:
    """Average each value with its neighbours, by 1/4, 1/2, 1/4, mirrored at the ends."""
    last, middle, above, inner = len(values) - 1, values[1:], values[2:], result[1:]
    for index in range(last - 1):
        inner[index] = f32(0.5) * middle[index] + f32(0.25) * (values[index] + above[index])
    result[0], result[last] = f32(0.5) * (values[0] + values[1]), f32(0.5) * (values[last] + values[last - 1])


@kernel
def clamp(value: f32, low: f32, high: f32) -> f32:
    value = value if value > low else low
    return value if value < high else high


@reduction
def dot(first: Floats, second: Floats) -> f32:
    """Sum the products over the length of `first`."""
    result = f32(0)
    for index in range(len(first)):
        result += first[index] * second[index]
    return result


@kernel
def add_scaled(target: Floats, values: Floats, factor: f32) -> None:
    """Add over the length of `values`."""
    for index in range(len(values)):
        target[index] += factor * values[index]


@kernel
def divide(values: Floats, divisors: Floats, result: Floats) -> None:
    for index in range(len(result)):
        result[index] = values[index] / divisors[index]


@kernel
def raise_to_magnitudes(peaks: Floats, samples: Floats) -> None:
    """Make each of `peaks` at least as large as its sample's magnitude."""
    for index in range(len(peaks)):
        magnitude = abs(samples[index])
        peaks[index] = magnitude if magnitude > peaks[index] else peaks[index]


@kernel
def are_zeros(samples: Floats) -> bool:
    sounding = 0
    for index in range(len(samples)):
        sounding += samples[index] != 0
    return sounding == 0
