"""The verb `separate`."""

import argparse
import contextlib
import os
import sys

from sordino.rt.base.atomic import refuse_overwriting
from sordino.rt.base.errors import UsageError
from sordino.rt.cli.audio import ONLY_LIVE, make_live, named_files, refuse, show_until_stopped
from sordino.rt.cli.options import add_audio_options, add_trust_option, help_of, path_argument
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.midi.reader import read_score
from sordino.rt.io.midi.writer import check_midi_name
from sordino.rt.music.score import parse_transpositions
from sordino.rt.plugins.midi_notes import PARTS_EXAMPLE, parse_parts
from sordino.rt.plugins.score_player import STARTS
from sordino.rt.plugins.separate import Advice, Separate
from sordino.rt.tasks.files import names_a_folder
from sordino.rt.tasks.music.separation import VOICES_LATENCY_MS, Separation
from sordino.rt.ui.runs.separation import leaving_no_empty, separate_files, stem_names

MIDI_FILE_OPTIONS = ("midi", "follow", "midi_offset", "from_bar", "transpose", "start")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_audio_options(
        parser,
        target="a folder for the stems, or a file or - for a remix",
        plot="draw the notes over each stem's spectrogram; with --follow --offline, also the bars against time",
    )
    add = parser.add_argument_group("the notes").add_argument
    add("--midi", "--score", type=path_argument, metavar="FILE", help="a MusicXML score, or MIDI with a track a part")
    add("--midi-in", metavar="PORT", help="live: a MIDI port by name, or `jack` or `virtual` for one of our own")
    add("--parts", metavar="NAME=CHANNEL,...", help="the port's parts, such as violin=1,cello=2")
    add("--others", metavar="NAME", help="a stem, such as voice, for whoever plays, sings or talks without notes")
    add("--voices", type=int, metavar="N", help="with no MIDI: split by the pitches heard, from high to low")
    add("--follow", action="store_const", const=True, help="the file is the written score: follow the players' tempo")
    add("--alignment", type=path_argument, metavar="FILE.mid", help="write the notes at the times they were followed")
    add("--midi-offset", type=float, metavar="S", help="play the file this much later, or earlier if negative")
    add("--from-bar", type=int, metavar="N", help="start the file at the bar with this printed number")
    add("--transpose", action="append", metavar="[PART=]N", help="shift the file, or a part, by semitones (repeatable)")
    add("--start", choices=STARTS, help="live: when the file starts (default: on the first sound)")
    add = parser.add_argument_group("the method").add_argument
    about = f"{help_of(Separate.parameters['latency_ms'])}; {VOICES_LATENCY_MS:g} with --voices"
    add("--latency", type=float, metavar="MS", help=about)
    add("--offline", action="store_const", const=True, help="look at the whole recording: slower, and better")
    add = parser.add_argument_group("one remix in place of stems (repeatable; `residual` is a part too)").add_argument
    add("--solo", action="append", default=[], metavar="PART", help="only this part, without even the residual")
    add("--mute", action="append", default=[], metavar="PART", help="all but this part")
    add("--gain", action="append", default=[], metavar="PART=DB", help="change this part's level")
    add("--on", action="append", default=[], metavar="PART=CHAIN", help="run plugins on this part, also for its stem")
    add_trust_option(parser)


def run(options: argparse.Namespace) -> None:
    _check_combination(options)
    if options.latency is not None:
        Separate.parameters["latency_ms"].encode("--latency", options.latency)
    (_run_files if options.sources else _run_live)(options)


def _check_combination(options: argparse.Namespace) -> None:
    if not options.sources:
        refuse(options, ["offline"], "needs the whole recording; name an INPUT")
    else:
        refuse(options, ["midi_in", "start"], ONLY_LIVE)
    if options.voices is not None:
        refuse(
            options,
            [*MIDI_FILE_OPTIONS, "midi_in", "parts", "others", "alignment"],
            "is for MIDI; leave out it or --voices",
        )
    elif options.midi_in is not None:
        refuse(options, MIDI_FILE_OPTIONS, "is for a MIDI file; leave out either it or --midi-in")
        if options.parts is None:
            raise UsageError(f"say which MIDI channels the port plays, such as --parts {PARTS_EXAMPLE}")
    elif options.midi is None:
        raise UsageError("give the notes with --midi FILE, or live with --midi-in PORT, or say how many --voices play")
    else:
        refuse(options, ["parts"], "names the channels of --midi-in; a MIDI file names its own parts")
    if options.follow:
        refuse(options, ["start"], "is not needed with --follow, which waits for the players; leave it out")
    else:
        refuse(options, ["alignment"], "records where the score was followed; add --follow")
    if options.offline:
        refuse(options, ["latency"], "limits the live method; leave out either it or --offline")
    named = [os.path.realpath(path) for path in (options.target, options.alignment, options.plot) if path]
    if len(set(named)) < len(named):
        raise UsageError("-o, --alignment and --plot need different names")
    if options.start == "key" and not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError("--start key needs a terminal to press it in; choose sound, transport or now")


