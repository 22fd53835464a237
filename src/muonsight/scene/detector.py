"""The tracker planes."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from muonsight.physics import materials
from muonsight.runtime.errors import InputError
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
from muonsight.scene.plane import OVERHANG, Plane
from muonsight.scene.solids import Solid

MIN_PLANES, MAX_PLANES = 4, 32  # of planes that give only positions
MRAD = 1e-3
MAX_MOMENTUM_BINS = 128
_END_REACH = 0.1  # of the gap between two planes that give directions

Efficiency = Annotated[Number, Field(gt=0, le=1)]


class Detector(Table):
    """Level planes of one size are given by `planes` and `size`, and any others by `plane`."""

    heights: Annotated[
        tuple[Coordinate, ...], Field(alias="planes", min_length=2, max_length=MAX_PLANES)
    ] = ()
    common_size: Annotated[tuple[Length, Length] | None, Field(alias="size")] = None
    common_center: Annotated[tuple[Coordinate, Coordinate], Field(alias="center")] = (0.0, 0.0)
    plane: Annotated[tuple[Plane, ...], Field(min_length=MIN_PLANES, max_length=MAX_PLANES)] = ()
    trigger: Literal["all", "top"] = "all"  # "top" also records what only the upper planes saw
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
        if self.plane and {"heights", "common_size", "common_center"} & self.model_fields_set:
            raise ValueError(
                "[[detector.plane]] stands in place of `planes`, `size` and `center`. Remove those."
            )
        if not self.plane and not (self.heights and self.common_size):
            raise ValueError(f"`{'size' if self.heights else 'planes'}` is missing. Add it.")
        if self.trigger == "top" and not self.is_level:
            raise ValueError('`trigger = "top"` needs level planes, above and below the volume.')
        if self.angular_resolution is not None and not self.gives_directions:
            raise ValueError(
                "`angular_resolution` is only for two planes that each give a direction. With "
                "more, the directions follow from the hits."
            )
        if any((self.pitches > plane.size).any() for plane in self.layout):
            raise ValueError("`pitch` is in mm, and must be less than the planes' `size`.")
        closest = np.diff(np.sort(self.planes)).min() if self.is_level else np.inf
        if closest == 0:
            raise ValueError("two planes are at the same height. Give each plane its own.")
        if "thickness" in self.model_fields_set and self.thickness > closest:
            raise ValueError(
                f"planes {self.thickness:g} mm thick would overlap, as two are {closest:g} mm "
                "apart. Reduce `thickness`."
            )
        if isinstance(self.efficiency, tuple) and len(self.efficiency) != self.count:
            raise ValueError("`efficiency` must be one number, or one for each plane.")
        for key in ("shifts", "rotations", "tilts"):
            if (values := getattr(self, key)) is not None and len(values) != self.count:
                raise ValueError(f"`{key}` must have one entry for each plane.")
        if any(low >= high for low, high in pairwise(self.momentum_edges)):
            raise ValueError("`momentum_edges` must rise from each to the next.")
        return self

    @property
    def count(self) -> int:
        return len(self.plane or self.heights)

    @property
    def layout(self) -> tuple[Plane, ...]:
        """Every plane, in the scene's order, whichever way it was given."""
        return self.plane or tuple(
            Plane(center=(*self.center, height), size=self.size) for height in self.heights
        )

    @property
    def is_level(self) -> bool:
        """Whether no plane is turned, and each has a height of its own."""
        heights = {plane.center[2] for plane in self.plane}
        return len(heights) == len(self.plane) and not any(np.any(p.rotation) for p in self.plane)

    @property
    def planes(self) -> tuple[float, ...]:
        """The heights of level planes. Any rig is made of level ones: see `viewpoints`."""
        if not self.is_level:
            raise InputError("this needs level planes, one above another, and the scene's are not.")
        return self.levels

    @property
    def levels(self) -> tuple[float, ...]:
        """The height of each plane's centre."""
        return self.heights or tuple(plane.center[2] for plane in self.plane)

    @property
    def size(self) -> tuple[float, float]:
        """Of the rectangle around all the planes, as seen from above."""
        return self.common_size or tuple(np.ptp(self.corners[:, :2], axis=0).tolist())

    @property
    def center(self) -> tuple[float, float]:
        """Of that rectangle."""
        if not self.plane:
            return self.common_center
        x, y, _ = (self.corners.min(axis=0) + self.corners.max(axis=0)).tolist()
        return x / 2, y / 2

    @property
    def corners(self) -> np.ndarray:
        return np.concatenate([plane.corners for plane in self.layout])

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
        return self.count == 2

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
        return np.broadcast_to(self.efficiency, self.count)

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest x and y of any plane."""
        return self.center + np.outer([-0.5, 0.5], self.size)

    @property
    def limits(self) -> np.ndarray:
        """The lowest and highest x and y that a real hit can have."""
        return self.bounds + np.outer([-1, 1], OVERHANG * np.array(self.size))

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
        """The level plane within whose reach each height lies, or −1."""
        found = np.full(len(heights), -1)
        for plane, (height, reach) in enumerate(zip(self.planes, self.reach, strict=True)):
            found[abs(heights - height) < reach] = plane
        return found

    def plane_near(self, points: np.ndarray) -> np.ndarray:
        """The same for planes at any angle, and points as (axis, point)."""
        distances = np.array([plane.distances(points) for plane in self.layout])
        return np.where(np.isfinite(distances.min(axis=0)), distances.argmin(axis=0), -1)


def _in_x_and_y(setting: float | tuple[float, float] | None) -> np.ndarray:
    return np.broadcast_to(np.array(setting or 0.0), 2)
