"""The moments of the matter along a path: ∫λ, ∫λt and ∫λt², where λ = 1/X0 and t points upstream.

Times the variance of a kick, they are the covariance of a muon's angle and offset at t = 0 (Fermi
and Eyges). Every symmetric matrix over angle and offset is stored in that order. These functions
take numbers or arrays.
"""

from typing import Any, TypeAlias

from muonsight.runtime.compiled import formula

Value: TypeAlias = Any
Matrix: TypeAlias = Any  # three values: angle², angle × offset, offset²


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
def plus(a: Matrix, scale: Value, b: Matrix) -> Matrix:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@formula
def mixed_determinant(a: Matrix, b: Matrix) -> Value:
    """tr(adj(A) B), which is twice the determinant where A is B."""
    return a[0] * b[2] + a[2] * b[0] - (a[1] + a[1]) * b[1]
