"""Plugin files are reloaded while the audio runs."""

import numpy as np
import pytest
import soundfile
from helpers import messages, sordino, wait_until

from sordino import Chain, Gain, Live, find_plugin
from sordino.rt.live.reloader import Reloader

pytestmark = pytest.mark.slow

STEADY = """\
from sordino import Plugin, number

class Steady(Plugin):
    level = number(0.1, 0, 1)
    factor = number({}, 0, 10)

    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = {}
"""


def test_saves_are_heard_and_a_broken_one_is_not(jackd, tmp_path, caplog):
    path, draft, product = tmp_path / "steady.py", tmp_path / "steady.py~", "self.level * self.factor"
    path.write_text(STEADY.format(1, product))

    def wait_for(level):
        wait_until(lambda: live.output_tap.latest(256) == pytest.approx(level))

    chain = Chain(find_plugin(path)(), Gain())
    with Live(chain, connect=False, record=tmp_path / "take.wav") as live, Reloader(live):
        gain = live.controller.instance("gain")
        live.set("steady.level", 0.2)
        wait_for(0.2)
        draft.write_text(STEADY.format(2, product))
        draft.replace(path)
        wait_for(0.4)  # The new default, with the value that was set.
        path.write_text(STEADY.format(2, "self.levl"))
        wait_until(lambda: "steady.py, line 9); the nearest name is level; the last version plays on" in caplog.text)
        wait_for(0.4)
        path.unlink()
        live.wait(0.1)
        path.write_text(STEADY.format(3, product))
        wait_for(0.6)
        assert live.controller.instance("gain") is gain
    take = np.trim_zeros(soundfile.read(tmp_path / "take.wav")[0])
    assert np.diff(take).min() > -1e-6  # It only ever rises: no gap.


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "names no FILE.py"), (["in.wav", "-o", "out.wav"], "is for live audio")]
)
def test_watching_needs_a_live_run_and_a_file(arguments, message):
    result = sordino("run", "gain", *arguments, "--watch")
    assert result.returncode == 2
    assert message in messages(result)[0]
