"""The tracker planes."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from muonsight.physics import materials
from muonsight.scene.fields import Coordinate, Length, Number, Positive, Table, Width

MAX_PLANES = 32
MAX_MOMENTUM_BINS = 128

Efficiency = Annotated[Number, Field(gt=0, le=1)]


class Detector(Table):
    planes: Annotated[tuple[Coordinate, ...], Field(min_length=4, max_length=MAX_PLANES)]
    size: tuple[Length, Length]
    center: tuple[Coordinate, Coordinate] = (0.0, 0.0)
    resolution: Width | tuple[Width, Width] | None = None
    thickness: Width = 5.0
    material: str = "Ar"
    density: Positive | None = None
    efficiency: Efficiency | tuple[Efficiency, ...] = 1.0
    momentum_edges: Annotated[tuple[Positive, ...], Field(max_length=MAX_MOMENTUM_BINS - 1)] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        materials.material(self.material, self.density)
        closest = np.diff(np.sort(self.planes)).min()
        if closest == 0:
            raise ValueError("two planes are at the same height. Give each plane its own.")
        if "thickness" in self.model_fields_set and self.thickness > closest:
            raise ValueError(
                f"planes {self.thickness:g} mm thick would overlap, as two are {closest:g} mm "
                "apart. Reduce `thickness`."
            )
        if isinstance(self.efficiency, tuple) and len(self.efficiency) != len(self.planes):
            raise ValueError("`efficiency` must be one number, or one for each plane.")
        if any(low >= high for low, high in pairwise(self.momentum_edges)):
            raise ValueError("`momentum_edges` must rise from each to the next.")
        return self

    @property
    def matter(self) -> materials.Material:
        return materials.material(self.material, self.density)

    @property
    def sigmas(self) -> np.ndarray:
        """The resolution in x and y; zero where none is given."""
        return np.broadcast_to(np.array(self.resolution or 0.0), 2)

    @property
    def efficiencies(self) -> np.ndarray:
        return np.broadcast_to(self.efficiency, len(self.planes))

    @property
    def bounds(self) -> np.ndarray:
        """A plane's lowest and highest corner in x and y."""
        return self.center + np.outer([-0.5, 0.5], self.size)
