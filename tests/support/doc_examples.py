"""The fenced blocks of the docs, and what a page's examples need besides the files that all pages get."""

import re
from pathlib import Path

import soundfile
from helpers import ROOT
from made_up_words import say, spaced

from sordino.rt.demo.quartet import PLAYERS

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [
    (page, kind, block)
    for page, text in PAGES.items()
    for kind, block in re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.S | re.M)
]
NEEDS = {  # What must be installed for an example that matches.
    r"\bcc |sordino export|export_ladspa": ["cc"],
    r"\bffmpeg ": ["ffmpeg"],
    r"\bsox ": ["sox"],
    r"\bladspa:": [Path("/usr/lib/ladspa/sc4m_1916.so")],
    r"\blv2:|plugins reverb": [Path("/usr/lib/lv2/mda.lv2"), Path("/usr/lib/lv2/dpl.lv2"), "lv2ls"],
    r"\bclap:": [Path("/usr/lib/clap/ZamComp.clap")],
}


def examples(wanted):
    """Return the blocks of one kind, as a list for each page that has any."""
    found = {}
    for page, kind, block in BLOCKS:
        if kind == wanted:
            found.setdefault(page, []).append(block)
    return found


def _with_spoken_words(request):
    vowels = {"louder": "aie", "stop": "uoa"}
    for word in vowels:
        Path("words", word).mkdir(parents=True)
        for take in range(4):
            soundfile.write(f"words/{word}/{take}.wav", say(vowels[word], take), 16_000)
    Path("takes/one.flac").unlink()
    soundfile.write(
        "takes/one.wav", spaced([say(vowels[word], 9) for word in ("louder", "louder", "stop")], 0.3), 16_000
    )


def _with_a_printed_score(request):
    """The demo's quartet, from bar 9 on."""
    from music21 import note, stream

    score = stream.Score()
    for name, player in PLAYERS.items():
        part = stream.Part([note.Rest(quarterLength=32)])
        part.partName = name
        for pitch, _, beats in (written.partition(":") for written in player.line.split()):
            part.append(note.Note(int(pitch), quarterLength=float(beats or 1)))
        score.insert(0, part)
    score.write("mxl", Path("quartet.mxl").absolute())


# Each is called in the examples' folder, with pytest's `request`, before any example of its page runs.
SCENES = {"scores.md": _with_a_printed_score, "words.md": _with_spoken_words}
