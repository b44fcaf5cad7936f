"""The built-in noise trackers, by name."""

from sordino.kernels.noise.trackers.emcra import Emcra
from sordino.kernels.noise.trackers.gaps import Gaps
from sordino.kernels.noise.trackers.imcra import Imcra
from sordino.kernels.noise.trackers.mcra import Mcra
from sordino.kernels.noise.trackers.mcra_map import McraMap
from sordino.kernels.noise.trackers.mmse_hendriks import MmseHendriks
from sordino.kernels.noise.trackers.mmse_yu import MmseYu
from sordino.kernels.noise.trackers.ms import MinimumStatistics
from sordino.kernels.noise.trackers.spp import Spp
from sordino.kernels.noise.trackers.subspace import Subspace
from sordino.kernels.noise.trackers.tracker import Tracker

TRACKERS: dict[str, type[Tracker]] = {
    tracker.name: tracker
    for tracker in (
        MinimumStatistics,
        Mcra,
        Imcra,
        Emcra,
        McraMap,
        Subspace,
        MmseYu,
        MmseHendriks,
        Spp,
        Gaps,
    )
}  # fmt: skip
