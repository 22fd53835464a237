"""Estimating the planes' resolution from the residuals of straight lines.

A residual is noise plus scattering. Noise is the same for every muon, while scattering varies as
1/p² over a broad spectrum and bends tracks in its own pattern. A maximum-likelihood mixture of
muons that met only the rig, some matter, or much matter therefore tells the two apart, even with
two planes a side, where no residual is free of the objects.
"""

import numpy as np

from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.materials import material
from muonsight.physics.spectra import cry
from muonsight.scene.detector import Detector
from muonsight.scene.model import Scene
from muonsight.tracking.samples import Sample, contrasts

_MUONS, _HITS_FOR_EACH_PLANE = 4000, 60_000  # for one common resolution, and for one a plane
_SLICES = 24
_REFERENCE_MOMENTUM = 3000.0  # MeV/c
_KINK_VARIANCE = (HIGHLAND_KICK / _REFERENCE_MOMENTUM) ** 2  # of one radiation length
_LOG_SOFTNESS = np.arange(-6, 7.6, 1.5)  # ln (reference momentum / p)²
_STRAYS = 0.01  # the share of muons allowed a noise hit
_PLANES_DIFFER = 0.7  # the prior's width for the logarithm of one plane's resolution
_STOP = {"ftol": 1e-7, "maxiter": 100}
_COARSEST = 1e4  # mm
# The fit's other parameters, each as its start, least and greatest value.
_MATTER = (
    (0, -12, 8),  # ln of the rig's own scattering, over what the scene says
    (-1, -12, 8),  # ln of the radiation lengths in some matter
    (2.5, -12, 8),  # and in much matter
    (-1, -8, 8),  # ln of the odds of meeting each, against meeting neither
    (-1, -8, 8),
    (0.5, 0, 1),  # the matter's middle, as a share of the way up the gap
    (-1, -6, 0),  # ln of its depth, as a share of the gap
)


def estimate_resolution(sample: Sample, scene: Scene, each_plane: bool = False) -> np.ndarray:
    """One sigma in mm as (x or y, plane). The planes share one value unless `each_plane` is set."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    straight, (top, bottom) = contrasts(sample.heights), scene.gap
    muons = _HITS_FOR_EACH_PLANE // len(sample.planes) if each_plane else _MUONS
    residuals = straight @ sample.head(muons).points
    rig = straight @ _empty_rig(sample.heights, scene.detector) @ straight.T
    softness, shares = np.exp(_LOG_SOFTNESS), _spectrum_shares()
    stray = np.log(_STRAYS) + _log_stray(residuals, max(scene.detector.size))
    count = 2 * (len(sample.planes) if each_plane else 1)

    def cost(values: np.ndarray) -> float:
        log_sigmas, log_amounts, odds, (middle, depth) = np.split(
            values, count + np.array([0, 3, 5])
        )
        log_sigmas, (own, *thicknesses) = log_sigmas.reshape(2, -1), np.exp(log_amounts)
        noise = (straight * np.exp(2 * log_sigmas)[:, None]) @ straight.T
        low, high = bottom + (top - bottom) * (middle + np.exp(depth) * np.array([-0.5, 0.5]))
        layer = straight @ _layer(sample.heights, low, high) @ straight.T
        terms = [
            _log_normal(residuals, noise, own * rig + thickness * layer, softness)
            + np.log(shares * weight)[:, None]
            for thickness, weight in zip([0, *thicknesses], softmax([0, *odds]), strict=True)
        ]
        logs = np.concatenate([*terms, stray[None]])
        peak = logs.max(axis=0)
        likelihood = peak + np.log(np.exp(np.maximum(logs - peak, -50)).sum(axis=0))
        unlike = (log_sigmas - log_sigmas.mean(axis=1, keepdims=True)) / _PLANES_DIFFER
        return float(((unlike**2).sum() / 2 - likelihood.sum()) / len(peak))

    narrowest = np.quantile(abs(residuals), 0.3, axis=2).min(axis=1) / 0.385
    widths = sample.side_widths().max(axis=0)
    guesses = np.maximum(np.where(widths > 0, widths, narrowest / 2), sample.rounding)
    log_sigmas = np.log(np.c_[guesses, sample.rounding, np.full(2, _COARSEST)])
    parameters = np.r_[np.repeat(log_sigmas, count // 2, axis=0), _MATTER]
    best = minimize(
        cost, parameters[:, 0], method="L-BFGS-B", bounds=parameters[:, 1:], options=_STOP
    )
    return np.broadcast_to(np.exp(best.x[:count]).reshape(2, -1), (2, len(sample.planes)))


def _spectrum_shares() -> np.ndarray:
    """The share of cosmic muons nearest to each value of `_LOG_SOFTNESS`."""
    log_softness = 2 * np.log(_REFERENCE_MOMENTUM / cry().momenta)
    nearest = abs(log_softness[:, None] - _LOG_SOFTNESS).argmin(axis=1)
    rates = np.bincount(nearest, cry().rates.sum(axis=1))
    return rates / rates.sum()


def _kinks(heights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The covariance of hits at `heights` from one radiation length at each of `levels`."""
    levers = np.maximum(levels - heights[:, None], 0)
    return _KINK_VARIANCE * levers @ levers.T


def _layer(heights: np.ndarray, low: float, high: float) -> np.ndarray:
    """The same, for one radiation length spread from `low` to `high`."""
    return _kinks(heights, low + (high - low) * (np.arange(_SLICES) + 0.5) / _SLICES) / _SLICES


def _empty_rig(heights: np.ndarray, detector: Detector) -> np.ndarray:
    planes = _kinks(heights, heights) * detector.thickness / detector.matter.radiation_length
    air = _layer(heights, heights[-1], heights[0]) * np.ptp(heights)
    return planes + air / material("air").radiation_length


def _log_normal(
    residuals: np.ndarray, noise: np.ndarray, scattering: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """ln N(residuals; noise + scale × scattering) as (scale, muon), without its 2π."""
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    ratios, vectors = np.linalg.eigh(whiten @ scattering @ whiten.swapaxes(1, 2))
    squares = (vectors.swapaxes(1, 2) @ whiten @ residuals).reshape(ratios.size, -1) ** 2
    variances = 1 + np.outer(scales, ratios.clip(0))
    log_determinant = np.log(variances).sum(axis=1) + np.linalg.slogdet(noise)[1].sum()
    return -((1 / variances) @ squares + log_determinant[:, None]) / 2


def _log_stray(residuals: np.ndarray, size: float) -> np.ndarray:
    """A density broad enough for a hit anywhere on a plane, so that no stray pulls the fit."""
    return -((residuals / size) ** 2 / 2 + np.log(size)).sum(axis=(0, 1))
