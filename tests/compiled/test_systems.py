"""As much of other systems as can be checked from any one of them."""

import ctypes
import math
import subprocess
import sys
import time

import llvmlite.binding as llvm
import numpy as np
import pytest
import soundfile
from helpers import RATE, ROOT, noise

from sordino import Chain, Gain, SpectralPlugin
from sordino.kernels.jit import i32
from sordino.kernels.jit.audit import CLOCK_CALLS, SLEEP_CALLS, UnsafeCode
from sordino.kernels.jit.primitives import monotonic_ns, sleep_us
from sordino.rt.base.system import c_library
from sordino.rt.compiled.native import load_functions
from sordino.rt.compiled.objects import object_code
from sordino.rt.compiled.unit import CompilationUnit
from sordino.rt.engine.callback import ENGINE_CALLS, run_engine
from sordino.rt.foreign.clap.instance import binary_of
from sordino.rt.foreign.clap.plugin import Clap
from sordino.rt.ui.terminal.keys import PAGE_DOWN, decode_windows_keys

ARM_LINUX = "aarch64-unknown-linux-gnu"
# Where an object's header names the processor, and what it says there. Windows loads ELF too, as llvmlite has it.
HEADERS = {
    ARM_LINUX: (18, b"\xb7\x00"),
    "arm64-apple-darwin23.0.0": (4, b"\x0c\x00\x00\x01"),
    "x86_64-pc-windows-msvc-elf": (18, b"\x3e\x00"),
}
POSIX_MODULES = "fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"
# These choose by `sys.platform` as they are imported, so they would take the POSIX branch here.
CHOOSE_ON_IMPORT = (
    "platformdirs",
    "sordino.rt.base.system",
    "sordino.rt.live.device_runner",
    "sordino.rt.ui.terminal.keys",
)
WITHOUT_POSIX = f"""
import ctypes, importlib, os, signal, sys
for name in {CHOOSE_ON_IMPORT}:
    importlib.import_module(name)
sys.modules.update(dict.fromkeys({POSIX_MODULES}))
for name in "fork getuid geteuid killpg mkfifo sched_getaffinity setsid statvfs sysconf".split():
    vars(os).pop(name, None)
for name in "SIGALRM SIGHUP SIGKILL SIGPIPE alarm setitimer".split():
    vars(signal).pop(name, None)
for name in sys.argv[1:]:
    importlib.import_module(name)
sys.exit(sys.modules["sordino.host"].main(["run", "gain db=-6", "in.wav", "-o", "out.wav"]))
"""


class Transforms(SpectralPlugin):
    def process_frame(self, block):
        pass


def time_after_a_nap() -> int:
    sleep_us(i32(2000))
    return monotonic_ns()


def exponential(x: float) -> float:
    return math.exp(x)


def machine_for(triple):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple).create_target_machine(opt=3, jit=True)


def is_for(triple, code):
    offset, mark = HEADERS[triple]
    return code[offset:].startswith(mark)


@pytest.mark.parametrize("triple", HEADERS)
def test_the_engine_compiles_and_passes_the_audit(triple):
    unit = CompilationUnit.of_functions(run_engine, time_after_a_nap, allowed=ENGINE_CALLS + SLEEP_CALLS)
    code = object_code(unit, machine_for(triple))
    assert is_for(triple, code)
    assert (b"QueryPerformanceCounter" in code, b"usleep" in code) == ("windows" in triple, "windows" not in triple)


def test_the_fft_compiles_for_arm():
    assert is_for(ARM_LINUX, object_code(CompilationUnit.of_methods(Transforms, ["process"]), machine_for(ARM_LINUX)))


def test_an_unknown_system_is_named():
    with pytest.raises(UnsafeCode, match="cannot be compiled for x86_64-unknown-haiku"):
        object_code(CompilationUnit.of_functions(time_after_a_nap), machine_for("x86_64-unknown-haiku"))


def test_compiled_code_reads_the_clock_that_python_stamps_events_with():
    nap = load_functions(time_after_a_nap, allowed=CLOCK_CALLS + SLEEP_CALLS).functions["time_after_a_nap"]
    assert time.perf_counter_ns() < nap() <= time.perf_counter_ns()


def test_compiled_code_calls_the_maths_of_pythons_c_library_whatever_else_is_on_offer():
    """numba offers its own functions in a run that compiles, and Windows has several C libraries in every run."""
    load_functions(time_after_a_nap, allowed=CLOCK_CALLS + SLEEP_CALLS)
    llvm.add_symbol("exp", ctypes.cast(c_library().cos, ctypes.c_void_p).value)
    assert load_functions(exponential).functions["exponential"](1.0) == math.e


def test_every_module_imports_and_a_file_job_runs_without_posix(tmp_path):
    paths = [ROOT / "host.py", *ROOT.glob("kernels/**/*.py"), *ROOT.glob("rt/**/*.py")]
    names = [".".join(("sordino", *path.relative_to(ROOT).with_suffix("").parts)) for path in paths]
    soundfile.write(tmp_path / "in.wav", noise(1000), RATE, "FLOAT")
    modules = [name.removesuffix(".__init__") for name in names]
    subprocess.run([sys.executable, "-c", WITHOUT_POSIX, *modules], cwd=tmp_path, check=True)
    heard, _ = soundfile.read(tmp_path / "out.wav", dtype="float32")
    assert np.array_equal(heard, Chain(Gain(db=-6)).render(noise(1000), RATE))


def test_windows_keys_become_the_same_characters():
    assert decode_windows_keys(b"q\xe0H\x00;\xe0Q\x84\r") == f"q↑{PAGE_DOWN}\r"


def test_a_macos_bundle_is_one_clap_source(tmp_path, monkeypatch):
    (inside := tmp_path / "Verb.clap/Contents/MacOS").mkdir(parents=True)
    (tmp_path / "Empty.clap").mkdir()
    for name in ("Helper", "Verb"):
        (inside / name).touch()
    monkeypatch.setenv("CLAP_PATH", str(tmp_path))
    assert [binary_of(path) for path in Clap.sources() if path.is_relative_to(tmp_path)] == [inside / "Verb"]
