"""What a sound plugin does. Each check returns what it saw, or raises `Failure` or `NotApplicable`."""

import ctypes
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.kernels.jit.struct import memory_of, unspecialised
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import BLOCK_FRAMES, MAX_RATE_HZ
from sordino.rt.compiled.native import layout_bytes
from sordino.rt.contract.midi import CONTROL, NOTE_OFF, NOTE_ON, SYSTEM_RESET
from sordino.rt.contract.parameters import Choice, Number, Parameter, Switch
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.node import Hosted, load_plugin
from sordino.rt.engine.stream import Audio
from sordino.rt.graphs.graph import Graph, Port
from sordino.rt.tools.latency.algorithmic import CHORD, measure_delay

RATE_HZ, CHANNELS = 48_000, 2

TOLERANCE = 1e-6  # Of full scale or a higher peak. A vectorised loop may round unlike its scalar remainder.
LONG_S, SHORT_S = 1.0, 0.1
BLOCK_SIZES = {"1": [1], "37": [37], "4096": [4096], "mixed sizes": [3, 1024, 64, 1, 500, 129, 2]}
STREAMS = ((8000, 1), (22_050.5, 3), (44_100, 2), (96_000, 8), (192_000, 2), (MAX_RATE_HZ, 1))
TIMED_FRAMES, TIMED_PASSES = 128, 5
STALE_SAMPLE = 1234.5
DATA_VALUES, MIDI_FRAMES = 128, 64  # The second is the time from one message to the next.


def alone(plugin: Plugin, *, feeds_side: bool = True) -> Graph:
    """Return a graph in which the input feeds all of the plugin's ports, and all of its outputs come out."""
    graph = Graph()
    sources = [graph.side if name == "side" and not feeds_side else graph.input for name in plugin.audio_inputs]
    port = graph.add(plugin, *sources)
    outputs = [Port(port.step, index) for index in range(len(plugin.audio_outputs))] or [graph.input]
    graph.output(*outputs, events=port if plugin.sends_events else graph.input)
    return graph


def varied(plugin: Plugin, changes: dict[str, Any]) -> Plugin:
    return unspecialised(type(plugin))(**plugin.settings | changes)


