"""Real CLAP plugins, Debian's zam-plugins, against their LV2 builds."""

from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, noise, require

from sordino import Chain
from sordino.rt.foreign.catalog import find_foreign

pytestmark = pytest.mark.slow

# Without the two convolvers, ZamHeadX2 and ZamVerb: they start threads, so two runs of one build can differ.
NAMES = """ZaMaximX2 ZaMultiComp ZaMultiCompX2 ZamAutoSat ZamComp ZamCompX2 ZamDelay ZamDynamicEQ ZamEQ2 ZamGEQ31
ZamGate ZamGateX2 ZamGrains ZamPhono ZamTube"""


@pytest.fixture(autouse=True)
def _installed():
    require(Path("/usr/lib/clap/ZamComp.clap"), "lv2ls")


def moved(plugin):
    """Settings a third of the way up each range. The plugins give their LV2 symbols as their CLAP modules."""
    ports = {name: port for name, port in plugin.ports.items() if not port.control.is_integer}
    return {name: float(np.float32(port.low + (port.high - port.low) / 3)) for name, port in ports.items()}


@pytest.mark.parametrize("name", NAMES.split())
def test_both_builds_give_the_same_bits(name):
    clap, lv2, audio = find_foreign(f"clap:{name}"), find_foreign(f"lv2:{name}"), noise(6000, 2, level=0.3)
    settings = moved(clap)
    by_symbol = {clap.ports[key].control.title.split()[0]: value for key, value in settings.items()}
    ours, theirs = (Chain(plugin).open(RATE, 2) for plugin in (clap(**settings), lv2(**by_symbol)))
    assert ours.latency_frames == theirs.latency_frames
    output = ours.render(audio)
    assert np.abs(output - audio).max() > 1e-3 < np.abs(output).max()
    np.testing.assert_array_equal(output, theirs.render(audio))


def test_a_limiters_lookahead_is_removed():
    audio = noise(6000, 2, level=0.01)
    output = Chain(find_foreign("clap:ZaMaximX2")()).render(audio, RATE)
    assert np.corrcoef(output[:, 0], audio[:, 0])[0, 1] > 0.99


def test_a_list_takes_its_names():
    assert find_foreign("clap:ZamTube")(tone_stack_model="Sovtek MIG 100 H").tone_stack_model == 12
