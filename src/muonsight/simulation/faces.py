"""Planes at any place, as the faces on which a ray leaves its hits."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry.packed import Ray
from muonsight.geometry.spans import Vector, dot, moved, per_unit
from muonsight.runtime.compiled import inline
from muonsight.scene.detector import MRAD, Detector
from muonsight.scene.fields import MAX_LENGTH
from muonsight.scene.model import Scene
from muonsight.scene.plane import Plane
from muonsight.scene.solids import Solid
from muonsight.simulation.readout import AFTER, BEFORE, UNMET

_CENTER, _X, _Y, _NORMAL, _HALF, _ORIGIN = 0, 3, 6, 9, 12, 14  # where each field starts in a row


class Faces(NamedTuple):
    rows: np.ndarray  # the planes, and then the probes
    planes: int
    middle: Vector  # of the volume
    radius: float  # of a ball about that, which holds the planes and the objects
    is_level: bool


def faces_of(scene: Scene) -> Faces:
    detector = scene.detector
    rows = list(map(_row, detector.layout, _centers(detector), _tilts(detector)))
    for height in scene.probes:
        probe = Plane(center=(0, 0, height), size=(MAX_LENGTH, MAX_LENGTH))
        rows.append(_row(probe, np.array(probe.center), np.zeros(2)))
    middle = scene.region.center
    bounds = np.array([solid.bounds for solid in (*scene.objects, *slabs_of(detector))])
    corners = face_corners(detector).reshape(-1, 3)
    farthest = [*abs(bounds.reshape(-1, 2, 3) - middle).max(axis=1), *(corners - middle)]
    radius = float(np.linalg.norm(farthest, axis=1).max())
    return Faces(np.array(rows), detector.count, middle, radius, detector.is_level)


def _centers(detector: Detector) -> np.ndarray:
    """Of the faces, which a shift along a plane's own z really moves."""
    shifts = np.array(detector.shifts or np.zeros((detector.count, 3)))[:, 2]
    return np.array(
        [p.center + z * p.axes[2] for p, z in zip(detector.layout, shifts, strict=True)]
    )


def _tilts(detector: Detector) -> np.ndarray:
    return np.array(detector.tilts or np.zeros((detector.count, 2))) * MRAD


def face_corners(detector: Detector, margins: np.ndarray | float = 0.0) -> np.ndarray:
    """Where they really are, as (plane, corner, 3), when each face has a margin all round."""
    halves = np.array([plane.size for plane in detector.layout]) / 2 + np.reshape(margins, (-1, 1))
    across = halves[:, None] * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    own = np.dstack([across, across @ _tilts(detector)[..., None]])
    return _centers(detector)[:, None] + own @ [plane.axes for plane in detector.layout]


def _row(plane: Plane, center: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    normal = plane.axes[2] - tilts @ plane.axes[:2]
    return np.r_[center, *plane.axes[:2], normal, np.divide(plane.size, 2), plane.center[:2]]


def slabs_of(detector: Detector) -> list[Solid]:
    """The planes' matter."""
    return [
        Solid(
            shape="box",
            material=detector.material,
            density=detector.density,
            center=tuple(center - plane.axes[2] * detector.thickness / 2),
            size=(*plane.size, detector.thickness),
            rotation=plane.rotation,
        )
        for plane, center in zip(detector.layout, _centers(detector), strict=True)
        if detector.thickness
    ]


@inline
def _vector(row: np.ndarray, field: int) -> Vector:
    return row[field], row[field + 1], row[field + 2]


@inline
def _crossing(row: np.ndarray, ray: Ray) -> tuple[float, float, float]:
    """How far along a ray meets a face's plane, and where, in the face's own x and y."""
    start, normal = moved(ray[0], _vector(row, _CENTER), -1.0), _vector(row, _NORMAL)
    distance = -dot(start, normal) * per_unit(dot(ray[1], normal))
    point = moved(start, ray[1], distance)
    return distance, dot(point, _vector(row, _X)), dot(point, _vector(row, _Y))


@inline
def aim(faces: Faces, face: int, ray: Ray) -> tuple[float, float]:
    """How far along a ray meets a face's plane, and how far outside the face; under 0 for a hit."""
    row = faces.rows[face]
    distance, x, y = _crossing(row, ray)
    return distance, max(abs(x) - row[_HALF], abs(y) - row[_HALF + 1])


@inline
def note_hit(faces: Faces, face: int, ray: Ray, seen: np.ndarray) -> None:
    """A hit is kept as if its plane were laid level, about its own centre."""
    row = faces.rows[face]
    _, x, y = _crossing(row, ray)
    seen[face, 0], seen[face, 1] = row[_ORIGIN] + x, row[_ORIGIN + 1] + y


@inline
def side_of(faces: Faces, point: Vector, heading: Vector) -> int:
    """Whether a muon that came in with a heading has yet to pass the volume's centre."""
    offset = moved(point, faces.middle, -1.0)
    return BEFORE if (-offset[2] if faces.is_level else dot(offset, heading)) < 0 else AFTER


@inline
def next_face(faces: Faces, ray: Ray, sides: np.ndarray, slack: float) -> tuple[int, float]:
    """The nearest face yet to be met that a ray hits, to within `slack`, and the way there."""
    nearest, way = -1, math.inf
    for face in range(len(faces.rows)):
        if sides[face] == UNMET:
            distance, outside = aim(faces, face, ray)
            if outside < slack and -slack < distance < way:
                nearest, way = face, distance
    return nearest, max(way, 0.0)
