"""The probability density of one muon's angle and offset, if the object is a given material.

In each projection (angle, offset) is Gaussian with covariance noise + s × M, where M is what
Highland's formula expects of the path. The factor s, which both projections share, is not known:
it takes up the momentum that was not measured, the hard scatters and a path that strayed. Its
distribution, on the grid `SCALES`, is learnt for each class of momentum and of path.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from muonsight.identification.crossings import Crossings
from muonsight.physics.highland import path_covariance
from muonsight.physics.moments import Matrix, mixed_determinant
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import exp2

NODES = 24
LOG_SCALES = 2.2 * np.sinh(np.linspace(-2.1, 2.1, NODES))  # ±9, closest where most muons are
SCALES = np.exp(LOG_SCALES).astype(f32)

# Under every material, a few tracks are made of unrelated hits. That bounds what one can claim.
_STRAY_SHARE, _STRAY_ANGLE, _STRAY_OFFSET = 1e-4, 0.2, 40.0
_HALF_LOG2_E = 0.5 / math.log(2)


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
        _expect(paths, muons.kinetic, float(self.sag), out)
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


@inline
def _polynomials(
    squares: np.ndarray, noises: np.ndarray, expected: np.ndarray, i: int
) -> tuple[float, tuple[f32, f32], tuple[f32, f32]]:
    """With C = noise + sM: det C = unit × (d₀ + d₁s + s²), and χ² = unit × (q₀ + q₁s) / det C."""
    seen, noise, matter = _matrix(squares, i), _matrix(noises, i), _matrix(expected, i)
    unit = max(mixed_determinant(matter, matter) / 2, 1e-7 * matter[0] * matter[2])
    d = mixed_determinant(noise, noise) / 2, mixed_determinant(noise, matter)
    q = mixed_determinant(noise, seen), mixed_determinant(matter, seen)
    return unit, (f32(d[0] / unit), f32(d[1] / unit)), (f32(q[0] / unit), f32(q[1] / unit))


@inline
def _gaussian(s: f32, d: tuple[f32, f32], q: tuple[f32, f32]) -> tuple[f32, f32]:
    """exp(−χ²/2) / det C in units of 1/unit, and the slope of its logarithm against ln s."""
    inverse = f32(1) / (d[0] + s * (d[1] + s))
    half_chi2 = f32(0.5) * (q[0] + s * q[1]) * inverse
    slope = s * inverse * ((d[1] + f32(2) * s) * (half_chi2 - f32(1)) - f32(0.5) * q[1])
    # Stopping at 2⁻⁴⁰ keeps products clear of subnormal numbers, which are slow.
    value = exp2(max(f32(-2 * _HALF_LOG2_E) * half_chi2, f32(-40))) * inverse
    return (value if half_chi2 < f32(27) else f32(0)), slope


@inline
def _stray(squares: np.ndarray, i: int) -> float:
    """4π² times a broad density in four dimensions, Student's t, times the share of strays."""
    radius2 = squares[0, i] / _STRAY_ANGLE**2 + squares[2, i] / _STRAY_OFFSET**2
    return 8 * _STRAY_SHARE / ((_STRAY_ANGLE * _STRAY_OFFSET) ** 2 * (1 + radius2) ** 3)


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
        unit, d, q = _polynomials(squares, noise, expected, i)
        cell, density, gradient = np.uint64(cells[i]), f32(0), f32(0)
        for node in range(NODES):
            value, slope = _gaussian(scales[node], d, q)
            density += weights[cell, node] * value
            gradient += weights[cell, node] * value * slope
        total = density + unit * _stray(squares, i)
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
        unit, d, q = _polynomials(squares, noise, expected, i)
        stray = f32(unit * _stray(squares, i))
        for node in range(NODES):
            out[i, node] = _gaussian(scales[node], d, q)[0] + stray