def _run_files(options: argparse.Namespace) -> None:
    files, target = named_files(options, for_one_file=["alignment"]), options.target
    separation, is_folder = _separation_of(options), files.are_several or names_a_folder(target)
    if not any(separation.factors):
        raise UsageError("--solo and --mute leave nothing to hear; drop one of them")
    is_remix = bool(options.solo or options.mute or options.gain or (options.on and (options.raw or not is_folder)))
    if is_remix and is_folder and not (options.raw or files.are_several):
        raise UsageError(f"{target}: a remix is one file; name one, such as remix.wav")
    if not (is_remix or is_folder):
        raise UsageError(
            f"{target}: stems go into a folder; name one, or ask for a remix with --solo, --mute or --gain"
        )
    inputs = filter(None, [options.midi])
    separate_files(separation, files, is_remix=is_remix, alignment=options.alignment, inputs=inputs)


def _run_live(options: argparse.Namespace) -> None:
    from sordino.rt.live.alignment import AlignmentRecorder
    from sordino.rt.ui.terminal.following_panel import FollowingPanel
    from sordino.rt.ui.terminal.parts_panel import PartsPanel

    separation, target = _separation_of(options), options.target
    record = [target, *(None for _ in separation.stems)]
    if target and names_a_folder(target) and not options.raw:
        record = [None, *(target / name for name in stem_names(separation.stems))]
    for path in filter(None, [*record, options.alignment]):
        refuse_overwriting(path, filter(None, [options.midi, *separation.graph.files]))
    names = ["out", *separation.stems]
    live = make_live(
        separation.graph, options, midi_in=options.midi_in, output_names=names, record=record, stay_awake=True
    )
    with contextlib.ExitStack() as stack:
        if target:
            stack.enter_context(leaving_no_empty(target))
        if options.alignment:
            check_midi_name(options.alignment)
        stack.enter_context(live)
        if options.alignment and separation.score:
            stack.enter_context(AlignmentRecorder(live, separation.score, options.alignment))
        score = separation.score if separation.is_followed else None
        show_until_stopped(live, FollowingPanel(live, separation, score) if score else PartsPanel(live, separation))
        separation.remark_on_voices(live)


def _separation_of(options: argparse.Namespace) -> Separation:
    semitones, by_part = parse_transpositions(options.transpose or ())
    score = options.midi and read_score(options.midi).fitted(transpose=by_part).fitted(
        offset_s=options.midi_offset or 0.0, from_bar=options.from_bar, transpose=semitones
    )
    names = (*score.parts, *score.track_names) if score else tuple(parse_parts(options.parts) if options.parts else ())
    fit = "add --follow if the players keep their own tempo, or move it with --midi-offset or --transpose"
    return Separation(
        advice=options.midi and Advice(f"{options.midi}: its notes", f"use --transpose {semitones - 12}", fit),
        **{name: getattr(options, name) for name in ("voices", "parts", "solo", "mute")},
        score=score,
        others=options.others or "",
        follow=bool(options.follow),
        start=options.start or "auto",
        offline=bool(options.offline),
        latency_ms=options.latency,
        gains_db=map(_parse_gain, options.gain),
        on=[_parse_effect(text, (*names, options.others or ""), options) for text in options.on],
    )


def _parse_effect(text: str, names: tuple[str, ...], options: argparse.Namespace) -> tuple[str, Chain]:
    from sordino.rt.presets.naming import open_chain

    name, equals, chain = text.partition("=")
    is_known = name.lower().split() in (each.lower().split() for each in names)
    if not equals or not (is_known or len(name.split()) == 1):  # Such as "gain db=3", with no part.
        raise UsageError(f'--on takes a part and a chain, such as violin="highpass | gain db=3", not {text!r}')
    return name.strip(), open_chain(chain, trust=options.trust_preset)


def _parse_gain(text: str) -> tuple[str, float]:
    try:
        name, gain_db = text.rsplit("=", 1)
        return name.strip(), float(gain_db.lower().removesuffix("db"))
    except ValueError:
        raise UsageError(f"--gain takes a part and decibels, such as violin=-6, not {text!r}") from None
