"""Words from a live run's input, decoded on a thread that the audio never waits for."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.base.remarks import log
from sordino.rt.engine.node import load_plugin
from sordino.rt.live.live import Live
from sordino.rt.plugins.mono import Mono
from sordino.rt.tasks.speech.commands import Commands
from sordino.rt.tasks.speech.endpoints import STEP_S, Endpointer, Utterance
from sordino.rt.tasks.speech.model import WordModel
from sordino.rt.tasks.speech.recogniser import HeardWord
from sordino.rt.tasks.speech.recognition import CONFIDENCE, Decoder
from sordino.rt.tasks.speech.sources import Mixdown
from sordino.rt.tasks.speech.stored import Profile


class Microphone:
    """Read it several times a second: the audio thread does not wait, and its tap holds only one."""

    def __init__(self, live: Live, rate_hz: int) -> None:
        self._live, self._rate_hz = live, rate_hz
        self.lost_s, self._frame = 0.0, 0
        self._follow()

    def read(self) -> Floats:
        """Return what has come in since the last call."""
        if self._live.input_tap is not self._tap:  # The device's rate has changed.
            self._follow()
        end_frame = self._tap.end_frame()
        start_frame = max(self._frame, end_frame - self._tap.rings.shape[1])
        audio, gone_frames = self._tap.read(start_frame, end_frame)
        self.lost_s += (start_frame - self._frame + gone_frames) / self._tap.rate_hz
        self._frame = end_frame
        return self._mixdown.process(audio[gone_frames:])

    def tell_of_losses(self) -> None:
        if self.lost_s:
            log.warning(f"the computer was too busy to listen to {self.lost_s:.1f} s of the input")

    def _follow(self) -> None:
        self._tap = self._live.input_tap
        self._frame = self._tap.end_frame()
        self._mixdown: Mixdown = Mixdown(self._tap.rate_hz, self._tap.channels, self._rate_hz)


class Listener:
    """Listens to the input of a running `Live` for the length of a `with` block.

    `on` holds rules such as `"louder=gain.db by 3"`, which a word obeys when it is said alone. `heard` is called, on
    the listener's thread, with the words of each utterance. Making one compiles, so do that before `live` starts.
    """

    def __init__(
        self,
        live: Live,
        *,
        words: WordModel,
        on: Iterable[str] = (),
        heard: Callable[[list[HeardWord]], object] | None = None,
        voice: Profile | None = None,
        adapt: str | None = None,
        confidence: float = CONFIDENCE,
    ) -> None:
        self._live, self._heard = live, heard
        self._decoder, self._commands = Decoder(words, voice, adapt, confidence), Commands(on, words.words, live)
        self._decoder.decode(Utterance(0.0, np.hanning(words.rate_hz // 10).astype(np.float32)))
        load_plugin(Mono)
        self.latest: list[HeardWord] = []  # Of the last utterance that had any.
        self.obeyed = 0  # How many commands.

    def __enter__(self) -> Self:
        self._microphone = Microphone(self._live, self._decoder.model.rate_hz)
        self._stopping, self._threads = threading.Event(), ThreadPoolExecutor(1)
        self._listening = self._threads.submit(self._listen)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._threads.shutdown()
        self._microphone.tell_of_losses()
        self.check()

    def check(self) -> None:
        """Raise what has ended the listening, if anything has."""
        if self._listening.done():
            self._listening.result()

    def _listen(self) -> None:
        endpointer = Endpointer(self._decoder.model.rate_hz)
        while not self._stopping.wait(STEP_S):
            for utterance in endpointer.feed(self._microphone.read()):
                self._take(utterance, may_command=True)
        for utterance in [*endpointer.feed(self._microphone.read()), *endpointer.finish()]:
            self._take(utterance, may_command=False)

    def _take(self, utterance: Utterance, *, may_command: bool) -> None:
        if not (self._heard or self._decoder.may_be_command(utterance)):
            return  # Decoding music or talk would only keep the next command waiting.
        words = self._decoder.decode(utterance)
        command = self._decoder.command_in(utterance, words) if may_command and self._commands.actions else None
        if command and command.word in self._commands.actions:
            self._commands.obey(command.word)
            self.obeyed += 1
        if sure := self._decoder.sure(words):
            self.latest = sure
            if self._heard:
                self._heard(sure)
