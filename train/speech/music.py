"""Add music to a corpus: random pieces for piano and for small ensembles, played by FluidSynth."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soundfile
from numpy.random import Generator

from sordino.kernels.jit import Floats
from sordino.train.notes.bank import ALL_SOUND_OFF, HELD_PROGRAMS, PLUCKED_PROGRAMS
from sordino.train.notes.composer import CLIP_S, Note, chorale, piano_piece
from sordino.train.speech.corpus import LEVEL, unit_power

RATE_HZ, TICKS_PER_S, PIECES = 48_000, 1000, 50
PIECE_S, SLOT_S = CLIP_S + 1, CLIP_S + 2
REVERB = 91


def compose(random: Generator) -> list[tuple[int, list[Note]]]:
    """Return the program and the notes of each part."""
    has_keys = random.random() < 0.55
    keys_program = 0 if random.random() < 0.75 else int(random.choice(list(PLUCKED_PROGRAMS)))
    count = random.choice([0, 0, 0, 1, 2]) if has_keys else random.choice([1, 1, 2, 3, 4, 4])
    programs = [int(program) for program in random.choice(list(HELD_PROGRAMS), count)]
    parts = list(zip(programs, chorale(random, [HELD_PROGRAMS[program] for program in programs]), strict=True))
    return parts + [(keys_program, piano_piece(random))] * has_keys


def render(random: Generator, font: Path) -> Floats:
    """Return `PIECES` pieces as rows."""
    timed = []
    for start_s in range(0, PIECES * SLOT_S, SLOT_S):
        reverb = int(random.choice([0, 40, 127]))
        for channel, (program, notes) in enumerate(compose(random)):
            timed.append((start_s + 0.0, mido.Message("program_change", channel=channel, program=program)))
            for time_s, control, value in (0, REVERB, reverb), (PIECE_S + 0.1, ALL_SOUND_OFF, 0):
                timed.append(
                    (start_s + time_s, mido.Message("control_change", channel=channel, control=control, value=value))
                )
            for note in (note for note in notes if note.start_s < CLIP_S):
                for time_s, velocity in (max(note.start_s, 0), int(note.velocity)), (min(note.end_s, CLIP_S + 0.4), 0):
                    timed.append(
                        (start_s + time_s, mido.Message("note_on", channel=channel, note=note.key, velocity=velocity))
                    )
    timed.sort(key=lambda each: each[0])
    waits = np.diff([round(time_s * TICKS_PER_S) for time_s, _ in timed], prepend=0)
    track = mido.MidiTrack(message.copy(time=int(wait)) for (_, message), wait in zip(timed, waits, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        score, sound = Path(folder, "pieces.mid"), Path(folder, "pieces.wav")
        mido.MidiFile(ticks_per_beat=TICKS_PER_S // 2, tracks=[track]).save(score)
        command = ["fluidsynth", "-niq", "-C0", "-Ofloat", f"-r{RATE_HZ}", "-F", *map(str, (sound, font, score))]
        subprocess.run(command, check=True, capture_output=True)
        audio = soundfile.read(sound, dtype="float32")[0].mean(axis=1)
    slots = np.resize(audio, (PIECES, SLOT_S * RATE_HZ))[:, : PIECE_S * RATE_HZ]
    fade = np.linspace(10 * PIECE_S, 0, PIECE_S * RATE_HZ, dtype=np.float32).clip(max=1)
    return np.stack([LEVEL * unit_power(slot * fade) for slot in slots])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sordino.train.speech.music", description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("fonts", type=Path, nargs="+", help="General MIDI sound fonts; each gives six minutes")
    options = parser.parse_args()
    clips = [[piece * PIECE_S, (piece + 1) * PIECE_S, "piece"] for piece in range(PIECES)]
    for number, font in enumerate(options.fonts):
        path, audio = options.corpus / f"music/rendered-{number:03d}.opus", render(np.random.default_rng(number), font)
        path.with_suffix(".json").write_text(json.dumps({"source": "rendered", "bandwidth_hz": 20_000, "clips": clips}))
        soundfile.write(path, audio.ravel().clip(-1, 1), RATE_HZ, "OPUS", format="OGG", compression_level=0.8)


if __name__ == "__main__":
    main()
