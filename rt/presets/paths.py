"""Files that a preset names. They are written from its folder, so that the two can move together."""

import os
from pathlib import Path

BUILT_IN_FOLDER = Path(__file__).with_name("builtin")
SUFFIX = ".toml"


def built_in_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN_FOLDER.glob(f"*{SUFFIX}"))}


def folder_of(preset: Path) -> Path:
    return Path(os.path.realpath(preset)).parent


def read_from(folder: Path, name: str) -> str:
    return name and str(folder / os.path.expanduser(name.replace("\\", "/")))  # noqa: PTH111 - Path's would raise.


def written_from(folder: Path, name: str) -> str:
    path = Path(os.path.realpath(name))
    # On Windows no relative path leads to another drive.
    return name and Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
