"""Where the players are, and at what pitch. The search says where and in which key, and the filter says when."""

import math

from sordino.kernels.following.chords import SILENT_FIT, Chords
from sordino.kernels.following.cursor import Cursor
from sordino.kernels.following.filter import ChordFilter
from sordino.kernels.following.parts import PartKeys
from sordino.kernels.following.search import KEYS, LOWEST_KEY, Search
from sordino.kernels.following.spectrum import HOP_S, PitchEvidence
from sordino.kernels.following.tuner import Tuner
from sordino.kernels.jit import Arena, Doubles, Struct

PAUSE_S = 1.0  # For so long the chord may go unheard before the players count as stopped.
BREATH_S = 0.22  # After so long a silence past the end of a chord, the filter stands still until there is sound ...
LEAST_NEXT_FIT = 0.3  # ... such as the next chord ...
LEAST_BURST = 0.4  # ... or a drum.
SURE_S = 2.5  # A take that was followed for less may have been a false find, and leaves no trace.
TRUSTED_S = 0.55  # From then on the parts' keys are judged by it.
STRANGE_S = 3.0  # Of tonal sound that is not the awaited chord, before the wait counts as being lost.
HOLD_S = 4.0  # A chord that sounds for this much longer than written is no fermata, but a tuning note or a drone.
UNSURE_HOLD_S = 0.41  # The same, before the take is sure.
DOUBT_S = 1.2  # Of other sound: for so long the filter goes on and no note is sent, in case only a note was wrong ...
RESUMING_FIT = 0.51  # ... and the notes come back if its chord fits this well.
FOREIGN_FIT = 0.17  # Sound that moves and fits the chord worse than this is foreign: talk, most often.
CALM = 0.075  # So much unrest is also that of a dying chord.
MOST_FOREIGN = 0.0025  # Summed over time. Past this the notes stop at once, which the search is too slow for.
FOREIGN_MEMORY = 1.5  # As a multiple of that.
RECOVERY = 0.1  # What counts as the unrest while the chord fits.
LOYALTY = 0.12  # For the search, a fit counts this much more where the filter has been following for a while.
SUSPICION = 0.045  # Another piece is found again and again, so each recent take raises the bar for the next ...
USUAL_TAKES = 1.5  # ... past this many ...
MOST_SUSPICION = 0.16
TAKES_MEMORY_S = 12.0  # ... for about so long.
NEAR_CHORDS = 3  # So far the search and the cursor may differ.
RIVAL_MERIT = 0.5  # The search overrules the cursor with a path that is this much better ...
RIVAL_S = 0.23  # ... for so long.
KEY_COST = 0.32  # By the logarithm of the odds against a key.
TUNING_ODDS = 0.1  # At first: of a semitone up or down, against the written key ...
KEY_ODDS = 0.003  # ... and of any other key.
ODDS_A_SECOND = 1000.0  # What a key gains while it is followed.
NEVER = 1e6
WAITING, FOLLOWING, DOUBTING, LOST = range(4)


