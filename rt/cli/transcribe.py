"""The verb `transcribe`."""

import argparse
import contextlib
import os
from pathlib import Path

from sordino.rt.base.errors import UsageError
from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.cli.audio import ONLY_LIVE, make_live, named_files, refuse, show_until_stopped
from sordino.rt.cli.options import add_audio_options, add_midi_out_option, help_of, path_argument
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, Reader
from sordino.rt.io.device import JACK_MIDI
from sordino.rt.music.performance import Performance
from sordino.rt.music.piano import INSTRUMENTS, Piano
from sordino.rt.plugins.transcribe import LEARNING, METHODS, NETWORK, Transcribe, method_for
from sordino.rt.tasks.music.transcription import Transcriber, write_performance
from sordino.rt.ui.messages import tell
from sordino.rt.ui.runs.folders import reserved
from sordino.rt.ui.runs.notes import write_notes

PIANO_FILE = (".npz",)
AUDIO_FILE = (".wav", *AUDIO_SUFFIXES)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--offline", action="store_const", const=True, help="look ahead, which finds more notes")
    add("--method", choices=METHODS, help=f"default: {NETWORK}; {LEARNING} learns the piano that it hears")
    gate = Transcribe.parameters["gate_db"]
    add("--gate", type=float, default=gate.default, metavar="DB", help=help_of(gate))
    add("--no-pedal", action="store_true", help=Transcribe.parameters["no_pedal"].about)
    add("--piano", type=path_argument, metavar="FILE.npz", help=f"start from a saved piano; implies {LEARNING}")
    add("--save-piano", type=path_argument, metavar="FILE.npz", help=f"keep the learned piano; implies {LEARNING}")
    add("--resynthesize", type=path_argument, metavar="FILE.wav", help="play the notes on the learned piano")
    add("--instrument", metavar="NAME", help=f"play them on another: {', '.join(INSTRUMENTS)} or a saved piano's file")
    add_midi_out_option(parser)
    add_audio_options(parser, target="a MIDI file, a folder, or - for a pipe", plot="draw the notes over the sound")


def run(options: argparse.Namespace) -> None:
    if options.instrument is not None and not options.resynthesize:
        raise UsageError("--instrument plays the notes; name a file for that with --resynthesize")
    method = method_for(options.method, needs_piano=bool(options.piano or options.save_piano))
    transcriber = Transcriber(
        offline=bool(options.offline),
        method=method,
        piano=options.piano,
        gate_db=options.gate,
        no_pedal=options.no_pedal,
    )
    if not options.sources:
        _run_live(transcriber.plugin, options)
    else:
        _run_files(transcriber, options)


def _run_files(transcriber: Transcriber, options: argparse.Namespace) -> None:
    files = named_files(options, for_one_file=["save_piano", "resynthesize"])
    refuse(options, ["midi_out"], ONLY_LIVE)
    instrument = None if options.instrument is None else Piano.named(options.instrument)
    inputs = [*options.sources, *transcriber.plugin.files, *([Path(options.instrument)] if instrument else [])]
    results: list[tuple[Performance, int]] = []

    def hear(reader: Reader) -> Performance:
        results[:] = [(score := transcriber.hear(reader), reader.format.rate_hz)]
        return score

    with contextlib.ExitStack() as stack:
        piano_file = options.save_piano and stack.enter_context(reserved(options.save_piano, PIANO_FILE, inputs))
        sound = options.resynthesize and stack.enter_context(reserved(options.resynthesize, AUDIO_FILE, inputs))
        write_notes(hear, files, inputs)
        piano = transcriber.piano or Piano.starting()
        if piano_file:
            piano.save(piano_file)
        if sound:
            score, rate_hz = results[0]
            with held_remarks() as remarks:
                write_performance(score.sustained(), instrument or piano, rate_hz, sound)
            remark(*(line.replace(os.fspath(sound), os.fspath(options.resynthesize)) for line in remarks))


def _run_live(plugin: Transcribe, options: argparse.Namespace) -> None:
    from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel

    refuse(options, ["offline", "resynthesize", "raw"], "is for files; name an INPUT")
    is_unheard = options.midi_out is None and options.target is None
    live = make_live(Chain(plugin), options, midi_out=options.midi_out, record_midi=options.target, stay_awake=True)
    with contextlib.ExitStack() as stack:
        piano_file = options.save_piano and stack.enter_context(reserved(options.save_piano, PIANO_FILE, plugin.files))
        stack.enter_context(live)
        if is_unheard:
            tell(f"add -o FILE.mid to keep the notes, or --midi-out PORT (or {JACK_MIDI}) to send them")
        try:
            show_until_stopped(live, KeyboardPanel(live))
        finally:  # What was learned is not lost with the device.
            if piano_file and (piano := live.state_of(Transcribe).learned_piano()):
                piano.save(piano_file)
                stack.close()
