"""Carrying images between the frames of views. A quarter turn loses nothing."""

from itertools import product

import numpy as np
from scipy import ndimage, sparse

from muonsight.forward.lattice import Lattice
from muonsight.geometry.poses import Motion
from muonsight.scene.volume import Volume


def on_voxels(values: np.ndarray, own: Volume, motion: Motion, wanted: Volume) -> np.ndarray:
    """An image of a view's `own` volume on the voxels of another. It is 0 beyond its own."""
    if not motion and own == wanted:
        return values
    back = motion.inverse
    first = back((wanted.voxel - np.array(wanted.size)) / 2)
    offset = (first + np.divide(own.size, 2)) / own.voxel - 0.5
    matrix = back.turn.T * wanted.voxel / own.voxel
    return ndimage.affine_transform(
        values, matrix, offset.round(6), wanted.shape, float, order=1, mode="grid-constant"
    )


def _places(own: Lattice, source: Lattice, motion: Motion, within: tuple[float, ...]) -> np.ndarray:
    """One point `within` each cell of `own`, counted in cells of `source`: (3, layer, x, y)."""
    x, y = (
        low + (np.arange(count, dtype=np.float32) + share) / own.per_mm
        for low, count, share in zip((own.low_x, own.low_y), own.shape[1:], within[1:], strict=True)
    )
    z = own.faces[:-1] + within[0] * np.diff(own.faces)
    turn, shift = motion.turn.astype(np.float32), motion.shift.astype(np.float32)
    x, y, z = (
        turn[0, axis] * x[:, None]
        + turn[1, axis] * y
        + (turn[2, axis] * z + shift[axis])[:, None, None]
        for axis in range(3)
    )
    layers = np.interp(z, source.faces, np.arange(len(source.faces)))
    return np.array(
        [layers, (x - source.low_x) * source.per_mm, (y - source.low_y) * source.per_mm]
    )


def cell_means(own: Lattice, source: Lattice, motion: Motion) -> sparse.csr_array:
    """What averages the cells of `source` over those of a view. Its rim takes all beyond it."""
    points = [*product((0.25, 0.75), repeat=3)]
    cells = [
        np.ravel_multi_index(_places(own, source, motion, point).astype(int), source.shape, "clip")
        for point in points
    ]
    columns = np.stack(cells, axis=-1, dtype=np.int32).ravel()
    starts = np.arange(0, len(columns) + 1, len(points), dtype=np.int32)
    shares = np.full(len(columns), 1 / len(points), np.float32)
    matrix = sparse.csr_array((shares, columns, starts), (len(starts) - 1, np.prod(source.shape)))
    matrix.sum_duplicates()
    return matrix


def on_lattice(cells: np.ndarray, own: Lattice, wanted: Lattice) -> np.ndarray:
    """Interpolated, between two lattices of one volume. The rim and the inside are kept apart."""
    for axis, rim in enumerate((own.rim_layers, 1, 1)):
        count = own.shape[axis]
        new, old = (each.centres(axis)[rim:-rim] for each in (wanted, own))
        places = np.interp(new, old, np.arange(rim, count - rim))
        before, share = np.divmod(np.r_[:rim, places, count - rim : count], 1)
        low, high = (cells.take(before.astype(int) + step, axis, mode="clip") for step in (0, 1))
        cells = low + (high - low) * share.astype(np.float32).reshape(-1, *[1] * (2 - axis))
    return cells


def signed_root(density: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(abs(density)), density)
