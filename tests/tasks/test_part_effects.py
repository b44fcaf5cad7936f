"""Plugins on one separated part."""

import numpy as np
import pytest
import soundfile

from sordino import Chain, Gain, Highpass, Limiter, UsageError, separate
from sordino.rt.cli.parser import parse
from sordino.rt.cli.separate import run as run_verb
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score

RATE = 22_050
SCORE = quartet()
MIXTURE = sum(perform(SCORE, RATE).values())[: 2 * RATE]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", MIXTURE, RATE, "FLOAT")
    write_score(SCORE, "in.mid")
    return lambda *arguments: run_verb(parse(["separate", "in.wav", "--midi", "in.mid", *arguments]))


@pytest.mark.parametrize("offline", [False, True])
def test_a_chain_changes_its_own_part_only_and_stays_in_time(offline):
    chain, stems = Chain(Highpass(cutoff_hz=900), Limiter()), separate(MIXTURE, RATE, SCORE, offline=offline)
    stems["violin"] = chain.render(stems["violin"], RATE)
    for name, stem in separate(MIXTURE, RATE, SCORE, offline=offline, on={"Violin": chain}).items():
        np.testing.assert_allclose(stem[100:-100], stems[name][100:-100], atol=1e-4)


def test_the_option_repeats_and_serves_stems_and_remixes(run):
    effects = ["--on", "violin=gain db=-3", "--on", "violin=gain db=-3 | limiter", "--on", "cello=gain db=-120"]
    run(*effects, "-o", "stems")
    run(*effects, "-o", "remix.wav")
    stems = separate(MIXTURE, RATE, "in.mid", on={"violin": Gain(db=-6), "cello": Gain(db=-120)})
    np.testing.assert_allclose(soundfile.read("stems/violin.wav")[0], stems["violin"], atol=1e-6)
    np.testing.assert_allclose(soundfile.read("remix.wav")[0], sum(stems.values()), atol=1e-6)


@pytest.mark.parametrize(("text", "cause"), [("gain db=3", "a part and a chain"), ("violn=gain", "mean violin")])
def test_a_wrong_effect_is_refused_with_its_cause(run, text, cause):
    with pytest.raises(UsageError, match=cause):
        run("--on", text, "-o", "stems")
