"""Tones that belong to no note, such as a hum, or a player whom the note network has not heard.

The Kalman filter gives all that it hears to some partial, so these need partials of their own. Each strong peak that
the notes leave unexplained becomes a note of one partial, in the others' part.
"""

from sordino.kernels.harmonic.atoms import LOBE_BINS, Atoms
from sordino.kernels.harmonic.notes import RELEASED, Notes
from sordino.kernels.jit import Struct, f32, kernel
from sordino.kernels.vectors import largest

MOST_STRAYS = 24
OVER_MODEL, AUDIBLE = f32(3), f32(0.05)  # A stray's peak, against the model there and against the highest peak.
# With complete MIDI, what is unexplained is mostly a note's early start or late end, which is better left to the notes.
ALLOWED_FROM, SHARE_S = 0.1, 1.0
NEAR_HZ = 20.0
EARLY_S = 0.2  # A stray this young on which a note then lands was that note, come early.
BREATH_S = 0.1  # A shorter gap between notes is no pause.
PAUSE_S = 1.5  # What sounds in a longer pause may be tuning or talk, whose strays would cling to the music after it.


@kernel
def is_near_a_partial(notes: Notes, hz: float) -> bool:
    for note in range(notes.end):
        if notes.parts[note] != notes.others_part:
            for partial in range(notes.partial_counts[note]):
                if abs(notes.partial_hz(note, partial) - hz) < NEAR_HZ:
                    return True
    return False


class Strays(Struct):
    share: float  # Of the recent power, that no part's note explains.
    count: int
    pause_s: float  # Since a part last had a note.
    entry_s: float  # Since the notes came in after a pause.

    def update(self, atoms: Atoms, notes: Notes, top_hz: float) -> None:
        """Take in a newly fitted frame. [audio-thread]"""
        self.entry_s = 0.0 if self.pause_s > BREATH_S else self.entry_s + atoms.frame_s
        self.pause_s = 0.0 if notes.is_any_played() else self.pause_s + atoms.frame_s
        if self.pause_s > PAUSE_S:
            self.forget(notes)
            return
        magnitudes = atoms.magnitudes
        faintest = AUDIBLE * largest(magnitudes, f32(0))
        stray_power, peak_power = self.release_faded(notes, faintest), 1e-30
        for k in range(LOBE_BINS // 2, min(int(top_hz / atoms.bin_hz), len(magnitudes) - LOBE_BINS)):
            below, peak, above = magnitudes[k - 1], magnitudes[k], magnitudes[k + 1]
            if not (peak > faintest and peak > below and peak >= above):
                continue
            peak_power += peak * peak
            hz = (k + 0.5 * (above - below) / ((peak - above) + (peak - below))) * atoms.bin_hz
            if peak > OVER_MODEL * atoms.model[k] and not is_near_a_partial(notes, hz):
                stray_power += peak * peak
                if self.count < MOST_STRAYS and self.share > ALLOWED_FROM:
                    self.count += 1
                    notes.start_stray(hz, peak * peak)
        share = min(stray_power / peak_power, 1.0)
        self.share += (share - self.share) * atoms.frame_s / SHARE_S
        if self.entry_s < EARLY_S and self.pause_s == 0 and share < ALLOWED_FROM:
            self.forget(notes)  # The notes that end a pause explain all the sound, so they only came late.

    def forget(self, notes: Notes) -> None:
        self.share = 0.0
        for note in range(notes.end):
            if notes.is_stray(note):
                notes.phases[note] = RELEASED

    def release_faded(self, notes: Notes, faintest: f32) -> float:
        """Count the strays that go on, and return the power of those that no note could have made."""
        self.count, power = 0, 0.0
        for note in range(notes.end):
            if notes.is_stray(note):
                is_near = is_near_a_partial(notes, notes.fundamentals_hz[note])
                if 4 * notes.powers[note, 0] < faintest * faintest or (is_near and notes.ages_s[note] < EARLY_S):
                    notes.phases[note] = RELEASED
                else:
                    self.count += 1
                    power += 0.0 if is_near else notes.powers[note, 0]
        return power
