"""The density of a deflection under one Gaussian of a scale mixture, and under none of them.

In each projection (angle, offset) has the covariance C = E + sM. E is the track fits' error, M the
matter's moments, and s a scale that both projections share. `seen` is the deflection's outer
product, summed over both. Densities leave out the factor 1/4π².
"""

import math
from typing import Any

from numpy import float32 as f32

from muonsight.physics.moments import Matrix, mixed_determinant
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import exp

LARGEST_CHI2 = 54.0  # over both projections: beyond it a Gaussian has no density
# A few tracks are made of unrelated hits. That bounds what any one muon can claim.
FEWEST_STRAYS = 1e-4  # for each muon
STRAY_ANGLE, STRAY_OFFSET = 0.2, 40.0

Polynomials = tuple[f32, f32, f32, f32]


@inline
def polynomials(matter: Matrix, noise: Matrix, seen: Matrix) -> tuple[Any, Polynomials]:
    """det M, and the numbers in det C = det M (d₀ + d₁s + s²) and χ² = det M (q₀ + q₁s) / det C."""
    # Rounding must not take a determinant below zero where the matter is one thin sheet.
    unit = max(mixed_determinant(matter, matter) * f32(0.5), f32(1e-6) * matter[0] * matter[2])
    d = mixed_determinant(noise, noise) * f32(0.5), mixed_determinant(noise, matter)
    q = mixed_determinant(noise, seen), mixed_determinant(matter, seen)
    return unit, (f32(d[0] / unit), f32(d[1] / unit), f32(q[0] / unit), f32(q[1] / unit))


@inline
def gaussian(s: f32, terms: Polynomials) -> tuple[f32, f32, f32, f32]:
    """Its density times det M, and that logarithm's slope in ln s; then s det M/det C and χ²/2."""
    d0, d1, q0, q1 = terms
    inverse = f32(1) / (d0 + s * (d1 + s))
    half_chi2 = min(max(f32(0.5) * (q0 + s * q1) * inverse, f32(0)), f32(LARGEST_CHI2 / 2 + 1))
    height = max(exp(-half_chi2) - f32(math.exp(-LARGEST_CHI2 / 2)), f32(0))
    slope = s * inverse * ((d1 + s + s) * (half_chi2 - f32(1)) - f32(0.5) * q1)
    return height * inverse, slope, s * inverse, half_chi2


@inline
def stray_density(seen: Matrix) -> Any:
    """A broad Student's t in four dimensions."""
    spread = f32(1) + seen[0] * f32(STRAY_ANGLE**-2) + seen[2] * f32(STRAY_OFFSET**-2)
    return f32(8 / (STRAY_ANGLE * STRAY_OFFSET) ** 2) / (spread * spread * spread)
