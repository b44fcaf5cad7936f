"""A graph over audio files, each with its picture."""

from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import Audio, Reader
from sordino.rt.tasks.files import render_file
from sordino.rt.ui.pictures.spectrogram import Spectrogram, draw_before_and_after
from sordino.rt.ui.runs.folders import Files, Job, write_each


def process_files(graph: Graph, files: Files) -> None:
    write_each(files, lambda job: _process_file(graph, job), inputs=graph.files)


def _process_file(graph: Graph, job: Job) -> None:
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
    render_file(graph, job.source, job.target, raw=job.raw, watch_input=watch_input, watch_output=watch_output)
    if job.picture:
        draw_before_and_after(before, after, job.source.name, job.picture)
