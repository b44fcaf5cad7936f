"""The delay that the virtual microphone adds: `python -m bench.virtual_mic MICROPHONE SINK [SECONDS]`.

What is played into SINK must reach MICROPHONE. Clicks are played, one `parec` listens to the microphone and another to
Sordino, and each click's two arrivals are timed. The chain is a `gain`, which has no delay of its own.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from sordino import Chain, Gain, Live

RATE_HZ = 48_000
RAW = ["--raw", "--format=float32le", f"--rate={RATE_HZ}", "--channels=1"]
CLICK_GAP_S = 0.5013  # No multiple of a block, so that clicks fall anywhere in one.
READ_BYTES = 4 * 48


def arrivals_s(source: str, seconds: float) -> NDArray[np.float64]:
    found = [0.0]
    with subprocess.Popen(["parec", *RAW, "--latency-msec=10", "-d", source], stdout=subprocess.PIPE) as parec:
        assert parec.stdout
        end_s = time.monotonic() + seconds
        while (now_s := time.monotonic()) < end_s:
            if np.frombuffer(parec.stdout.read(READ_BYTES), np.float32).max() > 0.1 and now_s > found[-1] + 0.1:
                found.append(time.monotonic())
        parec.kill()
    return np.array(found[1:])


def main(microphone: str, sink: str, seconds: float) -> None:
    time_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    clicks = (0.5 * (time_s % CLICK_GAP_S < 0.002) * (time_s > 1)).astype(np.float32)
    with Live(Chain(Gain()), input=microphone, virtual_mic=True) as live, ThreadPoolExecutor() as pool:
        listeners = [pool.submit(arrivals_s, source, seconds + 1) for source in (microphone, "sordino")]
        subprocess.run(["pacat", *RAW, "--latency-msec=200", "-d", sink], input=clicks.tobytes(), check=True)
        direct_s, through_s = (listener.result() for listener in listeners)
        print(live.device.description, f"({live.statistics.xruns} xruns, {len(through_s)} of {len(direct_s)} clicks)")
    delays_ms = np.array([1000 * (each - direct_s[np.abs(direct_s - each).argmin()]) for each in through_s])
    medians = ", ".join(str(round(np.median(part))) for part in np.array_split(delays_ms, 3))
    print(f"median of each third: {medians} ms; longest: {delays_ms.max():.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]) if len(sys.argv) > 3 else 30)
