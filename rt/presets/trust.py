"""What a preset may name without the user's word: plugins that are installed here, and state that was saved here."""

import hashlib
import re
from pathlib import Path

from sordino.rt.base.errors import UsageError
from sordino.rt.base.remarks import log
from sordino.rt.compiled.code_cache import cache_folder

REMEDY = "if you trust the preset, add --trust-preset (in Python, trust=True)"
LV2_URI = re.compile(r"lv2:(?!file:)[a-z][a-z0-9+.-]+:\S+", re.IGNORECASE)


def check_reference(reference: str) -> None:
    """Refuse a plugin that is named by where its code lies. Only an LV2 URI may hold a slash."""
    is_path = reference.lower().endswith(".py") or re.search(r"[/\\]", reference)
    if is_path and not LV2_URI.fullmatch(reference):
        raise UsageError(f"{reference!r} would run code from a file; {REMEDY}")


def check_state(reference: str, state: str) -> None:
    """Refuse a foreign plugin's state from elsewhere. We cannot read it, and it may name files or hold a script."""
    if state and not _mark_of(reference, state).exists():
        raise UsageError(
            f"was not saved here, and can make the plugin open files; delete it to use the other settings, or, {REMEDY}"
        )


def remember_state(reference: str, state: str) -> None:
    mark = _mark_of(reference, state)
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError:  # No reason to lose the preset.
        warning = "%s: cannot be written, so the saved state of %s will need --trust-preset"
        log.warning(warning, cache_folder(), reference)


def _mark_of(reference: str, state: str) -> Path:
    return cache_folder() / "saved-states" / hashlib.sha256(f"{reference}\0{state}".encode()).hexdigest()
