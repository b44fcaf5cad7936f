"""What a CHAIN on the command line can be."""

import contextlib
import os
from pathlib import Path

from sordino.rt.base.errors import UsageError, refuse_removed
from sordino.rt.contract.parameters import look_up
from sordino.rt.foreign.formats import is_foreign
from sordino.rt.graphs.chain import Chain, Item
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.wiring import Group, host_setting
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.chain_text import (
    INSERT_SETTINGS,
    inserted,
    parse_chain,
    parse_host_setting,
    parse_setting,
    put_once,
)
from sordino.rt.presets.paths import SUFFIX, built_in_presets
from sordino.rt.presets.reader import Change, changed_preset, load_preset


def open_chain(text: str, *, trust: bool = False, files_read: list[Path] | None = None) -> Chain:
    """Return the chain of a text such as `podcast target=-19 | gain db=3`. A preset may stand wherever a plugin can.

    The presets' files are added to `files_read`.
    """

    def find_preset(reference: str, assignments: list[tuple[str, str]]) -> Item | None:
        is_file = reference.lower().endswith(SUFFIX) and not is_foreign(reference)
        if not (is_file or reference.lower() in built_in_presets()):
            return None
        if is_file and files_read is not None:
            files_read.append(Path(os.path.expanduser(reference)))  # noqa: PTH111 - Path's would raise.
        return _preset_with(reference, assignments, trust)

    # A file's name may hold spaces, and a chain's last setting may name a TOML file too.
    is_one_file = text.lower().endswith(SUFFIX) and (not {"=", "|"} & set(text) or os.path.lexists(text))
    try:
        whole = find_preset(text, []) if is_one_file else None
        return whole if isinstance(whole, Chain) else parse_chain(text, find_preset)
    except UsageError:
        if Path(text).suffix.lower() in AUDIO_SUFFIXES and not {"=", "|"} & set(text):
            raise UsageError(f"{text} is audio, not a CHAIN; give the plugins or a preset first") from None
        if text.isalpha():  # It may be a preset's name that is misspelt.
            look_up("plugin", text, [*PLUGINS, *built_in_presets()])
        raise


def _preset_with(reference: str, assignments: list[tuple[str, str]], trust: bool) -> Item:
    """A key is `plugin.parameter`, a parameter that only one plugin has, or the whole preset's mix, bypass or name."""
    chain = load_preset(reference, trust=trust)
    changes, of_the_whole = dict[int, Change](), dict[str, str]()
    for path, text in assignments:
        place, _, key = path.rpartition(".")
        if not place and (host_key := host_setting(Group, key, INSERT_SETTINGS)):
            put_once(of_the_whole, reference, host_key, text)
            continue
        place = look_up(f"plugin of {reference}", place, chain.steps) if place else owner_of(key, chain, reference)
        plugin = type(chain.steps[place].plugin)
        change = changes.setdefault(list(chain.steps).index(place), Change({}, {}))
        if host_key := host_setting(plugin, key, INSERT_SETTINGS):
            put_once(change.of_the_place, place, host_key, parse_host_setting(host_key, text))
        else:
            name = plugin.parameter_name(key)
            put_once(change.of_the_plugin, place, name, parse_setting(plugin.parameters[name], text))
    return inserted(changed_preset(reference, changes, trust=trust) if changes else chain, of_the_whole)


def owner_of(key: str, chain: Graph, reference: str) -> str:
    """Return the name of the one plugin that has a parameter `key`. Messages call the chain `reference`."""
    owners = []
    for name, step in chain.steps.items():
        with contextlib.suppress(UsageError):
            step.plugin.parameter_name(key)
            owners.append(name)
    if len(owners) > 1:
        raise UsageError(f"{reference} has several {key}; write {' or '.join(f'{name}.{key}' for name in owners)}")
    if not owners:
        for step in chain.steps.values():
            refuse_removed(step.plugin.name, key)
    known = {parameter: name for name, step in chain.steps.items() for parameter in step.plugin.parameters}
    return owners[0] if owners else known[look_up(f"{reference.removeprefix('the ')} parameter", key, known)]
