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
BREATH_S = 0.2  # After so long a silence past the end of a chord, the filter stands still until there is sound ...
LEAST_BURST = 0.4  # ... or a drum.
SURE_S = 2.5  # A take that was followed for less may have been a false find, and leaves no trace.
TRUSTED_S = 0.5  # From then on the parts' keys are judged by it.
STRANGE_S = 3.0  # Of tonal sound that is not the awaited chord, before the wait counts as being lost.
HOLD_S = 4.0  # A chord that sounds for this much longer than written is no fermata, but a tuning note or a drone.
UNSURE_HOLD_S = 0.6  # The same, before the take is sure.
DOUBT_S = 1.2  # Of other sound: for so long the filter goes on and no note is sent, in case only a note was wrong ...
RESUMING_FIT = 0.5  # ... and the notes come back if its chord fits this well.
NEAR_CHORDS = 3  # So far the search and the cursor may differ.
RIVAL_MERIT = 0.6  # The search overrules the cursor with a path that is this much better ...
RIVAL_S = 0.22  # ... for so long.
KEY_COST = 0.33  # By the logarithm of the odds against a key.
TUNING_ODDS = 0.1  # At first: of a semitone up or down, against the written key ...
KEY_ODDS = 0.003  # ... and of any other key.
ODDS_A_SECOND = 1000.0  # What a key gains while it is followed.
NEVER = 1e6
WAITING, FOLLOWING, DOUBTING, LOST = range(4)


class Place(Struct):
    state: int
    takes: int  # Counts each start, and each find of another place.
    take_s: float  # For how long this one has been heard.
    unheard_s: float
    doubt_s: float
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
        self.is_awaited, self.must_give_up, self.has_news, self.strange_s = True, True, False, 0.0
        self.stop()

    def stop(self) -> None:
        self.state, self.cursor.chord = WAITING if self.is_awaited else LOST, 0
        self.chords.key = self.usual_key()
        if self.is_awaited:
            self.belief.restart(0, 0.0, self.stretch)
            self.cursor.position_s = self.chords.starts_s[self.belief.course.sequels[0]] * (self.search.last_chord > 0)

    def start(self) -> None:
        self.state, self.take_s, self.unheard_s, self.rival_s = FOLLOWING, 0.0, 0.0, 0.0
        self.takes += 1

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
        is_overdue = cursor.position_s >= chords.starts_s[last_chord + 1] and self.unheard_s > BREATH_S
        if not is_overdue or self.evidence.burst > LEAST_BURST or self.search.salience > 0.5:
            self.belief.update(chords, self.evidence)
            cursor.update(self.belief, chords)
        if cursor.chord == 0:
            if last_chord:
                self.stop()
            return
        if self.state == WAITING:
            self.start()
        fit = chords.fit(cursor.chord, self.evidence)
        if self.state == DOUBTING:
            self.doubt_s += HOP_S * self.search.salience
            if fit > RESUMING_FIT:
                self.state, self.has_news = FOLLOWING, True
            elif self.doubt_s > DOUBT_S:
                self.stop()
                return
        self.has_news |= last_chord == 0 or abs(cursor.chord - last_chord) > 2 * NEAR_CHORDS
        is_heard = cursor.chord != last_chord or fit > SILENT_FIT
        self.unheard_s = 0.0 if is_heard else self.unheard_s + HOP_S
        if cursor.position_s < chords.starts_s[cursor.chord + 1]:
            self.overdue_s = 0.0
            self.take_s += HOP_S * (is_heard and self.state == FOLLOWING)
        elif is_heard and not (self.belief.course.has_fermata[cursor.chord] or cursor.chord == chords.count - 1):
            self.overdue_s += HOP_S
            if self.overdue_s > (HOLD_S if self.take_s > SURE_S else UNSURE_HOLD_S) + chords.length_s(cursor.chord):
                self.is_droning = self.must_give_up = True
                self.stop()

    def follow_tuning(self) -> None:
        cents = self.tuner.cents(self.sure_cents)
        if (
            self.is_playing() and self.take_s > SURE_S and abs(cents - self.cents) > 50
        ):  # It has drifted into another key.
            self.chords.key = min(
                max(self.chords.key + (1 if cents < self.cents else -1), LOWEST_KEY), LOWEST_KEY + KEYS - 1
            )
            self.has_news = True
        self.cents = cents
        self.evidence.tune(cents)

    def consult_search(self) -> None:
        search, chord = self.search, self.cursor.chord
        if self.must_give_up:
            search.give_up()
        if self.has_news and self.state == FOLLOWING:
            search.favour(chord, self.chords.key)
        self.has_news = self.must_give_up = False
        search.is_stopped = not self.is_playing()
        if search.lost_merit >= search.best_merit:
            self.strange_s += search.step_s() * search.salience
            if self.state == FOLLOWING and self.take_s > TRUSTED_S:
                self.state, self.doubt_s = DOUBTING, 0.0
            elif self.state == FOLLOWING:
                self.stop()
            return
        near = search.merit_near(chord - NEAR_CHORDS, chord + NEAR_CHORDS + 1, self.chords.key)
        is_beaten = search.best_merit - near > RIVAL_MERIT
        self.rival_s = self.rival_s + search.step_s() * search.salience if is_beaten else 0.0
        if self.state == DOUBTING and not is_beaten:
            self.state = FOLLOWING
        elif self.state != FOLLOWING or self.rival_s > RIVAL_S:
            self.chords.key = search.best_key
            self.belief.restart(search.best_chord, 2 * search.step_s(), self.stretch)
            self.cursor.move_to(search.best_chord, self.chords)
            self.start()

    def learn(self) -> None:
        chord = self.cursor.chord
        if self.take_s > TRUSTED_S:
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
            odds = (1.0 if distance == 0 else TUNING_ODDS if distance == 1 else KEY_ODDS) + ODDS_A_SECOND * self.keys_s[
                index
            ]
            costs[index], most = (
                NEVER if has_fixed_part and distance > 1 else -KEY_COST * math.log(odds),
                max(most, odds),
            )
        for index in range(KEYS):
            costs[index] += KEY_COST * math.log(most)
