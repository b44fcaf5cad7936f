"""A chain's part of the live view: the spectrum, and the denoisers' noise floor and reduction."""

from typing import TYPE_CHECKING

from sordino.rt.live.run import Live
from sordino.rt.live.tap import Tap
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.ui.spectra import Powers, periodograms, window_size

if TYPE_CHECKING:
    from rich.text import Text

REDUCTION_STEPS_DB = dict.fromkeys("+=↑→", 3) | dict.fromkeys("-↓←", -3)
SWITCHES = {"h": "hold", "r": "removed"}


class SpectrumPanel:
    """The `Panel` of a running chain."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._reductions_db = {name: state.reduce_db for name, state in self._denoisers.items()}
        first = next(iter(self._denoisers.values()), None)
        self._switches = {key: getattr(first, name) for key, name in SWITCHES.items()} if first else {}
        if first and first.enhancer.is_profile_given:
            del self._switches["h"]  # A clip's profile is always held.

    @property
    def _denoisers(self) -> dict[str, Denoise]:
        instances = self._live.controller.plan.instances
        return {name: each.state for name, each in instances.items() if isinstance(each.state, Denoise)}

    def check(self) -> None:
        pass

    def obey(self, key: str) -> None:
        if step_db := REDUCTION_STEPS_DB.get(key):
            for name, reduction_db in self._reductions_db.items():
                self._reductions_db[name] = min(max(reduction_db + step_db, 0), Denoise.MOST_REDUCTION_DB)
                self._live.set(f"{name}.reduce_db", self._reductions_db[name])
        elif key in self._switches:
            self._switches[key] = not self._switches[key]
            for name in self._denoisers:
                self._live.set(f"{name}.{SWITCHES[key]}", self._switches[key])

    def rows(self, width: int, height: int) -> list["Text"]:
        from sordino.rt.ui.meters import spectrum

        source, output = self._live.input_tap, self._live.output_tap
        noise = next((state.noise_floor() for state in self._denoisers.values()), None)
        return spectrum(_power(source), _power(output), noise, source.rate_hz, width, min(max(height - 2, 3), 14))

    def key_hints(self) -> dict[str, str]:
        reduction_db = next(iter(self._reductions_db.values()), None)
        hints = {} if reduction_db is None else {"+ -": f"reduction: {reduction_db:g} dB"}
        return hints | {key: f"{SWITCHES[key]}: {'ON' if is_on else 'off'}" for key, is_on in self._switches.items()}

    def plain_fields(self) -> list[str]:
        return []


def _power(tap: Tap) -> Powers:
    size = window_size(tap.rate_hz)
    power: Powers = periodograms(tap.latest(3 * size), size).mean(axis=0)
    return power
