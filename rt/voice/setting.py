"""The denoiser's setting `voice`."""

import os
from pathlib import Path

from sordino.kernels.noise.enhancer import Enhancer
from sordino.kernels.voice.enhancer import VoiceEnhancer
from sordino.rt.errors import UsageError


def voice_file(label: str, value: object) -> str:
    if not (value is None or isinstance(value, str | os.PathLike)):
        raise UsageError(f"{label} must be the name of a saved voice profile, not a {type(value).__name__}")
    return os.fsdecode(value or "")


class Voice:
    """A profile, read and checked once."""

    def __init__(self, name: str) -> None:
        from sordino.rt.voice.enrolment import transform_in
        from sordino.rt.voice.profile import Profile

        self.path = Path(name).absolute()  # The working folder may change.
        self._transform = transform_in(Profile.load(name))

    def load_into(self, enhancer: Enhancer) -> None:
        from sordino.rt.voice.speech_model import speech_model

        assert isinstance(enhancer, VoiceEnhancer)
        speech_model().fill(enhancer.mixture, self._transform)
