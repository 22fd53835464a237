"""What every form has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from muonsight.geometry import box
from muonsight.geometry.spans import Vector
from muonsight.runtime.compiled import inline

PLAIN, TUBE, MESH, VOXELS, REPEAT = range(5)
KIND, HALF, OWN = 0, 1, 4  # where each field starts in a table; the rest is up to its kind


class Surface(NamedTuple):
    points: np.ndarray  # (point, 3)
    faces: np.ndarray  # (triangle, 3): rows of `points`, anticlockwise as seen from outside


class Form(ABC):
    def __init__(self, kind: int, half: np.ndarray, volume: float, own: Iterable[object]) -> None:
        self.half = half  # of the box around it
        self.volume = volume
        parts = [np.asarray(part, np.float32).ravel() for part in (kind, half, *own)]
        self.table = np.concatenate(parts)

    def reach(self, axes: np.ndarray) -> np.ndarray:
        """Half the size of a box around it, when its own axes are the rows of `axes`."""
        return box.reach(self.half, axes)

    @abstractmethod
    def surface(self, most_faces: int) -> Surface:
        """Triangles for drawing it, made coarser if there would be too many."""


@inline
def vector_at(table: np.ndarray, place: int) -> Vector:
    return np.float64(table[place]), np.float64(table[place + 1]), np.float64(table[place + 2])


def coarsened(surface: Surface, most_faces: int) -> Surface:
    """Points that share a cell become their mean, in cells that grow until few faces are left."""
    points, faces = surface
    low, cell = points.min(axis=0), 2 * np.ptp(points, axis=0) / most_faces**0.5 + 1e-9
    while len(faces) > most_faces:
        places = ((surface.points - low) / cell).astype(int)
        numbers = np.ravel_multi_index(tuple(places.T), places.max(axis=0) + 1)
        _, owners, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        points = np.transpose([np.bincount(owners, axis) / counts for axis in surface.points.T])
        faces, cell = owners[surface.faces], cell * 1.3
        faces = np.unique(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], axis=0)
    return Surface(points, faces)
