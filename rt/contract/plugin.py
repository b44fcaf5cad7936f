"""The plugin contract."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from sordino.kernels.jit import Arena, Floats, Ints, Struct
from sordino.kernels.jit.primitives import floats_at
from sordino.kernels.jit.struct import unspecialised
from sordino.rt.base.errors import UsageError, refuse_removed
from sordino.rt.contract.events import Event, EventLog, EventReader
from sordino.rt.contract.jobs import Job
from sordino.rt.contract.midi import MidiTranslator
from sordino.rt.contract.parameters import Parameter, look_up
from sordino.rt.contract.plugin_checks import check_class, is_users_class, names_used_by

NAMED_UNITS = "db", "hz", "ms", "s"  # Any other must also be the parameter's own unit.


class Block(Struct):
    """What `process` works on. Everything in it is valid for that call only. [audio-thread]"""

    frames: int
    start_frame: int  # On the engine's clock, which counts frames since the stream opened.
    event: Event  # Filled in by `next_event`.

    _channels: int
    _hop_frames: int
    _is_live: bool
    _inputs: Ints
    _outputs: Ints
    _events_in: EventReader
    _events_out: EventLog
    _job: Job
    _midi: MidiTranslator

    def input(self, channel: int, port: int = 0) -> Floats:
        """Return one channel's samples: finite, never the output's memory, and not to be written."""
        return floats_at(self._inputs[port * self._channels + channel], self.frames)

    def output(self, channel: int, port: int = 0) -> Floats:
        """Return one channel's samples, all of which must be written."""
        return floats_at(self._outputs[port * self._channels + channel], self.frames)

    def next_event(self) -> bool:
        """Put the block's next MIDI message in `event`, or return False. A note-on's velocity is never 0."""
        return self._midi.read(self._events_in, self.event, self.start_frame, self.frames)

    def next_raw_event(self) -> bool:
        """In place of `next_event`: the events as they were sent, with the statuses of `events.py` among them."""
        return self._events_in.read(self.event, self.start_frame, self.frames)

    def send_event(self, frame: int, status: int, data1: int, data2: int, part: int = 0) -> None:
        """Send an event at a frame of this block. Send in time order."""
        self._events_out.append(self.start_frame + self._hop_frames + frame, status, data1, data2, part)

    def request_job(self, delay_frames: int) -> bool:
        """Ask for `work`, to be applied `delay_frames` after this block. Return False if one is still in flight.

        The worker may start at once, so write what it needs first. Only a plugin with a hop can have jobs.
        """
        return self._job.request(self.start_frame + self.frames + delay_frames)


