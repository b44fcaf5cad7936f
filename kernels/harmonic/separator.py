"""The causal separator: a Kalman filter for the strong partials, and masks for the rest.

Both rest on the same model of the notes. The filter runs near 7 kHz and is smoothed over as many hops as the delay
allows. What it leaves of the input goes through the masks, and a small network corrects both.
"""

from sordino.kernels.harmonic.atoms import WINDOW_S, Atoms
from sordino.kernels.harmonic.corrector import Corrector
from sordino.kernels.harmonic.evidence import FREE_KEYS, STRAYS, Evidence
from sordino.kernels.harmonic.fit import FitJudge
from sordino.kernels.harmonic.masks import Masks, normalise
from sordino.kernels.harmonic.notes import Notes
from sordino.kernels.harmonic.others import Players, Talkers
from sordino.kernels.harmonic.partials import TOP_SHARE, PartialTracker
from sordino.kernels.harmonic.placement import Placement
from sordino.kernels.harmonic.spatial import SpatialFilter, keep_direction
from sordino.kernels.harmonic.strays import Strays
from sordino.kernels.harmonic.tones import Tones
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import Centring
from sordino.kernels.spectral.multirate import REACH, Multirate
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import add_scaled, dot, fill, push

FILTER_RATE_HZ = 7000.0
LONGEST_HOP_S = 0.004  # Half of this scores 0.1 dB more, at half as much cost again.
FRAME_S = 0.012
TRUST = f32(0.88)  # In the filter. The masks err differently, so a little of them is better than none.
POWER_S, LEVEL_S = 0.02, 3.0
FAR_UNDER, FALL_S = 0.01, 0.2  # A mean this far over what is played came from a knock, and is forgotten faster.
NOTE_SHARE = 0.3  # Of the mixture's power.
YOUNG_FRAMES = 30
LEAST_LEVEL = 1e-22


