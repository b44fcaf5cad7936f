"""From the features to each cell's share of wanted sound.

At every update, one recurrent layer follows the whole spectrum and another follows each zone. They do not predict the
shares themselves, but a logistic rule for each cell, which is applied to the features of every hop until the next
update. So a word's beginning waits for no update.
"""

from sordino.kernels.activations import rectify, squash
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.cells import CELLS
from sordino.kernels.network.layers import Dense, Lstm
from sordino.kernels.network.shape import (
    FIRST_INPUT,
    INPUTS,
    RULE_ROWS,
    SLOPES,
    WHOLE_UNITS,
    ZONE_CELLS,
    ZONE_UNITS,
    ZONES,
)
from sordino.kernels.vectors import add_scaled

ALL_UNITS = ZONES * ZONE_UNITS


class Network(Struct):
    shares: Floats  # The output.
    encode: Dense
    music_biases: Floats  # Added where music is wanted.
    gather: Dense
    whole: Lstm
    spread: Dense
    mix: Dense
    zone: Lstm
    decode: Dense
    rule: Matrix  # By cell: a row for each slope, then the offsets, then the hints.

    def layout_weights(self, arena: Arena) -> None:
        self.encode.layout_weights(arena, INPUTS * ZONE_CELLS, ZONE_UNITS, ZONES)
        self.gather.layout_weights(arena, ALL_UNITS, WHOLE_UNITS, 1)
        self.whole.layout_weights(arena, WHOLE_UNITS, 1)
        self.spread.layout_weights(arena, WHOLE_UNITS, ALL_UNITS, 1)
        self.mix.layout_weights(arena, 3 * ZONE_UNITS, ZONE_UNITS, ZONES)
        self.zone.layout_weights(arena, ZONE_UNITS, ZONES)
        self.decode.layout_weights(arena, 2 * ZONE_UNITS, RULE_ROWS * ZONE_CELLS, ZONES)
        self.music_biases = arena.floats(ALL_UNITS)

    def layout(self, arena: Arena) -> None:
        self.encode.layout(arena)
        self.gather.layout(arena)
        self.whole.layout(arena)
        self.spread.layout(arena)
        self.mix.layout(arena)
        self.zone.layout(arena)
        self.decode.layout(arena)
        self.rule, self.shares = arena.matrix(RULE_ROWS, CELLS), arena.floats(CELLS)

    def prepare(self) -> None:
        """In a hop with no update, take some work off the next one. It changes no result. [audio-thread]"""
        self.whole.prepare()
        self.zone.prepare()

    def update(self, features: Matrix, keeps_music: bool) -> None:
        """Move on by one step, and renew the rule. [audio-thread]"""
        inputs, rule = self.encode.inputs, self.rule
        for row in range(INPUTS):
            for cell in range(ZONE_CELLS):
                for zone in range(ZONES):
                    inputs[(row * ZONE_CELLS + cell) * ZONES + zone] = features[
                        FIRST_INPUT + row, zone * ZONE_CELLS + cell
                    ]
        encoded = self.encode.run()
        add_scaled(encoded, self.music_biases, f32(keeps_music))
        rectify(encoded)
        mixed = self.with_neighbours(encoded)
        add_scaled(mixed, self.from_whole(encoded), f32(1))
        rectify(mixed)
        copy(self.zone.run(mixed), self.decode.inputs)
        copy(mixed, self.decode.inputs[ALL_UNITS:])
        decoded = self.decode.run()
        for row in range(RULE_ROWS):
            for cell in range(ZONE_CELLS):
                for zone in range(ZONES):
                    rule[row, zone * ZONE_CELLS + cell] = decoded[(row * ZONE_CELLS + cell) * ZONES + zone]

    def with_neighbours(self, encoded: Floats) -> Floats:
        inputs = self.mix.inputs
        below, above = inputs[:ALL_UNITS], inputs[2 * ALL_UNITS :]
        copy(encoded, below[1:])
        copy(encoded, inputs[ALL_UNITS:])
        copy(encoded[1:], above)
        for unit in range(ZONE_UNITS):
            below[unit * ZONES] = above[unit * ZONES + ZONES - 1] = f32(0)
        return self.mix.run()

    def from_whole(self, encoded: Floats) -> Floats:
        copy(encoded, self.gather.inputs)
        gathered = self.gather.run()
        rectify(gathered)
        copy(self.whole.run(gathered), self.spread.inputs)
        return self.spread.run()

    def apply(self, features: Matrix) -> None:
        """Work out this hop's shares. [audio-thread]"""
        shares = self.shares
        copy(self.rule[SLOPES], shares)
        for row in range(SLOPES):
            slopes, values = self.rule[row], features[row]
            for cell in range(CELLS):
                shares[cell] += slopes[cell] * values[cell]
        squash(shares)
