"""A latency report for programs."""

import json

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.tools.latency.report import Callbacks, LatencyReport, Spread, Timing

REPORTED_KEYS = ("declared_frames", "reported_device_frames", "is_realtime", "is_memory_locked")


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
