"""From the network's outputs to notes and pitches, hop by hop and with no further delay."""

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import HOP_S, KEYS, LOWEST_KEY
from sordino.kernels.pitch.network import wiring
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import clamp

LEAST_CHANCE, VOICE_CHANCE, SURE_CHANCE = f32(0.15), f32(0.3), f32(0.6)
VOICES_POLE = f32(pole_of(3.0, HOP_S))
NEAREST_SEMITONES = f32(0.6)  # Two neighbouring keys that hear pitches closer than this hear one note.
FIRST_STRIKE_CHANCE, LAST_STRIKE_CHANCE = f32(1.0), f32(0.5)  # What a note needs, from age 0 to the oldest.
REARM_CHANCE = f32(0.4)
SHORTEST_HOPS = 6
RELEASE_CHANCE = f32(0.25)
RELEASE_HOPS = 3
# The room keeps a note alive well after its damper falls, but the network's doubt begins at once.
UNDAMPED_SHARE = f32(0.8)  # Of the note's best chance.
HEARING_LAG_HOPS = wiring.HELD_LAG_HOPS + 2  # Without a look ahead, that doubt comes two hops late.
TRIAL_HOPS, PROVEN_CHANCE = 6, f32(0.6)  # A syllable or a burst of noise may start like a note, but is not held.
PAUSE_HOPS, OPENING_CHANCE = 100, f32(0.9)  # After so long with no key down, a less likely strike is put on trial.
USUAL_TOUCH = f32(68 / 127)  # A recording's level says nothing, so the mean note is given this velocity.
REMEMBERED_NOTES = 200


@kernel
def count_above(values: Floats, limit: f32) -> int:
    count = 0
    for index in range(len(values)):
        count += values[index] > limit
    return count


@kernel
def pitch_at(key: int, detune: Floats) -> f32:
    return f32(LOWEST_KEY + key) + clamp(detune[key], f32(-0.7), f32(0.7))


class PitchPicker(Struct):
    """Picks the keys that sound. It needs less evidence for as many voices as have lately been playing."""

    pitches: Floats  # Rising MIDI numbers, as many as `pick` returned.
    chances: Floats
    voice_sum: f32  # Fading sums over the hops that had any voice.
    hop_sum: f32

    def layout(self, arena: Arena) -> None:
        self.pitches, self.chances = arena.floats(KEYS), arena.floats(KEYS)

    def pick(self, sounding: Floats, detune: Floats, most: int) -> int:
        """Take one hop's outputs, live or late, and return the number of pitches. [audio-thread]"""
        voices = count_above(sounding, VOICE_CHANCE)
        self.voice_sum = VOICES_POLE * self.voice_sum + f32(voices)
        self.hop_sum = VOICES_POLE * self.hop_sum + f32(voices > 0)
        usual_voices = int(self.voice_sum / (self.hop_sum + f32(1e-6)) + f32(0.7))
        pitches, chances, count = self.pitches, self.chances, 0
        for key in range(KEYS):
            chance = sounding[key]
            is_wanted = chance > LEAST_CHANCE and voices > 0 and count_above(sounding, chance) < usual_voices
            if is_wanted or chance > SURE_CHANCE:
                pitch = pitch_at(key, detune)
                if count == 0 or pitch - pitches[count - 1] >= NEAREST_SEMITONES:
                    count += 1
                elif chance <= chances[count - 1]:
                    continue
                pitches[count - 1], chances[count - 1] = pitch, chance
        while count > most:
            weakest = 0
            for index in range(count):
                weakest = index if chances[index] < chances[weakest] else weakest
            copy(pitches[weakest + 1 : count], pitches[weakest:])
            copy(chances[weakest + 1 : count], chances[weakest:])
            count -= 1
        return count


@kernel
def midi_velocity(output: f32) -> int:
    return int(clamp(f32(127) * output + f32(0.5), f32(1), f32(127)))


