"""The built-in noise trackers, by name."""

from sordino.kernels.noise.spp import Spp
from sordino.kernels.noise.tracker import Tracker

TRACKERS: dict[str, type[Tracker]] = {
    tracker.name: tracker
    for tracker in (
        Spp,
    )
}  # fmt: skip
