"""Estimating the planes' resolution from the residuals of straight lines.

A residual is noise plus scattering. Noise is the same for every muon, while scattering varies as
1/p² over a broad spectrum and bends tracks in its own pattern. A maximum-likelihood mixture of
muons that met only the rig, some matter, or much matter therefore tells the two apart, even with
two planes a side, where no residual is free of the objects.
"""

import numpy as np

from muonsight.physics.materials import material
from muonsight.physics.spectra import cry
from muonsight.scene.model import Scene
from muonsight.tracking.samples import Sample, contrasts

_MUONS = 4000
_SLICES = 24
_REFERENCE_MOMENTUM = 3000.0  # MeV/c
_KINK_VARIANCE = (13.6 / _REFERENCE_MOMENTUM) ** 2  # of one radiation length; the scale is fitted
_LOG_SOFTNESS = np.arange(-6, 7.6, 1.5)  # ln (reference momentum / p)²
_STRAYS = 0.01  # the share of muons allowed a noise hit
_PLANES_DIFFER = 0.7  # the prior's width for the logarithm of one plane's resolution


def estimate_resolution(sample: Sample, scene: Scene, each_plane: bool = False) -> np.ndarray:
    """One sigma in mm as (x or y, plane). The planes share one value unless `each_plane` is set."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    straight = contrasts(sample.heights)
    residuals = straight @ sample.head(_MUONS * (5 if each_plane else 1)).points
    rig, gap = (straight @ matrix @ straight.T for matrix in _scattering(sample.heights, scene))
    softness, shares = np.exp(_LOG_SOFTNESS), _spectrum_shares()
    count = 2 * (len(sample.planes) if each_plane else 1)
    stray = np.log(_STRAYS) + _log_stray(residuals, max(scene.detector.size))

    def cost(values: np.ndarray) -> float:
        log_sigmas, (own, *thicknesses), odds = (
            values[:count],
            np.exp(values[count:-2]),
            values[-2:],
        )
        log_sigmas = log_sigmas.reshape(2, -1)
        noise = (straight * np.exp(2 * log_sigmas)[:, None]) @ straight.T
        terms = [
            _log_normal(residuals, noise, own * rig + thickness * gap, softness)
            + np.log(shares * weight)[:, None]
            for thickness, weight in zip([0, *thicknesses], softmax([0, *odds]), strict=True)
        ]
        logs = np.concatenate([*terms, stray[None]])
        top = logs.max(axis=0)
        likelihood = top + np.log(np.exp(np.maximum(logs - top, -50)).sum(axis=0))
        unlike = (log_sigmas - log_sigmas.mean(axis=1, keepdims=True)) / _PLANES_DIFFER
        return float(((unlike**2).sum() / 2 - likelihood.sum()) / len(top))

    floors = np.log(np.repeat(sample.rounding, count // 2))
    narrowest = np.quantile(abs(residuals), 0.3, axis=2).min(axis=1) / 0.385
    widths = sample.side_widths().max(axis=0)
    first = np.log(np.maximum(np.where(widths > 0, widths, narrowest / 2), sample.rounding))
    start = [*np.repeat(first, count // 2), 0, -1, 2.5, -1, -1]
    bounds = [*((floor, 8) for floor in floors), (-12, 8), (-12, 8), (-12, 8), (-8, 8), (-8, 8)]
    best = minimize(cost, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-8})
    return np.broadcast_to(np.exp(best.x[:count]).reshape(2, -1), (2, len(sample.planes)))


def _spectrum_shares() -> np.ndarray:
    """The share of cosmic muons nearest to each value of `_LOG_SOFTNESS`."""
    log_softness = 2 * np.log(_REFERENCE_MOMENTUM / cry().momenta)
    nearest = abs(log_softness[:, None] - _LOG_SOFTNESS).argmin(axis=1)
    rates = np.bincount(nearest, cry().rates.sum(axis=1))
    return rates / rates.sum()


def _scattering(heights: np.ndarray, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The hits' covariance from the empty rig, and from a radiation length across the volume."""

    def kinks_at(levels: np.ndarray) -> np.ndarray:
        levers = np.maximum(levels - heights[:, None], 0)
        return _KINK_VARIANCE * levers @ levers.T

    def spread_over(low: float, high: float) -> np.ndarray:
        return kinks_at(low + (high - low) * (np.arange(_SLICES) + 0.5) / _SLICES) / _SLICES

    detector = scene.detector
    planes = kinks_at(heights) * detector.thickness / detector.matter.radiation_length
    air = spread_over(heights[-1], heights[0]) * np.ptp(heights) / material("air").radiation_length
    return planes + air, spread_over(*scene.region.bounds[:, 2])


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
