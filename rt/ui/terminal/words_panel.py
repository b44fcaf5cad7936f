"""The live view's lines about speech."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sordino.rt.ui.terminal.view import Panel

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line


class WordsPanel(Panel):
    """Another panel, if any, over a line that `report` gives. `check` is called at each turn of the view."""

    def __init__(self, check: Callable[[], None], report: Callable[[], str], above: Panel | None = None) -> None:
        self._check, self._report, self._above = check, report, above or Panel()

    @property
    def is_typing(self) -> bool:
        return self._above.is_typing

    def check(self) -> None:
        self._check()
        self._above.check()

    def obey(self, key: str) -> None:
        self._above.obey(key)

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        from rich.text import Text

        line = Text(self._report(), "bold")
        line.truncate(width, overflow="ellipsis")
        return [*self._above.rows(width, height - 1), line]

    def key_hints(self) -> dict[str, str]:
        return self._above.key_hints()

    def details(self) -> list[str]:
        return [*self._above.details(), self._report()]

    def state(self) -> str:
        return self._report()
