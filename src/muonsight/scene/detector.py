"""The tracker planes."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from muonsight.physics import materials
from muonsight.scene.fields import (
    Coordinate,
    Density,
    Length,
    Number,
    Point,
    Positive,
    Table,
    Width,
)
from muonsight.scene.solids import Solid

MIN_PLANES, MAX_PLANES = 4, 32  # of planes that give only positions
MRAD = 1e-3
MAX_MOMENTUM_BINS = 128
_OVERHANG = 0.1  # of a plane's size: hits further than this outside it cannot be real
_END_REACH = 0.1  # of the gap between two planes that give directions

Efficiency = Annotated[Number, Field(gt=0, le=1)]


class Detector(Table):
    planes: Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=MAX_PLANES)]
    size: tuple[Length, Length]
    center: tuple[Coordinate, Coordinate] = (0.0, 0.0)
    resolution: Width | tuple[Width, Width] | None = None  # before any strips
    pitch: Length | tuple[Length, Length] | None = None  # of strips, from a plane's low edge
    angular_resolution: Width | tuple[Width, Width] | None = None  # mrad, of measured slopes
    thickness: Width = 5.0
    material: str = "Ar"
    density: Density | None = None
    efficiency: Efficiency | tuple[Efficiency, ...] = 1.0
    momentum_gain: Annotated[Number, Field(ge=0.1, le=10)] = 1.0  # true over measured momentum
    momentum_edges: Annotated[tuple[Positive, ...], Field(max_length=MAX_MOMENTUM_BINS - 1)] = ()
    momentum_resolution: Annotated[Number, Field(ge=0, le=2)] = 0.0  # of 1/p, relative
    momentum_measured: Literal["above", "below"] = "above"
    # Where each plane really is: moved by x, y and z in mm, turned about `center` in mrad, and
    # rising from there along x and along y, in mrad.
    shifts: tuple[Point, ...] | None = None
    rotations: tuple[Number, ...] | None = None
    tilts: tuple[tuple[Number, Number], ...] | None = None
    self_check: bool = True  # whether tracks may overrule the alignment and resolution given here

    @model_validator(mode="after")
    def _check(self) -> Self:
        materials.material(self.material, self.density)
        if self.angular_resolution is not None and not self.gives_directions:
            raise ValueError(
                "`angular_resolution` is only for two planes that each give a direction. With "
                "more, the directions follow from the hits."
            )
        if (self.pitches > self.size).any():
            raise ValueError("`pitch` is in mm, and must be less than the planes' `size`.")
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
        for key in ("shifts", "rotations", "tilts"):
            if (values := getattr(self, key)) is not None and len(values) != len(self.planes):
                raise ValueError(f"`{key}` must have one entry for each plane.")
        if any(low >= high for low, high in pairwise(self.momentum_edges)):
            raise ValueError("`momentum_edges` must rise from each to the next.")
        return self

    @property
    def matter(self) -> materials.Material:
        return materials.material(self.material, self.density)

    @property
    def lengths(self) -> float:
        """The radiation lengths in one plane."""
        return self.thickness / self.matter.radiation_length

    @property
    def gives_directions(self) -> bool:
        """Whether each side is one plane, which gives a muon's direction with its position."""
        return len(self.planes) == 2

    @property
    def blurs(self) -> np.ndarray:
        """The resolution in x and y; zero where none is given."""
        return _in_x_and_y(self.resolution)

    @property
    def pitches(self) -> np.ndarray:
        """The strips' pitch in x and y; zero without strips."""
        return _in_x_and_y(self.pitch)

    @property
    def sigmas(self) -> np.ndarray:
        """A hit's whole error in x and y: the resolution, and the width of a strip."""
        return np.hypot(self.blurs, self.pitches / np.sqrt(12))

    @property
    def slope_sigmas(self) -> np.ndarray:
        """The error of a measured slope in x and y; zero where none is given."""
        return _in_x_and_y(self.angular_resolution) * MRAD

    def resolution_for(self, sigmas: np.ndarray) -> np.ndarray:
        """The resolution that makes a hit's whole error `sigmas`, as (..., x or y)."""
        return np.sqrt(np.maximum(sigmas**2 - self.pitches**2 / 12, 0))

    @property
    def efficiencies(self) -> np.ndarray:
        return np.broadcast_to(self.efficiency, len(self.planes))

    @property
    def bounds(self) -> np.ndarray:
        """A plane's lowest and highest corner in x and y."""
        return self.center + np.outer([-0.5, 0.5], self.size)

    @property
    def limits(self) -> np.ndarray:
        """The lowest and highest x and y that a real hit can have."""
        return self.bounds + np.outer([-1, 1], _OVERHANG * np.array(self.size))

    @property
    def reach(self) -> np.ndarray:
        """How far from its plane's height a hit may lie: at most halfway to the next plane."""
        distances = abs(np.subtract.outer(self.planes, self.planes))
        return np.sort(distances)[:, 1] * (_END_REACH if self.gives_directions else 0.5)

    @property
    def windows(self) -> np.ndarray:
        """The lowest and highest height that a hit on each plane can have."""
        return self.planes + np.outer([-1, 1], self.reach)

    def slab(self, height: float) -> Solid:
        """The matter of the plane at a height. The planes must have some `thickness`."""
        return Solid(
            shape="box",
            material=self.material,
            density=self.density,
            center=(*self.center, height - self.thickness / 2),
            size=(*self.size, self.thickness),
        )

    def plane_at(self, heights: np.ndarray) -> np.ndarray:
        """The plane within whose reach each height lies, or −1."""
        found = np.full(len(heights), -1)
        for plane, (height, reach) in enumerate(zip(self.planes, self.reach, strict=True)):
            found[abs(heights - height) < reach] = plane
        return found


def _in_x_and_y(setting: float | tuple[float, float] | None) -> np.ndarray:
    return np.broadcast_to(np.array(setting or 0.0), 2)
