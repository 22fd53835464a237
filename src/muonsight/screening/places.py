"""Where dense matter may be: the gain for a cube at every place at once."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from muonsight.objects.contests import MOST_FROM_ONE
from muonsight.objects.residuals import Grid, window_sums
from muonsight.scene.volume import Volume
from muonsight.screening.boxes import BLOCK, DENSE, MATTERS, slab
from muonsight.screening.muons import Muons

_SLABS = (MATTERS[BLOCK], 6.0), (MATTERS[DENSE], 22.0)  # radiation lengths
_SIDES = (25.0, 40.0, 60.0, 90.0, 135.0, 200.0, 300.0)  # mm
_FEWEST = 8  # muons through a cube, for it to be tried
_WORTH = 7.0  # nats
_JUDGED_EVERY = 110.0  # mm in height; gains are interpolated between


class Place(NamedTuple):
    center: np.ndarray
    side: float
    gain: float


def grid_for(volume: Volume, side: float) -> Grid:
    """Fine enough for cubes of this side."""
    size, cell = np.array(volume.size), max(side / 3, max(volume.size[:2]) / 400)
    columns, rows, layers = np.ceil(size / [cell, cell, max(0.7 * side, size[2] / 40)]).astype(int)
    heights = size[2] * ((np.arange(layers) + 0.5) / layers - 0.5)
    return Grid(
        -cell * np.array([columns, rows]) / 2, float(cell), (int(columns), int(rows)), heights
    )


def gain_cells(muons: Muons, grid: Grid, sums_at: Callable[[float], np.ndarray]) -> np.ndarray:
    """The muons' gains, their squares and their count, by cell: (height, x, y, sum).

    `sums_at` gives the `even_sums` to add at a height.
    """
    low, high = grid.heights[[0, -1]]
    judged = np.linspace(low, high, min(2 + int((high - low) / _JUDGED_EVERY), len(grid.heights)))
    cells = []

    @lru_cache(2)
    def gains(level: int) -> np.ndarray:
        return muons.gains(sums_at(judged[level])).clip(-MOST_FROM_ONE, MOST_FROM_ONE)

    for height in grid.heights:
        level, share = divmod(np.interp(height, judged, np.arange(len(judged))), 1)
        own = gains(int(level))
        if share > 1e-6:
            own = own + np.float32(share) * (gains(int(level) + 1) - own)
        cells.append(muons.binned(grid, height, own, own * own, muons.real))
    return np.array(cells)


def likely_places(muons: Muons, volume: Volume) -> tuple[list[Place], np.ndarray]:
    """The best first, no two of them in one column; and the best gain at each place of `Grid`."""
    flux = muons.within(np.zeros(3), min(volume.size[:2]) / 2).sum() / min(volume.size[:2]) ** 2
    sides = [side for side in _SIDES if flux * side**2 >= _FEWEST and side <= min(volume.size)]
    sides = sides or [min(*volume.size, _SIDES[-1])]
    grid = grid_for(volume, max(sides[0], min(volume.size) / 18))
    windows = sorted({max(round(side / grid.cell), 1) for side in sides})
    cells = [gain_cells(muons, grid, partial(slab, *each))[..., 0] for each in _SLABS]
    gains = np.array([np.maximum(*(window_sums(c, (w, w)) for c in cells)) for w in windows])
    best, sizes, places = gains.max(axis=0), gains.argmax(axis=0), []
    left = best.copy()
    centres = [grid.low[axis] + grid.cell * (np.arange(grid.shape[axis]) + 0.5) for axis in (0, 1)]
    while (gain := left.max()) > _WORTH:
        level, column, row = peak = np.unravel_index(left.argmax(), left.shape)
        window = windows[sizes[peak]]
        middle = np.array([centres[0][column], centres[1][row]]) - (1 - window % 2) * grid.cell / 2
        places.append(Place(np.r_[middle, grid.heights[level]], window * grid.cell, float(gain)))
        # Slanted muons carry its shadow to other heights, in a cone.
        reach = window * grid.cell + 0.3 * abs(grid.heights - grid.heights[level])
        away = np.maximum.outer(abs(centres[0] - middle[0]), abs(centres[1] - middle[1]))
        left[away < reach[:, None, None]] = 0
    return places, best
