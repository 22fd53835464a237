"""Deflections that lag behind the matter that caused them.

Geant4 by default turns a muon only at the end of each step. Taken at face value, such hits make a
block faint at its top and dense at its bottom. The fit therefore finds the mean lag ℓ, which is
near 0 for real muons. Inclined muons tell it from depth, since they see a block's edges in place.

Across matter of height L, a share f = 2ℓ/(2ℓ + L) counts as one step. The scattering's centre then
sinks by fL/2, and its variance shrinks by 1 − f². That is exact for 1/f equal steps, and has the
right limits for steps of random length.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from muonsight.physics.moments import Matrix, Value
from muonsight.runtime.compiled import formula, inline
from muonsight.runtime.feedback import log
from muonsight.tracking.curves import LANES, Block

SHAPE_FIELDS = ("mass", "centre", "variance")
_THINNEST = 1.0  # mm², of the variance
_PRICE = 2.0  # nats per mm: a lag that the muons cannot tell from depth is taken to be none
_GAIN, _REACH = 0.3, 3.0  # a step is at most about gain × rate × (lag + reach in mm)
_SQUARE_RATE = 0.02
_NOTABLE = 7.0  # mm


@formula
def _shape(moments: Matrix) -> tuple[Value, Value, Value]:
    mass = moments[0] + f32(1e-9)
    centre = moments[1] / mass
    return mass, centre, np.maximum(moments[2] / mass - centre * centre, f32(_THINNEST))


@formula
def _lagged_shape(centre: Value, variance: Value, lag: Value) -> tuple[Value, Value, Value, Value]:
    """L, f, and the centre and variance of the scattering."""
    height = np.sqrt(f32(12) * variance)
    f = (lag + lag) / (lag + lag + height)
    return height, f, centre - f * height * f32(0.5), variance * (f32(1) - f * f)


@formula
def lagged(moments: Matrix, lag: Value) -> Matrix:
    """The moments of the scattering, from those of the matter."""
    mass, centre, variance = _shape(moments)
    _, _, sunk, narrowed = _lagged_shape(centre, variance, lag)
    growth = (sunk - centre) * (sunk + centre) + narrowed - variance
    return moments[0], moments[1] + mass * (sunk - centre), moments[2] + mass * growth


@inline
def apply_lag(sums: Block, lag: f32, shape: Block) -> None:
    """`lagged` in place. `shape` keeps what `undo_lag` needs."""
    for i in range(LANES):
        moments = sums.zeroth[i], sums.first[i], sums.second[i]
        shape.mass[i], shape.centre[i], shape.variance[i] = _shape(moments)
        _, sums.first[i], sums.second[i] = lagged(moments, lag)


@inline
def undo_lag(slopes: Block, lag: f32, shape: Block) -> f32:
    """Turn slopes in the scattering's moments into the matter's. Return their slope in the lag."""
    total = f32(0)
    for i in range(LANES):
        centre, variance = shape.centre[i], shape.variance[i]
        height, f, sunk, narrowed = _lagged_shape(centre, variance, lag)
        first, second = slopes.first[i], slopes.second[i]
        by_mass = slopes.zeroth[i] + first * sunk + second * (sunk * sunk + narrowed)
        by_centre = first + f32(2) * second * sunk
        by_variance = second * (f32(1) - f * f * f) - by_centre * f32(3) * f * f / height
        # Matter added at t moves the centre by t − centre, and the variance by its square's excess.
        slopes.zeroth[i] = by_mass - by_centre * centre + by_variance * (centre * centre - variance)
        slopes.first[i] = by_centre - f32(2) * by_variance * centre
        slopes.second[i] = by_variance
        by_f = -by_centre * height * f32(0.5) - f32(2) * second * variance * f
        total += shape.mass[i] * by_f * f32(2) * (f32(1) - f) * (f32(1) - f) / height
    return total


@dataclass
class Lag:
    """The lag as a fit refines it, with steps that are scaled as Adam's are."""

    mm: float = 0.0
    _square: float = 0.0

    def step(self, slope: float, share: float, rate: float) -> None:
        """`slope` is that of the cost of a `share` of the muons."""
        slope += _PRICE * share
        self._square += (slope**2 - self._square) * (_SQUARE_RATE if self._square else 1)
        step = _GAIN * rate * (self.mm + _REACH) * slope / math.sqrt(self._square + 1e-20)
        self.mm = max(self.mm - step, 0.0)


def note_lag(label: str, lag: float) -> None:
    if lag > _NOTABLE:
        log.info(
            f"{label}: deflections lag about {lag:.0f} mm behind the matter, as in a simulation "
            "without lateral displacement. That is allowed for."
        )
