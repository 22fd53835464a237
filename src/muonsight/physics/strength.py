"""Highland's logarithm: how much a path scatters for each unit of its summed power.

It depends on the path's thickness and on its Z. The energy lost for each unit tells the Z.
"""

from functools import cache

import numpy as np
from numpy import float32 as f32

from muonsight.physics.materials import material
from muonsight.physics.scattering import typical_variance
from muonsight.physics.typical_matter import LADDER, power_and_loss
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import table_place, table_points

_THICKNESSES, _LOSSES = (-14, 1, 26), (2, 2, 12)  # as `table_place` takes them; MeV for each unit


@cache
def strength_table() -> np.ndarray:
    """√strength, in MeV, by thickness and by the loss for each unit of it."""
    thicknesses, ladder = table_points(*_THICKNESSES), [material(name) for name in LADDER[::-1]]
    powers, losses = np.transpose([power_and_loss(matter) for matter in ladder])
    variances = [
        typical_variance(matter, thicknesses / power) / thicknesses
        for matter, power in zip(ladder, powers, strict=True)
    ]
    wanted, tabulated = np.log(table_points(*_LOSSES)), np.log(losses / powers)
    return np.sqrt(
        [np.interp(wanted, tabulated, row) for row in np.transpose(variances)], dtype=f32
    )


@inline
def root_strength(table: np.ndarray, thickness: f32, loss: f32) -> tuple[f32, f32, f32]:
    """The kick's typical width over √thickness, and its slopes in ln(thickness) and ln(loss)."""
    row, down, per_thickness = table_place(thickness, *_THICKNESSES)
    column, across, per_loss = table_place(loss / thickness, *_LOSSES)
    corner, below = table[row, column], table[row + 1, column]
    step, step_below = table[row, column + 1] - corner, table[row + 1, column + 1] - below
    rise = below - corner + across * (step_below - step)
    by_loss = (step + down * (step_below - step)) * per_loss
    return corner + across * step + down * rise, rise * per_thickness - by_loss, by_loss
