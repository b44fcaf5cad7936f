"""The statements that the compiler writes out by itself mean what they mean in Python."""

import itertools

import numpy as np
import pytest

from sordino.kernels.jit import Doubles, Floats, Matrix, Struct, f32
from sordino.rt.compiled.native import load_methods


class Probe(Struct):
    vector: Floats
    matrix: Matrix
    found: Doubles

    def cut(self, start: int, stop: int) -> None:
        for place, part in enumerate((self.vector[start:stop], self.vector[start:], self.vector[:stop])):
            self.found[2 * place], self.found[2 * place + 1] = len(part), part[0] if len(part) else -1

    def index(self, row: int, column: int) -> None:
        matrix, found = self.matrix, self.found
        matrix[row, column] += 100
        matrix[row][-1] = row
        found[0], found[1], found[-1] = matrix[row, column], matrix[row][column], matrix[row].size

    def compare(self, whole: int, real: float) -> None:
        found = self.found
        found[0], found[1], found[2] = max(whole, real), min(whole, real, 0), max(f32(real), f32(0.5))
        found[3], found[4], found[5] = whole // 2, whole % 2, real**2


@pytest.mark.parametrize(
    ("method", "firsts", "seconds"),
    [("cut", range(-7, 8), range(-7, 8)), ("index", range(-2, 2), range(-3, 3)), ("compare", (-3, 3), (-3.5, 0.25, 4))],
)
def test_compiled_and_interpreted_agree(method, firsts, seconds):
    function = load_methods(Probe, ["cut", "index", "compare"]).functions[method]
    for arguments in itertools.product(firsts, seconds):
        compiled, interpreted = (
            Probe(vector=np.arange(5), matrix=np.arange(6).reshape(2, 3), found=np.zeros(6)) for _ in range(2)
        )
        function(compiled.address, *arguments)
        getattr(interpreted, method)(*arguments)
        assert (compiled.found.tolist(), compiled.matrix.tolist()) == (
            interpreted.found.tolist(),
            interpreted.matrix.tolist(),
        )
