"""What a hit file does not say about itself."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from muonsight.scene.fields import Number, Table

LengthUnit = Literal["um", "mm", "cm", "m"]
MM_PER_UNIT: dict[str, float] = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
MEV_PER_UNIT = {"mev": 1.0, "gev": 1000.0, "kev": 0.001}
SKIP = "-"

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
Names = str | tuple[str, ...]
DirectionNames = tuple[str, str] | tuple[str, str, str]


class HitFormat(Table):
    table: str | None = None  # a ROOT tree, HDF5 data set or zip member
    columns: tuple[str, ...] | None = None  # names for all the columns, in order
    unit: LengthUnit | Literal["µm", "μm"] | None = None
    axes: tuple[Axis, Axis, Axis] | None = None  # the file's axes along the scene's x, y and z
    missing: tuple[Number, ...] | None = None  # values that stand for no hit
    # One column for each plane or, where a row is a hit, a single column.
    x: Names | None = None
    y: Names | None = None
    z: Names | None = None
    z_of_y: tuple[str, ...] | None = None  # where y strips have heights of their own
    y_offset: Number | tuple[Number, ...] | None = None  # mm from x strips up to y strips
    # Two or three columns, for each of two planes or, where a row is a hit, for both.
    direction: DirectionNames | tuple[DirectionNames, DirectionNames] | None = None
    strips: bool | None = None  # whether x and y are strips' numbers
    first_strip: Number | None = None  # the number of the strip at a plane's low edge
    event: str | None = None
    plane: Names | None = None
    momentum: str | None = None
    energy: str | None = None
    energy_unit: Literal["keV", "MeV", "GeV"] | None = None  # of `energy` or `momentum`

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.axes and len({axis[-1] for axis in self.axes}) < 3:
            raise ValueError('`axes` must name each axis once, as in ["x", "z", "y"].')
        if self.strips is False and self.first_strip is not None:
            raise ValueError("`first_strip` is only for strips' numbers. Remove it, or `strips`.")
        if self.energy and self.momentum:
            raise ValueError("give `energy` or `momentum`, not both.")
        if (self.x is None) != (self.y is None) or (self.z and not self.x):
            raise ValueError("give `x` and `y` together, and `z` only with them.")
        lists = [names for names in (self.x, self.y, self.z, self.z_of_y) if names is not None]
        if len({1 if isinstance(names, str) else len(names) for names in lists}) > 1:
            raise ValueError("`x`, `y`, `z` and `z_of_y` must name equally many columns.")
        return self

    @property
    def signs(self) -> np.ndarray:
        """−1 for each of the scene's axes that points the other way in the file."""
        return np.array([-1.0 if axis[0] == "-" else 1.0 for axis in self.axes or "xyz"])

    @property
    def letters(self) -> str:
        """The file's letters for the scene's x, y and z."""
        return "".join(axis[-1] for axis in self.axes or "xyz")

    @property
    def numbers_strips(self) -> bool | None:
        """Whether x and y are strips' numbers; None if that is left to be found."""
        return True if self.first_strip is not None else self.strips

    @property
    def length_unit(self) -> str | None:
        return "um" if self.unit in ("µm", "μm") else self.unit
