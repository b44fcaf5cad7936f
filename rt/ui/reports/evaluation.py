"""An evaluation as tables, for the terminal and as CSV."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from sordino.rt.tools.evaluation.measures import HOLD_S, STEP_DB, WITHIN_DB
from sordino.rt.tools.evaluation.report import MEASURES, Evaluation, Scores, Summary, mean_of
from sordino.rt.ui.messages import printable
from sordino.rt.ui.reports.listings import table

FORMULA_STARTS = ("=", "+", "-", "@")


def heading(evaluation: Evaluation) -> str:
    snrs = ", ".join(f"{snr_db:g}" for snr_db in sorted({result.snr_db for result in evaluation.results}))
    framing = f"{evaluation.rate_hz} Hz, frames of {evaluation.frame_size}"
    return f"{evaluation.speech_s:.0f} s of speech in {len(evaluation.traces)} noises at {snrs} dB SNR; {framing}"


def ranked(evaluation: Evaluation) -> list[Summary]:
    return sorted(evaluation.summaries.values(), key=lambda summary: summary.mean_db)


def summary_rows(evaluation: Evaluation) -> list[list[str]]:
    """Return a header, and a row for each tracker, the best first."""
    rows = [["tracker", "error, dB", "over", "under", "variance, dB²", "rise, s", "fall, s", "µs a frame"]]
    rows[0] += ["PESQ", "STOI"] if evaluation.unprocessed else []
    for each in ranked(evaluation):
        errors = (f"{value:.2f}" for value in (each.mean_db, each.over_db, each.under_db, each.variance_db2))
        times = (f"{time_s:.2f}" if math.isfinite(time_s) else f">{HOLD_S:g}" for time_s in (each.rise_s, each.fall_s))
        rows.append([printable(each.tracker), *errors, *times, f"{each.cost_us:.2f}"])
        rows[-1] += _quality_cells(each.pesq, each.stoi) if evaluation.unprocessed else []
    if evaluation.unprocessed:
        rows.append(["unprocessed", *[""] * (len(rows[0]) - 3), *_quality_cells(*evaluation.unprocessed)])
    return rows


def noise_rows(evaluation: Evaluation) -> list[list[str]]:
    """Return a header, and for each noise the trackers' mean errors over all SNRs."""
    trackers = [summary.tracker for summary in ranked(evaluation)]
    return [["error, dB", *map(printable, trackers)]] + [
        [printable(noise), *(f"{mean_of(evaluation.select(tracker, noise), 'mean_db'):.2f}" for tracker in trackers)]
        for noise in evaluation.traces
    ]


def evaluation_text(evaluation: Evaluation) -> str:
    notes = [
        f"Rise and fall: until within {WITHIN_DB:g} dB, after a step of {STEP_DB:g} dB in white noise under speech."
    ]
    if scored := sorted({result.snr_db for result in evaluation.results if result.pesq is not None}):
        snrs = " and ".join(f"{snr_db:g}" for snr_db in scored)
        notes.append(f"PESQ and STOI: after one plain enhancer, on an excerpt for each noise at {snrs} dB.")
    tables = table(summary_rows(evaluation)), table(noise_rows(evaluation))
    return "\n\n".join([heading(evaluation), *tables, "\n".join(notes)])


def write_results(evaluation: Evaluation, path: Path) -> None:
    _write_csv(("tracker", "noise", "snr_db", *MEASURES), evaluation.results, path)


def write_summaries(evaluation: Evaluation, path: Path) -> None:
    _write_csv(("tracker", *MEASURES, "rise_s", "fall_s", "cost_us", "frames_per_s"), ranked(evaluation), path)


def _quality_cells(pesq: float | None, stoi: float | None) -> list[str]:
    return ["", ""] if pesq is None or stoi is None else [f"{pesq:.2f}", f"{stoi:.3f}"]


def _write_csv(columns: Sequence[str], rows: Sequence[Scores], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *([_cell(getattr(row, name)) for name in columns] for row in rows)])


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):  # A spreadsheet must not take a name for a formula.
        return ("'" if value.lstrip().startswith(FORMULA_STARTS) else "") + printable(value)
    return "" if value is None else f"{value:.5g}"
