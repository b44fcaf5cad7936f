"""What an evaluation is given: speech and noises as mono audio at its rate, their mixtures, and the trackers."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.noise.trackers.tracker import Tracker
from sordino.kernels.units import amplitude_of
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import remark
from sordino.rt.base.short_time import Spectra
from sordino.rt.contract.plugin_file import classes_in_source, read_source
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tasks.noise.analysis import WINDOW_MS, Analysis
from sordino.rt.tasks.noise.tracker import NoiseTracker, check_count, tracker_class, tracker_name

Source: TypeAlias = str | os.PathLike[str] | np.ndarray  # A file, a folder, or mono audio at the evaluation's rate.
Sources: TypeAlias = Source | Iterable[Source]

WHITE, MODULATED = "white", "modulated"
MODULATION_HZ, MODULATION_DEPTH = 0.5, 0.5
LEVEL = 0.01  # The RMS that speech and noises are brought to, before the SNR scales the speech.
MAX_NOISES = 64
RATES_HZ, FRAMES_MS = (4000, 192_000), (8, 100)  # The least and the most. With these, 3 s always hold a tile.
SKIPPED_S = 2.0

Function: TypeAlias = Callable[[Matrix], ArrayLike]  # From a periodogram, shaped (frames, bins), to its noise.
Choice: TypeAlias = str | os.PathLike[str] | type[Tracker] | Function
Choices: TypeAlias = Choice | Iterable[Choice] | Mapping[str, Choice]

_function_lock = threading.Lock()  # Users' functions need not be thread-safe.


def white_noise(frames: int) -> Floats:
    return LEVEL * np.random.default_rng(2011).standard_normal(frames, np.float32)


def modulated_noise(frames: int, rate_hz: int) -> Floats:
    envelope = 1 + MODULATION_DEPTH * np.sin(2 * np.pi * MODULATION_HZ / rate_hz * np.arange(frames))
    return levelled(white_noise(frames) * envelope, MODULATED)


def load_speech(sources: Sources, rate_hz: int, most_frames: int) -> Floats:
    """Join the sources in order, and read no further than is needed."""
    pieces: list[Floats] = []
    missing = most_frames
    for source in expanded(sources):
        if missing:
            pieces.append(_load(source, "the speech", rate_hz, missing))
            missing -= len(pieces[-1])
    if not pieces:
        raise UsageError("there is no speech; name files or folders of clean speech")
    return levelled(np.concatenate(pieces), "the speech")


def load_noises(sources: Sources | Mapping[str, Source], rate_hz: int, frames: int) -> dict[str, Floats]:
    """Return the two white noises, and a noise for each file. Short ones are looped."""
    named = _by_name(sources)
    if len(named) > MAX_NOISES:
        raise UsageError(f"there are {len(named)} noises; name at most {MAX_NOISES}")
    noises = {WHITE: levelled(white_noise(frames), WHITE), MODULATED: modulated_noise(frames, rate_hz)}
    for name, source in named:
        label = f"the noise {name}" if isinstance(source, np.ndarray) else str(source)
        noises[unused_name(name, noises)] = levelled(np.resize(_load(source, label, rate_hz, frames), frames), label)
    return noises


def expanded(sources: Sources) -> list[Path | np.ndarray]:
    """Put each folder's audio files in its place."""
    found: list[Path | np.ndarray] = []
    for source in [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources:
        if isinstance(source, np.ndarray):
            found.append(source)
        elif isinstance(source, str | os.PathLike):
            found += audio_files_in(Path(source)) if Path(source).is_dir() else [Path(source)]
        else:
            raise UsageError(f"audio is a file, a folder or a NumPy array, not {type(source).__name__}")
    return found


def unused_name(name: str, taken: Mapping[str, object]) -> str:
    numbered = (f"{name} {number}" for number in range(2, len(taken) + 2))
    return name if name not in taken else next(each for each in numbered if each not in taken)


def levelled(audio: np.ndarray, label: str) -> Floats:
    if not audio.any():
        raise SordinoError(f"{label}: is silent, so no SNR can be set; use another recording")
    return np.asarray(audio * (LEVEL / np.sqrt(np.mean(np.square(audio, dtype=np.float64)))), np.float32)


def _by_name(sources: Sources | Mapping[str, Source]) -> list[tuple[str, Path | np.ndarray]]:
    if isinstance(sources, Mapping):
        return [(name, each) for name, source in sources.items() for each in expanded(source)]
    return [(each.stem if isinstance(each, Path) else "noise", each) for each in expanded(sources)]


def _load(source: Path | np.ndarray, label: str, rate_hz: int, most_frames: int) -> Floats:
    if isinstance(source, Path):
        label, source = str(source), _read(source, rate_hz, most_frames)
    if source.ndim != 1:
        raise UsageError(f"{label}: is shaped {source.shape}; give mono audio, shaped (frames,)")
    if source.dtype.kind not in "iuf":
        raise UsageError(f"{label}: holds {source.dtype}; give real samples")
    with np.errstate(over="ignore"):  # Such samples become infinite, and are refused.
        audio = source[:most_frames].astype(np.float32)
    if not np.isfinite(audio).all():
        raise SordinoError(f"{label}: holds NaN or infinite samples; repair it or use another recording")
    return audio


def _read(path: Path, rate_hz: int, most_frames: int) -> Floats:
    import soxr

    with open_reader(path) as reader:
        resampler = soxr.ResampleStream(reader.format.rate_hz, rate_hz, 1)
        pieces, frames = [], 0
        for block in reader.blocks():
            with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is refused afterwards.
                pieces.append(resampler.resample_chunk(block.mean(axis=1)))
            frames += len(pieces[-1])
            if frames >= most_frames:
                break
        pieces.append(resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        if reader.format.rate_hz < rate_hz:
            remark(f"{path}: holds nothing above {reader.format.rate_hz // 2} Hz, yet the bins there are scored")
    return np.concatenate(pieces)


class Setup(Analysis):
    """Half-overlapping frames."""

    def __init__(self, rate_hz: int, frame_size: int | None = None) -> None:
        check_count("the rate in Hz", rate_hz, *RATES_HZ)
        size = 2 * round(WINDOW_MS * rate_hz / 2000) if frame_size is None else frame_size
        check_count(f"the frame size at {rate_hz} Hz", size, *(ms * rate_hz // 1000 for ms in FRAMES_MS))
        if size % 2:
            raise UsageError(f"the frame size must be even, for half overlap, not {size}")
        super().__init__(rate_hz, size)
        self.hop_s = self.hop_frames / rate_hz
        self.skipped_hops = math.ceil(SKIPPED_S / self.hop_s)

    def audio_of(self, spectra: Spectra) -> Floats:
        """Return the audio from the middle of the first frame to that of the last, where two frames overlap."""
        frames = np.fft.irfft(spectra) * (self.window * self.hop_frames)
        return np.ravel(frames[:-1, self.hop_frames :] + frames[1:, : self.hop_frames]).astype(np.float32)


class Signal(NamedTuple):
    audio: Floats
    spectra: Spectra  # Shaped (frames, bins).

    @classmethod
    def of(cls, audio: Floats, setup: Setup) -> "Signal":
        return cls(audio, setup.spectra(audio)[:, 0])


class Mixture:
    """Speech and noise of one level, with the speech scaled by the SNR: so one reference serves all SNRs."""

    def __init__(self, speech: Signal, noise: Signal, snr_db: float) -> None:
        self.speech, self._noise, self._gain = speech, noise, amplitude_of(snr_db)
        self.powers: Matrix = np.square(np.abs(self.spectra(slice(None))))

    def audio(self) -> Floats:
        return self._gain * self.speech.audio + self._noise.audio

    def spectra(self, hops: slice) -> Spectra:
        """The transform is linear, so a mixture needs none of its own."""
        return self._gain * self.speech.spectra[hops] + self._noise.spectra[hops]


class Candidate:
    """A tracker under test, behind one call: a built-in one, a user's class, or a plain function."""

    def __init__(self, name: str, method: type[Tracker] | Function, setup: Setup) -> None:
        self.name, self.method, self._setup = name, method, setup
        if isinstance(method, type):
            NoiseTracker(method, setup.rate_hz, setup.window)  # Compiles it, or refuses it, before the work.

    def estimate(self, mixture: Mixture) -> Matrix:
        """Return the noise estimate from a fresh start, in the shape of the mixture's periodogram. [thread-safe]"""
        estimates = self._run(mixture)
        if estimates.shape != mixture.powers.shape:
            raise UsageError(f"tracker {self.name} gave the shape {estimates.shape}, not {mixture.powers.shape}")
        if not (estimates.min() >= 0 and np.isfinite(estimates.max())):
            raise SordinoError(f"tracker {self.name} gave powers that are negative, infinite or NaN")
        return estimates

    def _run(self, mixture: Mixture) -> Matrix:
        if not isinstance(self.method, type):
            with _function_lock:
                return np.array(self.method(mixture.powers.copy()), np.float32)
        if tracker_class(self.method).window_steps:  # It gets the overlap that it wants, and is scored on our frames.
            return self._setup.track(mixture.audio(), self.method)
        return NoiseTracker(self.method, self._setup.rate_hz, self._setup.window).follow(mixture.powers)


def candidates_of(choices: Choices, setup: Setup) -> list[Candidate]:
    if isinstance(choices, Mapping):
        named = [(name, method) for name, choice in choices.items() for method in _methods(choice)]
    else:
        listed = [choices] if isinstance(choices, str | os.PathLike) or callable(choices) else choices
        methods = dict.fromkeys(method for choice in listed for method in _methods(choice))
        named = [(_name_of(method), method) for method in methods]
    if not named:
        raise UsageError("there are no trackers to evaluate; name at least one")
    candidates: dict[str, Candidate] = {}
    for name, method in named:
        unique = unused_name(name, candidates)
        candidates[unique] = Candidate(unique, method, setup)
    return list(candidates.values())


def _name_of(method: type[Tracker] | Function) -> str:
    return tracker_name(method) if isinstance(method, type) else getattr(method, "__name__", "function")


def _methods(choice: Choice) -> list[type[Tracker] | Function]:
    if isinstance(choice, str | os.PathLike):
        return [*_trackers_in(Path(choice))] if Path(choice).suffix == ".py" else [tracker_class(str(choice))]
    return [choice if callable(choice) and not isinstance(choice, type) else tracker_class(choice)]


def _trackers_in(path: Path) -> list[type[Tracker]]:
    if trackers := classes_in_source(path, read_source(path), Tracker):
        return trackers
    raise UsageError(f"{path}: defines no subclass of sordino.Tracker")
