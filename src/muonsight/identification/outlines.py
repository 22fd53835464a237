"""A piece's outline, tidied where a simple solid describes it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

Box = tuple[slice, ...]

# Shared cells over all cells, from which a simple solid stands in for a mask. Noise eats holes in a
# block, so a prism is allowed the poorer fit.
_LIKE_PRISM, _LIKE_ELLIPSOID = 0.65, 0.8
_BALL_CELLS = 48


@dataclass(frozen=True)
class Outline:
    """A mask of any fineness, stretched over a box of the lattice. Axes are (layer, x, y)."""

    mask: np.ndarray
    box: Box

    @property
    def layers(self) -> int:
        return self.box[0].stop - self.box[0].start


def bounding_box(mask: np.ndarray, within: Box) -> Box:
    """The box around a mask that is itself a crop, `within`, of the lattice."""
    (box,) = ndimage.find_objects(mask.astype(np.int8))
    return tuple(
        slice(a.start + b.start, a.stop + b.start) for a, b in zip(box, within, strict=True)
    )


def outline_of(mask: np.ndarray, within: Box) -> Outline:
    """An upright prism of any footprint, or an ellipsoid, if one fits; otherwise the mask itself.

    Muons measure density times volume, so a ragged or flattened outline would bias the density.
    """
    prism, ellipsoid = _prism(mask), _ellipsoid(mask)
    likeness = [(shape & mask).sum() / (shape | mask).sum() for shape in (prism, ellipsoid)]
    if likeness[1] > max(likeness[0], _LIKE_ELLIPSOID):
        squares = ((2 * np.indices((_BALL_CELLS,) * 3) + 1) / _BALL_CELLS - 1) ** 2
        return Outline(squares.sum(axis=0) < 1, bounding_box(ellipsoid, within))
    chosen = prism if likeness[0] > _LIKE_PRISM else mask
    return Outline(
        chosen[ndimage.find_objects(chosen.astype(np.int8))[0]], bounding_box(chosen, within)
    )


def _prism(mask: np.ndarray) -> np.ndarray:
    heights = mask.sum(axis=0)
    footprint = heights >= 0.5 * np.quantile(heights[heights > 0], 0.75)
    for rows in (footprint, footprint[::-1], footprint.T, footprint.T[::-1]):
        counts = rows.sum(axis=1)
        first = np.flatnonzero(counts)[0]
        if counts[first] < 0.5 * counts[first + 1 : first + 2].sum():  # a ragged edge
            rows[first] = False
    return (mask[:, footprint].mean(axis=1) >= 0.5)[:, None, None] & footprint


def _ellipsoid(mask: np.ndarray) -> np.ndarray:
    """With the mask's centre and second moments."""
    cells = np.nonzero(mask)
    grid = np.ogrid[tuple(slice(size) for size in mask.shape)]
    squares = (
        (axis - c.mean()) ** 2 / (5 * (c.var() + 1 / 12))
        for axis, c in zip(grid, cells, strict=True)
    )
    return sum(squares, np.zeros(())) < 1
