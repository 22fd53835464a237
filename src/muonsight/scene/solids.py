"""The objects in a scene."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from muonsight.physics import materials
from muonsight.scene.fields import Extent, Length, Number, Point, Positive, Table

UNKNOWN = "unknown"
DIMENSIONS = {"box": {"size"}, "cylinder": {"radius", "height"}, "sphere": {"radius"}}


class Solid(Table):
    name: str = ""
    shape: Literal["box", "cylinder", "sphere"]
    material: str
    density: Positive | None = None
    center: Point
    size: Extent | None = None
    radius: Length | None = None
    height: Length | None = None
    rotation: Number | tuple[Number, Number, Number] = 0.0
    known: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = DIMENSIONS[self.shape]
        if needed != {key for key in ("size", "radius", "height") if getattr(self, key)}:
            keys = " and ".join(f"`{key}`" for key in sorted(needed))
            raise ValueError(f"a {self.shape} takes {keys}, and no other dimension.")
        if self.has_material:
            materials.material(self.material, self.density)
        elif self.known:
            raise ValueError("a known object needs a material. Name it, or remove `known`.")
        return self

    @property
    def has_material(self) -> bool:
        return self.material.lower() != UNKNOWN

    @property
    def matter(self) -> materials.Material:
        return materials.material(self.material, self.density)

    @property
    def half_size(self) -> np.ndarray:
        """Half the extent along the solid's own axes."""
        if self.size:
            return np.array(self.size) / 2
        assert self.radius
        return np.array([self.radius, self.radius, self.height / 2 if self.height else self.radius])

    @property
    def axes(self) -> np.ndarray:
        """The solid's own axes as rows: turned about x, then y, then z, by `rotation` degrees."""
        turns = self.rotation if isinstance(self.rotation, tuple) else (0, 0, self.rotation)
        axes = np.eye(3)
        for (a, b), angle in zip([(1, 2), (2, 0), (0, 1)], np.radians(turns), strict=True):
            cos, sin = np.cos(angle), np.sin(angle)
            axes[:, [a, b]] = axes[:, [a, b]] @ [[cos, sin], [-sin, cos]]
        return axes.round(15)  # so that a quarter turn leaves faces exactly level

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner of the bounding box."""
        half, axes = self.half_size, self.axes
        if self.shape == "box":
            reach = half @ np.abs(axes)
        elif self.shape == "cylinder":
            reach = half[0] * np.hypot(axes[0], axes[1]) + half[2] * np.abs(axes[2])
        else:
            reach = half
        return self.center + np.outer([-1, 1], reach)
