"""Surfaces as four-sided faces, wound anticlockwise as seen from outside."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from muonsight.scene.solids import Solid

MOST_FACES = 30_000  # what a browser turns at ease
_FEWEST_SIDES, _MOST_SIDES = 8, 32
# An edge is where two faces turn by about a right angle. Coarsening leaves some folded right back.
_OFF_SQUARE = np.radians(40)
_MOST_EDGES = 3000


class Mesh(NamedTuple):
    points: np.ndarray  # (point, 3)
    faces: np.ndarray  # (face, 4): rows of `points`. A triangle has its last one twice


def solid_mesh(solid: Solid, most_faces: int = MOST_FACES) -> Mesh:
    if solid.form:
        points, triangles = solid.surface(most_faces)
        return Mesh(points, triangles[:, [0, 1, 2, 2]])
    rings = _rings(solid, most_faces)
    numbers = np.arange(rings.size // 3).reshape(rings.shape[:2])
    lower, upper = numbers[:-1], numbers[1:]
    faces = np.stack([lower, np.roll(lower, -1, 1), np.roll(upper, -1, 1), upper], axis=-1)
    return Mesh(rings.reshape(-1, 3), faces.reshape(-1, 4))


def solid_edges(solid: Solid, most_faces: int = MOST_FACES) -> list[np.ndarray]:
    """Lines that outline a solid, each of shape (point, 3)."""
    if solid.form:
        return _creases(*solid.surface(most_faces))
    rings = _rings(solid, most_faces)
    is_ball = solid.shape == "sphere"
    rims = rings[[len(rings) // 2]] if is_ball else rings[1:3]
    uprights = (rings if is_ball else rims)[:, :: rings.shape[1] // 4]
    return [np.concatenate([rim, rim[:1]]) for rim in rims] + [*uprights.swapaxes(0, 1)]


def _creases(points: np.ndarray, triangles: np.ndarray) -> list[np.ndarray]:
    """None, if there are so many that they would blot the surface out."""
    from trimesh import Trimesh

    mesh = Trimesh(points, triangles, process=False)
    ends = mesh.face_adjacency_edges[abs(mesh.face_adjacency_angles - np.pi / 2) < _OFF_SQUARE]
    return list(points[ends]) if len(ends) <= _MOST_EDGES else []


def _rings(solid: Solid, most_faces: int) -> np.ndarray:
    """Loops around the solid's own z axis, from pole to pole: (ring, corner, 3)."""
    sides = int(np.clip(4 * (np.sqrt(most_faces / 8) // 1), _FEWEST_SIDES, _MOST_SIDES))
    turns = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    loop = np.column_stack([np.cos(turns), np.sin(turns)])
    radii, heights = np.array([0.0, 1, 1, 0]), np.array([-1.0, -1, 1, 1])
    if solid.shape == "box":
        loop = np.array([[1.0, 1], [-1, 1], [-1, -1], [1, -1]])
    elif solid.shape == "sphere":
        latitudes = np.linspace(-np.pi / 2, np.pi / 2, sides // 2 + 1)
        radii, heights = np.cos(latitudes), np.sin(latitudes)
    unit = np.dstack([radii[:, None, None] * loop, np.outer(heights, np.ones(len(loop)))])
    return solid.center + unit * solid.half_size @ solid.axes


def level_surface(field: xr.DataArray, voxel: float, most_faces: int) -> Mesh:
    """The surface on which a field over x, y and z is ½, on larger voxels if it needs them."""
    values = np.nan_to_num(field.transpose("x", "y", "z").values)
    corner = np.array([float(field[axis][0]) for axis in "xyz"]) - voxel / 2
    # The padding closes a surface that reaches the field's edge.
    while _face_count(np.pad(values > 0.5, 1)) > most_faces:
        even = np.pad(values, [(0, length % 2) for length in values.shape])
        x, y, z = np.array(even.shape) // 2
        values, voxel = even.reshape(x, 2, y, 2, z, 2).mean(axis=(1, 3, 5)), 2 * voxel
    points, faces = _surface_net(np.pad(values, 1) - 0.5)
    return Mesh(corner + (points - 0.5) * voxel, faces)


def _face_count(inside: np.ndarray) -> int:
    return sum(int(np.diff(inside, axis=axis).sum()) for axis in range(3))


def _surface_net(values: np.ndarray) -> Mesh:
    """Gibson's surface net around the positive values, in index coordinates.

    Each grid edge that changes sign gives a face that joins the four cells around it. A cell's
    point is the mean of the zeros on its edges.
    """
    inside, cells, zeros = values > 0, [], []
    for axis in range(3):
        along, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        starts = np.argwhere(np.diff(inside, axis=axis))
        first, second = values[*starts.T], values[*(starts + along).T]
        around = starts[:, None] - np.array([u + v, v, 0 * u, u])
        cells.append(np.where((first > 0)[:, None, None], around, around[:, ::-1]))
        zeros.append(starts + np.outer(first / (first - second), along))
    numbers = np.ravel_multi_index(tuple(np.concatenate(cells).reshape(-1, 3).T), values.shape)
    _, faces, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    points = np.zeros((len(counts), 3))
    np.add.at(points, faces, np.concatenate(zeros).repeat(4, axis=0))
    return Mesh(points / counts[:, None], faces.reshape(-1, 4))
