"""What a rig learns of each muon's momentum: a class, and the chance of each class."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

_SOFTNESSES = np.linspace(-24, 0, 97)  # ln 1/(pβ in MeV)², on which chances are tabulated
_GLITCHES = np.geomspace(4, 1e4, 8)  # the factors by which a bad hit's variance is too large


class Flight(NamedTuple):
    """Momenta in MeV/c on the way down. They broadcast to (energy loss, momentum)."""

    top: np.ndarray
    entering: np.ndarray  # the gap
    leaving: np.ndarray
    bottom: np.ndarray
    mass: float

    @classmethod
    def free(cls, momenta: np.ndarray, mass: float) -> "Flight":
        return cls(momenta, momenta, momenta, momenta, mass)

    def log_softness(self, momentum: np.ndarray) -> np.ndarray:
        """ln 1/(pβ)"""
        return np.log(np.hypot(momentum, self.mass) / momentum**2)


class Gauge(Protocol):
    def chances(self, flight: Flight, cos_zeniths: np.ndarray) -> np.ndarray:
        """Of each class. They broadcast to (energy loss, class, zenith, momentum)."""


@dataclass(frozen=True)
class Bins:
    """Momentum is measured, with a relative error in 1/p. With no `edges` it is unknown."""

    edges: tuple[float, ...] = ()
    resolution: float = 0.0
    below: bool = False

    def chances(self, flight: Flight, cos_zeniths: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        momenta = np.atleast_2d(flight.bottom if self.below else flight.top)
        ratios = momenta[:, None] / np.array(self.edges)[:, None]
        # A track that is read as bending the wrong way still gives a momentum.
        width = max(self.resolution, 1e-9)
        above = ndtr((ratios - 1) / width) - ndtr((-ratios - 1) / width)
        return -np.diff(above, axis=1, prepend=1, append=0)[:, :, None]


@dataclass(frozen=True)
class Kinks:
    """A slow muon's hits on one side are less straight. Class 0 is for muons that lack a hit.

    What is classed is the sum of squared residuals. In each projection, each of its independent
    terms has the variance `noise` + kicks/(pβ)², with the kicks of its own side.
    """

    edges: tuple[float, ...]  # mm²
    noise: float  # mm²
    kicks: tuple[tuple[float, ...], tuple[float, ...]]  # MeV² mm², above and below
    tails: tuple[tuple[float, ...], tuple[float, ...]]  # multiples of the kicks, and their weights
    glitches: float  # the share of muons with a bad hit

    def chances(self, flight: Flight, cos_zeniths: np.ndarray) -> np.ndarray:
        upper, lower = map(sum, self.kicks)
        softness = upper * np.exp(sum(map(flight.log_softness, flight[:2]))) + lower * np.exp(
            sum(map(flight.log_softness, flight[2:4]))
        )
        # A slanted muon crosses more, and its kink shows larger on a level plane.
        slant = (1 + cos_zeniths**-2) / (2 * cos_zeniths**3)
        logs = np.log(np.atleast_2d(softness)[:, None] * slant[:, None] / (upper + lower))
        cells = np.interp(logs, _SOFTNESSES, np.arange(len(_SOFTNESSES))).clip(max=95.999)
        whole, table = cells.astype(int), self._table().astype(np.float32)
        between = table[:, whole] + (cells - whole).astype(np.float32) * np.diff(table)[:, whole]
        return np.concatenate([np.ones_like(between[:1]), between]).swapaxes(0, 1)

    def _table(self) -> np.ndarray:
        """The chance of each class from 1 on, at each of `_SOFTNESSES`."""
        multiples, weights = np.array(self.tails)
        scattering = np.multiply.outer(np.exp(_SOFTNESSES)[:, None], np.concatenate(self.kicks))
        good = self._below(self.noise + scattering * multiples[:, None]) @ weights
        bad = self._below(self.noise * _GLITCHES[:, None] + scattering).mean(axis=-1)
        return np.diff(good + self.glitches * (bad - good), axis=0, prepend=0, append=1)

    def _below(self, variances: np.ndarray) -> np.ndarray:
        """The chance of lying below each edge, from the gamma law of the same two moments."""
        from scipy.special import gammainc

        total, squares = variances.sum(axis=-1), (variances**2).sum(axis=-1)
        edges = np.array(self.edges)[:, None, None]
        return gammainc(total**2 / squares, edges * total / (2 * squares))
