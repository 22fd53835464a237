"""Cutting a `map` image into pieces of even density.

The densest piece is taken first, and its place is filled with what surrounds it. A container is
therefore found whole, after its contents. Arrays are on the fit's lattice: (layer, x, y).
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from muonsight.forward.lattice import Lattice
from muonsight.identification.outlines import Box, Outline, bounding_box, outline_of

FAINTEST = 0.6  # 1/m; dry wood is about 1.3
MAX_PIECES = 100
SAME_MATTER = 0.58  # share of a piece's level down to which it is grown
_SAME_COLUMN = 0.4  # the same, for layers with the piece's own footprint
_FEWEST_VOXELS = 2


@dataclass(frozen=True)
class Piece:
    outline: Outline  # with its cavities filled
    cavities: list[Outline]
    density: float  # 1/m


def find_pieces(density: np.ndarray, lattice: Lattice) -> tuple[list[Piece], np.ndarray]:
    """The pieces, from the faintest to the densest, and the image without them."""
    rest, pieces = density.copy(), list[Piece]()
    in_volume = np.zeros(density.shape, bool)
    lattice.inside(in_volume)[:] = True
    near_pieces = np.zeros_like(in_volume)
    # A seed must be wider than a voxel, so that a few hot cells start nothing.
    seed_size = (1, lattice.split + 1, lattice.split + 1)
    seeds = ndimage.grey_opening(density * in_volume, seed_size)
    while seeds.max() > FAINTEST and len(pieces) < MAX_PIECES:
        seed = np.unravel_index(seeds.argmax(), seeds.shape)
        box, mask = _grow(rest, in_volume, seed, seeds[seed], lattice.split)
        level = float(np.median(rest[box][mask]))
        halo = _dilated(mask, lattice.split) & in_volume[box]
        # What clings to a denser piece and has no body of its own is that piece's blurred face.
        own = np.count_nonzero(mask & ~near_pieces[box])
        if own >= max(_FEWEST_VOXELS * lattice.split**2, 0.2 * mask.sum()):
            pieces.append(_piece(mask, box, level, lattice.split**2))
            near_pieces[box] |= _dilated(halo, lattice.split)
        _fill_from_around(rest[box], halo, _dilated(halo, lattice.split) & ~halo, level)
        seeds[box] = np.minimum(seeds[box], ndimage.grey_opening(rest[box], seed_size))
    return pieces[::-1], np.where(in_volume, np.minimum(rest, FAINTEST), density)


def _whole_column(image: np.ndarray, core: np.ndarray, level: float, split: int) -> np.ndarray:
    """Add the fainter layers above and below a core that have its very footprint.

    Depth is the least certain direction, and few muons leave a block in uneven layers.
    """
    footprint, layers = core.max(axis=0), np.flatnonzero(core.any(axis=(1, 2)))
    near = _dilated(footprint[None], split)[0]
    ring = _dilated(near[None], split)[0] & ~near
    within = np.median(image[:, footprint], axis=1)
    beside = np.median(image[:, ring], axis=1) if ring.any() else np.zeros_like(within)
    least = _SAME_COLUMN if len(layers) > 2 else _SAME_COLUMN / 3
    alike = (within > least * level) & (within > 3 * beside)
    alike[layers] = True
    runs = ndimage.label(alike)[0]
    column = runs == runs[layers[0]]
    # One more layer is only a face that a voxel cuts.
    added = column.sum() - len(layers)
    return core | (column[:, None, None] & footprint) if added > 2 else core


def _dilated(mask: np.ndarray, split: int) -> np.ndarray:
    """The mask grown by a voxel."""
    return ndimage.maximum_filter(mask, (3, 2 * split + 1, 2 * split + 1))


def _grow(
    image: np.ndarray, allowed: np.ndarray, seed: tuple[np.intp, ...], level: float, split: int
) -> tuple[Box, np.ndarray]:
    """The cells joined to the seed that are nearer its level than the surroundings'."""
    margins = 3 * np.array([1, split, split])
    box: Box = tuple(
        slice(max(at - reach, 0), at + reach + 1)
        for at, reach in zip(seed, 2 * margins, strict=True)
    )
    while True:
        local = tuple(at - side.start for at, side in zip(seed, box, strict=True))
        core = _joined((image[box] >= SAME_MATTER * level) & allowed[box], local)
        typical = float(np.median(image[box][core]))
        core = _whole_column(image[box] * allowed[box], core, typical, split)
        found = bounding_box(core, box)
        roomy = tuple(
            slice(max(side.start - margin, 0), min(side.stop + margin, size))
            for side, margin, size in zip(found, margins, image.shape, strict=True)
        )
        has_room = all(
            a.start <= b.start and a.stop >= b.stop for a, b in zip(box, roomy, strict=True)
        )
        if has_room and typical > 0.97 * level:
            break
        level = min(level, typical)
        if not has_room:  # double the box, so that a large piece is reached in a few rounds
            box = tuple(map(_doubled, roomy))
    near = _dilated(core, split)
    around = image[box][_dilated(near, split) & ~near]
    halfway = (typical + min(np.median(around) if len(around) else 0, SAME_MATTER * level)) / 2
    return box, _joined(core | (near & allowed[box] & (image[box] >= halfway)), local)


def _doubled(side: slice) -> slice:
    middle = (side.start + side.stop) // 2
    return slice(max(2 * side.start - middle - 1, 0), 2 * side.stop - middle)


def _joined(mask: np.ndarray, seed: tuple[np.intp, ...]) -> np.ndarray:
    mask[seed] = True
    labels = ndimage.label(mask)[0]
    return labels == labels[seed]


def _piece(mask: np.ndarray, box: Box, level: float, cells_per_voxel: int) -> Piece:
    filled = ndimage.binary_fill_holes(mask)
    labels = ndimage.label(filled & ~mask)[0]
    large = np.flatnonzero(np.bincount(labels.ravel())[1:] >= 8 * cells_per_voxel) + 1
    return Piece(
        outline_of(filled, box), [outline_of(labels == label, box) for label in large], level
    )


def _fill_from_around(image: np.ndarray, hole: np.ndarray, ring: np.ndarray, level: float) -> None:
    """Lower a hole's cells to what lies around them, without biting into a neighbour."""
    fill = np.zeros_like(image)
    if ring.any():
        nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
        fill = np.maximum(image[tuple(nearest)], np.quantile(image[ring], 0.7))
    image[hole] = np.minimum(np.minimum(image, fill), 0.9 * SAME_MATTER * level)[hole]
