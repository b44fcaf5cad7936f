"""A running graph's settings as they are now, whether Python or a MIDI controller has set them."""

import ctypes
from typing import Any

from sordino.rt.engine.callback import COMMANDS
from sordino.rt.engine.control import Controller
from sordino.rt.parameters import Parameter
from sordino.rt.plugin import Plugin


def value_of(controller: Controller, path: str) -> Any:
    return _latest(controller, *controller.resolve(path))


def blend_of(controller: Controller, name: str) -> tuple[float, bool]:
    blend = controller.plan.blends[name]
    return _latest(controller, blend, blend.parameters["mix"]), _latest(controller, blend, blend.parameters["bypass"])


def settings_of(controller: Controller, name: str) -> dict[str, Any]:
    instance = controller.instance(name)
    live = {
        key: _latest(controller, instance.state, each) for key, each in instance.state.parameters.items() if each.live
    }
    return instance.plugin.settings_in(instance.state) | live


def _latest(controller: Controller, state: Plugin, parameter: Parameter) -> Any:
    """A value that waits in the command ring counts, or two quick steps would start from the same place."""
    commands, address = controller.engine.commands, state.address + parameter.offset
    for count in reversed(range(commands.done, commands.posted)):
        if commands.addresses[count % COMMANDS] == address:
            word = ctypes.c_int64(commands.words[count % COMMANDS])
            return parameter.read(state, ctypes.addressof(word))
    return parameter.read(state, address)
