"""The heaviest lump that a scan cannot rule out.

A lump is ruled out at a place if the muons are 20 times as likely without it. A lump that is there
then has under one chance in 20 of ever being ruled out, however often one looks (Ville 1939). A
place is a cell as large as the lump.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from muonsight.objects.lumps import SURE
from muonsight.objects.residuals import window_sums
from muonsight.physics.constants import MM3_PER_CM3
from muonsight.physics.materials import material
from muonsight.scene.volume import Volume
from muonsight.screening.boxes import cube_odds, slab
from muonsight.screening.muons import Muons
from muonsight.screening.places import gain_cells, grid_for

RULED_OUT = -math.log(20)
# Of heavy metals, lead adds the least to the densest goods. `_EXCESS` is what it adds.
_METAL, _GOODS = material("Pb"), material("Fe")
DISPLACED = 1 / (1 - _METAL.radiation_length / _GOODS.radiation_length)  # lead over that
_EXCESS = material("Pb", _METAL.density / DISPLACED)
_WINDOW = 3  # cells, which make up 0.9 of a lump's side: muons near its edges cross only a part
_ROUGHNESS, _MOST_PLACES = 10.0, 16  # nats that the map may lose; places that are looked into
_COVERED = 0.1  # a place counts if it gets this share of the muons that the best one does
_MUONS_A_PLACE = 100  # over which that is judged
_STEP, _MOST_STEPS = 2**0.5, 40  # between the masses that are tried


class Doubt(NamedTuple):
    """At the place where a lump of some mass is hardest to rule out."""

    odds: float  # ln of the likelihood with it, over that without
    expected: float  # the nats that a scan like this gains against it, in the least telling place


def side_of(mass: float) -> float:
    return float((1000 * mass / _METAL.density * MM3_PER_CM3) ** (1 / 3))


def unseen_share(muons: Muons, volume: Volume) -> float:
    grid = grid_for(volume, min(volume.size) / 8)
    counts = np.array([muons.binned(grid, height, muons.real)[..., 0] for height in grid.heights])
    return float(1 - _covered(counts).mean())


def _covered(counts: np.ndarray) -> np.ndarray:
    side = math.ceil(math.sqrt(_MUONS_A_PLACE / max(counts.mean(), 1e-3)))
    flux = uniform_filter(counts, (1, *np.minimum(side, counts.shape[1:])))
    return flux >= _COVERED * flux.max()


def worst_place(muons: Muons, volume: Volume, mass: float) -> Doubt:
    """A rough map of every place picks those where the odds are worked out."""
    side = side_of(mass)
    inner = np.maximum(np.subtract(volume.size, side / 3), side / 3)
    grid = grid_for(volume.model_copy(update={"size": tuple(inner)}), 0.9 * side)
    cells = gain_cells(muons, grid, partial(slab, _EXCESS, side / _EXCESS.radiation_length))
    covered, window = _covered(cells[..., 2]), max(round(0.9 * side / grid.cell), 1)
    sums = window_sums(cells[..., :2], (window, window)) * min(0.9 * side / grid.cell, 1) ** 2
    # A window at the grid's edge is partly empty, and no lump fits there.
    covered &= window_sums(np.ones(covered.shape), (window, window)) > window**2 - 0.5
    covered |= not covered.any()
    expected = float(uniform_filter(sums[..., 1], _WINDOW)[covered].min() / 2)
    rough, odds = np.where(covered, sums[..., 0], -np.inf), -np.inf
    for _ in range(_MOST_PLACES):
        level, *at = peak = np.unravel_index(rough.argmax(), rough.shape)
        if rough[peak] < RULED_OUT - _ROUGHNESS or odds > RULED_OUT:
            break
        center = np.r_[grid.places(np.array(at)), grid.heights[level]]
        odds = max(odds, cube_odds(muons, center, side, _EXCESS))
        near = (
            slice(max(k - r, 0), k + r + 1) for k, r in zip(peak, (1, window, window), strict=True)
        )
        rough[*near] = -np.inf
    else:
        odds = max(odds, rough.max())
    return Doubt(max(odds, RULED_OUT - _ROUGHNESS), expected)


def limit_kg(muons: Muons, volume: Volume, mass: float, doubt: Doubt) -> float | None:
    """From a `mass` whose `doubt` is known. None if no lump that fits is ruled out."""

    def is_ruled_out(step: int) -> bool:
        found = worst_place(muons, volume, mass * _STEP**step) if step else doubt
        return found.odds < RULED_OUT

    heaviest = math.floor(3 * math.log(min(volume.size) / side_of(mass), _STEP))
    low, high, stride = -_MOST_STEPS, max(heaviest, 0) + 1, 2
    step = 0
    while high - low > 1:
        low, high = (low, step) if is_ruled_out(step) else (step, high)
        step = (
            max(high - stride, (low + high) // 2)
            if high <= 0
            else min(low + stride, (low + high) // 2)
        )
        stride *= 2
    return mass * _STEP**high if high <= max(heaviest, 0) else None


def exposure_needed(doubt: Doubt) -> float:
    """The factor on the exposure at which such a lump is ruled out 19 times in 20, if absent."""
    needed = (SURE + math.sqrt(SURE**2 - 2 * RULED_OUT)) ** 2 / 2  # nats
    return needed / max(doubt.expected, 1e-3)


def longer_by(doubt: Doubt) -> float:
    """The same for a scan that has not done it, though it might have."""
    return max(exposure_needed(doubt), 1.5)