class Separator(Struct):
    """For each hop: give `notes` and `masks` their events, `hear` each channel, `update`, then `write_part`.

    After the parts with notes come two more: the others, who have none, and the noise.
    """

    hop_frames: int
    lag_hops: int
    latency_frames: int  # Without the hop.
    hop_s: float
    hops_per_frame: int
    hops: int
    has_news: bool  # The places and masks are out of date: a frame was fitted, or an event has come.

    notes: Notes
    atoms: Atoms
    judge: FitJudge
    strays: Strays
    tracker: PartialTracker
    placement: Placement
    players: Players
    talkers: Talkers
    masks: Masks
    evidence: Evidence
    corrector: Corrector
    dealer: Tones
    spatial: SpatialFilter
    multirate: Multirate
    stft: Stft

    centring: Centring
    inputs: Matrix  # Without their DC offsets, which belong to no part.
    unheard: Floats  # A hop for the networks ...
    unheard_hops: int  # ... and one more than the hops that it has waited, or 0 once they have heard it.
    power: float
    mean_power: float
    level_frames: int
    lows: Matrix
    low: Floats
    tones: Matrix  # By part and channel: the filter's partials in the next hop to come out ...
    due_tones: Matrix  # ... and in this one.
    rest: Floats
    masked: Matrix

    def layout(self, arena: Arena, rate_hz: float, channels: int, parts: int, most_delay_frames: int) -> None:
        factor = max(round(rate_hz / FILTER_RATE_HZ), 1)
        spare = most_delay_frames // factor - 2 * REACH  # In samples of the filter, for at least two hops.
        delay_hops = max(-(-spare // max(int(LONGEST_HOP_S * rate_hz / factor), 1)), 2)
        step = spare // delay_hops
        self.hop_frames, self.lag_hops, self.hop_s = step * factor, delay_hops - 1, step * factor / rate_hz
        self.hops_per_frame = round(FRAME_S / self.hop_s)
        self.notes.layout(arena, parts + 1)
        parts += 2  # The others, and the residual's noise.
        self.atoms.layout(arena, rate_hz)
        self.judge.layout(arena, parts)
        self.tracker.layout(arena, channels, step, self.lag_hops)
        self.placement.layout(arena, parts, channels)
        self.players.layout(arena, rate_hz)
        self.talkers.layout(arena, rate_hz, self.players.network.features.hop_frames)
        self.masks.layout(arena, parts, self.atoms)
        self.evidence.layout(arena, parts)
        self.corrector.layout(arena, parts)
        self.dealer.layout(arena, parts)
        self.spatial.layout(arena, channels, self.masks)
        self.multirate.layout(arena, factor, step, channels, (parts + 1) * channels)
        self.stft.layout(arena, channels, WINDOW_S * rate_hz, self.hop_frames, parts * channels, self.lag_hops)
        self.latency_frames = self.lag_hops * self.hop_frames + self.multirate.delay_frames()
        self.centring.layout(arena, channels, self.stft.fft.size, self.hop_frames)
        self.inputs = arena.matrix(channels, self.stft.fft.size)
        self.lows, self.low = arena.matrix(channels, step), arena.floats(step)
        self.tones = arena.matrix(parts * channels, self.hop_frames)
        self.due_tones = arena.matrix(parts * channels, self.hop_frames)
        self.unheard = arena.floats(self.players.network.features.hop_frames)
        self.rest = arena.floats(self.hop_frames)
        self.masked = self.stft.fft.new_spectra(arena, 1)

    def init(self, rate_hz: float) -> None:
        self.notes.init(rate_hz)
        self.atoms.init(self.hops_per_frame * self.hop_s)
        self.atoms.measure(self.inputs)
        self.tracker.init(rate_hz / self.multirate.factor)
        self.placement.init()
        self.players.init()
        self.talkers.init()
        self.masks.room.init()
        self.multirate.init()
        self.stft.init()
        self.has_news = True

    def hear(self, channel: int, samples: Floats) -> None:
        """[audio-thread]"""
        centred = self.centring.centre(channel, samples)
        push(self.inputs[channel], centred)
        self.multirate.down(channel, centred, self.lows[channel])

    def listen_for_others(self, samples: Floats) -> None:
        """Take the channels as one, in the note network's hops. [audio-thread]"""
        copy(samples, self.unheard)
        self.unheard_hops = 1

    def past_hop(self, history: Floats, hops_ago: int) -> Floats:
        """Return a hop that is in step with what has been through the filter."""
        start = len(history) - self.multirate.delay_frames() - (hops_ago + 1) * self.hop_frames
        return history[start : start + self.hop_frames]

    def due_input(self, channel: int) -> Floats:
        """Return the hop of the input, as it came, whose parts are written now."""
        return self.past_hop(self.centring.histories[channel], self.lag_hops)

    def update(self) -> None:
        """[audio-thread]"""
        notes, tracker, channels = self.notes, self.tracker, len(self.inputs)
        self.follow_power()
        notes.advance(self.hop_s)
        tracker.forget_ended(notes)
        self.hops += 1
        is_new_frame = self.work_on_frame()
        self.unheard_hops += self.unheard_hops > 0
        if self.unheard_hops > 1 + self.has_news:  # The networks wait a hop rather than share one with the corrector.
            self.unheard_hops = 0
            self.players.hear(self.unheard, notes)
            self.talkers.hear(self.unheard)
        if self.has_news:
            self.has_news = False
            tracker.share_out_places(notes)
            self.share_out(is_new_frame)
        tracker.prepare_step(notes, self.placement.shares)
        self.dealer.deal(tracker, self.corrector, self.atoms.bin_hz)
        self.tones, self.due_tones = self.due_tones, self.tones
        for channel in range(channels):
            tracker.track(notes, channel, self.lows[channel], f32(self.power))
            for part in range(len(self.masks.shares)):
                self.dealer.sound(tracker, part, self.low)
                self.multirate.up((part + 1) * channels + channel, self.low, self.tones[part * channels + channel])
        for part in range(len(self.masks.shares) if channels == 2 else 0):
            keep_direction(self.placement, part, self.tones[2 * part], self.tones[2 * part + 1])
        for channel in range(channels):
            self.analyse_rest(channel)

    def follow_power(self) -> None:
        power = 0.0
        for low in self.lows:
            power += dot(low, low) / self.lows.size
        self.power += (power - self.power) * self.hop_s / POWER_S
        # At first the mean knows nothing, and the very first note may be rising through it.
        power = max(self.mean_power, NOTE_SHARE * self.power if self.level_frames < YOUNG_FRAMES else 0.0)
        self.notes.level = max(2 * NOTE_SHARE * power, LEAST_LEVEL)  # A squared amplitude is twice the power.

    def work_on_frame(self) -> bool:
        """Do a frame's work in three stages, a third of a frame apart, and say whether the masks' turn has come.

        That way no callback gets all of it. The fit stays in the hop of its spectrum: one hop later it scored 0.7
        to 1.7 dB less.
        """
        notes, hop, third = self.notes, self.hops % self.hops_per_frame, self.hops_per_frame // 3
        if hop == 0:
            self.atoms.measure(self.inputs)
            self.atoms.fit(notes, self.tracker)
            self.follow_level()
        elif hop == third:
            self.strays.update(self.atoms, notes, TOP_SHARE * self.tracker.rate_hz)
            self.has_news = True
        elif hop == 2 * third:
            self.judge.update(self.atoms, notes)
            if len(self.inputs) > 1:
                self.placement.learn(notes, self.tracker)
        return hop == third

    def share_out(self, is_new_frame: bool) -> None:
        atoms, notes, masks, evidence = self.atoms, self.notes, self.masks, self.evidence
        masks.draw(atoms, notes)
        if is_new_frame:
            self.talkers.write_shares(atoms.bin_hz, masks.voiced)
            masks.follow(atoms)
            notes.reverberance = masks.room.reverberance()
        masks.expect_powers(atoms.floor)
        normalise(masks.shares, masks.sums)
        evidence.draw(atoms, notes, self.tracker, masks, self.players.chances)
        evidence.measure_rest(self.stft.spectra, f32(4 / self.stft.window_frames))
        inputs = self.corrector.common_inputs()
        evidence.write_common(atoms, masks, notes.level, inputs)
        fill(inputs[FREE_KEYS], f32(self.players.free_share()))
        fill(inputs[STRAYS], f32(self.strays.share))
        self.corrector.correct(evidence, notes, masks)
        self.spatial.update(masks, self.placement)
        if is_new_frame:
            evidence.remember(atoms, masks)

    def follow_level(self) -> None:
        if self.notes.is_any_played() and self.power > LEAST_LEVEL:
            self.level_frames += 1
            memory_s = FALL_S if self.power < FAR_UNDER * self.mean_power else LEVEL_S
            self.mean_power += (self.power - self.mean_power) * max(
                self.atoms.frame_s / memory_s, 2 / (self.level_frames + 1)
            )

    def analyse_rest(self, channel: int) -> None:
        """Transform the input less the partials: the smoothed ones as far as they go, then the filtered ones."""
        channels, rest = len(self.inputs), self.rest
        self.tracker.sound_latest(channel, self.low)
        self.multirate.up(channel, self.low, rest)
        latest = self.past_hop(self.inputs[channel], 0)
        for n in range(len(rest)):
            rest[n] = latest[n] - TRUST * rest[n]
        self.stft.push(channel, rest)
        settled = self.stft.past_hop(channel, self.lag_hops - 1)
        copy(self.past_hop(self.inputs[channel], self.lag_hops - 1), settled)
        for part in range(len(self.masks.shares)):
            add_scaled(settled, self.tones[part * channels + channel], -TRUST)
        self.stft.transform(channel)

    def write_part(self, part: int, channel: int, samples: Floats) -> None:
        """Call it once a hop for each part and channel. [audio-thread]"""
        output = part * len(self.inputs) + channel
        self.spatial.filter(self.masks, self.placement, part, channel, self.stft.spectra, self.masked)
        self.stft.synthesise(output, self.masked, samples)
        add_scaled(samples, self.due_tones[output], TRUST)
