"""Copies of a form on a grid. A ray meets only those in its cells, however many there are."""

import math

import numpy as np

from muonsight.geometry import box
from muonsight.geometry.forms import single
from muonsight.geometry.forms.cells import first_cell, is_among, next_cell
from muonsight.geometry.forms.form import OWN, REPEAT, Form, Surface, vector_at
from muonsight.geometry.forms.plain import Plain
from muonsight.geometry.spans import Vector
from muonsight.runtime.compiled import inline

_COUNTS, _PITCHES, _COPY = OWN, OWN + 3, OWN + 6
_FEWEST_FACES = 24  # with which a copy can be drawn


class Repeat(Form):
    """Copies must not overlap. The pitch means nothing along an axis that has one."""

    def __init__(self, copy: Form, counts: np.ndarray, pitches: np.ndarray) -> None:
        self.copy, self.counts = copy, counts
        self.pitches = np.where(counts > 1, pitches, 4 * copy.half)
        half, volume = copy.half + (counts - 1) * pitches / 2, copy.volume * int(counts.prod())
        super().__init__(REPEAT, half, volume, [counts, self.pitches, copy.table])

    @property
    def places(self) -> np.ndarray:
        """Of each copy's centre."""
        return (np.argwhere(np.ones(self.counts, bool)) - (self.counts - 1) / 2) * self.pitches

    def reach(self, axes: np.ndarray) -> np.ndarray:
        return self.copy.reach(axes) + box.reach(self.half - self.copy.half, axes)

    def surface(self, most_faces: int) -> Surface:
        each = most_faces // int(self.counts.prod())
        if each < _FEWEST_FACES:
            return Plain("box", self.half).surface(most_faces)
        (points, faces), places = self.copy.surface(each), self.places[:, None]
        firsts = len(points) * np.arange(len(places))[:, None, None]
        return Surface((places + points).reshape(-1, 3), (firsts + faces).reshape(-1, 3))


@inline
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    counts, pitches = vector_at(table, _COUNTS), vector_at(table, _PITCHES)
    cell, distance = first_cell(counts, pitches, start, rate)
    while distance < math.inf and is_among(cell, counts):
        own = (
            start[0] - (cell[0] - (counts[0] - 1) / 2) * pitches[0],
            start[1] - (cell[1] - (counts[1] - 1) / 2) * pitches[1],
            start[2] - (cell[2] - (counts[2] - 1) / 2) * pitches[2],
        )
        inside, ahead = single.next_face(table[_COPY:], own, rate)
        if ahead < math.inf:
            return inside, ahead
        cell, distance = next_cell(cell, counts, pitches, start, rate)
    return False, math.inf