class Place(Struct):
    state: int
    takes: int  # Counts each start, and each find of another place.
    recent_takes: float  # The same count, fading.
    take_s: float  # For how long this one has been heard.
    unheard_s: float
    is_confirmed: bool  # Whether the cursor's chord has been heard at all.
    doubt_s: float
    foreign: float  # See MOST_FOREIGN.
    overdue_s: float
    is_droning: bool  # Until the sound changes.
    strange_s: float
    followed_s: float  # These two sum the tonal sound of the whole run.
    missed_s: float
    rival_s: float
    is_awaited: bool  # Whether the place to start from still holds: no take has been sure since it was set.
    has_news: bool  # For the search, of a start or an optional jump.
    must_give_up: bool
    stretch: float  # These two are as last heard in a sure take.
    sure_cents: float
    cents: float  # The tuning, less the whole semitones, which are the key's.
    keys_s: Doubles  # For how long each key has been followed.

    evidence: PitchEvidence
    tuner: Tuner
    chords: Chords
    belief: ChordFilter
    cursor: Cursor
    search: Search
    part_keys: PartKeys

    def layout(self, arena: Arena, bands: int, chords: int, members: int, sequels: int, parts: int) -> None:
        self.evidence.layout(arena, bands)
        self.chords.layout(arena, chords, members, bands)
        self.belief.layout(arena, chords, sequels)
        self.search.layout(arena, chords)
        self.part_keys.layout(arena, parts, members, bands)
        self.keys_s = arena.doubles(KEYS)

    def init(self) -> None:
        self.evidence.init()
        self.chords.init(self.evidence)
        self.search.init(self.chords)
        self.is_awaited = True
        self.price_keys()
        self.stop()

    def chord(self) -> int:
        """Return the chord whose notes are to be sent, or 0."""
        return self.cursor.chord if self.state == FOLLOWING else 0

    def is_playing(self) -> bool:
        return self.state == FOLLOWING and self.unheard_s < PAUSE_S

    def is_lost(self) -> bool:
        return self.state == LOST or (self.state == WAITING and self.strange_s > STRANGE_S)

    def usual_key(self) -> int:
        best = -LOWEST_KEY
        for key in range(KEYS):
            if self.keys_s[key] > self.keys_s[best]:
                best = key
        return LOWEST_KEY + best

    def wait_at(self, chord: int) -> None:
        """Expect the players to start from this chord. [audio-thread]"""
        self.belief.course.sequels[0] = self.search.last_chord = chord
        self.is_awaited, self.must_give_up, self.has_news = True, True, False
        self.strange_s = self.recent_takes = 0.0
        self.stop()

    def stop(self) -> None:
        self.state, self.cursor.chord = WAITING if self.is_awaited else LOST, 0
        self.chords.key = self.usual_key()
        if self.is_awaited:
            self.belief.restart(0, 0.0, self.stretch)
            self.cursor.position_s = self.chords.starts_s[self.belief.course.sequels[0]] * (self.search.last_chord > 0)

    def start(self) -> None:
        self.state, self.take_s, self.unheard_s, self.rival_s = FOLLOWING, 0.0, 0.0, 0.0
        self.takes, self.recent_takes = self.takes + 1, self.recent_takes + 1
        self.foreign = self.doubt_s = 0.0

    def update(self) -> None:
        """Move on by the hop that `evidence` and `tuner` have heard. [audio-thread]"""
        self.is_droning &= self.search.weight < 0.5
        if self.state != LOST and not self.is_droning:
            self.track()
        self.part_keys.rewrite(self.chords)
        if self.search.update(self.chords, self.evidence):
            self.follow_tuning()
            self.consult_search()
            tonal_s = self.search.step_s() * self.search.salience
            if self.is_playing():
                self.followed_s += tonal_s
                self.learn()
            else:
                self.missed_s += tonal_s * (self.search.weight > 0)

    def track(self) -> None:
        cursor, chords, last_chord = self.cursor, self.chords, self.cursor.chord
        if not self.stands_still():
            self.belief.update(chords, self.evidence)
            cursor.update(self.belief, chords)
        if cursor.chord == 0:
            if last_chord:
                self.stop()
            return
        if self.state == WAITING:
            self.start()
        fit = chords.fit(cursor.chord, self.evidence)
        self.weigh_foreign(max(fit, self.next_fit()))
        if cursor.chord == 0:
            return
        if self.state == DOUBTING:
            self.doubt_s += HOP_S * self.search.salience
            if fit > RESUMING_FIT and self.foreign == 0:
                self.state, self.has_news = FOLLOWING, True
            elif self.doubt_s > DOUBT_S:
                self.stop()
                return
        else:  # Gradually, or a sound that fits now and then would never be lost.
            self.doubt_s = max(self.doubt_s - HOP_S, 0.0)
        self.has_news |= last_chord == 0 or abs(cursor.chord - last_chord) > 2 * NEAR_CHORDS
        is_heard = cursor.chord != last_chord or fit > SILENT_FIT
        self.unheard_s = 0.0 if is_heard else self.unheard_s + HOP_S
        self.confirm_step(cursor.chord != last_chord, fit)
        self.time_chord(is_heard)

    def time_chord(self, is_heard: bool) -> None:
        cursor, chords = self.cursor, self.chords
        if cursor.position_s < chords.starts_s[cursor.chord + 1]:
            self.overdue_s = 0.0
            self.take_s += HOP_S * (is_heard and self.state == FOLLOWING)
        elif is_heard and not (self.take_s > TRUSTED_S and self.is_held_freely(cursor.chord)):
            self.overdue_s += HOP_S
            if self.overdue_s > (HOLD_S if self.take_s > SURE_S else UNSURE_HOLD_S) + chords.length_s(cursor.chord):
                self.is_droning = self.must_give_up = True
                self.stop()

    def stands_still(self) -> bool:
        """Tell whether the filter is to skip this hop: in a long pause it would take noise for the next chord."""
        if self.state == WAITING:
            return self.recent_takes > USUAL_TAKES
        is_overdue = self.cursor.position_s >= self.chords.starts_s[self.cursor.chord + 1]
        has_sound = self.evidence.burst > LEAST_BURST or self.search.salience == 1 or self.next_fit() > LEAST_NEXT_FIT
        return is_overdue and self.unheard_s > BREATH_S and not has_sound

    def next_fit(self) -> float:
        best = 0.0
        for sequel in self.belief.course.after(self.cursor.chord):
            best = max(best, self.chords.fit(sequel, self.evidence))
        return best

    def confirm_step(self, is_new: bool, fit: float) -> None:
        """The end of a chord can pass for the start of the next. If only silence follows, go back and wait."""
        cursor, chords = self.cursor, self.chords
        self.is_confirmed = (self.is_confirmed and not is_new) or fit > SILENT_FIT
        is_silent = self.unheard_s > BREATH_S and self.search.salience < 0.5
        if is_silent and not self.is_confirmed and cursor.stepped_from > 0 and chords.starts_pitch[cursor.chord]:
            cursor.step_back(chords)
            self.belief.wait_after(cursor.chord, chords)

    def is_held_freely(self, chord: int) -> bool:
        return bool(self.belief.course.has_fermata[chord]) or chord == self.chords.count - 1

    def weigh_foreign(self, fit: float) -> None:
        is_expected = self.chords.starts_pitch[self.cursor.chord] and self.unheard_s < PAUSE_S
        unrest = max(self.evidence.unrest - CALM, 0.0) if is_expected else 0.0
        step = HOP_S * (FOREIGN_FIT - fit) * (unrest if fit < FOREIGN_FIT else RECOVERY)
        self.foreign = min(max(self.foreign + step, 0.0), FOREIGN_MEMORY * MOST_FOREIGN)
        if self.state == FOLLOWING and self.foreign > MOST_FOREIGN:
            self.doubt()

    def doubt(self) -> None:
        self.state = DOUBTING
        if self.take_s < TRUSTED_S:
            self.must_give_up = True
            self.stop()

    def follow_tuning(self) -> None:
        cents = self.tuner.cents(self.sure_cents)
        has_changed_key = self.is_playing() and self.take_s > SURE_S and abs(cents - self.cents) > 50
        if has_changed_key:
            key = self.chords.key + (1 if cents < self.cents else -1)
            self.chords.key, self.has_news = min(max(key, LOWEST_KEY), LOWEST_KEY + KEYS - 1), True
        self.cents = cents
        self.evidence.tune(cents)

    def consult_search(self) -> None:
        search, chord = self.search, self.cursor.chord
        if self.must_give_up:
            search.give_up()
        if self.has_news and self.state == FOLLOWING:
            search.favour(chord, self.chords.key)
        self.has_news = self.must_give_up = False
        self.recent_takes *= 1 - search.step_s() / TAKES_MEMORY_S
        search.is_stopped = not self.is_playing()
        search.suspicion = min(SUSPICION * max(self.recent_takes - USUAL_TAKES, 0.0), MOST_SUSPICION)
        near = search.merit_near(chord - NEAR_CHORDS, chord + NEAR_CHORDS + 1, self.chords.key)
        if self.is_playing() and self.overdue_s < PAUSE_S:
            fit = max(self.chords.fit(chord, self.evidence), 0.0)
            near += LOYALTY * min(self.take_s / SURE_S, 1.0) * search.weight * fit
            search.back(chord, self.chords.key, near)
        if search.lost_merit >= search.best_merit:
            self.strange_s += search.step_s() * search.salience
            if self.is_playing() or (self.state == FOLLOWING and search.salience == 1):  # Noise ends no pause.
                self.doubt()
            return
        is_beaten = search.best_merit - near > RIVAL_MERIT
        self.rival_s = self.rival_s + search.step_s() * search.salience if is_beaten else 0.0
        if self.state == DOUBTING and not is_beaten:
            self.state = DOUBTING if self.foreign else FOLLOWING
        elif (self.state != FOLLOWING or self.rival_s > RIVAL_S) and search.best_chord < max(self.chords.count - 1, 2):
            self.chords.key = search.best_key
            self.belief.restart(search.best_chord, 2 * search.step_s(), self.stretch)
            self.cursor.move_to(search.best_chord, self.chords)
            self.start()

    def learn(self) -> None:
        chord = self.cursor.chord
        if self.take_s > TRUSTED_S and self.overdue_s == 0:
            self.part_keys.listen(chord, self.chords, self.evidence)
        if self.take_s > SURE_S or (not self.is_awaited and abs(chord - self.search.last_chord) <= NEAR_CHORDS):
            self.search.last_chord = chord
        if self.take_s > SURE_S:
            self.is_awaited, self.stretch, self.sure_cents = False, self.belief.stretch(), self.cents
            self.keys_s[self.chords.key - LOWEST_KEY] += self.search.step_s()
            self.price_keys()

    def price_keys(self) -> None:
        has_fixed_part, costs, most = self.part_keys.is_fixed.any(), self.search.key_costs, 0.0
        for index in range(KEYS):
            distance = abs(LOWEST_KEY + index)
            first_odds = 1.0 if distance == 0 else TUNING_ODDS if distance == 1 else KEY_ODDS
            odds = first_odds + ODDS_A_SECOND * self.keys_s[index]
            costs[index] = NEVER if has_fixed_part and distance > 1 else -KEY_COST * math.log(odds)
            most = max(most, odds)
        for index in range(KEYS):
            costs[index] += KEY_COST * math.log(most)
