import numpy as np
import pytest
from helpers import RATE, noise

from sordino import Chain
from sordino.kernels.jit import Matrix
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.spectral.fft import RealFft, fft_size_for
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Plugin


class RoundTrip(Plugin):
    size: float = number(128, 128, 1e6, live=False)

    fft: RealFft
    spectrum: Matrix

    def layout(self, arena):
        self.hop_frames = int(self.size)
        self.fft.layout(arena, self.hop_frames)
        self.spectrum = self.fft.new_spectra(arena, 1)

    def init(self):
        self.fft.init()

    def process(self, block):
        self.fft.forward(block.input(0), self.spectrum)
        copy(self.fft.inverse(self.spectrum, block.output(0), block.frames), block.output(0))


class LogAndExp(Plugin):
    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = fast_log(block.input(0)[frame] ** 2)
            block.output(1)[frame] = fast_exp(block.input(1)[frame])


@pytest.mark.parametrize("size", [128, 256, 384, 512, 768, 1024, 1152, 1536, 2048, 3072, 6144, 24_576])
def test_fft_equals_numpys_and_comes_back(size):
    samples = noise(size, level=size**-0.5)
    stream = Chain(RoundTrip(size=size)).open(RATE)
    stream.process(samples)
    real, imaginary = stream.state_of(RoundTrip).spectrum[:, : size // 2 + 1]
    np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfft(samples.astype(float)), atol=2e-6)
    np.testing.assert_allclose(stream.process(samples) / size, samples, atol=1e-6 * size**-0.5)


def test_the_fft_size_for_a_window():
    rates = [1000, 8000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000]
    assert [fft_size_for(0.028 * rate) for rate in rates] == [128, 256, 384, 512, 768, 1024, 1536, 1536, 3072, 6144]


def test_fast_log_and_exp_keep_their_stated_errors():
    values = np.stack([np.geomspace(1e-18, 1e11, 99_999), np.linspace(-87, 27, 99_999)], axis=1).astype(np.float32)
    logs, exponentials = Chain(LogAndExp()).render(values, RATE).T
    np.testing.assert_allclose(logs, np.log(values[:, 0].astype(float) ** 2), atol=1e-5)
    np.testing.assert_allclose(exponentials, np.exp(values[:, 1].astype(float)), rtol=1e-5)
