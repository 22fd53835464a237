"""Deflections that lag behind the matter that caused them.

Geant4 by default turns a muon only at the end of each step. Taken at face value, such hits make a
block faint at its top and dense at its bottom. The fit therefore finds the mean lag ℓ, which is
near 0 for real muons. Inclined muons tell it from depth, since they see a block's edges in place.

Across matter of height L, a share f = 2ℓ/(2ℓ + L) counts as one step. The scattering's centre then
sinks by fL/2, and its variance shrinks by 1 − f². That is exact for 1/f equal steps, and has the
right limits for steps of random length.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.physics.moments import Shape, Value
from muonsight.runtime.compiled import formula
from muonsight.runtime.feedback import log

PRICE = 2.0  # nats per mm: a lag that the muons cannot tell from depth is taken to be none
LONGEST = 40.0  # mm: no simulation takes longer steps
_NOTABLE = 7.0  # mm


@formula
def _step(variance: Value, lag: Value) -> tuple[Value, Value]:
    """L and f."""
    height = np.sqrt(f32(12) * variance)
    return height, (lag + lag) / (lag + lag + height)


@formula
def lagged(shape: Shape, lag: Value) -> Shape:
    """The shape of the scattering, from that of the matter."""
    height, f = _step(shape[2], lag)
    return shape[0], shape[1] - f * height * f32(0.5), shape[2] * (f32(1) - f * f)


@formula
def lagged_back(shape: Shape, lag: Value, slopes: Shape) -> tuple[Shape, Value]:
    """Slopes in what `lagged` gives, as slopes in its two arguments."""
    height, f = _step(shape[2], lag)
    by_variance = slopes[2] * (f32(1) - f * f * f) - slopes[1] * f32(3) * f * f / height
    by_f = -slopes[1] * height * f32(0.5) - f32(2) * slopes[2] * shape[2] * f
    return (slopes[0], slopes[1], by_variance), by_f * f32(2) * (f32(1) - f) * (f32(1) - f) / height


def note_lag(label: str, lag: float) -> None:
    if lag > _NOTABLE:
        log.info(
            f"{label}: deflections lag about {lag:.0f} mm behind the matter, as in a simulation "
            "without lateral displacement. That is allowed for."
        )
