"""The odds of a change in square windows of many sizes, at each height.

In each, the muons' scores estimate a relative change in their paths. Each estimate's error includes
what the model itself may have wrong, so a long scan is not undone by that.

A score says little of a change that is many times the path's own matter, as a brick in air is. Such
changes are tried as slabs, by the muons' whole gain in likelihood.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import logsumexp

from muonsight.objects.residuals import Grid, window_sums
from muonsight.screening.boxes import BLOCK, MATTERS, slab
from muonsight.screening.comparison import LOCAL, Comparison, Scores, Standard
from muonsight.screening.places import gain_cells

_SIDES = (1, 2, 3, 5, 8, 13, 21, 34)  # cells
_CHANGE = 0.4  # the prior's width for the logarithm of a path's change
_EDGE = 1.5  # mm by which any edge may be misplaced
_OLD = 0.03  # the least share of windows in which a reference has more than its image shows
_SLABS = np.array([0.4, 3.0, 20.0])  # radiation lengths
_FAR_MORE, _FOR_SLABS = 4.0, 150_000  # times the thickest path near a window; muons
_NEVER = -700.0  # nats
_LARGEST = 3.0  # logarithm of a change that a score may claim
_FEWEST = 40  # muons in a window


class Window(NamedTuple):
    center: np.ndarray  # in the main view's frame
    side: float
    lengths: float  # of radiation, that it adds
    odds: float


class Maps(NamedTuple):
    """Each is indexed (window, height, x, y)."""

    odds: np.ndarray  # ln of the Bayes factor, times the prior's share
    change: np.ndarray
    thickness: np.ndarray  # radiation lengths


class _Estimate(NamedTuple):
    """Of the logarithm of the change in each window."""

    change: np.ndarray
    variance: np.ndarray
    thickness: np.ndarray
    enough: np.ndarray  # muons
    gains: np.ndarray  # for each of the slabs, on a first axis; 0 where it is not far more

    def log_odds(self) -> np.ndarray:
        share = _CHANGE**2 / (_CHANGE**2 + self.variance)
        return (self.change**2 / self.variance * share + np.log1p(-share)) / 2


def _estimate(
    cells: np.ndarray, slabs: np.ndarray, side: int, cell: float, error: float
) -> _Estimate:
    score, squares, lengths, count = np.moveaxis(window_sums(cells, (side, side)), -1, 0)
    # A window that happens to have no large angle shows less information than it has.
    around = window_sums(cells, (3 * side, 3 * side))
    information = np.maximum(squares, count * around[..., 1] / around[..., 3].clip(1)).clip(1e-3)
    thickness = (lengths / count.clip(1)).clip(1e-6)
    slopes = np.hypot(*np.gradient(np.log(thickness), cell, axis=(1, 2)))
    variance = 1 / information + error**2 + (_EDGE * slopes) ** 2
    thickest = maximum_filter(cells[..., 2] / cells[..., 3].clip(1), (1, side + 2, side + 2))
    gains = np.array([window_sums(each, (side, side)) for each in slabs])
    gains *= np.greater.outer(_SLABS, _FAR_MORE * thickest) & (count > 0.5)
    return _Estimate(score / information, variance, thickness, count >= _FEWEST, gains)


def _slab_cells(scores: Scores, grid: Grid) -> np.ndarray:
    """The gains as (slab, height, x, y), of muons with thin paths that still have a word."""
    cells = np.zeros((len(_SLABS), len(grid.heights), *grid.shape))
    for lengths, out in zip(_SLABS, cells, strict=True):
        numbers = np.flatnonzero((scores.terms[0] != 0) & (scores.terms[4] < lengths))
        if len(numbers):
            muons = scores.muons.picked(numbers[:_FOR_SLABS])
            out[:] = gain_cells(muons, grid, partial(slab, MATTERS[BLOCK], lengths))[..., 0]
    return cells


def _odds_of_old(now: _Estimate, before: _Estimate) -> np.ndarray:
    """For there being no change, but perhaps something that the reference's image lacks."""
    variance = 1 / (1 / now.variance + 1 / before.variance)
    change = variance * (now.change / now.variance + before.change / before.variance)
    odds = now._replace(change=change, variance=variance).log_odds()
    share = np.clip(3 * np.mean(odds[now.enough] > 2) if now.enough.any() else 1, _OLD, 0.99)
    return np.logaddexp(math.log1p(-share), math.log(share) + odds)


def _grid_of(scores: Scores) -> Grid:
    volume = scores.volume
    grid = Grid.over(volume, volume.size[2] / 2, -volume.size[2] / 2, volume.voxel)
    return grid._replace(shape=(max(grid.shape[0], 2), max(grid.shape[1], 2)))


