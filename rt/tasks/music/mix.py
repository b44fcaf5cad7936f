"""A remix of the parts, as on a mixing desk."""

import unicodedata
from collections.abc import Iterable, Sequence

from sordino.rt.contract.parameters import look_up
from sordino.rt.graphs.chain import Chain, Item
from sordino.rt.plugins.gain import SILENT_DB, Gain
from sordino.rt.plugins.separate import RESIDUAL


class Mix:
    """Effects, and then a gain, a mute and a solo, for each stem.

    A solo silences all stems without one; a mute wins over a solo. Several effects on one stem run in a row.
    A part also answers to its name in `track_names`, where no stem has that name.
    """

    def __init__(
        self,
        parts: Sequence[str],
        track_names: Sequence[str] = (),
        *,
        solo: Iterable[str] = (),
        mute: Iterable[str] = (),
        gains_db: Iterable[tuple[str, float]] = (),
        effects: Iterable[tuple[str, Item]] = (),
    ) -> None:
        self.stems = (*parts, RESIDUAL)
        self._track_names = [_comparable(name) for name in track_names]
        self.soloed, self.muted = set(map(self._stem_named, solo)), set(map(self._stem_named, mute))
        self.gains_db = dict.fromkeys(self.stems, 0.0)
        for name, gain_db in gains_db:
            stem = self._stem_named(name)
            self.gains_db[stem] = Gain.parameters["db"].encode(f"the gain of {stem}", gain_db)
        self.effects: dict[str, Chain] = {}
        for name, effect in effects:
            stem = self._stem_named(name)
            self.effects[stem] = Chain(*self.effects.get(stem, Chain()).items, effect)

    def is_heard(self, stem: str) -> bool:
        return stem not in self.muted and (stem in self.soloed or not self.soloed)

    def faders_db(self) -> dict[str, float]:
        """Return the setting of each stem's `Gain`, by the name that it has in a graph."""
        return {
            f"fader{number}": self.gains_db[stem] if self.is_heard(stem) else SILENT_DB
            for number, stem in enumerate(self.stems, 1)
        }

    def _stem_named(self, name: str) -> str:
        wanted = _comparable(name)
        for names in (list(map(_comparable, self.stems)), self._track_names):
            if wanted and wanted in names:
                return self.stems[names.index(wanted)]
        return look_up("part", name, self.stems)


def _comparable(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", " ").casefold().split())
