"""Where the muons want more or less matter than a model has.

Each muon has a score for a thin sheet added to its path at a given height. Scores are summed by
where the muons cross that height, and box filters then give every place and size at once.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from scipy import ndimage

from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.forward.routes import place_at
from muonsight.forward.shifts import PENTAGON
from muonsight.forward.sums import SUM_FIELDS
from muonsight.geometry.poses import Motion
from muonsight.objects.parts import Model
from muonsight.objects.pools import Pool
from muonsight.objects.sample import Sample
from muonsight.runtime.compiled import inline, kernel
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import LANES, Block

_MOST_HEIGHTS, _MOST_CELLS = 24, 128
_TYPICAL_VARIANCE = 3e-5  # rad² for each radiation length
_BARS = (1, 8), (1, 24), (2, 12), (2, 32), (3, 24), (5, 32)  # windows, in cells
_SIGNIFICANT = 4.5


class Grid(NamedTuple):
    """Level cells over the volume, at a few heights."""

    low: np.ndarray  # x and y
    cell: float
    shape: tuple[int, int]
    heights: np.ndarray

    @classmethod
    def over(cls, volume: Volume, top: float, bottom: float, finest: float) -> "Grid":
        size = np.array(volume.size[:2])
        cell = max(finest, size.max() / _MOST_CELLS)
        columns, rows = np.ceil(size / cell - 1e-6).astype(int)
        count = min(int(np.ceil((top - bottom) / volume.voxel)), _MOST_HEIGHTS)
        heights = bottom + (top - bottom) * (np.arange(count) + 0.5) / count
        return cls(
            -cell * np.array([columns, rows]) / 2, float(cell), (int(columns), int(rows)), heights
        )

    def places(self, cells: np.ndarray) -> np.ndarray:
        return self.low + self.cell * (cells + 0.5)


@inline
def _find_cells(routes: Block, grid: Grid, height: f32, out: np.ndarray) -> None:
    """Where each route crosses a height, in the flattened grid. Outside it, that is -1."""
    low_x, low_y, per_mm = f32(grid.low[0]), f32(grid.low[1]), f32(1 / grid.cell)
    columns, rows = f32(grid.shape[0]), f32(grid.shape[1])
    for i in range(LANES):
        x, y = place_at(routes, i, height)
        u, v = np.floor((x - low_x) * per_mm), np.floor((y - low_y) * per_mm)
        inside = (u >= 0) & (u < columns) & (v >= 0) & (v < rows)
        out[i] = np.int32(u * rows + v if inside else f32(-1))


@kernel
def _add_at_height(
    routes: np.ndarray,
    grid: Grid,
    height: f32,
    values: np.ndarray,
    cells: np.ndarray,
    out: np.ndarray,
) -> None:
    for block in range(len(routes)):
        _find_cells(routes[block], grid, height, cells)
        for kind in range(len(values)):
            own = values[kind, block]
            for i in range(LANES):
                if cells[i] >= 0:
                    out[cells[i], kind] += own[i]


def add_at_height(
    routes: np.ndarray, grid: Grid, height: float, values: np.ndarray, out: np.ndarray
) -> None:
    """Add each muon's values, (value, block, lane), to the cell that it crosses: (x, y, value)."""
    cells = np.empty(LANES, np.int32)
    _add_at_height(routes, grid, f32(height), values, cells, out.reshape(-1, len(values)))


