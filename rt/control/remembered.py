"""What was set while `sordino mic` ran. Each chain has its own settings, and the mute holds for all."""

import json
from typing import TYPE_CHECKING, Any

import platformdirs

from sordino.rt.base.atomic import whole_or_nothing
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import log
from sordino.rt.graphs.mapping import WHOLE_BYPASS, WHOLE_MUTE

if TYPE_CHECKING:
    from sordino.rt.live.live import Live


class Remembered:
    def __init__(self, chain_text: str) -> None:
        self.path = platformdirs.user_config_path("sordino") / "mic.json"
        self.is_muted, self._chains = False, dict[str, dict[str, Any]]()
        try:
            stored = json.loads(self.path.read_bytes())
            self.is_muted = stored["mute"] is not False
            self._chains = {text: dict(settings) for text, settings in stored["chains"].items()}
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            self.is_muted = True  # It may have said so.
            log.warning("%s is damaged, so the microphone starts muted and without its settings", self.path)
        self.settings = self._chains.setdefault(chain_text, {})

    def restore(self, live: "Live") -> None:
        """Give them to a run that has begun muted, and from then on keep what is changed in it."""
        try:
            live.change(self.settings)  # Together, since one may need another.
        except SordinoError:  # The preset or a plugin has changed since.
            for path, value in list(self.settings.items()):
                try:
                    live.change({path: value})
                except SordinoError as error:
                    del self.settings[path]
                    log.warning("the remembered %s is left out: %s", path, error)
        if self.is_muted:
            live.mute = True
        else:  # A mute that was set in the desktop's mixer stays.
            live.set_in_engine(WHOLE_MUTE, False)
        live.watchers.append(self._note)

    def _note(self, changed: dict[str, Any]) -> None:
        """A bypass is not kept: nobody should find after a login that their calls were not cleaned."""
        self.is_muted = changed.get(WHOLE_MUTE, self.is_muted)
        self.settings |= {path: value for path, value in changed.items() if path not in (WHOLE_BYPASS, WHOLE_MUTE)}
        stored = {"mute": self.is_muted, "chains": {text: each for text, each in self._chains.items() if each}}
        try:
            with whole_or_nothing(self.path) as partial:
                partial.write_text(json.dumps(stored, indent=2) + "\n")
        except SordinoError as error:
            raise SordinoError(f"the change is made, but will not be remembered: {error}") from error
