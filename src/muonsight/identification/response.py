"""The probability density of one muon's angle and offset, if the object is a given material.

It is the mixture of `forward.mixture`, where M is what Highland's formula expects of the path. The
scale s takes up the momentum that was not measured, the hard scatters and a path that strayed. Its
distribution, on the grid `SCALES`, is learnt for each class of momentum and of path.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from muonsight.forward.mixture import FEWEST_STRAYS, gaussian, polynomials, stray_density
from muonsight.identification.crossings import Crossings
from muonsight.physics.highland import path_covariance
from muonsight.physics.moments import Matrix
from muonsight.runtime.compiled import inline, kernel

NODES = 24
LOG_SCALES = 2.2 * np.sinh(np.linspace(-2.1, 2.1, NODES))  # ±9, closest where most muons are
SCALES = np.exp(LOG_SCALES).astype(f32)


@dataclass(frozen=True)
class Response:
    """How muons scatter when the object is of one material."""

    density: float  # 1/mm: the λ that fits best, which is near 1/X0
    surroundings: float  # the factor on the λ of the rig and the known objects that fits best
    sag: float  # the factor that fits best on how far down slowing moves the scattering
    stopping_power: float  # MeV/mm
    weights: np.ndarray  # float32 (cell, node): the distribution of s

    def expected(self, muons: Crossings, extra: np.ndarray | None = None) -> np.ndarray:
        """M for each muon. `extra` holds ∫λ, ∫λt, ∫λt² and the energy loss of a coat."""
        paths = np.empty((4, len(muons)), f32)
        np.multiply(muons.inside, f32(self.density), out=paths[:3])
        paths[:3] += f32(self.surroundings) * muons.around
        paths[3] = muons.loss + f32(self.stopping_power) * muons.inside[0]
        if extra is not None:
            paths += extra
        out = np.empty((3, len(muons)), f32)
        _expect(paths, muons.kinetic + muons.is_leaving * paths[3], float(self.sag), out)
        return out

    def evaluate(
        self, muons: Crossings, extra: np.ndarray | None = None, gain: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each muon's log-likelihood, and its slope with respect to ln M."""
        out = np.empty((2, len(muons)), f32)
        expected = self.expected(muons, extra)
        expected *= f32(gain)
        _mix(muons.squares, muons.noise, expected, SCALES, muons.cell, self.weights, out)
        return np.log(out[0]), out[1]

    def by_node(self, muons: Crossings) -> np.ndarray:
        """Each muon's density at each value of s, up to a factor of its own: (muon, node)."""
        out = np.empty((len(muons), NODES), f32)
        _tabulate(muons.squares, muons.noise, self.expected(muons), SCALES, out)
        return out


@kernel
def _expect(paths: np.ndarray, kinetic: np.ndarray, sag: float, out: np.ndarray) -> None:
    for i in range(len(kinetic)):
        moments = _matrix(paths, i)
        out[0, i], out[1, i], out[2, i] = path_covariance(moments, kinetic[i], paths[3, i], sag)


@inline
def _matrix(columns: np.ndarray, i: int) -> Matrix:
    return np.float64(columns[0, i]), np.float64(columns[1, i]), np.float64(columns[2, i])


@kernel
def _mix(
    squares: np.ndarray,
    noise: np.ndarray,
    expected: np.ndarray,
    scales: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(cells)):
        seen = _matrix(squares, i)
        unit, terms = polynomials(_matrix(expected, i), _matrix(noise, i), seen)
        cell, density, gradient = np.uint64(cells[i]), f32(0), f32(0)
        for node in range(NODES):
            value, slope, _, _ = gaussian(scales[node], terms)
            density += weights[cell, node] * value
            gradient += weights[cell, node] * value * slope
        total = density + unit * FEWEST_STRAYS * stray_density(seen)
        out[0, i], out[1, i] = total / (4 * math.pi**2 * unit), gradient / total


@kernel
def _tabulate(
    squares: np.ndarray,
    noise: np.ndarray,
    expected: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        seen = _matrix(squares, i)
        unit, terms = polynomials(_matrix(expected, i), _matrix(noise, i), seen)
        stray = f32(unit * FEWEST_STRAYS * stray_density(seen))
        for node in range(NODES):
            out[i, node] = gaussian(scales[node], terms)[0] + stray
