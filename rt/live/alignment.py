"""Keeps a live run's alignment on the disk, since it is as much a take as the audio."""

import contextlib
import time
from pathlib import Path

from sordino.rt.base.atomic import is_stream
from sordino.rt.base.poller import Poller
from sordino.rt.io.midi.writer import score_bytes, score_output
from sordino.rt.io.take_file import open_take
from sordino.rt.live.live import Live
from sordino.rt.music.score import Score
from sordino.rt.plugins.separate import Separate

SAVE_EVERY_S = 0.5
REST_PER_WORK = 20  # A long score is saved less often, as that holds the GIL.


class AlignmentRecorder(contextlib.ExitStack):
    """Rewrites `path` while `live` runs, and once more when the `with` block ends, however it does."""

    def __init__(self, live: Live, score: Score, path: Path) -> None:
        super().__init__()
        self._live, self._state, self._score, self._path = live, live.state_of(Separate), score, path
        if is_stream(path):
            save = self.enter_context(score_output(path))
            self.callback(lambda: save(live.state_of(Separate).follower.alignment(score)))
            return
        self._file = self.enter_context(contextlib.ExitStack())
        self._take = self._file.enter_context(open_take(path))
        self.callback(self._save)
        self._poller = Poller(self._run, live.gate)
        self.enter_context(self._poller)

    def _run(self) -> None:
        work_s = 0.0
        while self._poller.pause(max(SAVE_EVERY_S, REST_PER_WORK * work_s)):
            start_s = time.thread_time()
            self._save()
            work_s = time.thread_time() - start_s

    def _save(self) -> None:
        self._take.rewrite(score_bytes(self._state.follower.alignment(self._score)))
        if (state := self._live.state_of(Separate)) is not self._state and not self._take.failure:
            self._state = state  # At a new rate the score starts again, and so does the take.
            self._file.close()
            self._take = self._file.enter_context(open_take(self._path))
            self._save()
