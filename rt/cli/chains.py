"""A chain on files or live, for the verbs `denoise` and `run`."""

import argparse
import contextlib
import functools
from collections.abc import Callable, Iterable
from pathlib import Path

from sordino.rt.base.errors import UsageError
from sordino.rt.cli.audio import LIVE_OPTIONS, ONLY_LIVE, make_live, named_files, refuse, show_until_stopped
from sordino.rt.cli.crashes import guarding
from sordino.rt.engine.hosted.open_plugins import Check, rerun_if_late
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import Audio, Reader
from sordino.rt.presets.writer import check_target, save_preset
from sordino.rt.tasks.files import render_file, reserve_stdout
from sordino.rt.ui.messages import tell
from sordino.rt.ui.pictures.spectrogram import Spectrogram, draw_before_and_after
from sordino.rt.ui.runs.folders import MIDI_FILE, Files, Job, write_each

MEANS_LIVE = (*LIVE_OPTIONS, "target", "midi_in", "midi_out", "watch", "rate", "channels", "raw", "plot", "words")


def run_chain(chain: Chain, options: argparse.Namespace, inputs: Iterable[Path] = ()) -> None:
    """`inputs` are further files that the run reads."""
    chain = chain.mapped(*options.map)
    if options.side and not options.sources:
        raise UsageError(f"{options.side}: name the microphone's file before it; live, the loudspeakers need no file")
    if options.save_preset:
        check_target(
            options.save_preset,
            [*chain.files, *inputs, *options.sources, *filter(None, [options.target, options.side])],
        )
    if options.sources:
        with guarding(chain):
            _run_files(chain, options)
    elif not options.save_preset or any(getattr(options, name, None) is not None for name in MEANS_LIVE):
        _run_live(chain, options)
        return
    if options.save_preset:
        save_preset(chain, options.save_preset)
        tell(f"saved {options.save_preset}")


def _run_files(chain: Chain, options: argparse.Namespace) -> None:
    files = named_files(options)
    refuse(options, vars(options).keys() & {"watch", "midi_in", "midi_out"}, ONLY_LIVE)
    if not files.go_to_folder and _wants_notes(chain, files.target):
        if options.side or chain.hears_side:
            raise UsageError("notes are written without a side input; remove the echo into an audio file first")
        rerun_if_late(functools.partial(_write_notes, chain, files), files.sources[0], files.target)
    else:
        process_files(chain, files, options.side)


def _wants_notes(chain: Chain, target: Path | None) -> bool:
    is_midi = target is not None and target.suffix.lower() in MIDI_FILE
    if is_midi and chain.event_output == chain.input:
        raise UsageError(f"{target}: nothing in the chain sends MIDI; name an audio file")
    return is_midi


def _write_notes(chain: Chain, files: Files, check: Check) -> None:
    from sordino.rt.io.midi.outbox import NoteRun
    from sordino.rt.music.score import Score
    from sordino.rt.ui.runs.notes import write_notes

    def hear(reader: Reader) -> Score:
        run = NoteRun(chain, reader.format.rate_hz, reader.format.channels)
        with check(run.stream):
            return run.score(reader.blocks())

    write_notes(hear, files, chain.files)


def _run_live(chain: Chain, options: argparse.Namespace) -> None:
    from sordino.rt.live.reloader import Reloader, plugin_files
    from sordino.rt.ui.terminal.chain_panel import ChainPanel, SpectrumPanel
    from sordino.rt.ui.terminal.editor import Editor, ParameterList
    from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel
    from sordino.rt.ui.terminal.view import Panel

    is_watched = getattr(options, "watch", None)
    if is_watched and not plugin_files(chain):
        raise UsageError("--watch reloads plugin files, and the chain names no FILE.py")
    reserve_stdout(chain, options.target)
    if options.map and options.midi_in is None:
        raise UsageError("--map needs a MIDI port; name one with --midi-in")
    recording = {"record_midi" if _wants_notes(chain, options.target) else "record": options.target}
    live = make_live(chain, options, midi_in=options.midi_in, midi_out=getattr(options, "midi_out", None), **recording)
    panel = SpectrumPanel(live) if chain.event_output == chain.input else KeyboardPanel(live)
    editor = Editor(ParameterList(live), functools.partial(save_preset, live), options.save_preset)
    show: Callable[[Panel], None] = functools.partial(show_until_stopped, live)
    if getattr(options, "words", None):
        from sordino.rt.cli.recognize import listening

        show = listening(live, options)
    with guarding(chain) as has_begun, live, Reloader(live) if is_watched else contextlib.nullcontext():
        has_begun(live, options.target)
        try:
            show(ChainPanel(panel, editor))
        finally:  # What was set by hand is not lost with the device.
            if options.save_preset:
                save_preset(live, options.save_preset)
                tell(f"saved {options.save_preset}")


def process_files(graph: Graph, files: Files, side: Path | None = None) -> None:
    """`side` is one file for all sources, or a folder with a namesake of each."""

    def side_of(source: Path) -> Path | None:
        if not (side and files.are_several and side.is_dir()):
            return side
        return side / next((source.relative_to(each) for each in files.sources if each in source.parents), source.name)

    inputs = [*graph.files, *filter(None, [side])]
    write_each(files, lambda job: _process_file(graph, job, side_of(job.source)), inputs=inputs)


def _process_file(graph: Graph, job: Job, side: Path | None) -> None:
    before, after, frames_done = Spectrogram(), Spectrogram(), 0
    watched: Reader | None = None

    def watch_input(reader: Reader, block: Audio) -> None:
        nonlocal before, after, frames_done, watched
        if reader is not watched:  # The file may be run again.
            before, after, frames_done, watched = Spectrogram(), Spectrogram(), 0, reader
        frames_done += len(block)
        job.advance(frames_done, reader.frames)
        if job.picture:
            before.watch(reader, block)

    watch_output = (lambda reader, block: after.watch(reader, block)) if job.picture else None
    render_file(
        graph, job.source, job.target, side=side, raw=job.raw, watch_input=watch_input, watch_output=watch_output
    )
    if job.picture:
        draw_before_and_after(before, after, job.source.name, job.picture)
