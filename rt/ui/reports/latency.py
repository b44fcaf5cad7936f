"""A latency report as text for people, and as JSON for programs."""

import json
import textwrap
from collections.abc import Iterator

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.tools.latency.report import BACKENDS, Callbacks, LatencyReport, Spread, Timing
from sordino.rt.ui.reports.listings import table

Row = tuple[str, str, str]
WIDTH = 100
NO_LOOP = "no loop; give one with --output-device, --monitor or --loop"
GRANTED = {True: "granted", False: "not granted", None: "unknown"}
REPORTED_KEYS = ("declared_frames", "reported_device_frames", "is_realtime", "is_memory_locked")


def heading(report: LatencyReport, chain: str) -> str:
    return f"{chain} on {BACKENDS[report.backend]}: {report.rate_hz} Hz, {report.block_frames}-frame blocks"


def report_text(report: LatencyReport, chain: str) -> str:
    sections = [
        heading(report, chain),
        f"Delay\n{table([*_chain_rows(report), *_device_rows(report), *_midi_rows(report)])}",
        _callbacks_text(report.block_timings[0]),
        *([_sweep_text(report)] if report.is_sweep else []),
        *(textwrap.fill(line, WIDTH, break_on_hyphens=False) for line in report.advice),
    ]
    return "\n\n".join(sections)


def _frames_text(frames: int, report: LatencyReport) -> str:
    return f"{frames} frames, {1000 * frames / report.rate_hz:.2f} ms"


def _chain_rows(report: LatencyReport) -> Iterator[Row]:
    yield "chain, as declared", "reported", _frames_text(report.declared_frames, report)
    if report.measured_frames is None:
        yield "chain", "not measured", "its input does not come out"
    else:
        verdict = "as declared" if report.measured_frames == report.declared_frames else "NOT as declared"
        yield "chain", "measured", f"{_frames_text(report.measured_frames, report)}: {verdict}"


def _device_rows(report: LatencyReport) -> Iterator[Row]:
    trip = report.round_trip
    if report.reported_device_frames is not None:
        name = "input buffers" if report.backend == "portaudio" and not trip else "device buffers"
        yield name, "reported", _frames_text(report.reported_device_frames, report)
    if trip is None:
        yield "round trip", "not measured", NO_LOOP
        return
    returned = f"{len(trip.lags_frames)} of {trip.bursts} bursts came back"
    if trip.frames is None:
        yield "round trip", "not measured", f"no loop: {returned}; check the cable and the levels"
    else:
        yield "round trip", "measured", f"{_frames_text(trip.frames, report)}; spread {trip.spread_frames}; {returned}"
    yield "", "", trip.route
    if report.total_ms is not None:
        yield "chain and round trip", "measured", f"{report.total_ms:.2f} ms"


def _midi_rows(report: LatencyReport) -> Iterator[Row]:
    times_ms = report.midi_to_sound_ms
    if not len(times_ms):
        yield "MIDI in to sound", "not measured", "no note's sound came out"
        return
    extremes = f"{times_ms.min():.2f} to {times_ms.max():.2f}"
    yield "MIDI in to sound", "measured", f"{np.median(times_ms):.2f} ms; jitter {times_ms.std():.2f} ms, {extremes}"
    effect = (
        "the chain's answer"
        if report.midi_reactions_frames
        else "a click, plus the delay of the chain, which ignores MIDI"
    )
    yield "", "", f"to {effect}; before the output buffers"


def _callbacks_text(timing: Timing) -> str:
    def row(name: str, times_us: Doubles) -> list[str]:
        spread = Spread.of(times_us)
        return [name, *(f"{time_us:9.1f}" for time_us in spread), f"{spread.p99_9 / timing.deadline_us:17.2%}"]

    chain, empty = timing.chain, timing.empty
    rows = [
        ["µs", *(name.rjust(9) for name in ("median", "99th", "99.9th", "maximum")), "99.9th / deadline"],
        *(row(name, times_us) for name, times_us in chain.plugins_us.items()),
        row("whole callback", chain.durations_us),
        row("empty callback", empty.durations_us),
        row("wake-up jitter", chain.jitters_us),
        row("wake-up jitter, empty", empty.jitters_us),
    ]
    return (
        f"Callbacks, measured: {len(chain.durations_us)} with no added load, "
        f"against a deadline of {timing.deadline_us:.0f} µs\n{table(rows)}\n"
        f"  xruns, measured: {chain.xruns} in {chain.seconds:.1f} s; "
        f"with the empty callback, {empty.xruns} in {empty.seconds:.1f} s\n"
        f"  real-time priority, reported: {GRANTED[timing.is_realtime]}; "
        f"locked memory: {GRANTED[timing.is_memory_locked]}"
    )


