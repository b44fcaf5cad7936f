"""Families of processors, for which code can be compiled ahead."""

import platform

_V2 = {"cx16", "sahf", "popcnt", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
# Those of this machine's architecture by LLVM's names, the fastest first, each with the features that it needs.
FAMILIES: dict[str, set[str]] = (
    {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2, "x86-64": set()}
    if platform.machine().lower() in ("x86_64", "amd64")
    else {"generic": set()}
)


def families_of(features: str) -> list[str]:
    """Return those whose code runs on a processor with LLVM's `features`, such as "+avx,-avx2"."""
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    return [name for name, needed in FAMILIES.items() if needed <= present]
