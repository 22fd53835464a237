import numpy as np
import pytest

from muonsight.imaging.data_term import Gradient
from muonsight.imaging.map.descent import Descent
from muonsight.imaging.map.prior import edge_prior
from muonsight.runtime.threads import Team


def denoised(noisy, weight, threads, steps):
    """Descend on ½(√λ − noisy)², whose answer without a prior is `noisy` itself."""
    fit = Descent(np.full(noisy.shape, 2.0), None, edge_prior(noisy.shape), 0.02)
    fit.prior.noise[:] = 1
    with Team(threads) as team:
        for rate in np.geomspace(0.25, 0.01, steps):
            slopes = (fit.image - noisy) / (2 * fit.image + 0.04)

            def gradient(layers, out, slopes=slopes):
                out[layers.start : layers.stop] += slopes[layers.start : layers.stop]

            fit.step(Gradient(gradient, 0.0, None), rate, (weight,) * 3, 1.0, team)
    return fit.image


def block(layers):
    truth = np.ones((layers, 17, 21))
    truth[2:-2, 4:12, 5:15] = 9
    return truth, (truth + np.random.default_rng(layers).normal(0, 0.3, truth.shape)).clip(0.1)


@pytest.mark.parametrize("layers", [5, 8, 13, 30])
@pytest.mark.parametrize("threads", [2, 3, 16])
def test_the_seams_between_threads_leave_no_trace(layers, threads):
    noisy = block(layers)[1]
    np.testing.assert_array_equal(denoised(noisy, 0.5, threads, 40), denoised(noisy, 0.5, 1, 40))


def test_the_prior_takes_the_noise_and_leaves_the_contrast():
    truth, noisy = block(12)
    np.testing.assert_allclose(denoised(noisy, 0.0, 2, 400), noisy, atol=0.05)
    image = denoised(noisy, 0.5, 2, 400)
    assert (image - truth).std() < 0.3 * (noisy - truth).std()
    assert image[truth == 9].mean() == pytest.approx(9, rel=0.02)
