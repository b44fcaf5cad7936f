"""A chain's part of the live view: the spectrum, and the denoisers' noise floor and reduction."""

from typing import TYPE_CHECKING, Any

from sordino.rt.live.live import Live
from sordino.rt.live.tap import Tap
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.ui.spectra import Powers, periodograms, window_size

if TYPE_CHECKING:
    from rich.text import Text

REDUCTION_STEPS_DB = dict.fromkeys("+=↑→", 3) | dict.fromkeys("-↓←", -3)
SWITCHES = {"h": "hold", "r": "removed"}


class SpectrumPanel:
    """It holds no values, since the editor and MIDI controllers change them too."""

    def __init__(self, live: Live) -> None:
        self._live = live

    @property
    def _denoisers(self) -> dict[str, Denoise]:
        return self._live.states_of(Denoise)

    def _first_denoisers(self, parameter: str) -> Any:
        return self._live.get(f"{next(iter(self._denoisers))}.{parameter}")

    @property
    def _switches(self) -> dict[str, bool]:
        first = next(iter(self._denoisers.values()), None)
        keys = "" if first is None else "r" if first.enhancer.is_profile_given else "hr"  # A clip's is always held.
        return {key: self._first_denoisers(SWITCHES[key]) for key in keys}

    def obey(self, key: str) -> None:
        switches = self._switches
        for name in self._denoisers:
            if step_db := REDUCTION_STEPS_DB.get(key):
                reduction_db = self._live.get(f"{name}.reduce_db") + step_db
                self._live.set(f"{name}.reduce_db", min(max(reduction_db, 0), Denoise.MOST_REDUCTION_DB))
            elif key in switches:
                self._live.set(f"{name}.{SWITCHES[key]}", not switches[key])

    def rows(self, width: int, height: int) -> list["Text"]:
        from sordino.rt.ui.terminal.meters import spectrum

        source, output = self._live.input_tap, self._live.output_tap
        noise = next((state.noise_floor() for state in self._denoisers.values()), None)
        return spectrum(_power(source), _power(output), noise, source.rate_hz, width, min(max(height - 2, 3), 14))

    def key_hints(self) -> dict[str, str]:
        hints = {"+ -": f"reduction: {self._first_denoisers('reduce_db'):.3g} dB"} if self._denoisers else {}
        return hints | {key: f"{SWITCHES[key]}: {'ON' if is_on else 'off'}" for key, is_on in self._switches.items()}


def _power(tap: Tap) -> Powers:
    size = window_size(tap.rate_hz)
    power: Powers = periodograms(tap.latest(3 * size), size).mean(axis=0)
    return power
