"""The built-in plugins, by name."""

from sordino.rt.plugin import Plugin
from sordino.rt.plugins.compressor import Compressor
from sordino.rt.plugins.deesser import Deesser
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.plugins.eq import Eq
from sordino.rt.plugins.gain import Gain
from sordino.rt.plugins.highpass import Highpass
from sordino.rt.plugins.limiter import Limiter
from sordino.rt.plugins.loudness import Loudness
from sordino.rt.plugins.pitch import Pitch
from sordino.rt.plugins.transcribe import Transcribe

__all__ = [
    "PLUGINS",
    "Compressor",
    "Deesser",
    "Denoise",
    "Eq",
    "Gain",
    "Highpass",
    "Limiter",
    "Loudness",
    "Pitch",
    "Transcribe",
]

PLUGINS: dict[str, type[Plugin]] = {
    plugin.name: plugin
    for plugin in (Compressor, Deesser, Denoise, Eq, Gain, Highpass, Limiter, Loudness, Pitch, Transcribe)
}
