"""The `denoise` plugin."""

from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.echo.canceller import Canceller, NoCanceller
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, f32
from sordino.kernels.jit.struct import specialised
from sordino.kernels.network.enhancer import NetworkEnhancer
from sordino.kernels.noise.enhancer import WINDOW_S, Enhancer
from sordino.kernels.noise.estimators import Published, Tuned
from sordino.kernels.noise.rules.classic_rule import CLASSIC_RULES, ClassicRule
from sordino.kernels.noise.rules.gain_rule import SoftKnee
from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.kernels.noise.trackers.tracker import Tracker
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.offsets import Offsets
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.units import amplitude_of
from sordino.kernels.vectors import are_zeros
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import choice, look_up, number, python_only, switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.echo import SUPPRESSION_DB, check_echo
from sordino.rt.plugins.noise_clip import ClipSource, NoiseClip, clip_source
from sordino.rt.plugins.speech_weights import load_weights

LONGEST_DELAY_MS = 16  # A longer hop scores no better.
LEAST_ECHO_DELAY_MS = 8  # The canceller's cost grows with the square of the hops in a second.
RULES_REDUCTION_DB = 16  # Deeper than this, a gain rule takes too much of the speech with it.
REDUCTION_HELP = f"how far noise is turned down; without the network the default is {RULES_REDUCTION_DB}"
AUTO, TUNED_TRACKER, OWN_RULE = "auto", "spp", "soft-knee"
NETWORK, STATISTICAL = "network", "statistical"
RULES, PRIORS = (AUTO, OWN_RULE, *CLASSIC_RULES), (AUTO, "decision-directed", "cepstral")


def _tracker(label: str, value: object) -> str | type[Tracker]:
    """Return a built-in tracker's name, or a user's class."""
    if isinstance(value, type) and issubclass(value, Tracker):
        return next((name for name, tracker in TRACKERS.items() if tracker is value), value)
    if not isinstance(value, str):
        raise UsageError(f"{label} must be a tracker's name or a subclass of Tracker, not {value!r}")
    return look_up(label, value, (AUTO, *TRACKERS))


def _method(settings: dict[str, Any]) -> str:
    """Return the method that is named, or else the one that the other settings ask for."""
    method = look_up("denoise.method", str(settings.get("method", AUTO)), (AUTO, NETWORK, STATISTICAL))
    named = [name for name in ("tracker", "rule") if str(settings.get(name, AUTO)).lower() != AUTO]
    named += ["noise"] * bool(clip_source("denoise.noise", settings.get("noise", "")))
    if method == NETWORK and named:
        raise UsageError(f"denoise.{named[0]} belongs to the statistical method; leave it out, or change the method")
    is_held = Denoise.parameters["hold"].encode("denoise.hold", settings.get("hold", False))
    return method if method != AUTO else STATISTICAL if named or is_held else NETWORK


