"""The built-in noise trackers, by name."""

from sordino.kernels.noise.emcra import Emcra
from sordino.kernels.noise.gaps import Gaps
from sordino.kernels.noise.imcra import Imcra
from sordino.kernels.noise.mcra import Mcra
from sordino.kernels.noise.mcra_map import McraMap
from sordino.kernels.noise.mmse_hendriks import MmseHendriks
from sordino.kernels.noise.mmse_yu import MmseYu
from sordino.kernels.noise.ms import MinimumStatistics
from sordino.kernels.noise.spp import Spp
from sordino.kernels.noise.subspace import Subspace
from sordino.kernels.noise.tracker import Tracker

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
