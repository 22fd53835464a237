"""Estimating the planes' resolution from the residuals of straight lines.

A residual is noise plus scattering. Noise is the same for every muon, while scattering varies as
1/p² over a broad spectrum and bends tracks in its own pattern. A maximum-likelihood mixture of
muons that met only the rig, some matter, or much matter therefore tells the two apart, even with
two planes a side, where no residual is free of the objects.
"""

from typing import NamedTuple

import numpy as np

from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.materials import material
from muonsight.physics.spectra import cry
from muonsight.rig.samples import FINEST, Sample
from muonsight.runtime.threads import serial_blas
from muonsight.scene.model import Scene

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
_COSMIC, _BEAM = 1.0, 0.1  # widths of the spectrum in ln p
_FEW = 0.05  # a share of muons too small to settle anything


class Resolution(NamedTuple):
    sigmas: np.ndarray  # mm, as (x or y, plane)
    slope_sigmas: np.ndarray | None  # in x and y, of planes that give directions
    # False if muons of one momentum all met matter, and no side has three planes. Their residuals
    # are then the same for noise as for matter that is spread in depth.
    is_settled: bool


@serial_blas
def estimate_resolution(sample: Sample, scene: Scene, each_plane: bool = False) -> Resolution:
    """The planes share one value unless `each_plane` is set."""
    from scipy.optimize import minimize

    planes = len(sample.planes)
    muons, count = (_HITS_FOR_EACH_PLANE // planes, planes) if each_plane else (_MUONS, 1)
    mixture = _Mixture(sample.head(muons), scene)
    narrowest = np.quantile(abs(mixture.residuals), 0.3, axis=2).min(axis=1) / 0.385
    widths = sample.side_widths().max(axis=0)
    guesses = np.maximum(np.where(widths > 0, widths, narrowest / 2), sample.rounding)
    limits = np.c_[guesses, sample.rounding, np.full(2, _COARSEST)][:, None].repeat(count, axis=1)
    if sample.has_slopes:  # their noise is no wider than the incoming muons' own spread
        widest = np.maximum(sample.points[:, 2].std(axis=1), FINEST)
        own = np.c_[np.minimum(guesses, widest), np.full(2, FINEST), widest]
        limits = np.concatenate([limits, own[:, None]], axis=1)
    start, *bounds = np.r_[np.log(limits).reshape(-1, 3), _MATTER].T
    options = {"jac": True, "bounds": np.transpose(bounds), "options": _STOP}
    cosmic, beam = (
        minimize(mixture.cost, start, width, "L-BFGS-B", **options) for width in (_COSMIC, _BEAM)
    )
    log_sigmas, (*_, some, much, _, _) = _parts((beam if beam.fun < cosmic.fun else cosmic).x)
    is_settled = widths.any() or cosmic.fun <= beam.fun or _chances(some, much)[0] > _FEW
    sigmas = np.exp(log_sigmas)
    slope_sigmas = sigmas[:, -1] / np.ptp(sample.heights) if sample.has_slopes else None
    sigmas = np.broadcast_to(sigmas[:, :count], (2, planes))
    return Resolution(sigmas, slope_sigmas, bool(is_settled))


class _Mixture:
    """A Gaussian for each momentum and amount of matter, and one for strays."""

    def __init__(self, sample: Sample, scene: Scene) -> None:
        self.sample, self.gap, self.shares = sample, scene.gap, _spectrum_shares()
        self.straight, self.rig = sample.straight, _empty_rig(sample, scene)
        self.residuals = self.straight @ sample.points
        products = self.residuals[:, :, None] * self.residuals[:, None]
        self.features = np.r_[products.reshape(-1, len(sample)), np.ones((1, len(sample)))]
        self.stray = np.log(_STRAYS) + _log_stray(self.residuals, max(scene.detector.size))

    def terms(self, values: np.ndarray, width: float) -> np.ndarray:
        """A row for each Gaussian, which times a muon's features is ln(weight × density)."""
        straight, (top, bottom) = self.straight, self.gap
        log_sigmas, (*log_amounts, some, much, middle, depth) = _parts(values)
        own, *thicknesses = np.exp(log_amounts)
        low, high = bottom + (top - bottom) * (middle + np.exp(depth) * np.array([-0.5, 0.5]))
        layers = np.multiply.outer([0, *thicknesses], _layer(self.sample, low, high))
        scattering = straight @ (own * self.rig + layers) @ straight.T
        scattering = np.multiply.outer(np.exp(width * _LOG_SOFTNESS), scattering)
        variances = np.exp(2 * log_sigmas).repeat(len(straight.T) // len(log_sigmas.T), axis=1)
        noise = (straight * variances[:, None]) @ straight.T
        covariances = scattering.reshape(-1, 1, *noise.shape[1:]) + noise  # (term, x or y, ...)
        weights = np.outer(self.shares, _chances(some, much)).ravel()
        constants = np.log(weights) - np.linalg.slogdet(covariances)[1].sum(axis=1) / 2
        return np.c_[np.linalg.inv(covariances).reshape(len(weights), -1) / -2, constants]

    def cost(self, values: np.ndarray, width: float) -> tuple[float, np.ndarray]:
        """The negative log-posterior of one muon, and its gradient."""
        from scipy.optimize import approx_fprime

        logs = np.r_[self.terms(values, width) @ self.features, self.stray[None]]
        peak = logs.max(axis=0)
        odds = np.exp(np.maximum(logs - peak, -50))
        likelihood = (peak + np.log(odds.sum(axis=0))).sum()
        # Fisher's identity: the slope is the same with each muon's share in each Gaussian held.
        sums = (odds[:-1] / odds.sum(axis=0)) @ self.features.T
        slope = approx_fprime(
            values,
            lambda near: self.unlikeness(near) - (self.terms(near, width) * sums).sum(),
            1e-5,
        )
        return (self.unlikeness(values) - likelihood) / len(peak), slope / len(peak)

    def unlikeness(self, values: np.ndarray) -> float:
        """The prior's cost of planes that differ."""
        log_sigmas = _parts(values)[0][:, : 1 if self.sample.has_slopes else None]
        differences = (log_sigmas - log_sigmas.mean(axis=1, keepdims=True)) / _PLANES_DIFFER
        return float(np.square(differences).sum() / 2)


def _parts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of the sigmas as (x or y, plane), and the values of `_MATTER`."""
    return values[: -len(_MATTER)].reshape(2, -1), values[-len(_MATTER) :]


def _chances(some: float, much: float) -> np.ndarray:
    """Of meeting no matter, some and much, from the logarithms of the odds."""
    odds = np.exp([0, some, much])
    return odds / odds.sum()


def _spectrum_shares() -> np.ndarray:
    """The share of cosmic muons nearest to each value of `_LOG_SOFTNESS`."""
    log_softness = 2 * np.log(_REFERENCE_MOMENTUM / cry().momenta)
    nearest = abs(log_softness[:, None] - _LOG_SOFTNESS).argmin(axis=1)
    rates = np.bincount(nearest, cry().rates.sum(axis=1))
    return rates / rates.sum()


def _kinks(sample: Sample, levels: np.ndarray) -> np.ndarray:
    """The covariance of the readings from one radiation length at each of `levels`."""
    levers = sample.levers(levels)
    return _KINK_VARIANCE * levers @ levers.T


def _layer(sample: Sample, low: float, high: float) -> np.ndarray:
    """The same, for one radiation length spread from `low` to `high`."""
    return _kinks(sample, low + (high - low) * (np.arange(_SLICES) + 0.5) / _SLICES) / _SLICES


def _empty_rig(sample: Sample, scene: Scene) -> np.ndarray:
    heights = sample.heights
    planes = _kinks(sample, heights) * scene.detector.lengths
    for slab in scene.slabs(0) + scene.slabs(1):
        low, high = slab.bounds[:, 2]
        planes += _layer(sample, low, high) * (high - low) / slab.matter.radiation_length
    air = _layer(sample, heights[-1], heights[0]) * np.ptp(heights)
    return planes + air / material("air").radiation_length


def _log_stray(residuals: np.ndarray, size: float) -> np.ndarray:
    """A density broad enough for a hit anywhere on a plane, so that no stray pulls the fit."""
    return -((residuals / size) ** 2 / 2 + np.log(size)).sum(axis=(0, 1))
