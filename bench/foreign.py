"""Hosting of other people's plugins: `python -m bench.foreign [load] [equal] [overhead] [listing]`."""

import faulthandler
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from sordino import Chain
from sordino.rt.base.errors import SordinoError
from sordino.rt.engine.hosted.open_plugins import OPEN_PLUGINS
from sordino.rt.foreign.base import Foreign, plugin_class
from sordino.rt.foreign.catalog import find_foreign, format_class, installed
from sordino.rt.foreign.description import Entry

RATE_HZ = 48_000
FORMATS = "ladspa", "lv2"
NOISE = np.random.default_rng(0).normal(0, 0.1, (4800, 2)).astype(np.float32)
COMPARED = (
    "mda/Overdrive", "mda/Delay", "mda/Ambience", "mda/Dynamics", "mda/Bandisto", "mda/DeEss",
    "darc#stereo", "compressor_stereo", "para_equalizer_x16_stereo",
)  # fmt: skip


def try_plugin(format: str, entry: Entry) -> str:
    try:
        plugin = plugin_class(format_class(format), format_class(format).describe(*entry[:2]), entry.key, "tried")()
        for audio in (NOISE, NOISE[:, 0]):
            stream = Chain(plugin).open(RATE_HZ, audio.ndim)
            stream.render(audio)
            if stream.statistics.bad_output_samples:
                return "ran, but gave NaN or infinity"
            if any(each.needs_restart or each.is_told for each in OPEN_PLUGINS.copy()):
                return "ran, but out of step"
        settings = plugin.settings_in(stream.state_of(type(plugin)))
        if settings.get("state"):
            Chain(type(plugin)(**settings)).render(NOISE, RATE_HZ)
    except SordinoError as error:
        return f"refused: {error}"
    return "ran"


def load() -> None:
    """Run each plugin on stereo, on mono and from its saved state, in a fork, so that a crash is counted."""
    for format in FORMATS:
        format_class(format).code()
        outcomes: Counter[str] = Counter()
        for reference, entry in installed(format)[0].items():
            reading, writing = os.pipe()
            if not (child := os.fork()):
                faulthandler.dump_traceback_later(60, exit=True)
                os.write(writing, try_plugin(format, entry).encode())
                os._exit(0)
            os.close(writing)
            with os.fdopen(reading) as report:
                outcome = report.read() or "crashed"
            os.waitpid(child, 0)
            outcomes[outcome.partition(":")[0]] += 1
            if outcome != "ran":
                print(f"  {reference}: {outcome}", flush=True)
        print(format, dict(outcomes), flush=True)


def equal() -> None:
    """lv2apply runs one frame at a time and removes no delay, so we do the same. It takes no plugin with atom ports."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.wav"), Path(folder, "out.wav")
        soundfile.write(source, NOISE, RATE_HZ, "FLOAT")
        for name in COMPARED:
            plugin = find_foreign(f"lv2:{name}")
            command = ["lv2apply", "-i", str(source), "-o", str(target), plugin.description.key]
            if (result := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
                print(f"{name}: lv2apply fails: {result.stderr.strip()[-80:]}")
                continue
            stream = Chain(plugin()).open(RATE_HZ, 2)
            ours = np.concatenate([stream.process(frame[None]) for frame in NOISE])
            print(f"{name}: differs by {np.abs(ours - soundfile.read(target, dtype='float32')[0]).max():.2g}")


def callback_ns(plugins: list[Foreign], channels: int, frames: int) -> float:
    stream = Chain(*plugins).open(RATE_HZ, channels)
    block = np.ascontiguousarray(NOISE[:frames, :channels])
    for _ in range(8000):
        stream.process(block)
    return float(np.median(stream.callback_times_s)) * 1e9


def overhead() -> None:
    """An upper bound: the time that one more cheap plugin adds to a callback, its own arithmetic included."""
    for reference, channels in (
        ("ladspa:amp_mono", 1),
        ("ladspa:amp_stereo", 2),
        ("lv2:nodelay", 1),
        ("lv2:stereoroute", 2),
        *((reference, 2) for reference in installed("clap")[0] if reference.endswith("YourPlugin")),  # CLAP's template.
    ):
        plugin = find_foreign(reference)
        for frames in (1, 128):
            one, many = (
                min(callback_ns([plugin() for _ in range(n)], channels, frames) for _ in range(3)) for n in (1, 17)
            )
            print(f"{reference}, {frames} frames: {(many - one) / 16:.0f} ns")


def listing() -> None:
    times_s = []
    for _ in range(5):
        before, started_s = os.times(), time.monotonic()
        subprocess.run([sys.executable, "-m", "sordino.host", "plugins"], stdout=subprocess.DEVNULL, check=True)
        times_s.append((time.monotonic() - started_s, sum(os.times()[2:4]) - sum(before[2:4])))
    print("plugins, cached: {:.2f} s, of which {:.2f} s on a core".format(*np.min(times_s, axis=0)))


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in (load, equal, overhead, listing)}
    for name in sys.argv[1:] or parts:
        parts[name]()
