"""A box, cylinder or sphere as a form, so that it can be repeated and drawn."""

import numpy as np

from muonsight.geometry import shapes
from muonsight.geometry.forms.form import HALF, OWN, PLAIN, Form, Surface, vector_at
from muonsight.geometry.spans import Vector, face_of
from muonsight.runtime.compiled import inline

_MOST_SIDES = 32


class Plain(Form):
    def __init__(self, shape: str, half: np.ndarray) -> None:
        self.shape = shape
        volume = float(shapes.SHAPES[shape].volume(half))
        super().__init__(PLAIN, half, volume, [list(shapes.SHAPES).index(shape)])

    def reach(self, axes: np.ndarray) -> np.ndarray:
        return shapes.SHAPES[self.shape].reach(self.half, axes)

    def surface(self, most_faces: int) -> Surface:
        from trimesh import creation

        if self.shape == "box":
            unit = creation.box([2, 2, 2])
        elif self.shape == "cylinder":
            unit = creation.cylinder(1, 2, sides_for(most_faces // 4))
        else:
            unit = creation.icosphere(sum(most_faces >= 20 * 4**cuts for cuts in (1, 2, 3)))
        return Surface(np.array(unit.vertices) * self.half, np.array(unit.faces))


def sides_for(most: int) -> int:
    """Of the polygon that is drawn for a circle."""
    return min(max(most, 3), _MOST_SIDES)


@inline
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    return face_of(shapes.span(int(table[OWN]), start, rate, vector_at(table, HALF)))
