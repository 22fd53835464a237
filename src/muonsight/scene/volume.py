"""The region to image, and its voxels."""

import math
from typing import Self

import numpy as np
from pydantic import model_validator

from muonsight.scene.fields import Extent, Length, Point, Table

MAX_VOXELS = 20_000_000
MAX_VOXELS_PER_AXIS = 2000
_DEFAULT_VOXELS = 150_000  # at most, where a scene gives no volume


class Volume(Table):
    center: Point
    size: Extent
    voxel: Length

    @model_validator(mode="after")
    def _check(self) -> Self:
        counts = np.array(self.size) / self.voxel
        if counts.min() < 1:
            raise ValueError(f"a voxel of {self.voxel:g} mm is larger than the volume. Reduce it.")
        if counts.max() > MAX_VOXELS_PER_AXIS or math.prod(self.shape) > MAX_VOXELS:
            raise ValueError(
                f"{' × '.join(f'{count:.0f}' for count in counts)} voxels are past the limit of "
                f"{MAX_VOXELS:,} in all and {MAX_VOXELS_PER_AXIS:,} a side. Use a larger `voxel`."
            )
        return self

    @classmethod
    def within(cls, center: Point, size: np.ndarray) -> Self:
        """Of whole voxels, whose edge is a round number."""
        round_numbers = np.outer(10.0 ** np.arange(-3, 6), [1, 2, 5]).ravel()
        smallest = max(np.cbrt(size.prod() / _DEFAULT_VOXELS), size.max() / 500)
        voxel = float(min(round_numbers[round_numbers >= smallest][0], size.min()))
        return cls(center=center, size=tuple(size // voxel * voxel), voxel=voxel)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Voxels along x, y and z: the size rounded to whole voxels."""
        x, y, z = (round(length / self.voxel) for length in self.size)
        return x, y, z

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner."""
        return self.center + np.outer([-0.5, 0.5], self.size)

    def centres(self, axis: int) -> np.ndarray:
        """Voxel centres along x (0), y (1) or z (2), counted from the lowest corner."""
        return self.bounds[0, axis] + self.voxel * (np.arange(self.shape[axis]) + 0.5)
