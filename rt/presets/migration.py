"""From the settings of a version 1 preset to those of version 2."""

from dataclasses import replace
from typing import Any

from sordino.rt.base.remarks import remark
from sordino.rt.contract.parameters import SWITCH_WORDS, Parameter
from sordino.rt.contract.plugin import Plugin
from sordino.rt.foreign.controls import AUTO, ControlPort
from sordino.rt.foreign.knots import shown_value
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.mapping import Mapping, live_parameter
from sordino.rt.plugins import PLUGINS


def from_version_1(plugin: type[Plugin], settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the denoiser's `voice`. A profile there also chose the statistical method, which is kept."""
    keys = [key for key in settings if key.lower() == "voice"]
    if not keys or "voice" in plugin.parameters or not issubclass(plugin, PLUGINS["denoise"]):
        return settings
    others = {key: value for key, value in settings.items() if key not in keys}
    if not any(settings[key] for key in keys):
        return others
    remark("the denoiser no longer uses a voice profile; it keeps the statistical method that this preset had")
    return others | {"method": "statistical"}


def value_from_version_1(parameter: Parameter, value: Any) -> Any:
    """A foreign plugin's values were raw, and so was a default that depends on the rate."""
    if isinstance(parameter, ControlPort) and parameter.default == AUTO and value == parameter.control.default:
        return AUTO
    return _as_shown(parameter, value)


def mapping_from_version_1(mapping: Mapping, chain: Chain) -> Mapping:
    if not mapping.range:
        return mapping
    _, parameter = live_parameter(mapping.parameter, chain)
    start, end = (_as_shown(parameter, each) for each in mapping.range)
    return replace(mapping, range=(start, end))


def _as_shown(parameter: Parameter, value: Any) -> Any:
    raw = SWITCH_WORDS.get(value, value)  # Lists were taken for switches.
    if isinstance(parameter, ControlPort) and parameter.control.knots and isinstance(raw, int | float):
        return shown_value(parameter.control, float(raw)) if 0 <= raw <= 1 else value
    return value
