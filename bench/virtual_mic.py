"""What the virtual microphone costs and adds: `python -m bench.virtual_mic MICROPHONE SINK [SECONDS [PART...]]`.

What is played into SINK must reach MICROPHONE. Each part starts the command `sordino`, and listens with `parec`.

- cost: the CPU time and wake-ups of the whole process, from /proc as `top` has them, against the same chain's `render`.
- waking: from the start of a listener to its first sound, beside the same for a listener of the microphone itself.
- leaks: the samples of the raw microphone that a listener gets across a kill, a stop and two restarts.
- dropouts: the breaks in a sine, at Sordino and at the microphone itself, while a process spins on each core.
- delay: how much later clicks arrive at Sordino than at the microphone, through a chain that has no delay.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from sordino import Chain, Denoise
from sordino.rt.io.pulse.connection import Connection

RATE_HZ, TONE_HZ = 48_000, 500
RAW = ["--raw", "--format=float32le", f"--rate={RATE_HZ}", "--channels=1"]
SORDINO = Path(sys.executable).with_name("sordino")
CLICK_GAP_S = 0.5013  # No multiple of a block, so that clicks fall anywhere in one.
READ_BYTES = 4 * 48
SETTLE_S = 2
ARRIVALS = 15
Samples = NDArray[np.floating[Any]]


@contextlib.contextmanager
def running(*command: str | Path, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def listening(source: str, into: int | IO[bytes]) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
    return running("parec", *RAW, "--latency-msec=10", "-d", source, stdout=into)


@contextlib.contextmanager
def playing(sink: str, audio: Samples) -> Iterator[None]:
    with tempfile.NamedTemporaryFile() as file:
        audio.astype(np.float32).tofile(file.name)
        with running("pacat", *RAW, "--latency-msec=500", "-d", sink, file.name):
            yield


@contextlib.contextmanager
def serving(microphone: str, chain: str) -> Iterator["subprocess.Popen[bytes]"]:
    command = "run", chain, "--virtual-mic", "--input-device", microphone
    with running(SORDINO, *command, stderr=subprocess.PIPE) as process:
        assert process.stderr
        next(line for line in process.stderr if b"the microphone Sordino" in line)  # It may compile first.
        time.sleep(SETTLE_S)
        yield process


def tone(seconds: float) -> Samples:
    return 0.5 * np.sin(2 * np.pi * TONE_HZ * np.arange(round(seconds * RATE_HZ)) / RATE_HZ)


def usage_per_s(process: "subprocess.Popen[bytes]", seconds: float) -> NDArray[np.float64]:
    """Return the share of a core, and the wake-ups a second."""

    def totals() -> NDArray[np.float64]:
        threads = [path.read_text().split() for path in Path(f"/proc/{process.pid}").glob("task/*/schedstat")]
        return np.array([[int(busy_ns) / 1e9, int(turns)] for busy_ns, _, turns in threads])

    before = totals()
    time.sleep(seconds)
    return np.array((totals().sum(axis=0) - before.sum(axis=0)) / seconds)


def cost(microphone: str, sink: str, seconds: float) -> str:
    sound = 0.1 * tone(2 * seconds + 60)
    sound += np.random.default_rng(0).normal(0, 0.02, len(sound))
    chain, excerpt = Chain(Denoise()), sound[: round(seconds * RATE_HZ)].astype(np.float32)
    chain.render(excerpt[:RATE_HZ], RATE_HZ)
    started_s = time.thread_time()
    chain.render(excerpt, RATE_HZ)
    render = (time.thread_time() - started_s) / seconds
    with playing(sink, sound), serving(microphone, "denoise") as process:
        idle, idle_wakes = usage_per_s(process, seconds)
        with listening("sordino", subprocess.DEVNULL):
            time.sleep(SETTLE_S)
            busy, busy_wakes = usage_per_s(process, seconds)
    return (
        f"render {render:.2%} of a core; no listener {idle:.3%}, {idle_wakes:.0f} wake-ups a second;"
        f" one listener {busy:.2%} ({busy / render:.1f} times render), {busy_wakes:.0f} wake-ups a second"
    )


def waking(microphone: str, sink: str, seconds: float) -> str:
    def first_sound_ms(source: str) -> float:
        time.sleep(0.5)
        started_s = time.monotonic()
        with listening(source, subprocess.PIPE) as parec:
            assert parec.stdout
            while not np.frombuffer(parec.stdout.read(READ_BYTES), np.float32).any():
                pass
            return 1000 * (time.monotonic() - started_s)

    with playing(sink, tone(4 * ARRIVALS + 60)), serving(microphone, "denoise"):
        through, direct = ([first_sound_ms(source) for _ in range(ARRIVALS)] for source in ("sordino", microphone))
    return f"median {np.median(through):.0f} ms, longest {max(through):.0f} ms; direct {np.median(direct):.0f} ms"


def leaks(microphone: str, sink: str, seconds: float) -> str:
    with tempfile.NamedTemporaryFile() as file, playing(sink, tone(120)), contextlib.ExitStack() as call:
        for stop in (signal.SIGKILL, signal.SIGTERM, None):
            with serving(microphone, "gain db=-20") as process:
                if stop == signal.SIGKILL:
                    call.enter_context(listening("sordino", file))
                time.sleep(SETTLE_S)
                if stop:
                    process.send_signal(stop)
                    time.sleep(SETTLE_S)
                else:
                    call.close()
        levels = np.abs(np.fromfile(file.name, np.float32))
    return f"{(levels > 0.06).sum()} of {len(levels)} samples are louder than the chain's output"


def dropouts(microphone: str, sink: str, seconds: float) -> str:
    def breaks_in(file: str) -> int:
        audio = np.fromfile(file, np.float32)[SETTLE_S * RATE_HZ :]
        error = audio[2:] + audio[:-2] - 2 * np.cos(2 * np.pi * TONE_HZ / RATE_HZ) * audio[1:-1]
        return len(np.unique(np.flatnonzero(np.abs(error) > 1e-3) // (RATE_HZ // 10)))

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.NamedTemporaryFile()) for _ in range(2)]
        stack.enter_context(playing(sink, tone(seconds + 60)))
        process = stack.enter_context(serving(microphone, "gain"))
        with listening("sordino", files[0]), listening(microphone, files[1]), contextlib.ExitStack() as load:
            for _ in range(os.cpu_count() or 1):
                load.enter_context(running(sys.executable, "-c", "while True: pass"))
            time.sleep(SETTLE_S + seconds)
        process.terminate()
        xruns = re.findall(rb"xruns (\d+)", process.communicate()[1])[-1].decode()
        through, direct = (breaks_in(file.name) for file in files)
    return f"{through} tenths of a second have a break, and {direct} at the microphone itself; {xruns} xruns counted"


def delay(microphone: str, sink: str, seconds: float) -> str:
    def arrivals_s(source: str) -> NDArray[np.float64]:
        found = [0.0]
        with listening(source, subprocess.PIPE) as parec:
            assert parec.stdout
            end_s = time.monotonic() + seconds + 1
            while (now_s := time.monotonic()) < end_s:
                if np.frombuffer(parec.stdout.read(READ_BYTES), np.float32).max() > 0.1 and now_s > found[-1] + 0.1:
                    found.append(time.monotonic())
        return np.array(found[1:])

    time_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    clicks = 0.5 * (time_s % CLICK_GAP_S < 0.002) * (time_s > 1)
    with serving(microphone, "gain"), playing(sink, clicks), ThreadPoolExecutor() as pool:
        direct_s, through_s = pool.map(arrivals_s, (microphone, "sordino"))
    delays_ms = np.array([1000 * (each - direct_s[np.abs(direct_s - each).argmin()]) for each in through_s])
    medians = ", ".join(str(round(np.median(part))) for part in np.array_split(delays_ms, 3))
    return f"each third's median {medians} ms, longest {delays_ms.max():.0f} ms, of {len(through_s)} clicks"


PARTS = {part.__name__: part for part in (cost, waking, leaks, dropouts, delay)}

if __name__ == "__main__":
    with Connection() as server:
        print("PipeWire" if server.survey().is_pipewire else "PulseAudio")
    for name in sys.argv[4:] or PARTS:
        print(
            f"{name}:",
            PARTS[name](sys.argv[1], sys.argv[2], float(sys.argv[3]) if len(sys.argv) > 3 else 20),
            flush=True,
        )
