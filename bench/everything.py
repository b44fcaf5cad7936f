"""Time and memory of every verb and Python function, by length, rate and channels: python -m bench.everything [WORD...]

It needs jackd, and no data. With words, it runs only the rows whose names hold one. It fails on a missed requirement.
"""

import ctypes
import functools
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from sordino.rt.cli.parser import VERBS
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .everything_jobs import ON_AUDIO, WITHOUT_AUDIO, Job, Material, Work
from .speed import RATE_HZ, run
from .tables import header, row

TINY_S, USUAL_S, LARGE_S = 3, 8, 80  # `evaluate` takes no less than 3 s.
CASES = [(seconds, RATE_HZ, 1) for seconds in (TINY_S, USUAL_S, LARGE_S)] + [
    (USUAL_S, rate_hz, channels)
    for rate_hz, channels in ((16_000, 1), (96_000, 1), (16_000, 8), (48_000, 8), (96_000, 8))
]
HELP_S, START_S = 0.3, 1.5
BRIEF_S = 0.1  # One pause of the garbage collector would swamp a shorter run.
MOST_SLOWING, MOST_GROWTH = 1.25, 1.1


class Cost(NamedTuple):
    elapsed_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{1000 * self.elapsed_s:.0f} / {1000 * self.cpu_s:.0f} / {self.peak_mb:.0f}"


def peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cost_of(work: list[str] | Work, material: Material) -> Cost:
    """A verb's memory is its process's. A call's is what it adds to ours."""
    if isinstance(work, list):
        return Cost(*run(*(word.replace("@", str(material.folder)) for word in work)))
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before_mb, started_s, cpu_started_s = peak_mb(), time.perf_counter(), time.process_time()
    work(material)
    return Cost(time.perf_counter() - started_s, time.process_time() - cpu_started_s, peak_mb() - before_mb)


def best_cost_of(work: list[str] | Work, material: Material) -> Cost:
    first = cost_of(work, material)
    return first if first.cpu_s > BRIEF_S else min(first, *(cost_of(work, material) for _ in range(4)))


@functools.cache
def peer_cost_of(work: Work, material: Material) -> Cost:
    return best_cost_of(work, material)


def heading(*cells: str) -> None:
    print()
    header(*cells)


def time_on_audio(jobs: list[Job], materials: list[Material]) -> dict[str, list[Cost]]:
    heading(
        "elapsed ms / CPU ms / MB", *(f"{m.seconds} s, {m.rate_hz // 1000} kHz, {m.channels} ch" for m in materials)
    )
    costs = {}
    for job in jobs:
        cost_of(job.work, materials[0])  # This one may compile.
        costs[job.name] = [best_cost_of(job.work, material) for material in materials]
        row(f"`{job.name}`", *costs[job.name])
        if job.peer:
            name = "RNNoise" if "denoise" in job.name else "pedalboard"
            row(f"{name}, in memory", *(peer_cost_of(job.peer, material) for material in materials))
    return costs


def time_others(jobs: list[Job], material: Material) -> None:
    heading("with no input", "elapsed ms / CPU ms / MB")
    for job in jobs:
        row(f"`{job.name}`", min(cost_of(job.work, material) for _ in range(2)))


def check(requirement: str, figures: dict[str, float], most: float) -> bool:
    """Print the worst figure and all that miss."""
    ranked = sorted(figures, key=figures.__getitem__, reverse=True)
    missing = [name for name in ranked if figures[name] > most]
    worst = ", ".join(f"`{name}` {figures[name]:.2f}" for name in missing or ranked[:1])
    row(requirement, most, worst, "**missed**" if missing else "met" if ranked else "not run")
    return not missing


def check_all(costs: dict[str, list[Cost]], verbs: list[str]) -> bool:
    helps = {
        f"sordino {verb}".strip(): min(Cost(*run(*verb.split(), "--help")) for _ in range(3)) for verb in ("", *verbs)
    }
    starts = {name: tiny for name, (tiny, *_) in costs.items() if name.startswith("sordino ")}
    # Start-up hides some slowing. Taking it off would leave mostly noise; the Python rows have little of it.
    slowing = {name: large.cpu_s / LARGE_S / (usual.cpu_s / USUAL_S) for name, (_, usual, large, *_) in costs.items()}
    streaming = [job.name for job in ON_AUDIO if job.streams and job.name in costs]
    growth = {name: costs[name][2].peak_mb / costs[name][1].peak_mb for name in streaming}
    heading("requirement", "at most", "worst", "")
    results = [
        check(f"{what}, {clock} s", {name: getattr(cost, field) for name, cost in figures.items()}, most_s)
        for what, figures, most_s in (("`--help`", helps, HELP_S), (f"a verb on {TINY_S} s of audio", starts, START_S))
        for clock, field in (("elapsed", "elapsed_s"), ("CPU", "cpu_s"))
    ]
    results.append(check(f"CPU time a second of audio, {LARGE_S} s over {USUAL_S} s", slowing, MOST_SLOWING))
    results.append(check(f"a streaming verb's memory, {LARGE_S} s over {USUAL_S} s", growth, MOST_GROWTH))
    return all(results)


def is_wanted(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        materials = [Material(Path(folder, str(index)), *case) for index, case in enumerate(CASES)]
        costs = time_on_audio([job for job in ON_AUDIO if is_wanted(job.name)], materials)
        with dummy_jack_server(RATE_HZ, 128):  # For `devices` to list.
            time_others([job for job in WITHOUT_AUDIO if is_wanted(job.name)], materials[0])
    return 0 if check_all(costs, list(filter(is_wanted, VERBS))) else 1


if __name__ == "__main__":
    sys.exit(main())
