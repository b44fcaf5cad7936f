"""MCRA with a conditional MAP decision: a reconstruction after Kum, Park and Chang (ICASSP 2009).

The idea is theirs: speech persists, so the threshold depends on the last step's decision. The paper's equations were
not at hand, and the lower threshold is ours.
"""

from sordino.kernels.jit import Floats, Matrix, f32
from sordino.kernels.noise.trackers.mcra import Mcra

RATIO_AFTER_SPEECH = f32(3)


class McraMap(Mcra):
    name = "mcra-map"

    def update(self, power: Floats, spectra: Matrix) -> None:
        self.detect(power, RATIO_AFTER_SPEECH)
        self.average(power)
