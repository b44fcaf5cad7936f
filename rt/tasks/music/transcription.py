"""A piano's notes from its sound, by either method, with or without a look ahead."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Floats
from sordino.kernels.units import amplitude_of
from sordino.rt.base.errors import UsageError
from sordino.rt.engine.stream import as_float32
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, Audio, AudioFormat, Reader
from sordino.rt.io.audiofile.writer import open_writer
from sordino.rt.io.midi.outbox import NoteRun, score_of
from sordino.rt.music.note_network import PIANO, guess_pedal, hop_s_at, late_outputs, pick_notes
from sordino.rt.music.performance import Performance
from sordino.rt.music.piano import Piano
from sordino.rt.music.piano_learning import transcribe_piano
from sordino.rt.music.piano_synthesis import resynthesise
from sordino.rt.music.score import Score
from sordino.rt.plugins.limiter import write_all
from sordino.rt.plugins.mono import Centred, Mono
from sordino.rt.plugins.transcribe import GATE_DB, GATE_S, Transcribe
from sordino.rt.tasks.music.spool import require_offline_length, within_offline_limit


class Transcriber:
    """Every recording starts from the same piano. `piano` is what the last one taught, if the method learns."""

    def __init__(self, *, offline: bool = False, **settings: Any) -> None:
        self.plugin, self._is_offline = Transcribe(**settings), offline
        self.piano = self.plugin.starting_piano

    def hear(self, reader: Reader) -> Performance:
        format = reader.format
        if self._is_offline:
            if self.plugin.starting_piano:  # At once, and not only on reaching the limit.
                require_offline_length(reader.frames or 0, format.rate_hz)
            return self._hear_whole(reader.blocks(), format)
        run = NoteRun(Chain(self.plugin), format.rate_hz, format.channels)
        score = run.score(reader.blocks())
        self.piano = run.stream.state_of(Transcribe).learned_piano()
        return score

    def _hear_whole(self, blocks: Iterable[Audio], format: AudioFormat) -> Performance:
        door = Chain(Mono(), Centred()).open(format.rate_hz, format.channels)  # It also zeroes NaN.
        slot_frames, gate = GATE_S / 2 * format.rate_hz, amplitude_of(self.plugin.gate_db)
        loud_slots: set[int] = set()

        def mono() -> Iterator[Floats]:
            first = 0
            for block in door.aligned(blocks):
                samples = block[:, 0]
                slots = ((first + np.flatnonzero(abs(samples) > gate)) / slot_frames).astype(int)
                loud_slots.update(slots[np.diff(slots, prepend=-1) > 0].tolist())
                first += len(samples)
                yield samples

        if self.plugin.starting_piano:
            limited = within_offline_limit(mono(), format.rate_hz)
            notes, self.piano = transcribe_piano(limited, format.rate_hz, self.plugin.starting_piano)
        else:
            notes = pick_notes(late_outputs(PIANO, mono(), format.rate_hz), hop_s_at(format.rate_hz))
        slots = [int(note.start_s * format.rate_hz / slot_frames) for note in notes]
        loud = [note for note, slot in zip(notes, slots, strict=True) if loud_slots & {slot, slot + 1}]
        played, pedals = guess_pedal(loud, hop_s_at(format.rate_hz)) if self.plugin.has_pedal else (loud, [])
        rows = [(note.start_s, note.end_s, 0, note.key, note.velocity) for note in played]
        return score_of(rows, [(start_s, end_s, 0) for start_s, end_s in pedals])


def transcribe(
    audio: ArrayLike,
    rate_hz: int,
    *,
    offline: bool = False,
    method: str | None = None,
    piano: str | os.PathLike[str] | None = None,
    gate_db: float = GATE_DB,
    no_pedal: bool = False,
) -> Performance:
    """Return the notes of a piano in floats shaped (frames,) or (frames, channels), as a score of one part.

    They are those that a live run would send, unless `offline` lets the method look ahead. `method` is "network" or
    "berg-kirkpatrick", which can start from the saved `piano`. No note starts unless the sound peaks above `gate_db`.
    A note ends where its key rises, and `pedals` holds the sustain pedal. With `no_pedal` it ends with its sound.
    """
    samples = as_float32(audio)
    if samples.ndim not in (1, 2):
        raise UsageError(f"expected audio shaped (frames,) or (frames, channels), not {samples.shape}")
    frames = samples[:, None] if samples.ndim == 1 else samples
    blocks = np.split(frames, range(BLOCK_SAMPLES, len(frames), BLOCK_SAMPLES))
    transcriber = Transcriber(offline=offline, method=method, piano=piano, gate_db=gate_db, no_pedal=no_pedal)
    return transcriber.hear(Reader(AudioFormat(rate_hz, frames.shape[1], "FLOAT"), len(frames), blocks.__iter__))


def write_performance(score: Score, instrument: Piano, rate_hz: int, path: Path) -> None:
    """Play `score` into a mono audio file."""
    format = AudioFormat(rate_hz, 1, "FLOAT")
    with open_writer(path, format) as writer:
        write_all((block[:, None] for block in resynthesise(score, instrument, rate_hz)), writer, format, path)
