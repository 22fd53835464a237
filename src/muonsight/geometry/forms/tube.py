"""A tube along its own z, open at both ends."""

import numpy as np

from muonsight.geometry import cylinder
from muonsight.geometry.forms.form import HALF, OWN, TUBE, Form, Surface, vector_at
from muonsight.geometry.forms.plain import sides_for
from muonsight.geometry.spans import Vector, face_of, within
from muonsight.runtime.compiled import inline


class Tube(Form):
    def __init__(self, radius: float, height: float, wall: float) -> None:
        self.bore = radius - wall
        volume = np.pi * (radius**2 - self.bore**2) * height
        super().__init__(TUBE, np.array([radius, radius, height / 2]), volume, [self.bore])

    def reach(self, axes: np.ndarray) -> np.ndarray:
        return cylinder.reach(self.half, axes)

    def surface(self, most_faces: int) -> Surface:
        from trimesh import creation

        drawn = creation.annulus(
            self.bore, self.half[0], 2 * self.half[2], sides_for(most_faces // 8)
        )
        return Surface(np.array(drawn.vertices), np.array(drawn.faces))


@inline
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    enter, leave = cylinder.span(start, rate, vector_at(table, HALF))
    bore = within((start[0], start[1], 0.0), (rate[0], rate[1], 0.0), np.float64(table[OWN]))
    if bore[0] > bore[1]:
        return face_of((enter, leave))
    near, far = face_of((enter, min(leave, bore[0]))), face_of((max(enter, bore[1]), leave))
    return near if near[1] < far[1] else far
