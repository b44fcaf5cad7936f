"""Our own parsers take damaged input or refuse it in one line. Set FUZZ_ROUNDS for a longer search."""

import io
import os
import random
import re
import zipfile

import numpy as np
import pytest
import soundfile
from helpers import DATA, ROOT, noise

from sordino import Chain, Gain, Live, SordinoError
from sordino.rt.base.archives import ArchiveFormat
from sordino.rt.graphs.mapping import checked
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.presets.reader import load_preset
from sordino.rt.tasks.speech.listener import Commands

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))
SCRAPS = [*"[]{}|,=.:\"'\\ \n\0-+%#~²٣é\udc80", "", "..", "nan", "inf", "1e999", "-1", "0", "true", "[]", "9" * 5000]
WORDS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\1\0", b"\0\0"]
ARCHIVE = ArchiveFormat("word list", 1)


def damaged_text(rng, text):
    tokens = re.findall(r"[A-Za-z_]+|\d+|.", text, re.DOTALL)
    for _ in range(rng.randint(1, 2)):
        place = rng.randrange(len(tokens))
        tokens[place : place + rng.randint(0, 1)] = [rng.choice(rng.choice([SCRAPS, SCRAPS, tokens]))]
    return "".join(tokens)


def damaged_bytes(rng, whole):
    data = bytearray(whole)
    for _ in range(rng.randint(1, 3)):
        place, patch = rng.randrange(4, len(data)), rng.choice([*WORDS, *(rng.randbytes(1) for _ in WORDS)])
        data[place : place + len(patch)] = patch
    return bytes(data[: rng.choice([None, None, None, rng.randrange(len(data))])])


def search(parse, damage, samples):
    rng, causes = random.Random(0), []
    for _ in range(ROUNDS):
        try:
            parse(damage(rng, rng.choice(samples)))
        except SordinoError as error:
            causes.append(str(error))
    assert 0 < len(causes) < ROUNDS, "some are taken, and some are refused"
    assert all(causes)


def test_chain_text():
    samples = [
        "highpass cutoff=1.5kHz | [dry, gain db=-6 | limiter] mix=50% bypass=off",
        "denoise reduce=6 rule='auto'",
    ]
    search(parse_chain, damaged_text, samples)


def test_mappings():
    samples = ["cc7=gain.db", "ch2:cc7=gain.db:-20..6", "cc64=bypass", "cc1=gain.mix:0..1"]
    search(lambda text: checked(text, Chain(Gain())), damaged_text, samples)


def test_spoken_actions():
    live = Live(Chain(Gain()))
    samples = ["go=ch2:cc 5 7", "go=gain.db by -3", "go=bypass", "go=gain.db 3dB", "go=gain.bypass on"]
    search(lambda text: Commands([text], ["go"], live), damaged_text, samples)


@pytest.fixture
def on_file(tmp_path):
    def on_file(read, name):
        def parse(content):
            (path := tmp_path / name).write_bytes(os.fsencode(content))
            read(path)

        return parse

    return on_file


def test_presets(on_file):
    paths = [DATA / "frozen_version_1.toml", *sorted(ROOT.glob("rt/presets/builtin/*.toml"))]
    search(on_file(load_preset, "mine.toml"), damaged_text, [path.read_text("utf-8") for path in paths])


def test_array_archives(on_file, tmp_path):
    ARCHIVE.write(tmp_path / "whole", {"means": np.eye(2)})
    search(on_file(ARCHIVE.read, "mine"), damaged_bytes, [(tmp_path / "whole").read_bytes()])


def test_the_headers_of_arrays(on_file):
    def read(header):
        text = header.encode(errors="surrogateescape")
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("version.npy", b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + b"\1" * 8)
            with archive.open("kind.npy", "w") as member:
                np.save(member, ARCHIVE.kind)
        on_file(ARCHIVE.read, "mine")(file.getvalue())

    headers = [str({"descr": "|u1", "fortran_order": False, "shape": shape}) for shape in ((), (0, 2))]
    search(read, damaged_text, headers)


def test_wav_files(on_file):
    def read(path):
        with open_reader(path) as reader:
            assert sum(block.size for block in reader.blocks()) <= 8 * path.stat().st_size

    samples = []
    for format, subtype in ("WAV", "PCM_16"), ("WAVEX", "PCM_24"), ("RF64", "FLOAT"):
        soundfile.write(file := io.BytesIO(), noise(8, 2), 8000, format=format, subtype=subtype)
        samples.append(file.getvalue())
    search(on_file(read, "take.wav"), damaged_bytes, samples)
