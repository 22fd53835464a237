"""One tracker plane, at any place and angle."""

import numpy as np

from muonsight.geometry.poses import axes_of
from muonsight.scene.fields import Length, Number, Point, Table

OVERHANG = 0.1  # of a plane's size: hits further than this outside it cannot be real
_ASIDE = 0.05  # the same, in front of it or behind


class Plane(Table):
    """Hits are recorded on its face, and its matter lies behind that, down its own z."""

    center: Point
    size: tuple[Length, Length]  # along its own x and y
    rotation: Number | tuple[Number, Number, Number] = 0.0

    @property
    def axes(self) -> np.ndarray:
        """Its own x, y and z as rows."""
        return axes_of(self.rotation)

    @property
    def corners(self) -> np.ndarray:
        """The four of them, in turn."""
        signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        return self.center + signs * self.size / 2 @ self.axes[:2]

    def own(self, points: np.ndarray) -> np.ndarray:
        """Points as (axis, point), along its own axes and from its centre."""
        return self.axes @ (points - np.array(self.center)[:, None])

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From its face. They are infinite for points that cannot be its hits."""
        own = abs(self.own(points))
        limits = np.r_[np.multiply(self.size, 0.5 + OVERHANG), _ASIDE * max(self.size)]
        return np.where((own < limits[:, None]).all(axis=0), own[2], np.inf)
