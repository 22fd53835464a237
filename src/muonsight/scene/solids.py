"""The objects in a scene."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from muonsight.geometry.poses import Motion, axes_of, degrees_of
from muonsight.geometry.shapes import SHAPES
from muonsight.physics import materials
from muonsight.scene.fields import Density, Extent, Length, Number, Point, Table

UNKNOWN = "unknown"
DIMENSIONS = {"box": {"size"}, "cylinder": {"radius", "height"}, "sphere": {"radius"}}


class Solid(Table):
    name: str = ""
    shape: Literal["box", "cylinder", "sphere"]
    material: str
    density: Density | None = None
    center: Point
    size: Extent | None = None
    radius: Length | None = None
    height: Length | None = None
    rotation: Number | tuple[Number, Number, Number] = 0.0
    known: bool = False
    fixed: bool = False  # it stays where it is when a pose turns the contents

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
        return axes_of(self.rotation)

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner of the bounding box."""
        reach = SHAPES[self.shape].reach(self.half_size, self.axes)
        return self.center + np.outer([-1, 1], reach)

    def moved(self, motion: Motion) -> Self:
        center, turns = motion(np.array(self.center)), degrees_of(self.axes @ motion.turn)
        changes = {"center": tuple(center.tolist()), "rotation": tuple(turns.tolist())}
        return self.model_copy(update=changes) if motion else self
