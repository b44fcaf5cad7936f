"""Code that is not safe on the audio thread is refused when it is loaded."""

import ctypes
import sys

import numba
import numpy as np
import pytest
from helpers import RATE
from toy_plugins import JobCounter

from sordino import Chain, SordinoError
from sordino.kernels.jit import Pointer
from sordino.rt.contract.plugin import Plugin

usleep = ctypes.windll.kernel32.Sleep if sys.platform == "win32" else ctypes.CDLL(None).usleep
usleep.argtypes, usleep.restype = [ctypes.c_uint], ctypes.c_int


@numba.njit
def sorted_first(samples):
    return np.sort(samples)[0]


@numba.njit
def python_float(value):
    with numba.objmode(result="float64"):
        result = float(repr(value))
    return result  # noqa: RET504


@numba.njit
def halved(value):
    return value / 2


class Allocates(Plugin):
    def process(self, block):
        block.output(0)[0] = np.zeros(block.frames)[0]


class AllocatesInAnExpression(Plugin):
    def process(self, block):
        block.output(0)[0] = (2 * block.input(0))[0]


class AllocatesInACallee(Plugin):
    def process(self, block):
        block.output(0)[0] = sorted_first(block.input(0))


class RunsPython(Plugin):
    def process(self, block):
        block.output(0)[0] = python_float(1.5)


class Prints(Plugin):
    def process(self, block):
        print(block.frames)


class Raises(Plugin):
    def process(self, block):
        if block.frames > 10:
            raise ValueError


class Sleeps(Plugin):
    def process(self, block):
        usleep(1)


class IndexesTooDeep(Plugin):
    def process(self, block):
        block.output(0)[0, 1] = 0


class Misspells(Plugin):
    def process(self, block):
        block.outptu(0)


class DoesNothing(Plugin):
    pass


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (Allocates, r"allocates memory \(.*test_refusal.py, line \d+\)"),
        (AllocatesInAnExpression, "allocates memory"),
        (AllocatesInACallee, "allocates memory"),
        (RunsPython, "takes the GIL"),
        (Prints, "takes the GIL"),
        (Raises, "raise an exception"),
        (Sleeps, "by its address"),
        (IndexesTooDeep, r"does not compile: there is no setitem\(array\(float32, 1d.*test_refusal.py, line \d+"),
        (Misspells, r"does not compile: .*outptu.*test_refusal.py, line \d+"),
        (DoesNothing, "needs process"),
    ],
)
def test_refusal_names_the_plugin_and_the_cause(plugin, cause):
    with pytest.raises(SordinoError, match=f"plugin {plugin.name} is refused.*{cause}") as refusal:
        Chain(plugin()).open(RATE)
    assert "\n" not in str(refusal.value)


def test_a_safe_numba_function_may_be_called():
    class Halves(Plugin):
        def process(self, block):
            for frame in range(block.frames):
                block.output(0)[frame] = halved(block.input(0)[frame])

    assert Chain(Halves()).render([3.0], RATE) == 1.5


def test_jobs_without_a_hop_are_refused():
    class Hopless(JobCounter):
        def layout(self, arena):
            pass

    with pytest.raises(SordinoError, match="jobs need a hop"):
        Chain(Hopless()).open(RATE)


def test_state_with_a_pointer_is_refused():
    class Points(Raises):
        other: Pointer[Raises]

    with pytest.raises(SordinoError, match="other is a pointer"):
        Chain(Points()).open(RATE)
