"""The pitches of a recording or a live run, as rows: rising MIDI numbers, and then zeros."""

import contextlib
import numbers
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.kernels.jit import Matrix
from sordino.kernels.pitch.voices import MOST_PITCHES, MOST_VOICES
from sordino.rt.base.atomic import PIPE, is_stream, whole_or_nothing, writing
from sordino.rt.base.errors import UsageError
from sordino.rt.engine.callback import acquired
from sordino.rt.engine.stream import Audio, Stream
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import Reader
from sordino.rt.io.midi.outbox import NoteRun, score_of
from sordino.rt.io.take_file import open_take
from sordino.rt.music.score import Score
from sordino.rt.plugins.pitch import HISTORY_HOPS, NETWORK, VELOCITY, Pitch

ROWS_PER_S = 100
PIECE_S = 2  # Well within both the plugin's history and its log of events.

TABLE_SUFFIX = ".csv"


def track_pitches(
    audio: ArrayLike, rate_hz: float, *, method: str = NETWORK, offline: bool = False, voices: int | None = None
) -> tuple[NDArray[np.float64], list[NDArray[np.float64]]]:
    """Return times in seconds, 10 ms apart, and for each the rising fundamentals that sound then, in Hz.

    `audio` is shaped (frames,) or (frames, channels). This is the live `method` with its delay removed, unless
    `offline` lets it look further ahead. There are at most `voices` at a time. Left out, the network gives a solo one
    line, and an ensemble as many as it hears.

    >>> times_s, fundamentals_hz = track_pitches(audio, 48_000)
    """
    samples = np.asarray(audio)
    tracker = PitchTracker(pitch_plugin(method, offline, voices), rate_hz, samples.shape[1] if samples.ndim > 1 else 1)
    rows = np.concatenate(list(tracker.follow([samples])))
    return np.arange(len(rows)) / ROWS_PER_S, fundamentals_hz(rows)


def require_voice_count(count: int) -> None:
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MOST_VOICES):
        raise UsageError(f"the number of voices must be from 1 to {MOST_VOICES}, not {count}")


def pitch_plugin(method: str, offline: bool, voices: int | None, **settings: float) -> Pitch:
    """Return the plugin as the verb and `track_pitches` set it."""
    if voices is not None:
        require_voice_count(voices)
    plugin = Pitch(method=method, voices=voices or 0, steady=True, **settings)
    return plugin.look_further_ahead() if offline else plugin


def fundamentals_hz(rows: Matrix) -> list[NDArray[np.float64]]:
    all_hz = 440 * 2 ** ((rows.astype(float) - 69) / 12)
    return [hz[:count] for hz, count in zip(all_hz, np.count_nonzero(rows, axis=1), strict=True)]


def in_pieces(blocks: Iterable[ArrayLike], rate_hz: float) -> Iterator[ArrayLike]:
    """Cut long blocks, so that a `History` can be read between them."""
    step = int(PIECE_S * rate_hz)
    for block in map(np.atleast_1d, blocks):
        yield from (block[start : start + step] for start in range(0, max(len(block), 1), step))


def hear_late(blocks: Iterable[Audio], rate_hz: float, voices: int = MOST_VOICES) -> Iterator[Matrix]:
    """Yield a row for each hop, by the network's late outputs. `blocks` have been through `Mono`."""
    stream = Chain(Pitch(voices=voices).look_further_ahead()).open(rate_hz, 1)
    history = History(stream.state_of(Pitch))
    return (history.new_rows() for _ in stream.aligned(in_pieces((block[:, :1] for block in blocks), rate_hz)))


class History:
    """Reads a running `Pitch`, from any one thread. Row n describes the time of n hops."""

    def __init__(self, state: Pitch) -> None:
        self.state, self.hop_s = state, state.estimator.hop_frames / state.rate_hz
        self.lost_rows = 0
        self._next_hop = state.estimator.lag_hops - 1

    def new_rows(self) -> Matrix:
        """Return the rows since the last call. Those that have been overwritten meanwhile are empty."""
        hops = np.arange(self._next_hop, acquired(self.state, "hops"))
        rows = self.state.history.take(hops, axis=0, mode="wrap")
        is_lost = hops <= acquired(self.state, "hops") - HISTORY_HOPS
        rows[is_lost] = 0
        self._next_hop, self.lost_rows = self._next_hop + len(hops), self.lost_rows + int(is_lost.sum())
        return rows