def _estimates(
    scores: Scores, points: np.ndarray, sides: list[int], error: float
) -> list[_Estimate]:
    """For each side, in the view's own window that is nearest to each of some points."""
    grid, own = _grid_of(scores), scores.motion.inverse(points)
    across = np.floor((own[..., :2] - grid.low) / grid.cell).astype(int)
    level = np.floor((own[..., 2] / scores.volume.size[2] + 0.5) * len(grid.heights)).astype(int)
    cells, at = scores.cells(grid), (level, across[..., 0], across[..., 1])
    nearest, found = np.ravel_multi_index(at, cells.shape[:3], "clip"), []
    inside = np.equal(np.unravel_index(nearest, cells.shape[:3]), at).all(axis=0)
    slabs = _slab_cells(scores, grid)
    for side in sides:
        *values, enough, gains = _estimate(cells, slabs, side, grid.cell, error)
        change, variance, thickness = (each.ravel()[nearest] for each in values)
        enough, gains = enough.ravel()[nearest], gains.reshape(len(_SLABS), -1)[:, nearest]
        found.append(_Estimate(change, variance, thickness, enough & inside, gains * inside))
    return found


def _pooled(views: list[_Estimate]) -> _Estimate:
    if len(views) == 1:
        return views[0]
    changes, variances, thicknesses, enough, gains = map(np.array, zip(*views, strict=True))
    weights = (enough + 1e-9) / variances
    change, thickness = (np.average(each, 0, weights) for each in (changes, thicknesses))
    return _Estimate(
        change, 1 / weights.sum(axis=0), thickness, enough.sum(axis=0) > 0, gains.sum(axis=0)
    )


class Windows:
    """They lie on the main view's grid. The views' Bayes factors multiply."""

    def __init__(self, main: Scores, standard: Standard) -> None:
        self._grid = grid = _grid_of(main)
        across = grid.places(np.indices(grid.shape).reshape(2, -1).T)
        own = np.c_[np.tile(across, (len(grid.heights), 1)), grid.heights.repeat(len(across))]
        self._vacant = standard.density_at(main.motion(own)).reshape(-1, *grid.shape) < 1
        self._own = own.reshape(*self._vacant.shape, 3)
        self._taken = np.zeros_like(self._vacant)
        self._sides = [side for side in _SIDES if side <= max(grid.shape)]

    def maps(self, compared: Comparison) -> Maps:
        points, error = compared.scores[0].motion(self._own), LOCAL * compared.site.model_error
        nows, befores = (
            [_estimates(each, points, self._sides, error) for each in scans]
            for scans in (compared.scores, compared.reference)
        )
        maps = []
        for number in range(len(self._sides)):
            now = _pooled(views := [each[number] for each in nows])
            if befores:
                before = _pooled([each[number] for each in befores])
                odds = now.log_odds() - _odds_of_old(now, before)
                gains = -np.logaddexp(-now.gains, before.gains + math.log(_OLD))
            else:
                odds = np.sum([view.log_odds() * view.enough for view in views], axis=0)
                gains = now.gains
            odds = np.where(now.enough & ~(self._vacant & (now.change < 0)), odds, _NEVER)
            # Each slab has a tenth of the prior. Where none is tried, the score has only the rest.
            slabs = np.where(now.gains != 0, gains, _NEVER).max(axis=0) - math.log(10)
            odds += math.log1p(-len(_SLABS) / 10) * (odds > _NEVER)
            added = np.log1p(_SLABS[gains.argmax(axis=0)] / now.thickness)
            change = np.where(slabs > odds, added, np.minimum(now.change, _LARGEST))
            odds = np.where(self._taken, _NEVER, np.maximum(odds, slabs))
            maps.append((odds, change, now.thickness))
        odds, changes, thicknesses = map(np.array, zip(*maps, strict=True))
        return Maps(odds - math.log(max((odds > _NEVER).sum(), 1)), changes, thicknesses)

    def best(self, maps: Maps) -> Window:
        peak, cell = np.unravel_index(maps.odds.argmax(), maps.odds.shape), self._grid.cell
        change, side = float(maps.change[peak]), self._sides[peak[0]] * cell
        near = abs(self._own - self._own[peak[1:]])[..., :2].max(axis=-1) <= side + cell
        odds = np.where(near & (maps.change * change >= 0), maps.odds, -np.inf)
        # A window of an even number of cells is centred on its cell's lower corner.
        weights = np.exp(odds - odds.max()).reshape(len(odds), -1)
        offsets = np.array([(1 - each % 2) * cell / 2 for each in self._sides])
        center = weights.sum(axis=0) @ self._own.reshape(-1, 3) / weights.sum()
        center[:2] -= weights.sum(axis=1) @ offsets / weights.sum()
        lengths = maps.thickness[peak] * math.expm1(change)
        return Window(center, side, lengths, float(logsumexp(odds)))

    def take(self, center: np.ndarray, side: float) -> float:
        """Give up the column of a change. Returns how far from it muons may have crossed it.

        Once those are silent, the column holds only muons that were scattered into it.
        """
        reach = 0.8 * side + self._grid.cell
        self._taken |= abs(self._own - center)[..., :2].max(axis=-1) < reach - self._grid.cell
        return reach
