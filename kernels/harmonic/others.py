"""Whoever has no notes: players are heard by the note network, and talkers and singers by the speech network."""

from sordino.kernels.harmonic.notes import Notes
from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.enhancer import NetworkEnhancer
from sordino.kernels.noise.enhancer import WINDOW_S
from sordino.kernels.pitch.features import HOP_S, KEYS, LOWEST_KEY
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.spectral.bands import FINE_BINS, Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.units import PITCHES

START_CHANCE, END_CHANCE = f32(0.4), f32(0.2)
RINGING_S, REVERBERATING_S = 0.15, 0.5  # A key that a part has left is still heard as that part's, surely or maybe.
# With complete MIDI, a key without a note is mostly an early start or a partial, which is better left to the notes.
ALLOWED_FROM, SHARE_HOPS = 0.2, 200
REDUCTION_DB = 32.0


class Players(Struct):
    """Gives the last part a note for each key that is heard, and that no other part plays."""

    network: NoteNetwork
    chances: Floats  # By pitch: that it sounds.
    claimed_s: Floats  # By pitch: how much longer it may be a part's reverberation.
    all_keys: float  # Means, over the time in which the parts play, of the keys that are heard ...
    free_keys: float  # ... and of those among them that have no note.
    hops: int

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.network.layout(arena, rate_hz)
        self.chances, self.claimed_s = arena.floats(PITCHES), arena.floats(PITCHES)

    def init(self) -> None:
        self.network.init()
        self.network.is_bare = True  # The fit tunes the notes.

    def free_share(self) -> float:
        return self.free_keys / (self.all_keys + 0.5)

    def hear(self, samples: Floats, notes: Notes) -> None:
        """Take one hop of the network's. [audio-thread]"""
        copy(self.network.hear(samples)[wiring.HELD], self.chances[LOWEST_KEY:])
        self.count_keys(notes)
        is_allowed = self.free_share() > ALLOWED_FROM
        for pitch in range(LOWEST_KEY, LOWEST_KEY + KEYS):
            is_free = is_allowed and self.claimed_s[pitch] < REVERBERATING_S - RINGING_S
            if not is_free or self.chances[pitch] < END_CHANCE:
                notes.release(notes.others_part, pitch)
            elif self.chances[pitch] > START_CHANCE and notes.find(notes.others_part, pitch) < 0 and notes.has_room():
                notes.start(notes.others_part, pitch)

    def count_keys(self, notes: Notes) -> None:
        claimed_s, all_keys, free_keys = self.claimed_s, 0, 0
        for note in range(notes.end):
            if notes.is_played(note):
                claimed_s[notes.pitches[note]] = REVERBERATING_S
        for pitch in range(PITCHES):
            claimed_s[pitch] = max(claimed_s[pitch] - HOP_S, 0.0)
            all_keys += bool(self.chances[pitch] > START_CHANCE)
            free_keys += bool(self.chances[pitch] > START_CHANCE and claimed_s[pitch] == 0)
        if notes.is_any_played():
            self.hops = min(self.hops + 1, SHARE_HOPS)
            self.all_keys += (all_keys - self.all_keys) / self.hops
            self.free_keys += (free_keys - self.free_keys) / self.hops


class Talkers(Struct):
    """Asks the denoiser, which takes music for noise here, how much of each frequency is a voice."""

    stft: Stft
    bands: Bands
    enhancer: NetworkEnhancer

    def layout(self, arena: Arena, rate_hz: float, hop_frames: int) -> None:
        self.stft.layout(arena, 1, WINDOW_S * rate_hz, hop_frames, 0, 1)
        self.bands.layout(arena, self.stft.fft.size, rate_hz)
        self.enhancer.layout(arena, self.bands, self.stft, HOP_S)

    def init(self) -> None:
        self.stft.init()
        self.enhancer.init(self.bands, self.stft, HOP_S)

    def hear(self, samples: Floats) -> None:
        """[audio-thread]"""
        stft, enhancer = self.stft, self.enhancer
        stft.push(0, samples)
        stft.transform(0)
        if enhancer.hear(self.bands, stft, 0, 1):
            enhancer.update_fine_shares(stft.spectra, enhancer.follow_noise(REDUCTION_DB, False, stft.spectra))

    def write_shares(self, bin_hz: float, shares: Floats) -> None:
        """[audio-thread]"""
        own, step = self.enhancer.shares, bin_hz / self.bands.bin_hz
        for k in range(len(shares)):
            shares[k] = own[min(int(k * step + 0.5), FINE_BINS - 1)]
