"""From an LV2 bundle's Turtle to a `Description`. It runs in the scanning process, whose end frees what lilv gave."""

import os
from collections import defaultdict

from sordino.rt.base.errors import SordinoError
from sordino.rt.foreign.controls import as_typed
from sordino.rt.foreign.description import UNBOUNDED, Control, Description, Entry
from sordino.rt.foreign.lv2.features import DEFAULT_STATE, SUPPORTED
from sordino.rt.foreign.lv2.lilv import CORE, EXT, World, each, lilv, number_of, taken, text_of

GROUPS = EXT + "port-groups#"
UNIT = "http://lv2plug.in/ns/extensions/units#unit"
UNITS = {"db": "dB", "hz": "Hz", "khz": "kHz", "ms": "ms", "s": "s", "pc": "%", "bpm": "BPM", "cent": "cents"}


def list_bundle(bundle: str) -> list[Entry]:
    world = World(bundle)
    return [_entry(world, bundle, plugin) for plugin in each("plugins", world.plugins)]


def _entry(world: World, bundle: str, plugin: int) -> Entry:
    uri, title = lilv("plugin_get_uri", plugin), text_of(lilv("plugin_get_name", plugin))
    binary, minor, micro = (
        lilv("world_get", world.address, uri, world.uri(CORE + name), None)
        for name in ("binary", "minorVersion", "microVersion")
    )
    # A bundle of presets may mention a plugin that it does not hold.
    version = (int(number_of(minor, 0)) << 32) + int(number_of(micro, 0)) if binary else -1
    return Entry(bundle, text_of(uri), title, version)


class PortData:
    def __init__(self, world: World, plugin: int, index: int) -> None:
        self.world, self.index = world, index
        self._port = plugin, lilv("plugin_get_port_by_index", plugin, index)
        self.symbol = text_of(lilv("port_get_symbol", *self._port))

    def is_a(self, kind: str) -> bool:
        return bool(lilv("port_is_a", *self._port, self.world.uri(kind)))

    def has(self, flag: str) -> bool:
        return bool(lilv("port_has_property", *self._port, self.world.uri(CORE + flag)))

    def get(self, key: str) -> int | None:
        node: int | None = lilv("port_get", *self._port, self.world.uri(key))
        return node

    @property
    def takes_midi(self) -> bool:
        return bool(lilv("port_supports_event", *self._port, self.world.uri(EXT + "midi#MidiEvent")))

    @property
    def is_side_chain(self) -> bool:
        group, relation = self.get(GROUPS + "group"), self.world.uri(GROUPS + "sideChainOf")
        return self.has("isSideChain") or bool(group and lilv("world_get", self.world.address, group, relation, None))

    @property
    def role(self) -> str:
        is_input = self.is_a(CORE + "InputPort")
        if self.is_a(CORE + "AudioPort"):
            return "output" if not is_input else "side chain" if self.is_side_chain else "input"
        if self.is_a(CORE + "ControlPort"):
            is_latency = self.has("reportsLatency") or text_of(self.get(CORE + "designation")) == CORE + "latency"
            return "control" if is_input else "latency" if is_latency else "meter"
        if self.is_a(EXT + "atom#AtomPort"):
            return "atom input" if is_input else "atom output"
        if self.is_a(CORE + "CVPort"):
            return "voltage"
        if self.has("connectionOptional"):
            return "unconnected"
        raise SordinoError(f"has a port, {self.symbol}, that is not for audio, controls or atoms")

    def control(self) -> Control:
        low = number_of(self.get(CORE + "minimum"), -UNBOUNDED)
        high = number_of(self.get(CORE + "maximum"), UNBOUNDED)
        if self.has("toggled"):
            low, high = 0, 1
        default = number_of(self.get(CORE + "default"), min(max(0, low), high))
        points = sorted(
            (
                as_typed(number_of(lilv("scale_point_get_value", point), 0)),
                text_of(lilv("scale_point_get_label", point)),
            )
            for point in each("scale_points", lilv("port_get_scale_points", *self._port))
        )
        labels: dict[str, float] = {}
        for value, label in points:
            labels[f"{label} {value:g}" if label in labels else label] = value
        return Control(
            self.index,
            self.symbol,
            text_of(lilv("port_get_name", *self._port)),
            as_typed(low),
            as_typed(high),
            as_typed(default),
            unit=UNITS.get(text_of(self.get(UNIT)).rpartition("#")[2], ""),
            is_toggle=self.has("toggled"),
            is_integer=self.has("integer"),
            is_enumeration=self.has("enumeration") and bool(labels),
            labels=labels,
            bounds_per_rate=self.has("sampleRate"),
            # The specification scales only the bounds, but many plugins mean their default to be scaled with them.
            default_per_rate=self.has("sampleRate") and default != 0 and low <= default <= high < UNBOUNDED,
        )


def describe_plugin(bundle: str, uri: str) -> Description:
    world = World(bundle)
    plugin = world.plugin(uri)
    binary = plugin and lilv("plugin_get_library_uri", plugin)
    if not (plugin and binary):
        raise SordinoError(f"has no binary in {bundle}")
    if missing := sorted(set(map(text_of, each("nodes", lilv("plugin_get_required_features", plugin)))) - SUPPORTED):
        raise SordinoError(f"needs {missing[0]}, which sordino does not offer")
    ports: dict[str, list[PortData]] = defaultdict(list)
    for index in range(lilv("plugin_get_num_ports", plugin)):
        port = PortData(world, plugin, index)
        ports[port.role].append(port)
    if main := lilv("world_get", world.address, world.uri(uri), world.uri(GROUPS + "mainOutput"), None):
        spares = [port for port in ports["output"] if text_of(port.get(GROUPS + "group")) != text_of(main)]
        if len(spares) < len(ports["output"]):  # Such as a crossover's bands. Like CV outputs, they go nowhere.
            ports["output"] = [port for port in ports["output"] if port not in spares]
            ports["voltage"] += spares
    numbers = defaultdict(list, {role: [port.index for port in members] for role, members in ports.items()})
    midi_in, midi_out = (
        next((port.index for port in ports[role] if port.takes_midi), None) for role in ("atom input", "atom output")
    )
    size = EXT + "resize-port#minimumSize"
    return Description(
        bundle,
        uri,
        text_of(lilv("plugin_get_name", plugin)),
        inputs=numbers["input"],
        side_chains=numbers["side chain"],
        outputs=numbers["output"],
        controls=[port.control() for port in ports["control"]],
        sends_midi=midi_out is not None,
        has_state=lilv("plugin_has_extension_data", plugin, world.uri(EXT + "state#interface")),
        has_worker=lilv("plugin_has_feature", plugin, world.uri(EXT + "worker#schedule")),
        details={
            "binary": os.fsdecode(taken(lilv("file_uri_parse", text_of(binary).encode(), None))),
            "port_count": lilv("plugin_get_num_ports", plugin),
            "latency": next(iter(numbers["latency"]), None),
            "meters": numbers["meter"] + numbers["latency"],
            "voltages": [(port.index, port.control().default) for port in ports["voltage"]],
            "atom_inputs": [(port.index, int(number_of(port.get(size), 0))) for port in ports["atom input"]],
            "atom_outputs": [(port.index, int(number_of(port.get(size), 0))) for port in ports["atom output"]],
            "midi_in": midi_in,
            "midi_out": midi_out,
            "has_default_state": lilv("plugin_has_feature", plugin, world.uri(DEFAULT_STATE)),
        },
    )
