"""The tables of `sordino plugins` and `sordino devices`."""

import contextlib
import shutil
import sys
import textwrap
import tomllib
from collections.abc import Iterable, Sequence

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.catalog import find_plugin, installed_plugins
from sordino.rt.contract.plugin import Plugin
from sordino.rt.foreign.base import FormatUnavailable
from sordino.rt.foreign.catalog import installed, short_names
from sordino.rt.foreign.formats import FORMATS
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.paths import built_in_presets
from sordino.rt.ui.messages import one_line

WIDEST_RANGE = 24  # A longer list of choices gets its own line, or it would push every row off the screen.


def plugins_text(wanted: str | None = None) -> str:
    """List all plugins, or the parameters of the one that is `wanted`, or else the plugins that mention it."""
    if not wanted:
        return _overview()
    try:
        return _parameters_of(find_plugin(wanted))
    except UsageError:
        if rows := [row for row in _all_rows() if all(w in " ".join(row).lower() for w in wanted.lower().split())]:
            return table(rows)
        raise


def _parameters_of(plugin: type[Plugin]) -> str:
    rows = []
    for key, each in plugin.parameters.items():
        setting, about = f"{key}={each.default}", each.about + ("" if each.live else " (fixed while running)")
        if len(each.range_text) > WIDEST_RANGE:
            rows += [(setting, "", about), ("", "", each.range_text)]
        else:
            rows.append((setting, each.range_text, about))
    return f"{plugin.reference}: {one_line(_summary(plugin))}\n{table(rows)}"


def _summary(plugin: type[Plugin]) -> str:
    return (plugin.__doc__ or "").strip().partition("\n")[0]


def _from_packages() -> list[tuple[str, str]]:
    return sorted((name, f"from {entry.module}") for name, entry in installed_plugins().items())


def _presets() -> list[tuple[str, str]]:
    return [(name, tomllib.loads(path.read_text("utf-8"))["about"]) for name, path in built_in_presets().items()]


def _overview() -> str:
    sections = [_parameters_of(plugin) for plugin in PLUGINS.values()]
    sections.append(f"presets, each a whole chain:\n{table(_presets())}")
    if packaged := _from_packages():
        sections.append(f"installed with packages:\n{table(packaged)}")
    sections += filter(None, map(_format_overview, FORMATS))
    return "\n\n".join([*sections, "`sordino plugins NAME` shows one plugin's parameters; any other text searches."])


def _format_overview(format: str) -> str:
    try:
        plugins, failures = installed(format)
    except FormatUnavailable as reason:
        return f"{format}:\n  {reason}"
    lines = []
    if names := sorted(short_names(plugins), key=str.lower):
        width = shutil.get_terminal_size().columns - 2
        wrapped = textwrap.wrap("  ".join(names), max(width, 20), break_long_words=False, break_on_hyphens=False)
        lines = [f"{format}: {len(names)} installed, to be named like {format}:{names[0]}"]
        lines += [f"  {one_line(line)}" for line in wrapped]
    return "\n".join(lines + [one_line(f"{format}: {source} {cause}") for source, cause in failures.items()])


def _all_rows() -> list[tuple[str, str]]:
    rows = [(name, _summary(plugin)) for name, plugin in PLUGINS.items()] + _from_packages()
    rows += [(name, f"a preset: {about}") for name, about in _presets()]
    for format in FORMATS:
        with contextlib.suppress(FormatUnavailable):
            rows += [(reference, entry.title) for reference, entry in installed(format)[0].items()]
    return rows


def devices_text() -> str:
    from sordino.rt.io.backends import BACKENDS
    from sordino.rt.io.device import Unavailable
    from sordino.rt.io.midi.ports import list_midi_ports

    sections, reasons = [], []
    for name, backend in BACKENDS.items():
        try:
            rows = [
                (d.name, f"{d.inputs} in", f"{d.outputs} out", f"{d.rate_hz} Hz", d.remark)
                for d in backend.list_devices()
            ]
            sections.append(f"{name}:\n{table(rows)}")
        except Unavailable as reason:
            reasons.append(str(reason))
            sections.append(f"{name}:\n  {reason}")
    if microphones := _microphones():
        sections.append(f"virtual microphone (with `mic on` or --virtual-mic):\n{table(microphones)}")
    elif len(reasons) == len(BACKENDS):
        raise SordinoError(f"no live audio: {', and '.join(reasons)}")
    sections.append(f"midi:\n{table([name] for name in list_midi_ports() or ['no port sends MIDI'])}")
    if receivers := list_midi_ports(to_send=True):
        sections.append(f"midi out:\n{table([name] for name in receivers)}")
    return "\n".join(sections)


def _microphones() -> list[tuple[str, str]]:
    if sys.platform == "linux":
        from sordino.rt.io.pulse.virtual_mic import microphones

        with contextlib.suppress(SordinoError):  # There is no such server here.
            return list(microphones().items())
    return []


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = [list(map(one_line, row)) for row in rows]  # Plugins and devices name themselves.
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
