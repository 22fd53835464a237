"""One tracker plane, at any place and angle."""

import numpy as np

from muonsight.geometry.poses import axes_of
from muonsight.scene.fields import Length, Number, Point, Table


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
