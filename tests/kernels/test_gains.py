import numpy as np
import pytest
import scipy.special

from sordino.kernels.noise.rules.gains import lsa_gain, stsa_gain

PRIOR, POSTERIOR = np.float32(np.meshgrid(np.geomspace(1e-4, 1e9, 40), np.geomspace(1e-6, 1e12, 60)))
WIENER = PRIOR / (1 + PRIOR.astype(float))
V = WIENER * POSTERIOR
LSA = WIENER * np.exp(scipy.special.exp1(V) / 2)
STSA = np.sqrt(np.pi * V) / (2 * POSTERIOR) * ((1 + V) * scipy.special.i0e(V / 2) + V * scipy.special.i1e(V / 2))


@pytest.mark.parametrize(("gain", "expected"), [(lsa_gain, LSA), (stsa_gain, STSA)])
def test_the_fitted_gains_equal_the_special_functions(gain, expected):
    np.testing.assert_allclose(list(map(gain, PRIOR.flat, POSTERIOR.flat)), expected.ravel(), rtol=2e-5)
