"""The live view of `run` and `denoise`: the spectrum over the editor."""

from typing import TYPE_CHECKING

from sordino.rt.ui.terminal.editor import Editor
from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel
from sordino.rt.ui.terminal.spectrum_panel import SpectrumPanel

if TYPE_CHECKING:
    from rich.text import Text

SPECTRUM_LINES = 8  # While the editor is open.
FEWEST_LISTED = 10  # With less room for the list, the spectrum gives way.


class ChainPanel:
    """A `Panel`. The editor has the first go at each key."""

    def __init__(self, spectrum: SpectrumPanel | KeyboardPanel, editor: Editor) -> None:
        self._spectrum, self._editor = spectrum, editor

    @property
    def is_typing(self) -> bool:
        return self._editor.is_typing

    def check(self) -> None:
        self._editor.check()

    def obey(self, key: str) -> None:
        if not self._editor.obey(key):
            self._spectrum.obey(key)

    def rows(self, width: int, height: int) -> list["Text"]:
        if not self._editor.is_open:
            return [*self._spectrum.rows(width, height - 1), *self._editor.rows(width, 1)]
        has_room = height >= SPECTRUM_LINES + FEWEST_LISTED
        spectrum = self._spectrum.rows(width, SPECTRUM_LINES) if has_room else []
        return [*spectrum, *self._editor.rows(width, height - len(spectrum))]

    def key_hints(self) -> dict[str, str]:
        is_editing = self._editor.is_open or self._editor.is_typing
        return ({} if is_editing else self._spectrum.key_hints()) | self._editor.key_hints()

    def plain_fields(self) -> list[str]:
        return self._spectrum.plain_fields() if isinstance(self._spectrum, KeyboardPanel) else []
