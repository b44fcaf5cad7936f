"""The built-in plugins, by name. Each is imported on first use, so that `gain` does not wait for the networks."""

from collections import UserDict
from typing import Any

import lazy_loader

NAMES = (
    "compressor",
    "deesser",
    "denoise",
    "echo",
    "eq",
    "gain",
    "highpass",
    "limiter",
    "loudness",
    "pitch",
    "separate",
    "transcribe",
)

__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={name: [name.capitalize()] for name in NAMES})


class _ImportedOnUse(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return self.data[name] or __getattr__(name.capitalize())


PLUGINS = _ImportedOnUse(dict.fromkeys(NAMES))
