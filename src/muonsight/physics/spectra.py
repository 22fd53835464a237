"""Muon sources: how many muons cross a flat surface, by momentum and zenith angle."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebval

from muonsight.physics.constants import MM_PER_M

CRY_RATE = 115.3  # muons / m² / s
_MOMENTUM_CELLS, _ZENITH_CELLS = 256, 128


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Muons per mm² per second through a horizontal plane, in cells of ln p and cos(zenith)."""

    log_momentum_edges: np.ndarray
    cos_zenith_edges: np.ndarray
    rates: np.ndarray  # (momentum cells, zenith cells)
    azimuth: float | None = None  # of a beam's travel; otherwise all are equally likely

    @property
    def momenta(self) -> np.ndarray:
        return np.exp(_centres(self.log_momentum_edges))

    @property
    def cos_zeniths(self) -> np.ndarray:
        return _centres(self.cos_zenith_edges)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """The momenta below which the given shares of all muons lie."""
        return np.exp(np.interp(shares, self._shares_below(), self.log_momentum_edges))

    def bin_medians(self, edges: Sequence[float]) -> np.ndarray:
        """The median momentum in each of the bins that `edges` part."""
        below = np.interp(np.log(edges), self.log_momentum_edges, self._shares_below())
        shares = np.r_[0, below, 1]
        return self.quantiles(_centres(shares)).clip([0, *edges], [*edges, np.inf])

    def _shares_below(self) -> np.ndarray:
        return np.r_[0, np.cumsum(self.rates.sum(axis=1))] / self.rates.sum()

    def scaled(self, factor: float) -> "Spectrum":
        """The same muons with every momentum multiplied by `factor`."""
        return replace(self, log_momentum_edges=self.log_momentum_edges + math.log(factor))


@cache
def cry() -> Spectrum:
    """A maximum-likelihood fit to 400,000 sea-level muons from LLNL's CRY generator."""
    low, high = 20.0, 2e6

    def shape(momentum: np.ndarray, cos: np.ndarray) -> np.ndarray:
        u = 2 * np.log(momentum / low) / math.log(high / low) - 1
        vertical = chebval(u, [-0.5566, -1.8895, -5.5431, 0.9855, -0.3344, 0.0532, -0.1597, 0.049])
        power = chebval(u, [1.0678, 0.4811, -1.6644, 1.59])
        slope = chebval(u, [-0.9328, 1.2674, -2.5852])
        capped = np.minimum(cos, 0.97)  # CRY has one spectrum for all angles near the vertical
        return cos * np.exp(vertical + power * np.log(capped) + slope * (1 - capped))

    spectrum = _tabulate(shape, low, high)
    return replace(spectrum, rates=spectrum.rates / spectrum.rates.sum() * CRY_RATE / MM_PER_M**2)


@cache
def ecomug() -> Spectrum:
    """The parametrisation of Pagano et al. (2021), NIM A 1014, 165732."""

    def intensity(momentum: np.ndarray, cos: np.ndarray) -> np.ndarray:
        p = momentum / 1000
        power = np.maximum(0.1, 2.856 - 0.655 * np.log(p))
        return 1600 * (p + 2.68) ** -3.175 * p**0.279 * cos**power

    return from_intensity(intensity, 10.0, 1e6)


def beam(momentum: float, zenith: float, azimuth: float, rate: float) -> Spectrum:
    """Parallel muons of one momentum that cover the top plane, `rate` per m² per second."""
    edges = np.full(2, math.log(momentum)), np.full(2, math.cos(zenith))
    return Spectrum(*edges, np.array([[rate / MM_PER_M**2]]), azimuth)


def from_intensity(
    intensity: Callable[[np.ndarray, np.ndarray], np.ndarray], low: float, high: float
) -> Spectrum:
    """A source from J(p, cos zenith) in muons/m²/s/sr/(GeV/c), between two momenta in MeV/c."""

    def through_flat_plane(momentum: np.ndarray, cos: np.ndarray) -> np.ndarray:
        return intensity(momentum, cos) * momentum / 1000 * 2 * math.pi * cos / MM_PER_M**2

    return _tabulate(through_flat_plane, low, high)


def _tabulate(
    density: Callable[[np.ndarray, np.ndarray], np.ndarray], low: float, high: float
) -> Spectrum:
    """Integrate a rate per unit of ln p and of cos(zenith) over the cells."""
    log_edges = np.linspace(math.log(low), math.log(high), _MOMENTUM_CELLS + 1)
    cos_edges = np.linspace(0, 1, _ZENITH_CELLS + 1)
    momentum, cos = np.meshgrid(np.exp(_centres(log_edges)), _centres(cos_edges), indexing="ij")
    cell = (log_edges[1] - log_edges[0]) / _ZENITH_CELLS
    return Spectrum(log_edges, cos_edges, density(momentum, cos) * cell)


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2
