"""Where each system keeps CLAP plugins."""

import os
import sys
from pathlib import Path

from sordino.rt.foreign.base import search_folders

FOLDERS = {
    "darwin": ("~/Library/Audio/Plug-Ins/CLAP", "/Library/Audio/Plug-Ins/CLAP"),
    "win32": ("%LOCALAPPDATA%/Programs/Common/CLAP", "%COMMONPROGRAMFILES%/CLAP"),
}.get(sys.platform, ("~/.clap", "/usr/local/lib/clap", "/usr/lib/clap", "/usr/lib64/clap"))


def clap_sources() -> list[Path]:
    # CLAP_PATH adds to the usual folders, where other formats' variables replace them.
    folders = search_folders("CLAP_PATH", ()) + [Path(os.path.expandvars(name)).expanduser() for name in FOLDERS]
    found = (path for folder in folders for path in sorted(folder.rglob("*.clap")))
    return list(dict.fromkeys(path.resolve() for path in found if binary_of(path).is_file()))


def binary_of(source: Path) -> Path:
    """Return `source`, or the library inside it if it is a macOS bundle."""
    inside = sorted(source.glob("Contents/MacOS/[!.]*"), key=lambda path: (path.name != source.stem, path.name))
    return inside[0] if inside else source
