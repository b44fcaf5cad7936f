"""What a CHAIN on the command line can be."""

import os
from pathlib import Path

from sordino.rt.errors import UsageError
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.chain_text import parse_chain
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES
from sordino.rt.parameters import look_up
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.paths import SUFFIX, built_in_presets
from sordino.rt.presets.reader import load_preset


def is_preset_file(text: str) -> bool:
    """A chain's last setting may name a TOML file too."""
    return text.lower().endswith(SUFFIX) and (not {"=", "|"} & set(text) or os.path.lexists(text))


def open_chain(text: str, *, trust: bool = False) -> Chain:
    """Return the chain of a `.toml` file, of a built-in preset's name, or of a text such as `highpass | gain db=3`."""
    if is_preset_file(text) or text.lower() in built_in_presets():
        return load_preset(text, trust=trust)
    try:
        return parse_chain(text)
    except UsageError:
        if Path(text).suffix.lower() in AUDIO_SUFFIXES and not {"=", "|"} & set(text):
            raise UsageError(f"{text} is audio, not a CHAIN; give the plugins or a preset first") from None
        if text.isalpha():  # It may be a preset's name that is misspelt.
            look_up("plugin", text, [*PLUGINS, *built_in_presets()])
        raise