class Denoise(Plugin):
    """Remove noise from speech. Channels share their gains, so the stereo image holds still."""

    MOST_REDUCTION_DB: ClassVar[float] = 40

    reduce_db: float = number(32, 0, MOST_REDUCTION_DB, "dB", REDUCTION_HELP)
    latency_ms: float = number(10, 1, 1000, "ms", "the most delay that it may add", live=False)
    music: str = choice("keep", ("keep", "remove"), "whether the network takes music for wanted sound or for noise")
    method: str = choice(AUTO, (AUTO, NETWORK, STATISTICAL), "auto is the network, unless a setting below is given")
    tracker: str | type[Tracker] = python_only(
        AUTO, _tracker, ", ".join(TRACKERS), "a noise tracker, in place of the network"
    )
    rule: str = choice(AUTO, RULES, "a gain rule, in place of the network")
    prior: str = choice(AUTO, PRIORS, "a classic rule's prior SNR; auto is decision-directed")
    noise: ClipSource = python_only(
        "", clip_source, "a file", "a clip of the noise alone, held in place of tracking", is_file=True
    )
    hold: bool = switch("keep the noise as tracked so far, or in the first half second")
    removed: bool = switch("give what is removed in place of what is kept")
    echo: bool = switch("also remove the echo of the side input, which is what the loudspeakers play", live=False)

    stft: Stft
    canceller: NoCanceller
    side_port: int  # Without echo it is the first, and is not listened to.
    offsets: Offsets
    bands: Bands
    enhancer: Enhancer
    reduction_db: Ramp
    removed_share: Ramp

    def __new__(cls, **settings: Any) -> Self:
        """Pick the subclass that holds just what was chosen, so that nothing else is compiled."""
        given = {cls.parameter_name(key): value for key, value in settings.items()}
        tracker = _tracker(f"{cls.name}.tracker", given.get("tracker", AUTO))
        rule = look_up(f"{cls.name}.rule", str(given.get("rule", AUTO)), RULES)
        has_echo = cls.parameters["echo"].encode(f"{cls.name}.echo", given.get("echo", False))
        canceller = Canceller if has_echo else NoCanceller
        if _method(given) == NETWORK:
            return object.__new__(specialised(cls, enhancer=NetworkEnhancer, canceller=canceller))
        tracker = TUNED_TRACKER if tracker == AUTO else tracker
        published = specialised(Published, tracker=TRACKERS[tracker] if isinstance(tracker, str) else tracker)
        enhancer = specialised(
            Enhancer,
            estimator=Tuned if tracker == TUNED_TRACKER else published,
            rule=ClassicRule if rule in CLASSIC_RULES else SoftKnee,
        )
        return object.__new__(specialised(cls, enhancer=enhancer, canceller=canceller))

    def __init__(self, **settings: Any) -> None:
        given = {self.parameter_name(key): value for key, value in settings.items()}
        method = _method(given)  # It is kept as a setting, so that a copy has it whatever `hold` is by then.
        defaults = {} if method == NETWORK else {"reduce_db": RULES_REDUCTION_DB}
        super().__init__(**defaults | given | {"method": method})
        self.audio_inputs = ("in", "side") if self.echo else ("in",)
        self.side_port = len(self.audio_inputs) - 1
        self.enhancer.keeps_music = self.music == "keep"
        if method != NETWORK and self.music != "keep":
            raise UsageError("only the network can remove music; leave out denoise.music, or the statistical settings")
        estimator, rule = self.enhancer.estimator, self.enhancer.rule
        estimator.window_steps = estimator.tracker.window_steps
        if isinstance(rule, ClassicRule):
            rule.kind, rule.is_cepstral = CLASSIC_RULES.index(self.rule), self.prior == "cepstral"
        elif self.prior != AUTO:
            raise UsageError(f"the default has its own prior; choose one of the rules {', '.join(CLASSIC_RULES)}")
        if self.noise and self.tracker not in (AUTO, TUNED_TRACKER):
            raise UsageError("a noise clip takes the tracker's place; leave out one of them")
        self._clip = NoiseClip(self.noise) if self.noise else None

    @property
    def files(self) -> list[Path]:
        return super().files + (self._clip.files if self._clip else [])

    def check(self) -> None:
        if self.echo:
            check_echo(self)
            if self.latency_ms < LEAST_ECHO_DELAY_MS:
                raise UsageError(f"with echo, denoise.latency_ms must be at least {LEAST_ECHO_DELAY_MS}")
        if self.latency_ms * self.rate_hz < 2000:
            raise UsageError(f"denoise.latency_ms must be at least two samples, {2000 / self.rate_hz:.2f} ms")

    def layout(self, arena: Arena) -> None:
        window_frames, window_steps = WINDOW_S * self.rate_hz, self.enhancer.estimator.window_steps
        hop_frames = int(min(self.latency_ms, LONGEST_DELAY_MS) * self.rate_hz / 2000)
        if window_steps:
            hop_frames = min(hop_frames, max(round(window_frames / window_steps), 1))
        self.hop_frames = self.latency_frames = hop_frames
        self.stft.layout(arena, self.channels, window_frames, hop_frames, self.channels, 1)
        self.canceller.layout(arena, self.stft, self.rate_hz)
        self.offsets.layout(arena, self.stft, self.channels)
        self.bands.layout(arena, self.stft.fft.size, self.rate_hz)
        self.enhancer.layout(arena, self.bands, self.stft, hop_frames / self.rate_hz)

    def load(self, state: Self) -> None:
        if isinstance(state.enhancer, NetworkEnhancer):
            load_weights(state.enhancer)
        if self._clip:
            state.enhancer.profile[:] = self._clip.profile(state.rate_hz, state.stft, state.bands)
            state.enhancer.is_profile_given = True

    def init(self) -> None:
        self.stft.init()
        self.canceller.init()
        self.enhancer.init(self.bands, self.stft, self.hop_frames / self.rate_hz)
        self.reduction_db.init(self.reduce_db, self.rate_hz / self.hop_frames)
        self.removed_share.init(self.removed, self.rate_hz)

    def process(self, block: Block) -> None:
        stft, is_silent = self.stft, True
        for channel in range(self.channels):
            self.canceller.hear(channel, block.input(channel), block.input(channel, self.side_port), stft)
            is_silent &= are_zeros(block.input(channel))
        self.canceller.subtract(stft)
        for channel in range(self.channels):
            stft.transform(channel)
        self.offsets.take_out(stft, is_silent)
        self.canceller.follow(stft, SUPPRESSION_DB)
        self.reduction_db.aim(self.reduce_db)
        reduce_db = self.reduction_db.advance()
        self.enhancer.enhance(self.bands, stft, reduce_db, self.hold > 0)
        self.canceller.suppress(stft)
        self.offsets.add(stft.spectra, f32(amplitude_of(-reduce_db)))
        for channel in range(self.channels):
            stft.synthesise(channel, stft.spectrum(channel), block.output(channel))
        self.removed_share.aim(self.removed)
        if self.removed_share.value or self.removed_share.target:
            self.give_removed(block)

    def give_removed(self, block: Block) -> None:
        """Glide from what is kept to what it leaves of the input."""
        for n in range(block.frames):
            share = f32(self.removed_share.advance())
            for channel in range(self.channels):
                output = block.output(channel)
                output[n] += share * (self.stft.past_hop(channel, 1)[n] - f32(2) * output[n])

    @property
    def speech_probability(self) -> float:
        """How likely it is, from 0 to 1, that somebody speaks at the end of the audio so far, in any channel."""
        if not isinstance(self.enhancer, NetworkEnhancer) or self.enhancer.is_held:
            raise UsageError("only the network tells speech from noise; leave out hold and the statistical settings")
        if not self.hop_frames:
            raise UsageError("ask a running denoiser, as in stream.state_of(Denoise).speech_probability")
        probability: float = self.enhancer.presence.probability()
        if isinstance(self.canceller, Canceller):  # The network hears what the suppressor has yet to take out.
            power, gains = self.canceller.error_power, self.canceller.residual.gains
            probability *= float(np.average(gains, weights=power + 1e-20))
        return probability

    def noise_floor(self) -> NDArray[np.float64]:
        """Return the noise power in even steps up to half the rate. White noise reads about its variance."""
        enhancer, first_bins = self.enhancer, [self.bands.first_bin(band) for band in range(self.bands.count)]
        noise = enhancer.profile if enhancer.is_held else enhancer.estimator.tracker.noise
        return np.interp(np.arange(len(self.bands.by_bin)), first_bins, noise)
