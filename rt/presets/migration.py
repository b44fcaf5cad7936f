"""From the settings of a version 1 preset to those of version 2."""

from typing import Any, NamedTuple

from sordino.rt.plugin import Plugin


class Migrated(NamedTuple):
    settings: dict[str, Any]
    remarks: tuple[str, ...] = ()  # What the user should know of the change.


def from_version_1(plugin: type[Plugin], settings: dict[str, Any]) -> Migrated:
    """Drop the denoiser's `voice`. A profile there also chose the statistical method, which is kept."""
    keys = [key for key in settings if key.lower() == "voice"]
    if not keys or "voice" in plugin.parameters:
        return Migrated(settings)
    from sordino.rt.plugins.denoise import STATISTICAL, Denoise

    if not issubclass(plugin, Denoise):
        return Migrated(settings)
    others = {key: value for key, value in settings.items() if key not in keys}
    if not any(settings[key] for key in keys):
        return Migrated(others)
    remark = "the denoiser no longer uses a voice profile; it keeps the statistical method that this preset had"
    return Migrated(others | {"method": STATISTICAL}, (remark,))