class Grid:
    """Takes a row a hop and gives the nearest for every 10 ms, which at some rates is no whole number of frames."""

    def __init__(self, hop_s: float) -> None:
        self._hops_per_row = 1 / (ROWS_PER_S * hop_s)
        self._hops = self.rows = 0

    def take(self, rows: Matrix, until_s: float = np.inf) -> Matrix:
        first_hop, self._hops = self._hops, self._hops + len(rows)
        indices = np.arange(self.rows, int(self._hops / self._hops_per_row) + 2)
        hops = np.rint(indices * self._hops_per_row).astype(int)
        hops = hops[(hops < self._hops) & (indices / ROWS_PER_S < until_s)]
        self.rows += len(hops)
        nearest: Matrix = rows[hops - first_hop]
        return nearest


class PitchTracker:
    """One pass over a recording, in flat memory."""

    def __init__(self, plugin: Pitch, rate_hz: float, channels: int) -> None:
        self.stream: Stream = Chain(plugin).open(rate_hz, channels)
        self.frames = 0

    def follow(self, blocks: Iterable[ArrayLike]) -> Iterator[Matrix]:
        """Yield rows, 10 ms apart from the start of the recording to its end."""
        stream, history = self.stream, History(self.stream.state_of(Pitch))
        grid = Grid(history.hop_s)
        for _ in stream.aligned(self._counted(blocks)):
            yield grid.take(history.new_rows(), self.frames / stream.rate_hz)
        yield grid.take(
            np.zeros((1, MOST_PITCHES), np.float32), self.frames / stream.rate_hz
        )  # The last row may lie in half a hop.

    def _counted(self, blocks: Iterable[ArrayLike]) -> Iterator[ArrayLike]:
        for piece in in_pieces(blocks, self.stream.rate_hz):
            self.frames += np.shape(piece)[0]
            yield piece


def hear_notes(reader: Reader, plugin: Pitch) -> Score:
    """Return the notes and bends that the plugin sends. It picks a key early, so here hindsight corrects that."""
    return NoteRun(Chain(plugin), reader.format.rate_hz, reader.format.channels).score(reader.blocks()).centred()


def score_of_rows(rows: Matrix) -> Score:
    """Make a note of each run of rows, 10 ms apart, in which a key is nearest to some pitch."""
    keys, notes = np.rint(rows).astype(np.uint8), []
    for key in np.unique(keys[keys > 0]).tolist():
        runs = np.flatnonzero(np.diff((keys == key).any(axis=1), prepend=False, append=False)).reshape(-1, 2)
        notes += [(start_s, end_s, 0, key, VELOCITY) for start_s, end_s in (runs / ROWS_PER_S).tolist()]
    return score_of(notes)


class PitchTable:
    """Pitches as CSV without a header: a row every 10 ms, with the seconds and then each fundamental in Hz."""

    def __init__(self, put: Callable[[str], object]) -> None:
        self._put, self._rows = put, 0

    def write(self, rows: Matrix) -> None:
        numbered = enumerate(fundamentals_hz(rows), self._rows)
        lines = (
            ",".join(f"{value:.2f}" for value in (number / ROWS_PER_S, *row_hz.tolist())) for number, row_hz in numbered
        )
        self._put("".join(f"{line}\n" for line in lines))
        self._rows += len(rows)


@contextlib.contextmanager
def open_pitch_table(path: Path, *, is_live: bool = False) -> Iterator[PitchTable]:
    """A file appears only on success, unless it `is_live`. `-` is standard output."""
    if path == PIPE:
        with writing("standard output"):
            yield PitchTable(lambda text: print(text, end="", flush=True))  # The next program may be waiting.
    elif is_live and not is_stream(path):
        with open_take(path) as take:

            def append(text: str) -> None:
                if not take.failure:
                    with take.step():
                        take.put(take.whole_bytes, text.encode())

            yield PitchTable(append)
    else:
        with whole_or_nothing(path) as partial, partial.open("w", encoding="ascii") as file:
            yield PitchTable(file.write)