class KeyTracker(Struct):
    """Strikes a key as soon as the network is sure, so clear notes come early and doubtful ones still come.

    After `step`, a key's release comes before its strike: a repeated note has both.
    """

    released: Ints  # 1 for the keys whose note has just ended.
    velocities: Ints  # Of the notes that have just begun, or 0.
    ages_hops: Floats  # How long before the end of this hop those were struck.
    heard_ages_hops: Floats  # How long ago each key that is held, or just released, was last undamped.
    best_chances: Floats
    held_hops: Ints  # 0 for a key that is up.
    faint_hops: Ints
    is_spent: Ints  # The key was struck, and its chance has not fallen since.
    trial_hops: Ints  # Until a strike that is in doubt is sent or dropped.
    touches: Floats
    busy_hops: int  # Until there has been a pause.
    mean_touch: f32
    notes: int

    def layout(self, arena: Arena) -> None:
        self.released, self.velocities, self.ages_hops = arena.ints(KEYS), arena.ints(KEYS), arena.floats(KEYS)
        self.held_hops, self.faint_hops, self.is_spent = arena.ints(KEYS), arena.ints(KEYS), arena.ints(KEYS)
        self.trial_hops, self.touches = arena.ints(KEYS), arena.floats(KEYS)
        self.heard_ages_hops, self.best_chances = arena.floats(KEYS), arena.floats(KEYS)

    def step(self, live: Matrix, is_wary: bool) -> None:
        """Take one hop's live outputs. While it `is_wary`, a note must first prove that it lasts. [audio-thread]"""
        released, velocities, held_hops, faint_hops = self.released, self.velocities, self.held_hops, self.faint_hops
        is_spent, struck, ages, held = self.is_spent, live[wiring.STRUCK], live[wiring.AGE], live[wiring.HELD]
        self.busy_hops = max(self.busy_hops - 1, 0)
        for key in range(KEYS):
            is_spent[key] = is_spent[key] and struck[key] > REARM_CHANCE
            is_young = 0 < held_hops[key] < SHORTEST_HOPS
            age = clamp(ages[key], f32(0), f32(1))
            needed = FIRST_STRIKE_CHANCE + age * (LAST_STRIKE_CHANCE - FIRST_STRIKE_CHANCE)
            strikes = False
            if self.trial_hops[key]:
                self.trial_hops[key] -= 1
                self.ages_hops[key] += f32(1)
                strikes = self.trial_hops[key] == 0 and held[key] > PROVEN_CHANCE
            elif struck[key] > needed and not is_spent[key] and not is_young:
                self.ages_hops[key], self.touches[key] = wiring.STRUCK_HOPS * age, live[wiring.VELOCITY, key]
                strikes = not is_wary and (self.busy_hops > 0 or struck[key] > OPENING_CHANCE)
                is_spent[key], self.trial_hops[key] = 1, 0 if strikes else TRIAL_HOPS
            if held_hops[key]:
                self.listen_for_damper(key, held[key])
            faint_hops[key] = faint_hops[key] + 1 if max(held[key], struck[key]) < RELEASE_CHANCE else 0
            released[key] = held_hops[key] > 0 and not is_young and (strikes or faint_hops[key] >= RELEASE_HOPS)
            held_hops[key] = held_hops[key] + 1 if held_hops[key] and not released[key] else 0
            velocities[key] = 0
            if strikes:
                held_hops[key], velocities[key] = 1, self.velocity_of(self.touches[key])
                self.best_chances[key] = 0
            if held_hops[key]:
                self.busy_hops = PAUSE_HOPS

    def listen_for_damper(self, key: int, chance: f32) -> None:
        self.best_chances[key] = max(self.best_chances[key], chance)
        is_undamped = chance >= UNDAMPED_SHARE * self.best_chances[key]
        self.heard_ages_hops[key] = HEARING_LAG_HOPS if is_undamped else self.heard_ages_hops[key] + f32(1)

    def velocity_of(self, touch: f32) -> int:
        """Compare a touch with those before it."""
        excess = touch - self.mean_touch if self.notes else f32(0)
        self.notes = min(self.notes + 1, REMEMBERED_NOTES)
        self.mean_touch += (touch - self.mean_touch) / f32(self.notes)
        return midi_velocity(USUAL_TOUCH + excess)