def _sweep_text(report: LatencyReport) -> str:
    header = ["block", "load", "deadline, µs", "99.9th, µs", "of deadline", "99.9th jitter, µs", "xruns", "empty's"]
    header += ["upsets", "seconds"]
    rows = [header]
    for timing in report.timings:
        figures = (
            f"{timing.deadline_us:.0f}",
            f"{Spread.of(timing.chain.durations_us).p99_9:.1f}",
            f"{timing.load_percent:.2f}%",
            f"{Spread.of(timing.chain.jitters_us).p99_9:.0f}",
            str(timing.chain.xruns),
            str(timing.empty.xruns),
            str(timing.upsets),
            f"{timing.chain.seconds:.1f}",
        )
        aligned = (figure.rjust(len(title)) for figure, title in zip(figures, header[2:], strict=True))
        rows.append([f"{timing.block_frames:5}", timing.load, *aligned])
    return f"Sweep, measured\n{table(rows)}"


def report_json(report: LatencyReport, chain: str) -> str:
    trip, idle, midi_ms = report.round_trip, report.block_timings[0], report.midi_to_sound_ms
    settings = {
        "chain": chain,
        "backend": report.backend,
        "rate_hz": report.rate_hz,
        "block_frames": report.block_frames,
        "round_trip_route": trip and trip.route,
    }
    figures = {
        "declared_frames": report.declared_frames,
        "measured_frames": report.measured_frames,
        "round_trip_frames": report.round_trip_frames,
        "round_trip_spread_frames": trip and trip.spread_frames,
        "round_trip_repeats_frames": trip and trip.lags_frames,
        "reported_device_frames": report.reported_device_frames,
        "total_ms": report.total_ms,
        "midi_to_sound_ms": _spread(midi_ms),
        "midi_jitter_ms": round(float(np.std(midi_ms)), 3) if len(midi_ms) else None,
        "midi_reactions_frames": report.midi_reactions_frames,
        "xruns": report.xruns,
        "empty_xruns": sum(timing.empty.xruns for timing in report.block_timings),
        "load_percent": round(report.load_percent, 3),
        "is_realtime": idle.is_realtime,
        "is_memory_locked": idle.is_memory_locked,
        "timings": [_timing(timing) for timing in report.timings],
    }
    conclusions = {
        "sources": {
            key: "reported" if key in REPORTED_KEYS else "measured" for key in figures if figures[key] is not None
        },
        "recommended_block_frames": report.block_frames if report.is_sweep else None,
        "advice": report.advice,
    }
    return json.dumps({**settings, **figures, **conclusions}, indent=2)


def _timing(timing: Timing) -> dict[str, object]:
    return {
        "block_frames": timing.block_frames,
        "load": timing.load,
        "deadline_us": round(timing.deadline_us, 3),
        "load_percent": round(timing.load_percent, 3),
        "upsets": timing.upsets,
        "chain": _callbacks(timing.chain),
        "empty": _callbacks(timing.empty),
    }


def _callbacks(callbacks: Callbacks) -> dict[str, object]:
    return {
        "seconds": round(callbacks.seconds, 3),
        "callbacks": len(callbacks.durations_us),
        "xruns": callbacks.xruns,
        "callback_us": _spread(callbacks.durations_us),
        "wake_up_jitter_us": _spread(callbacks.jitters_us),
        "plugins_us": {name: _spread(times_us) for name, times_us in callbacks.plugins_us.items()},
    }


def _spread(values: Doubles) -> dict[str, float] | None:
    return {name: round(value, 3) for name, value in Spread.of(values)._asdict().items()} if len(values) else None
