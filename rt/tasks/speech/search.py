"""The two networks that frames are searched through: one known word, and any string of words."""

import numpy as np

from sordino.kernels.adapt.gaussians import Array
from sordino.kernels.adapt.trellis import IMPOSSIBLE, Trellis
from sordino.rt.compiled.native import load_methods


def align(scores: Array, bounds: Array, stay: Array) -> Array:
    """Return each frame's state in a chain whose first and last states, the silences, may be left out."""
    enter, leave = np.full((2, len(stay)), IMPOSSIBLE)
    enter[:2] = leave[-2:] = 0
    return _search(Trellis(bounds=bounds, enter=enter, leave=leave, advance=_advance(stay)), scores, stay)


def decode(scores: Array, first_states: Array, stay: Array, word_cost: float) -> Array:
    """Return each frame's state in the likeliest string of words and silences."""
    enter, leave = np.full((2, len(stay)), IMPOSSIBLE)
    enter[0], enter[first_states] = 0, -word_cost
    last_states = np.append(first_states, len(stay)) - 1
    leave[last_states] = np.log1p(-stay[last_states])
    advance = _advance(stay)
    advance[first_states] = IMPOSSIBLE
    return _search(
        Trellis(bounds=[0, len(scores)], loops=True, enter=enter, leave=leave, advance=advance), scores, stay
    )


def _advance(stay: Array) -> Array:
    return np.append(IMPOSSIBLE, np.log1p(-stay[:-1]))


def _search(trellis: Trellis, scores: Array, stay: Array) -> Array:
    trellis.scores, trellis.origins = scores, np.empty(scores.shape, np.float32)
    trellis.stay, trellis.totals = np.log(stay), np.empty(len(stay))
    trellis.path = np.empty(len(scores), np.int64)
    load_methods(Trellis, ["search"]).functions["search"](trellis.address)
    return trellis.path.copy()
