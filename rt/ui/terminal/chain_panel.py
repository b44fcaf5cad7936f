"""The live view of `run` and `denoise`: the spectrum, with the noise floor and the reduction, over the editor."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sordino.rt.live.live import Live
from sordino.rt.live.tap import Tap
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.ui.spectra import Powers, periodograms, window_size
from sordino.rt.ui.terminal.editor import Editor
from sordino.rt.ui.terminal.view import Panel

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line

REDUCTION_STEPS_DB = dict.fromkeys("+=↑→", 3) | dict.fromkeys("-↓←", -3)
SWITCHES = {"h": "hold", "r": "removed"}
PICTURES_PER_NOISE = 5  # The noise floor moves slowly, and costs as much to read as the rest does to draw.
SPECTRUM_LINES = 8  # While the editor is open.
FEWEST_LISTED = 10  # With less room for the list, the spectrum gives way.


class SpectrumPanel(Panel):
    """It holds no values, since the editor and MIDI controllers change them too."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._noise: Powers | None = None
        self._pictures = itertools.count()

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

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        from sordino.rt.ui.terminal.meters import spectrum

        source, output = self._live.input_tap, self._live.output_tap
        if next(self._pictures) % PICTURES_PER_NOISE == 0:
            self._noise = next((state.noise_floor() for state in self._denoisers.values()), None)
        noise = self._noise
        return spectrum(_power(source), _power(output), noise, source.rate_hz, width, min(max(height - 2, 3), 14))

    def key_hints(self) -> dict[str, str]:
        hints = {"+ -": f"reduction: {self._first_denoisers('reduce_db'):.3g} dB"} if self._denoisers else {}
        return hints | {key: f"{SWITCHES[key]}: {'ON' if is_on else 'off'}" for key, is_on in self._switches.items()}


def _power(tap: Tap) -> Powers:
    size = window_size(tap.rate_hz)
    power: Powers = periodograms(tap.latest(3 * size), size).mean(axis=0)
    return power


class ChainPanel(Panel):
    """The editor has the first go at each key."""

    def __init__(self, spectrum: Panel, editor: Editor) -> None:
        self._spectrum, self._editor = spectrum, editor

    @property
    def is_typing(self) -> bool:
        return self._editor.is_typing

    def check(self) -> None:
        self._editor.check()

    def obey(self, key: str) -> None:
        if not self._editor.obey(key):
            self._spectrum.obey(key)

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        if not self._editor.is_open:
            return [*self._spectrum.rows(width, height - 1), *self._editor.rows(width, 1)]
        has_room = height >= SPECTRUM_LINES + FEWEST_LISTED
        spectrum = self._spectrum.rows(width, SPECTRUM_LINES) if has_room else []
        return [*spectrum, *self._editor.rows(width, height - len(spectrum))]

    def key_hints(self) -> dict[str, str]:
        is_editing = self._editor.is_open or self._editor.is_typing
        return ({} if is_editing else self._spectrum.key_hints()) | self._editor.key_hints()

    def details(self) -> list[str]:
        return self._spectrum.details()
