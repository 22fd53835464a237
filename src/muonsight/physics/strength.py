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
_ROW = np.uint32(_LOSSES[2])

Four = tuple[f32, f32, f32, f32]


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
def strength_place(thickness: f32, loss: f32) -> tuple[np.uint32, Four]:
    """A cell of the flattened table; and down and across it, the share of the way and its slope."""
    row, down, per_thickness = table_place(thickness, *_THICKNESSES)
    column, across, per_loss = table_place(loss / thickness, *_LOSSES)
    return np.uint32(row * _ROW + column), (down, per_thickness, across, per_loss)


@inline
def corners_of(table: np.ndarray, cell: np.uint32) -> Four:
    flat, one = table.flat, np.uint32(1)
    return flat[cell], flat[cell + one], flat[cell + _ROW], flat[cell + _ROW + one]


@inline
def between_corners(corners: Four, place: Four) -> tuple[f32, f32, f32]:
    down, per_thickness, across, per_loss = place
    step, step_below = corners[1] - corners[0], corners[3] - corners[2]
    rise = corners[2] - corners[0] + across * (step_below - step)
    by_loss = (step + down * (step_below - step)) * per_loss
    return corners[0] + across * step + down * rise, rise * per_thickness - by_loss, by_loss


@inline
def root_strength(table: np.ndarray, thickness: f32, loss: f32) -> tuple[f32, f32, f32]:
    """The kick's typical width over √thickness, and its slopes in ln(thickness) and ln(loss).

    A hot loop takes the three steps apart, since only the look-up cannot be vectorised.
    """
    cell, place = strength_place(thickness, loss)
    return between_corners(corners_of(table, cell), place)
