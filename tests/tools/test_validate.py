"""Every built-in passes, and a planted fault of each kind is caught."""

import sys

import numpy as np
import pytest
from helpers import BUILT_INS, messages, sordino

from sordino import Doubles, Plugin, copy, number
from sordino.kernels.jit.primitives import address_of, doubles_at
from sordino.rt.tools.validation.checks import CHECKS, Failure
from sordino.rt.tools.validation.validate import Verdict, validate

pytestmark = pytest.mark.slow

FILE = """\
import os
import numpy as np
from sordino import Floats, Plugin, copy
from sordino.kernels.jit.primitives import floats_at

class Planted(Plugin):
    table: Floats

    def layout(self, arena):
        self.table = arena.floats(8)

    def process(self, block):
        for channel in range(self.channels):
            copy(block.input(channel), block.output(channel))
        {}
"""
# Those that end or would harm a process, each with the check that catches it.
FATAL = {
    "block.output(0)[0] = np.ones(3)[0]": ("safe code", "allocates memory"),
    "print(block.frames)": ("safe code", "takes the GIL"),
    "self.table[min(block.frames, 8)] = 1": ("indices", "index 8 is outside an array of 8"),
    "while block.next_event(): self.table[block.event.data1 // 14] = 1": ("indices", "index 8 is outside"),
    "floats_at(8, 1)[0] = 1": ("buffers", f"it crashes: {'exception' if sys.platform == 'win32' else 'Segmentation'}"),
    "\nos._exit(3)": ("loads", "status 3"),
}


class Sound(Plugin):
    """A subclass plants its fault in `spoil`."""

    amount: float = number(1, 0, 2)
    memory: Doubles
    kept: int

    def layout(self, arena):
        self.memory = arena.doubles(1)

    def process(self, block):
        for channel in range(self.channels):
            self.pass_on(block.input(channel), block.output(channel))
        self.spoil(block, block.output(0))

    def pass_on(self, source, target):
        copy(source, target)

    def spoil(self, block, output):
        pass


class SkipsASample(Sound):
    def pass_on(self, source, target):
        copy(source[:-1], target)


class WritesItsInput(Sound):
    def spoil(self, block, output):
        block.input(0)[0] = 0


class HidesADelay(Sound):
    def spoil(self, block, output):
        for frame in range(block.frames):
            output[frame], self.memory[0] = self.memory[0], output[frame]


class CountsBlocks(Sound):
    def spoil(self, block, output):
        output[0] *= 0.999


class DividesBySilence(Sound):
    def spoil(self, block, output):
        output[0] /= output[0]


class DividesByItsParameter(Sound):
    def spoil(self, block, output):
        output[0] /= self.amount


class DividesByAController(Sound):
    def spoil(self, block, output):
        while block.next_event():
            if block.event.status == 0xB0:
                output[0] /= block.event.data2


class NeedsAHighRate(Sound):
    def spoil(self, block, output):
        output[0] *= np.sqrt(1 - 10_000 / self.rate_hz)


class ReadsTheEnginesClock(Sound):
    def spoil(self, block, output):
        output[0] *= block.start_frame < 4800


class KeepsAnAddress(Sound):
    def init(self):
        self.kept, self.memory[0] = address_of(self.memory), 0.5

    def spoil(self, block, output):
        output[0] *= doubles_at(self.kept, 1)[0]


class StallsOnce(Sound):
    def spoil(self, block, output):
        for _ in range(10_000_000 * (block.start_frame == 1280)):
            self.memory[0] = 1 / (1 + self.memory[0])


@pytest.mark.timeout(600)  # It compiles them all, with and without index checks.
def test_every_built_in_passes():
    for name, report in validate(BUILT_INS, 120).items():
        assert {check: finding for check, finding in report.items() if finding.verdict != Verdict.PASS} == {}, name


@pytest.mark.parametrize(
    ("plugin", "check", "message"),
    [
        (SkipsASample, "buffers", "frame 1023 of output channel 0"),
        (WritesItsInput, "buffers", "writes to its input"),
        (HidesADelay, "latency", "0 frames are declared, but 1 measured"),
        (CountsBlocks, "block size", "in blocks of 1 and"),
        (DividesBySilence, "hard input", "on silence"),
        (DividesByItsParameter, "extreme settings", "amount=0"),
        (DividesByAController, "any MIDI", "on every controller"),
        (NeedsAHighRate, "rates, channels", "at 8000 Hz"),
        (ReadsTheEnginesClock, "reset", "a reset plugin"),
        (KeepsAnAddress, "state round trip", "moved in memory"),
        (StallsOnce, "worst time", "of a stereo block"),
    ],
)
def test_a_planted_fault_is_caught(plugin, check, message):
    assert CHECKS[check](Sound())
    with pytest.raises(Failure, match=message):
        CHECKS[check](plugin())


def test_fatal_faults_are_reported_and_the_next_plugin_is_still_checked(tmp_path):
    paths = [tmp_path / f"planted{index}.py" for index in range(len(FATAL))]
    for path, line in zip(paths, FATAL, strict=True):
        path.write_text(FILE.format(line))
    reports = validate(map(str, paths), 60)
    for path, (check, message) in zip(paths, FATAL.values(), strict=True):
        report = reports[str(path)]
        assert [name for name, finding in report.items() if finding.verdict == Verdict.FAIL] == [check]
        assert message in report[check].detail
        assert (f"{path.name}, line 15" in report[check].detail) == (check in ("safe code", "indices"))


def test_a_hang_is_a_row_of_the_table_and_status_1(tmp_path):
    (tmp_path / "hangs.py").write_text(FILE.format("while block.frames: self.table[0] += 1"))
    result = sordino("validate", "hangs.py", "--timeout", 3, cwd=tmp_path)
    assert (result.returncode, messages(result)) == (1, ["sordino: hangs.py fails: buffers"])
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert rows[3:5] == ["buffers FAIL it hangs: no end after 3 s", "latency not run"]


def test_an_unknown_plugin_is_a_wrong_call():
    result = sordino("validate", "gian")
    assert (result.returncode, messages(result)) == (2, ["sordino: unknown plugin 'gian'; did you mean gain?"])


def test_a_plugin_that_takes_stereo_for_granted_is_told_so(tmp_path):
    (path := tmp_path / "stereo.py").write_text(FILE.format("block.output(1)[0] = 0"))
    assert "range(self.channels)" in validate([str(path)], 60)[str(path)]["indices"].detail
