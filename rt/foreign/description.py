"""What a scan learns about a plugin, in terms that all formats share and that JSON can hold."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNBOUNDED = 1e6  # Stands in for a bound that a plugin leaves open.


class Entry(NamedTuple):
    """A plugin in a listing."""

    source: str  # The file or bundle that holds it.
    key: str  # What its format identifies it by there.
    title: str
    version: int = 0  # Of two plugins with one key, the higher counts.


@dataclass(frozen=True)
class Control:
    """A control input. Bounds and a default that are `per_rate` are multiples of the sample rate."""

    index: int  # The format's own number for it.
    symbol: str
    title: str
    low: float
    high: float
    default: float
    unit: str = ""
    is_toggle: bool = False
    is_integer: bool = False
    is_enumeration: bool = False  # Only the values of `labels` are allowed.
    labels: dict[str, float] = field(default_factory=dict)
    bounds_per_rate: bool = False
    default_per_rate: bool = False
    knots: list[tuple[float, float]] = field(default_factory=list)  # If the plugin takes other values than it shows.
    is_geometric: bool = False  # Between knots.


@dataclass(frozen=True)
class Description:
    """All that is needed to run a plugin. Audio ports are given by the format's own numbers."""

    source: str
    key: str
    title: str
    inputs: list[int]
    side_chains: list[int]
    outputs: list[int]
    controls: list[Control]
    sends_midi: bool = False
    has_state: bool = False
    has_worker: bool = False
    details: dict[str, Any] = field(default_factory=dict)  # For the format alone.


def decoded(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")
