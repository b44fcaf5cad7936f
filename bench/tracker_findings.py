"""The five findings of Taghia and others (ICASSP 2011), each as a test on an evaluation.

The authors give plots and no thresholds, so the criteria are ours. A finding is reproduced only if all its parts hold.
"""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import TypeAlias

import numpy as np

from sordino.rt.tools.evaluation.material import MODULATED, WHITE
from sordino.rt.tools.evaluation.report import Evaluation

EIGHT = ("ms", "mcra", "imcra", "emcra", "mcra-map", "subspace", "mmse-yu", "mmse-hendriks")
HORNS = "traffic with horns"
Part: TypeAlias = tuple[str, str, bool]  # A criterion, what was measured, and whether that meets it.


def means(
    evaluation: Evaluation, measure: str, noise: str | None, snrs_db: Iterable[float | None] = (None,)
) -> dict[str, float]:
    """Return a measure for each of the paper's trackers, the lowest first."""
    values = {
        name: fmean(getattr(each, measure) for snr_db in snrs_db for each in evaluation.select(name, noise, snr_db))
        for name in EIGHT
    }
    return dict(sorted(values.items(), key=lambda item: item[1]))


def listed(values: dict[str, float], names: Iterable[str]) -> str:
    return ", ".join(f"`{name}` {values[name]:.2f}" for name in names)


def stationary(evaluation: Evaluation) -> list[Part]:
    low, high = (means(evaluation, "mean_db", WHITE, [snr_db]) for snr_db in (-5, 20))
    best, *_, worst = low
    worse = sum(high[name] >= low[name] + 0.5 for name in EIGHT)
    return [
        ("at -5 dB the eight errors lie within 1 dB", listed(low, [best, worst]), low[worst] - low[best] <= 1),
        ("three or more are 0.5 dB worse at 20 dB", f"{worse} are", worse >= 3),
    ]


def modulated(evaluation: Evaluation) -> list[Part]:
    errors, variances = (means(evaluation, measure, MODULATED) for measure in ("mean_db", "variance_db2"))
    low = means(evaluation, "mean_db", MODULATED, [-5, 0])
    correlation = np.corrcoef(range(len(EIGHT)), [list(variances).index(name) for name in errors])[0, 1]
    two, three = list(errors)[:2], list(low)[:3]
    return [
        ("the first two have the lowest errors", listed(errors, two), set(two) == {"subspace", "mmse-hendriks"}),
        ("at -5 and 0 dB, all three do", listed(low, three), set(three) == {"subspace", "mmse-hendriks", "mmse-yu"}),
        ("ranks by error and by variance correlate by 0.7 or more", f"{correlation:.2f}", correlation >= 0.7),
    ]


def horns(evaluation: Evaluation) -> list[Part]:
    errors, pair = means(evaluation, "mean_db", HORNS), ("subspace", "mmse-hendriks")
    return [("its error is higher", listed(errors, pair), errors["subspace"] > errors["mmse-hendriks"])]


def close_pair(evaluation: Evaluation) -> list[Part]:
    errors, variances, overs = (means(evaluation, m, MODULATED, [20]) for m in ("mean_db", "variance_db2", "over_db"))
    pair = "imcra", "mcra-map"
    return [
        ("their errors lie within 0.5 dB", listed(errors, pair), abs(errors["imcra"] - errors["mcra-map"]) <= 0.5),
        ("`mcra-map` has the lower variance", listed(variances, pair), variances["mcra-map"] < variances["imcra"]),
        ("`imcra` overestimates more", listed(overs, pair), overs["imcra"] > overs["mcra-map"]),
    ]


def robust(evaluation: Evaluation) -> list[Part]:
    errors = means(evaluation, "mean_db", None)
    load = {name: each.cost_us * each.frames_per_s for name, each in evaluation.summaries.items()}
    ratio, best = load["subspace"] / load["mmse-hendriks"], list(errors)[:2]
    return [
        ("it has the lowest error of the eight overall", listed(errors, best), best[0] == "mmse-hendriks"),
        ("a second of audio costs a tenth as much, or less", f"1/{ratio:.0f}", ratio >= 10),
    ]


FINDINGS: dict[str, Callable[[Evaluation], list[Part]]] = {
    "In white noise all are alike at low SNR, and several worsen as it rises": stationary,
    "In modulated noise `subspace`, `mmse-hendriks` and, at low SNR, `mmse-yu` lead": modulated,
    "With horns `subspace` is worse than `mmse-hendriks`": horns,
    "In modulated noise at 20 dB `imcra` and `mcra-map` are close, but `imcra` follows the speech": close_pair,
    "`mmse-hendriks` is the most robust, and much cheaper than `subspace`": robust,
}


def finding_rows(evaluation: Evaluation) -> list[list[str]]:
    rows = [["finding", "verdict", "criterion", "measured", "met"]]
    for number, (finding, check) in enumerate(FINDINGS.items(), 1):
        parts = check(evaluation)
        lead = [f"{number}. {finding}", "reproduced" if all(met for *_, met in parts) else "**not reproduced**"]
        for criterion, measured, met in parts:
            rows.append([*lead, criterion, measured, "yes" if met else "no"])
            lead = ["", ""]
    return rows
