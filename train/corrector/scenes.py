"""Random performances with their stems: ensembles, pianos and bands, in any room, with the notes of only some."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr
from numpy.random import Generator
from scipy import signal

from sordino.kernels.jit import Floats
from sordino.rt.music.score import DRUM_S, NOTE, Score
from sordino.train.notes.bank import RATE_HZ, Instrument
from sordino.train.notes.composer import CLIP_S, Note, chorale, piano_piece
from sordino.train.notes.studio import Bank, Take
from sordino.train.speech import noises, voices
from sordino.train.speech.corpus import Corpus, unit_power
from sordino.train.speech.noises import log_uniform

CLIPS = 3  # The separator learns the timbres as it goes, so a scene must last.
FRAMES = CLIPS * CLIP_S * RATE_HZ
OVERSAMPLING = 4
DRUM_KEYS = 36, 38, 42, 37, 45, 46, 49, 51  # The first three are in every beat.
Kit = list[Floats]


class Player(NamedTuple):
    audio: Floats
    notes: list[Note]
    is_drummer: bool = False


class Scene(NamedTuple):
    score: Score
    stems: Floats  # A row for each part of the score, then the others, then the noise.


@dataclass
class Stage:
    bank: Bank
    kits: list[Kit]
    speech: Corpus
    random: Generator

    def scene(self) -> Scene:
        random, take = self.random, Take(self.random)
        take.tuning = random.normal(0, 0.08)
        kind = random.choice(["ensemble", "piano", "band"], p=[0.5, 0.35, 0.15])
        counts = {"ensemble": [1, 2, 3, 3, 4, 4, 4, 4, 4, 4, 5], "piano": [0, 0, 0, 1, 2, 2], "band": [1, 2]}[kind]
        players = self._lines(take, random.choice(counts))
        if kind != "ensemble":
            instruments = self.bank.pianos if kind == "piano" or random.random() < 0.3 else self.bank.plucked
            players.append(self._keys(take, instruments[random.integers(len(instruments))]))
        if kind == "band":
            players.append(self._drummer())
        scored = random.choice([len(players), 1, int(random.integers(len(players))) + 1], p=[0.72, 0.18, 0.1])
        players = [players[index] for index in random.permutation(len(players))]
        sounds = [player.audio for player in players]
        if random.random() < (0.75 if len(players) == 1 else 0.07):
            sounds.append(self._voice())
        stems = self._in_room(sounds)
        others = np.sum(stems[scored:], axis=0, dtype=np.float32, keepdims=True)
        return Scene(self._score(players[:scored]), 0.03 * np.vstack([stems[:scored], others, self._noise()]))

    def _play(self, take: Take, instrument: Instrument, clips: list[list[Note]], is_held: bool) -> Player:
        random, audio, notes = self.random, np.zeros(FRAMES, np.float32), []
        shift, unevenness = random.normal(0, 2), random.uniform(0.3, 1)
        for clip, played in enumerate(clips):
            for note in (note for note in played if note.start_s < CLIP_S - 0.1):
                note.start_s, note.end_s = max(note.start_s, 0), min(note.end_s, CLIP_S)
                gain = (note.velocity / 80) ** (1 if is_held else 2.2) * random.lognormal(0, 0.4 * unevenness)
                own_shift = shift + random.normal(0, 4 * unevenness)
                take.play(audio[clip * CLIP_S * RATE_HZ :], instrument, note, own_shift, gain, is_held)
                notes.append(Note(note.start_s + clip * CLIP_S, note.end_s + clip * CLIP_S, note.key, note.velocity))
        audio = self._enlivened(audio, unevenness * (1 if is_held else 0.3))
        return Player(self._trembling(audio) if is_held and random.random() < 0.85 else audio, notes)

    def _trembling(self, audio: Floats) -> Floats:
        """Breath and bow move all partials together, in pitch and in level. The Kalman filter lives on that."""
        random, amount = self.random, log_uniform(self.random, 0.4, 2)
        detunings, swells = (noises.wander(random, random.uniform(150, 600), FRAMES) for _ in range(2))
        lags = signal.lfilter([0.002 * amount], [1, -1 + 1 / RATE_HZ], detunings)
        finer = soxr.resample(audio, 1, OVERSAMPLING)
        moved = np.interp(OVERSAMPLING * (np.arange(FRAMES) + lags), np.arange(len(finer)), finer)
        return np.asarray(moved * np.exp(0.05 * amount * swells), np.float32)

    def _enlivened(self, audio: Floats, amount: float) -> Floats:
        """Samples repeat exactly, and would teach too much faith in the timbres. So each partial's level wanders."""
        random, result = self.random, audio.copy()
        for lag in random.integers(1, 60, 4):
            gains = 0.17 * amount * noises.wander(random, random.uniform(10, 70), FRAMES)
            result += gains * (np.roll(audio, lag) + np.roll(audio, -lag))
        return np.asarray(result * np.exp(0.3 * amount * noises.wander(random, 8, FRAMES)))

    def _lines(self, take: Take, count: int) -> list[Player]:
        random, players = self.random, []
        centres = np.linspace(50, 70, count) + random.normal(0, 3.5) + random.normal(0, 2, count)
        centres = random.uniform(40, 82, count) if count < 3 or random.random() < 0.2 else centres
        clips = [chorale(random, [(centre - 7, centre + 7) for centre in centres]) for _ in range(CLIPS)]
        for centre, *lines in zip(centres, *clips, strict=True):
            choices = [tones for tones in self.bank.held if tones[0].pitch - 1 < centre < tones[-1].pitch + 1]
            players.append(self._play(take, choices[random.integers(len(choices))], lines, is_held=True))
        return players

    def _keys(self, take: Take, instrument: Instrument) -> Player:
        return self._play(take, instrument, [piano_piece(self.random) for _ in range(CLIPS)], is_held=False)

    def _drummer(self) -> Player:
        random, audio, notes = self.random, np.zeros(FRAMES, np.float32), []
        kit, pulse_s = self.kits[random.integers(len(self.kits))], random.uniform(0.12, 0.35)
        chances = random.random(len(kit)) * np.where(np.arange(len(kit)) < 3, 0.7, 0.1)
        pattern, gains = random.random((8, len(kit))) < chances, random.lognormal(0, 0.4, len(kit))
        for pulse, time_s in enumerate(np.arange(random.random(), FRAMES / RATE_HZ, pulse_s)):
            for drum in np.flatnonzero(pattern[pulse % 8] ^ (random.random(len(kit)) < 0.02)):
                place = audio[int(time_s * RATE_HZ) :][: len(kit[drum])]
                place += gains[drum] * random.lognormal(0, 0.25) * kit[drum][: len(place)]
                notes.append(Note(time_s, time_s + DRUM_S, DRUM_KEYS[drum], 80))
        return Player(audio, notes, is_drummer=True)

    def _voice(self) -> Floats:
        random = self.random
        if random.random() < 0.75:
            return self.speech.draw(random, FRAMES)
        talk = self.speech.draw(random, noises.FRAMES)
        return np.concatenate([voices.song(random, talk) for _ in range(FRAMES // noises.FRAMES + 1)])[:FRAMES]

    def _in_room(self, sounds: list[Floats]) -> Floats:
        """Each has a seat of its own. The treble dies sooner."""
        random, stems = self.random, []
        is_hall, treble_share = random.random() < 0.38, random.uniform(0.35, 1)
        decay_s = random.uniform(0.6, 2.4) if is_hall else random.uniform(0.1, 0.7)
        direct_db, spread = random.uniform(-5, 7) if is_hall else random.uniform(6, 45), random.uniform(0.1, 0.5)
        times_s, bass = np.arange(int(decay_s * RATE_HZ)) / RATE_HZ, signal.butter(1, 2500, fs=RATE_HZ)
        for sound in sounds:
            echoes = noises.white(random, len(times_s)) * (times_s > random.uniform(0.002, 0.025))
            low = signal.lfilter(*bass, echoes)
            tail = (low + (echoes - low) * 1000 ** (times_s / decay_s * (1 - 1 / treble_share))) / 1000 ** (
                times_s / decay_s
            )
            late = unit_power(signal.oaconvolve(sound, tail.astype(np.float32))[:FRAMES])
            late *= 10 ** (-random.normal(direct_db, 2) / 20)
            stems.append(unit_power(unit_power(sound) + late) * random.lognormal(0, spread))
        return np.array(stems, np.float32)

    def _noise(self) -> Floats:
        random = self.random
        if random.random() < 0.1:
            return np.resize(unit_power(noises.made_up_noise(random, self.speech)), FRAMES) * log_uniform(
                random, 0.03, 0.5
            )
        return noises.coloured(random, FRAMES, random.uniform(-6, 0)) * log_uniform(random, 0.001, 0.1)

    def _score(self, players: list[Player]) -> Score:
        """Notes that were aligned or followed are a little early or late."""
        random, rows = self.random, []
        error_s = random.choice([0.003, 0.012, 0.03], p=[0.35, 0.45, 0.2])
        for part, player in enumerate(players):
            for note in player.notes:
                start_s = max(note.start_s + random.normal(0, error_s * (0.3 if player.is_drummer else 1)), 0)
                end_s = max(note.end_s + random.normal(0, 1.5 * error_s), start_s + 0.03)
                rows.append((start_s, end_s, part, note.key, 80, player.is_drummer))
        return Score(tuple(f"part{part}" for part in range(len(players))), np.array(sorted(rows), NOTE))
