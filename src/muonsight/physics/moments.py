"""The moments of the matter along a path: ∫λ, ∫λt and ∫λt², where λ = 1/X0 and t points upstream.

Times the variance of a kick, they are the covariance of a muon's angle and offset at t = 0 (Fermi
and Eyges). Every symmetric matrix over angle and offset is stored in that order. These functions
take numbers or arrays.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import formula

Value: TypeAlias = Any
Matrix: TypeAlias = Any  # three values: angle², angle × offset, offset²
Shape: TypeAlias = Any  # the same as the amount of matter, and the mean and variance of its t


@formula
def even_moments(density: Value, top: Value, bottom: Value) -> Matrix:
    """Of even matter between two values of t."""
    total = density * (top - bottom)
    return total, total * (top + bottom) / 2, total * (top * top + top * bottom + bottom**2) / 3


@formula
def carried(matrix: Matrix, lever: Value) -> Matrix:
    """A matrix as seen from a distance `lever` further downstream."""
    shared = matrix[1] + lever * matrix[0]
    return matrix[0], shared, matrix[2] + lever * (matrix[1] + shared)


@formula
def carried_back(slopes: Matrix, lever: Value) -> Matrix:
    """The adjoint of `carried`: slopes in the carried matrix, as slopes in the first."""
    shared = slopes[1] + lever * slopes[2]
    return slopes[0] + lever * shared, shared + lever * slopes[2], slopes[2]


@formula
def shape_of(moments: Matrix) -> Shape:
    amount = moments[0] + f32(1e-12)
    centre = moments[1] / amount
    # The floor is about what rounding leaves of a thin sheet's variance.
    return amount, centre, np.maximum(moments[2] / amount - centre * centre, f32(0.01))


@formula
def shape_back(shape: Shape, slopes: Shape) -> Matrix:
    """The adjoint of `shape_of`."""
    amount, centre, variance = shape
    by_centre, by_variance = slopes[1] / amount, slopes[2] / amount
    return (
        slopes[0] + by_variance * (centre * centre - variance) - by_centre * centre,
        by_centre - (centre + centre) * by_variance,
        by_variance,
    )


@formula
def moments_of(shape: Shape) -> Matrix:
    amount, centre, variance = shape
    return amount, amount * centre, amount * (centre * centre + variance)


@formula
def moments_back(shape: Shape, slopes: Matrix) -> Shape:
    """The adjoint of `moments_of`."""
    amount, centre, variance = shape
    by_amount = slopes[0] + centre * slopes[1] + (centre * centre + variance) * slopes[2]
    return by_amount, amount * (slopes[1] + (centre + centre) * slopes[2]), amount * slopes[2]


@formula
def plus(a: Matrix, scale: Value, b: Matrix) -> Matrix:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@formula
def mixed_rates(a: Matrix, b: Matrix) -> tuple[Value, Value]:
    """What `mixed_determinant` gains as B's matter moves downstream: the terms in δ and δ²."""
    half = a[1] * b[0] - a[0] * b[1]
    return half + half, a[0] * b[0]


@formula
def mixed_determinant(a: Matrix, b: Matrix) -> Value:
    """tr(adj(A) B), which is twice the determinant where A is B."""
    return a[0] * b[2] + a[2] * b[0] - (a[1] + a[1]) * b[1]