def programme(frames: int, channels: int = CHANNELS) -> Audio:
    """Return noise that is quiet, at full scale, silent and moderate in turn, so that gates and dynamics move."""
    levels = np.array([0.01, 1, 0, 0.2]).repeat(-(-frames // 4))[:frames, None]
    return np.asarray(levels * np.random.default_rng(0).uniform(-1, 1, (frames, channels)), np.float32)


class Trial:
    """One plugin alone in the real engine, with the means to meddle with its memory."""

    def __init__(self, plugin: Plugin, rate_hz: float = RATE_HZ, channels: int = CHANNELS) -> None:
        self.stream = alone(plugin).open(rate_hz, channels)
        ((self.name, self.instance),) = self.stream.controller.plan.instances.items()
        self.hop_frames = self.instance.state.hop_frames

    def frames_in(self, seconds: float) -> int:
        """Return a length of whole hops that outlasts the delay by about so long."""
        hop_frames = self.hop_frames or 1
        return (round(seconds * self.stream.rate_hz + self.stream.latency_frames) // hop_frames + 1) * hop_frames

    def play(self, audio: Audio, sizes: Iterable[int] = (BLOCK_FRAMES,)) -> Audio:
        """Process `audio` in blocks of these sizes, over and over, with notes that start and end within it."""
        for index, message in enumerate(CHORD):
            self.stream.send(len(audio) // 8 + index * len(audio) // 97, message)
        for message in CHORD:
            self.stream.send(2 * len(audio) // 3, bytes([NOTE_OFF | message[0] & 0xF, *message[1:]]))
        edges = itertools.takewhile(lambda edge: edge < len(audio), itertools.accumulate(itertools.cycle(sizes)))
        return np.concatenate([self.stream.process(block) for block in np.split(audio, list(edges))])

    def play_programme(self, seconds: float, sizes: Iterable[int] = (BLOCK_FRAMES,)) -> Audio:
        return self.play(programme(self.frames_in(seconds), self.stream.channels), sizes)

    @property
    def buffers(self) -> tuple[Matrix, Matrix]:
        """What `process` reads, and what it writes."""
        node = self.instance.node
        if self.hop_frames:
            return node.hop_inputs, node.hop_outputs
        return self.stream.controller.engine.inputs, self.instance.outputs

    def reset(self) -> None:
        """At the end of a hop: zero the state where it lies, and lay it out and fill it in again."""
        plugin, state, node = self.instance.plugin, self.instance.state, self.instance.node
        functions = load_plugin(type(plugin)).functions
        memory_of(state)[:] = node.hop_outputs[:] = node.block._job.phase = 0
        ctypes.memmove(state.address, plugin.address, plugin.header_bytes)
        state.rate_hz, state.channels = self.stream.rate_hz, self.stream.channels
        layout_bytes(state, functions.get("layout"))
        plugin.load(state)
        if "init" in functions:
            functions["init"](state.address)

    def move_state(self) -> None:
        """Copy the state to another address, and spoil what is left behind."""
        state, node = self.instance.state, self.instance.node
        memory = memory_of(state)
        moved = state.grown(len(memory))
        memory_of(moved)[:] = memory
        memory[:] = 0xFF
        node.state, node.block._job.state = moved, moved.address


class Failure(Exception):
    """What is wrong with the plugin."""


class NotApplicable(Exception):
    """Why a check says nothing about this plugin."""


def safe_code(plugin: Plugin) -> str:
    Trial(plugin)  # Opening a stream compiles and audits.
    if isinstance(plugin, Hosted):
        raise NotApplicable("its machine code cannot be audited")
    return "no allocation, GIL, lock or system call"


def buffers(plugin: Plugin) -> str:
    clean, stale = Trial(plugin), Trial(plugin)
    frames = clean.hop_frames or BLOCK_FRAMES
    for block in np.split(programme(frames * (RATE_HZ // frames + 4)), RATE_HZ // frames + 4):
        for trial, content in ((clean, 0), (stale, STALE_SAMPLE)):
            trial.buffers[1][:] = content
            trial.stream.process(block)
            if len(inputs := trial.buffers[0][:CHANNELS]) and not np.array_equal(inputs, block.T):
                raise Failure("it writes to its input, which other plugins may read too")
        if len(unwritten := np.argwhere(clean.buffers[1] != stale.buffers[1])):
            row, frame = unwritten[0]
            raise Failure(f"frame {frame} of output channel {row} depends on what was there before")
    return "every output sample is written, and no input sample"


def latency(plugin: Plugin) -> str:
    for rate_hz in (44_100, RATE_HZ):
        try:
            # An echo canceller would remove a probe that it also heard on its side input.
            declared, measured = measure_delay(alone(plugin, feeds_side=False), rate_hz)
        except UsageError:
            if rate_hz == RATE_HZ:
                raise
            continue
        if measured is None or not (plugin.audio_inputs and plugin.audio_outputs):
            raise NotApplicable("the input does not come through")
        if measured != declared:
            raise Failure(f"{declared} frames are declared, but {measured} measured, at {rate_hz} Hz")
    return f"{declared} frames at {RATE_HZ} Hz, as declared"


def block_size(plugin: Plugin) -> str:
    reference = Trial(plugin)
    expected, events = reference.play_programme(LONG_S), reference.stream.receive()
    for name, sizes in BLOCK_SIZES.items():
        trial = Trial(plugin)
        _compare(trial.play_programme(LONG_S, sizes), expected, f"in blocks of {name} and of {BLOCK_FRAMES}")
        if trial.stream.receive() != events:
            raise Failure(f"the events differ in blocks of {name} and of {BLOCK_FRAMES}")
    return "the same output in blocks of 1 to 4096 frames"


def hard_input(plugin: Plugin) -> str:
    sound = programme(Trial(plugin).frames_in(LONG_S))
    signals = {
        "silence": np.zeros_like(sound),
        "NaN and infinity": np.select([sound > 0.5, sound < -0.5], [np.nan, np.inf], sound),
        "subnormals": sound * 1e-39,
        "very quiet noise": sound * 1e-20,
        "a constant": np.ones_like(sound),
        "a tone at half the rate": np.ones_like(sound) * (-1) ** np.arange(len(sound))[:, None],
        "noise 40 dB over full scale": sound * 100,
    }
    for name, signal in signals.items():
        trial = Trial(plugin)
        trial.play(np.concatenate([signal, sound, signal], dtype=np.float32))
        _need_finite(trial, f"on {name}")
    return "finite on silence, NaN, subnormals, DC and overloads"


def any_midi(plugin: Plugin) -> str:
    """Its point is the indices: a table of a piano's 88 keys, say, or more notes than there are voices."""
    every = range(DATA_VALUES)
    on_and_off = (NOTE_ON, NOTE_OFF)
    cases = {
        "every key at once": [(kind, key, 127) for kind in on_and_off for key in every],
        "every velocity": [(kind, 60, velocity) for velocity in every for kind in on_and_off],
        "one key struck again and again": [(kind, 60, 100) for kind in on_and_off for _ in every],
        "releases of keys that are up": [(NOTE_OFF, key, 0) for key in every],
        "every controller": [(CONTROL, number, value) for value in (127, 0) for number in every],
        "every kind of message": [
            (status, value, value) for status in range(NOTE_OFF, SYSTEM_RESET + 1) for value in (0, 127)
        ],
    }
    for name, messages in cases.items():
        trial = Trial(plugin)
        for message, block in zip(
            messages, np.split(programme(MIDI_FRAMES * len(messages)), len(messages)), strict=True
        ):
            trial.stream.send(0, bytes(message))
            trial.stream.process(block)
        trial.play_programme(SHORT_S)
        _need_finite(trial, f"on {name}")
    return "finite on every key, velocity, controller and channel"


def extreme_settings(plugin: Plugin) -> str:
    ends = {name: values for name, parameter in plugin.parameters.items() if (values := _extremes(parameter))}
    if not ends:
        raise NotApplicable("it has no parameters")
    live = {name: _accepted_live(plugin, name, ends[name]) for name in ends if plugin.parameters[name].live}
    at_start = [name for name in ends if name not in live or not isinstance(plugin, Hosted)]  # Some have hundreds.
    cases = {f"with {name}={value}": {name: value} for name in at_start for value in ends[name]}
    for side, word in ((0, "lowest"), (-1, "highest")):
        cases[f"with every live parameter at its {word}"] = {name: values[side] for name, values in live.items()}
    for where, trial in _accepted({where: (changes, RATE_HZ, CHANNELS) for where, changes in cases.items()}, plugin):
        trial.play_programme(SHORT_S)
        _need_finite(trial, where)
    trial = Trial(plugin)
    for name, values in live.items():
        for value in (*values, plugin.settings[name]):
            trial.stream.set(f"{trial.name}.{name}", value)
            trial.play_programme(SHORT_S)
            _need_finite(trial, f"after a jump to {name}={value}")
    return f"finite at the ends of {len(ends)} parameter(s), also in jumps"


def rates_and_channels(plugin: Plugin) -> str:
    cases = {
        f"at {rate_hz} Hz with {count} channel(s)": (dict[str, Any](), rate_hz, count) for rate_hz, count in STREAMS
    }
    refused = len(cases)
    for where, trial in _accepted(cases, plugin):
        trial.play_programme(LONG_S / 4)
        _need_finite(trial, where)
        refused -= 1
    return "finite at 8 to 768 kHz, with 1 to 8 channels" + (f"; it refuses {refused} of the cases" if refused else "")


def reset(plugin: Plugin) -> str:
    used = Trial(plugin)
    expected = used.play_programme(LONG_S)
    _compare(Trial(plugin).play_programme(LONG_S), expected, "from one new plugin to the next")
    if isinstance(plugin, Hosted):
        return "a second new one sounds like the first"
    used.reset()
    _compare(used.play_programme(LONG_S), expected, "between a reset plugin and a new one")
    return "a reset plugin sounds like a new one"


def state_round_trip(plugin: Plugin) -> str:
    try:
        copy = pickle.loads(pickle.dumps(plugin))
    except (pickle.PickleError, TypeError, AttributeError) as error:
        raise Failure(f"its settings cannot be pickled: {error}") from error
    staying, moving = Trial(plugin), Trial(copy)
    _compare(moving.play_programme(LONG_S), staying.play_programme(LONG_S), "once its settings have been pickled")
    if isinstance(plugin, Hosted):
        return "its settings survive a pickle"
    moving.move_state()
    _compare(moving.play_programme(LONG_S), staying.play_programme(LONG_S), "once its state has moved in memory")
    return "it goes on alike at another address, and after a pickle"


def worst_time(plugin: Plugin) -> str:
    """Each block counts with the best of its passes, which leaves out the moments when the system ran another task."""
    sound = programme(RATE_HZ // 2)
    audio, passes_s = np.concatenate([sound, sound * np.float32(1e-39), 0 * sound, sound]), []
    for _ in range(TIMED_PASSES):
        trial = Trial(plugin)
        trial.play(audio, [TIMED_FRAMES])
        passes_s.append(trial.stream.callback_times_s)
    worst_s = np.min(passes_s, axis=0).max()
    share = worst_s * RATE_HZ / TIMED_FRAMES
    text = f"{1e6 * worst_s:.1f} µs, {share:.2%} of a stereo block of {TIMED_FRAMES} at {RATE_HZ} Hz"
    if share <= 1:
        return text
    if trial.instance.node.block._job.work:
        raise NotApplicable(f"{text}, but that includes its jobs, which run on another thread when live")
    raise Failure(text)


def _extremes(parameter: Parameter) -> tuple[Any, ...]:
    if isinstance(parameter, Number):
        return parameter.low, parameter.high
    return parameter.options if isinstance(parameter, Choice) else (False, True) * isinstance(parameter, Switch)


def _accepted(cases: dict[str, tuple[dict[str, Any], float, int]], plugin: Plugin) -> Iterator[tuple[str, Trial]]:
    """Yield a trial for each case of settings, rate and channels. To refuse one with its cause is no fault."""
    for where, (changes, rate_hz, channels) in cases.items():
        try:
            trial = Trial(varied(plugin, changes), rate_hz, channels)
        except UsageError:
            continue
        yield where, trial


def _accepted_live(plugin: Plugin, name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Put the plugin's own setting in place of any value that it refuses while it runs."""

    def accepted(value: Any) -> Any:
        try:
            plugin.check_change(name, plugin.parameters[name].encode(name, value))
        except UsageError:
            return plugin.settings[name]
        return value

    return tuple(map(accepted, values))


def _need_finite(trial: Trial, where: str) -> None:
    if count := trial.stream.statistics.bad_output_samples:
        raise Failure(f"{count} samples are NaN, infinite or over 1e12 {where}")


def _compare(output: Audio, expected: Audio, where: str) -> None:
    errors = np.abs(output - expected).max(axis=1)
    if len(frames := np.flatnonzero(errors > TOLERANCE * max(np.abs(expected).max(), 1))):
        raise Failure(f"the output differs {where}: from frame {frames[0]}, by up to {errors.max():.2g}")


SAFE_CODE, EXTREMES, TIME = "safe code", "extreme settings", "worst time"
CHECKS: dict[str, Callable[[Plugin], str]] = {
    SAFE_CODE: safe_code,
    "buffers": buffers,
    "latency": latency,
    "block size": block_size,
    "hard input": hard_input,
    "any MIDI": any_midi,
    EXTREMES: extreme_settings,
    "rates, channels": rates_and_channels,
    "reset": reset,
    "state round trip": state_round_trip,
    TIME: worst_time,
}