class Plugin(Struct):
    """Settings, state and compiled methods, in one class.

    The object that users make holds only settings. Each stream copies it, calls `layout`, allocates one flat block,
    calls `init`, and from then on calls `process`. Zeroing the block and repeating those calls is a reset. The compiled
    methods may not allocate, raise, print or touch Python: a plugin whose code could is refused when it is loaded.
    """

    name: ClassVar[str]  # By default the class's, in lower case.
    reference: ClassVar[str]  # What a chain or a preset calls it: its name, its file, or such as `lv2:URI`.
    source_file: ClassVar[Path | None] = None  # For a plugin from a user's file, with the text that it had.
    source_text: ClassVar[bytes] = b""
    audio_inputs = tuple[str, ...](["in"])  # Every port carries all of the stream's channels.
    audio_outputs = tuple[str, ...](["out"])  # A plugin may set its own in `__init__`.
    sends_events: ClassVar[bool] = False
    parameters: ClassVar[dict[str, Parameter]] = {}
    code_class: ClassVar[Any] = None  # The base whose compiled code it runs, if it only adds parameters to that.

    rate_hz: float  # The host sets these two before `layout`.
    channels: int
    latency_frames: int  # `layout` may set these two. The host adds the hop to the latency.
    hop_frames: int  # If set, every block has exactly this size; if not, any from 1 to BLOCK_FRAMES.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__.lower())
        cls.reference = cls.reference if "is_specialised" in vars(cls) else vars(cls).get("reference", cls.name)
        cls.parameters = {name: field for name, field in cls.fields.items() if isinstance(field, Parameter)}
        if is_users_class(cls):
            check_class(cls)
            cls.sends_events = vars(cls).get("sends_events", cls.sends_events or "send_event" in names_used_by(cls))

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        given = {self.parameter_name(key): value for key, value in settings.items()}
        for name, parameter in self.parameters.items():
            parameter.store(self, f"{self.name}.{name}", given.get(name, parameter.default))

    @classmethod
    def class_for(cls, settings: Mapping[str, Any]) -> type[Self]:
        """Return the class that has all parameters for these settings, as typed. A score brings one for each part."""
        return cls

    @classmethod
    def parameter_name(cls, key: str) -> str:
        """Return the parameter that `key` names, with or without its unit: `reduce` is `reduce_db`.

        If two differ only in their units, the short name means the level: the eq's `low` is `low_db`.
        """
        key, longer = key.replace("-", "_"), []
        for name, parameter in cls.parameters.items():
            stem, _, unit = name.lower().rpartition("_")
            if stem == key.lower() and unit in (*NAMED_UNITS, getattr(parameter, "unit", "").lower()):
                longer.append(name)
        if key not in cls.parameters:
            refuse_removed(cls.name, key)
        if not longer or key.lower() in map(str.lower, cls.parameters):
            return look_up(f"{cls.name} parameter", key, cls.parameters)
        if len(found := [name for name in longer if name.lower().endswith("_db")] or longer) > 1:
            raise UsageError(f"{cls.name}.{key} could be {' or '.join(found)}; write the whole name")
        return found[0]

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters}

    def settings_in(self, state: Self) -> dict[str, Any]:
        """Return the settings that make a plugin like the running `state` of this one. [main-thread]"""
        return self.settings | {name: getattr(state, name) for name, each in self.parameters.items() if each.live}

    @property
    def files(self) -> list[Path]:
        """The files that it and its settings come from, which no output may replace."""
        return [self.source_file] if self.source_file else []

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self.settings
        for name, parameter in self.parameters.items():  # A worker may have another working folder.
            if parameter.is_file and isinstance(settings[name], str) and settings[name]:
                settings[name] = str(Path(settings[name]).absolute())
        if "source_file" in vars(unspecialised(type(self))) and self.source_file:
            from sordino.rt.contract.plugin_file import remake

            return remake, (self.source_file, self.source_text, settings)
        return functools.partial(unspecialised(type(self)), **settings), ()

    def check(self) -> None:
        """Raise `UsageError` if the settings do not suit `rate_hz` or `channels`. Plain Python. [main-thread]"""

    def check_change(self, name: str, value: float) -> None:
        """Raise `UsageError` if a live parameter cannot take a value that lies within its range. Plain Python."""

    def layout(self, arena: Arena) -> None:
        """Give each array its size, and declare the latency and the hop. Touch no array. [main-thread]"""

    def load(self, state: Self) -> None:
        """Copy data that this object was made with, such as a score, into `state`, between `layout` and `init`.

        Plain Python. The sizes that `layout` needs go into fields in `__init__`. [main-thread]
        """

    def init(self) -> None:
        """Fill in what does not start as zero. [main-thread]"""

    def process(self, block: Block) -> None:
        """Write every output. Parameters change only between calls: glide to their new values. [audio-thread]"""

    def work(self) -> None:
        """Do the job that `process` requested, on fields that `process` leaves alone meanwhile. [worker thread]"""

    def apply_work(self) -> None:
        """Take up the job's result, before the first block that starts at or after its due frame. [audio-thread]"""


class Judging(Plugin):
    """A plugin that can tell from its running state that its result is wrong or in doubt. [main-thread]"""

    @abstractmethod
    def verify(self, state: Self) -> None:
        """Raise `SordinoError` if the run should stop."""

    @abstractmethod
    def conclude(self, state: Self, seconds: float) -> None:
        """Make remarks on a run that has lasted so long, and that `verify` has let pass."""