def window_sums(cells: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Of (height, x, y, ...), over a window about each cell."""
    sizes = (1, *window) + (1,) * (cells.ndim - 3)
    return ndimage.uniform_filter(cells, sizes, mode="constant") * window[0] * window[1]


class Excess(NamedTuple):
    points: np.ndarray  # that it covers, at its best height
    cell: float
    width: float  # mm, the narrow way
    lengths: float  # of radiation, to add to a muon's path; negative for too much matter
    significance: float
    gain: float  # see `Part`
    motion: Motion  # of the view that shows it, in whose frame `points` are a level patch


def excesses(pool: Pool, model: Model, volume: Volume) -> Iterator[Excess]:
    """The most significant first. Each leaves the muons of those before it aside."""
    sample, grid = pool.few, Grid.over(volume, *pool.few.gap, volume.voxel)
    cells = pool.sum_over(partial(_scores, model, grid))
    sides = [side for side in (1, 2, 3, 5, 8, 13, 21, 34, 55) if side <= max(grid.shape)]
    windows = [(a, a) for a in sides] + [pair for a, b in _BARS for pair in ((a, b), (b, a))]
    maps = []
    for window in windows:
        score, information = np.moveaxis(window_sums(cells[..., :2], window), -1, 0)
        maps.append(score / np.sqrt(information.clip(0) + (MODEL_ERROR * information) ** 2 + 1))
    significances = np.array(maps)
    # There can be too much matter only where the model has some.
    places = grid.places(np.indices(grid.shape).reshape(2, -1).T)
    points = np.c_[np.tile(places, (len(grid.heights), 1)), grid.heights.repeat(len(places))]
    vacant = model.density_at(sample.placing(model)(points)).reshape(cells.shape[:3]) < 1
    strengths = np.where(vacant & (significances < 0), 0, abs(significances))
    while strengths.max() > _SIGNIFICANT:
        size, level, *at = peak = np.unravel_index(strengths.argmax(), strengths.shape)
        labels = ndimage.label(significances[size, level] / significances[peak] > 0.7)[0]
        region = labels == labels[*at]
        covered = ndimage.maximum_filter(region, windows[size])
        region |= ndimage.maximum_filter(region, np.maximum(np.array(windows[size]) * 2 // 3, 1))
        score, information, thickness, count = cells[level][region].sum(axis=0)
        across = grid.places(np.argwhere(region))
        near = max(4 * count, 1)  # about one near muon in four crosses it
        yield Excess(
            sample.placing(model)(np.c_[across, np.full(len(across), grid.heights[level])]),
            grid.cell,
            min(windows[size]) * grid.cell,
            float(score / (information + 1) * thickness / max(count, 1)),
            float(strengths[peak]),
            float(strengths[peak] ** 2 / 2 / near),
            sample.placing(model),
        )
        for number, window in enumerate(windows):
            strengths[number][:, ndimage.maximum_filter(covered, np.add(window, 2))] = 0


def _scores(model: Model, grid: Grid, sample: Sample) -> np.ndarray:
    matter, out = sample.solids_of(model), np.zeros((len(grid.heights), *grid.shape, 4))
    for group in sample.grouped(model, PENTAGON):
        terms = []
        for chunk in group.chunks():
            judged = group.judged(model, matter, chunk)
            noise = group.blocks["noise_0"][chunk] / _TYPICAL_VARIANCE  # as matter
            terms.append(score_terms(group.blocks[chunk], judged.sums, judged.slopes, noise))
        add_scores(group.routes, np.concatenate(terms, axis=1), grid, out)
    return out


def score_terms(
    muons: np.ndarray, sums: np.ndarray, slopes: np.ndarray, least: np.ndarray | float = 0.0
) -> np.ndarray:
    """The four terms of each muon's score as a cubic in height, and its thickness.

    A score is for a sheet as thick as the muon's path, and `least` more. So muons through air do
    not drown those through matter. `sums` and `slopes` are as (block, shift).
    """
    thickness = sums["zeroth"][:, 0] + muons["thickness"] + least
    totals = (slopes[name].sum(axis=1) for name in SUM_FIELDS[:4])
    return np.array([*(-thickness * slope for slope in totals), thickness])


@kernel
def _add_scores(
    routes: np.ndarray,
    terms: np.ndarray,
    grid: Grid,
    cells: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    for level in range(len(out)):
        t = f32(grid.heights[level])
        for block in range(len(routes)):
            _find_cells(routes[block], grid, t, cells)
            a, b, c, d = terms[0, block], terms[1, block], terms[2, block], terms[3, block]
            for i in range(LANES):
                scores[i] = a[i] + t * (b[i] + t * (c[i] + t * d[i]))
            for i in range(LANES):
                if cells[i] >= 0:
                    sums, score, thickness = out[level, cells[i]], scores[i], terms[4, block, i]
                    sums[0] += score
                    sums[1] += score * score
                    sums[2] += thickness
                    sums[3] += 1


def add_scores(routes: np.ndarray, terms: np.ndarray, grid: Grid, out: np.ndarray) -> None:
    """Add the score, its square, the thickness and 1 to (height, x, y, sum)."""
    scratch = np.empty(LANES, np.int32), np.empty(LANES, f32)
    _add_scores(routes, terms, grid, *scratch, out.reshape(len(out), -1, 4))
