"""Some of the voxels of a block."""

import math

import numpy as np

from muonsight.geometry.forms.cells import first_cell, is_among, next_cell
from muonsight.geometry.forms.form import OWN, VOXELS, Form, Surface, coarsened, vector_at
from muonsight.geometry.spans import GRAZE, Vector
from muonsight.runtime.compiled import inline

_COUNTS, _SIZES, _FILLED = OWN, OWN + 3, OWN + 6


class Voxels(Form):
    def __init__(self, filled: np.ndarray, size: np.ndarray) -> None:
        self.filled, self.sizes = filled, size / filled.shape
        volume = float(filled.mean() * size.prod())
        super().__init__(VOXELS, size / 2, volume, [filled.shape, self.sizes, filled])

    def surface(self, most_faces: int) -> Surface:
        squares, filled = [], np.pad(self.filled, 1).astype(np.int8)
        for axis in range(3):
            along, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
            changes, loop = np.diff(filled, axis=axis), np.array([0 * u, u, u + v, v])
            for change, corners in ((-1, loop), (1, loop[::-1])):
                squares.append(np.argwhere(changes == change)[:, None] + along - 1 + corners)
        numbers = np.ravel_multi_index(tuple(np.concatenate(squares).T), filled.shape).T
        used, faces = np.unique(numbers[:, [0, 1, 2, 0, 2, 3]].ravel(), return_inverse=True)
        points = np.transpose(np.unravel_index(used, filled.shape)) * self.sizes - self.half
        return coarsened(Surface(points, faces.reshape(-1, 3)), most_faces)


@inline
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    counts, sizes = vector_at(table, _COUNTS), vector_at(table, _SIZES)
    cell, distance = first_cell(counts, sizes, start, rate)
    inside = False
    while distance < math.inf and is_among(cell, counts):
        number = (cell[0] * int(counts[1]) + cell[1]) * int(counts[2]) + cell[2]
        is_filled = table[_FILLED + number] > 0
        if distance <= GRAZE:
            inside = is_filled
        elif is_filled != inside:
            return inside, distance
        cell, distance = next_cell(cell, counts, sizes, start, rate)
    return (True, distance) if inside and distance > GRAZE else (False, math.inf)
