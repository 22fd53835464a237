"""A closed surface of triangles.

A point is inside if a ray from it leaves the surface more often than it enters, so bodies may touch
or overlap. The triangles are the leaves of a full binary tree of boxes, stored as a heap. A ray
goes down three levels at a time, and is tested against eight boxes at once.
"""

import math

import numpy as np

from muonsight.geometry.forms.form import MESH, OWN, Form, Surface, coarsened, vector_at
from muonsight.geometry.spans import GRAZE, Vector, dot, moved, per_unit
from muonsight.runtime.compiled import inline

_LEAVES, _LEAF_SIZE, _BOXES = OWN, OWN + 1, OWN + 2  # the triangles follow the boxes
_LARGEST_LEAF = 4
_FAN = (
    8  # node n, from 1, has the children 2n and 2n + 1, and so the nodes from 8n three levels down
)
# Rays are moved aside by this, in mm, so that none of a regular pattern runs along an edge.
_ASIDE = (0.618e-8, 0.414e-8, 0.732e-8)


class Mesh(Form):
    """The surface is given about the centre of its bounding box."""

    def __init__(self, surface: Surface) -> None:
        self.whole = surface
        corners = surface.points[surface.faces].astype(np.float32)
        leaves = _into_leaves(corners)
        own = *leaves.shape[:2], _boxes(leaves), leaves
        super().__init__(MESH, abs(corners).max(axis=(0, 1)).astype(float), enclosed(surface), own)

    def surface(self, most_faces: int) -> Surface:
        return coarsened(self.whole, most_faces)


def enclosed(surface: Surface) -> float:
    """The volume, by the divergence theorem. It is negative if the faces look inwards."""
    return float(np.linalg.det(surface.points[surface.faces]).sum() / 6)


def _into_leaves(corners: np.ndarray) -> np.ndarray:
    """Halve the triangles again and again along their longest spread: (leaf, triangle, 3, 3)."""
    depth = max(math.ceil(math.log2(len(corners) / _LARGEST_LEAF)), 0)
    spare = -len(corners) % 2**depth
    # Triangles of no area fill the tree, and no ray hits them.
    fillers = corners[np.linspace(0, len(corners) - 1, spare).astype(int), :1].repeat(3, axis=1)
    corners = np.concatenate([corners, fillers])
    middles, order = corners.sum(axis=1).T.copy(), np.arange(len(corners))[None]
    for level in range(depth):
        order = order.reshape(2**level, -1)
        places = middles[:, order]
        along = places[np.ptp(places, axis=2).argmax(axis=0), np.arange(len(order))]
        order = np.take_along_axis(order, along.argpartition(along.shape[1] // 2, axis=1), axis=1)
    return corners[order.reshape(2**depth, -1)]


def _boxes(leaves: np.ndarray) -> np.ndarray:
    """Of the nodes, as (fan, low or high, axis, node in the fan)."""
    points = leaves.reshape(len(leaves), -1, 3)
    slack = 1e-6 * abs(points).max()  # so that rounding loses no face that lies in a box's side
    levels = [np.stack([points.min(axis=1) - slack, points.max(axis=1) + slack], axis=1)]
    while len(levels[0]) > 1:
        left, right = levels[0][::2], levels[0][1::2]
        levels.insert(
            0, np.stack([np.minimum(left, right)[:, 0], np.maximum(left, right)[:, 1]], 1)
        )
    heap = np.concatenate([levels[0], *levels])
    return np.moveaxis(np.resize(heap, (max(len(heap) // _FAN, 1), _FAN, 2, 3)), 1, -1)


@inline
def _boxes_met(table: np.ndarray, fan: int, start: Vector, per: Vector) -> int:
    """One bit for each of a fan's boxes."""
    met, boxes = 0, table[_BOXES + 6 * _FAN * fan :]
    for node in range(_FAN):
        enter, leave = 0.0, math.inf
        for axis in range(3):
            low = (boxes[_FAN * axis + node] - start[axis]) * per[axis]
            high = (boxes[_FAN * (3 + axis) + node] - start[axis]) * per[axis]
            enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
        met |= (enter <= leave) << node
    return met


@inline
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _crossing(table: np.ndarray, place: int, start: Vector, rate: Vector) -> tuple[float, int]:
    """How far on a ray meets a triangle, and +1 if it leaves there, −1 if it enters, or 0.

    This is Möller and Trumbore's test.
    """
    corner = vector_at(table, place)
    first = moved(vector_at(table, place + 3), corner, -1.0)
    second = moved(vector_at(table, place + 6), corner, -1.0)
    offset, normal = moved(corner, start, -1.0), _cross(first, second)
    facing, lever = dot(normal, rate), _cross(offset, rate)
    sign = 1 if facing > 0 else -1
    u, v = sign * dot(second, lever), -sign * dot(first, lever)
    if u > 0 and v > 0 and u + v < abs(facing):
        return dot(offset, normal) / facing, sign
    return 0.0, 0


@inline
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    leaves, leaf_size = int(table[_LEAVES]), int(table[_LEAF_SIZE])
    start, per = (
        moved(start, _ASIDE, 1.0),
        (per_unit(rate[0]), per_unit(rate[1]), per_unit(rate[2])),
    )
    triangles, top = _BOXES + 6 * max(2 * leaves, _FAN), leaves
    while top >= _FAN:
        top //= _FAN
    # The boxes still to be opened: the lowest eight bits for this fan, and eight for each above it.
    waiting = _boxes_met(table, 0, start, per) & ((1 << top) - 1) << top
    fan, exits, nearest = 0, 0, math.inf
    while waiting:
        if not waiting & 0xFF:
            fan, waiting = fan // _FAN, waiting >> _FAN
            continue
        bit = waiting & -waiting
        node = _FAN * fan + (bit & 0xAA > 0) + 2 * (bit & 0xCC > 0) + 4 * (bit & 0xF0 > 0)
        waiting -= bit
        if node < leaves:
            fan, waiting = node, waiting << _FAN | _boxes_met(table, node, start, per)
            continue
        for triangle in range((node - leaves) * leaf_size, (node - leaves + 1) * leaf_size):
            distance, sign = _crossing(table, triangles + 9 * triangle, start, rate)
            if distance > GRAZE:
                exits, nearest = exits + sign, min(nearest, distance)
    return exits > 0, nearest
