"""The verb `pitch`."""

import argparse
import contextlib
from pathlib import Path

from sordino.rt.base.atomic import is_stream
from sordino.rt.base.errors import UsageError
from sordino.rt.cli.audio import ONLY_LIVE, make_live, named_files, refuse, show_until_stopped
from sordino.rt.cli.options import add_audio_options, add_midi_out_option, help_of
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins.pitch import NETWORK, Pitch
from sordino.rt.tasks.music.pitches import TABLE_SUFFIX, open_pitch_table, pitch_plugin
from sordino.rt.ui.runs.folders import MIDI_FILE


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--method", default=NETWORK, metavar="NAME", help=help_of(Pitch.parameters["method"]))
    add(
        "--voices",
        type=int,
        metavar="N",
        help="at most N pitches at a time; default: as many as there are players",
    )
    add("--offline", action="store_const", const=True, help="look further ahead, for a better result")
    add_audio_options(
        parser, target="a .csv, a .mid, a folder, or - for CSV in a pipe", plot="draw the notes over the spectrogram"
    )
    add_midi_out_option(parser)


def run(options: argparse.Namespace) -> None:
    if not options.sources:  # What is monitored need not wait for the notes.
        _run_live(pitch_plugin(options.method, False, options.voices, latency_ms=0), options)
    else:
        _run_files(pitch_plugin(options.method, bool(options.offline), options.voices), options)


def _is_midi(target: Path) -> bool:
    """Tell a MIDI file from a table, and refuse any other name."""
    suffix = target.suffix.lower()
    if suffix not in (*MIDI_FILE, TABLE_SUFFIX) and not is_stream(target):
        raise UsageError(f"{target}: end the name in .csv for the pitches, or in .mid for notes")
    return suffix in MIDI_FILE


def _run_files(plugin: Pitch, options: argparse.Namespace) -> None:
    from sordino.rt.tasks.music.pitches import hear_notes
    from sordino.rt.ui.runs.notes import write_notes, write_tables

    files = named_files(options)
    refuse(options, ["midi_out"], ONLY_LIVE)
    if not files.go_to_folder and _is_midi(files.target):
        write_notes(lambda reader: hear_notes(reader, plugin), files)
    else:
        write_tables(files, plugin)


def _run_live(plugin: Pitch, options: argparse.Namespace) -> None:
    from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel
    from sordino.rt.ui.terminal.pitch_recorder import PitchRecorder

    refuse(options, ["offline"], "needs the whole recording; name an INPUT")
    refuse(options, ["raw"], "describes a file or a pipe; name an INPUT")
    midi_file = options.target if options.target and _is_midi(options.target) else None
    live = make_live(Chain(plugin), options, midi_out=options.midi_out, record_midi=midi_file, stay_awake=True)
    with contextlib.ExitStack() as stack:
        is_table = options.target and not midi_file
        table = stack.enter_context(open_pitch_table(options.target, is_live=True)) if is_table else None
        stack.enter_context(live)
        panel = PitchRecorder(live, table, options.seconds) if table else KeyboardPanel(live)
        try:
            show_until_stopped(live, panel, is_recorded=table is not None)
        finally:
            if isinstance(panel, PitchRecorder):
                panel.finish()
