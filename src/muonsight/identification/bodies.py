"""A piece of an image as a few numbers, and how it lies beside others."""

import math
from dataclasses import dataclass

import numpy as np

from muonsight.identification.outlines import Box, Outline


@dataclass(eq=False)
class Body:
    """Its present numbers are its density, and then the faces of each part."""

    parts: list[Outline]  # the outline, then the cavities
    numbers: np.ndarray
    start: np.ndarray
    window: Box  # the fine cells that it can ever reach
    error: float = math.inf  # of the density
    error_alone: float = math.inf  # the same, were all other numbers known

    @property
    def density(self) -> float:
        return float(self.numbers[0])

    @property
    def faces(self) -> np.ndarray:
        """(part, z or x or y, low or high), in mm from the volume's centre."""
        return self.numbers[1:].reshape(-1, 3, 2)

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner, along x, y and z."""
        return self.faces[0, [1, 2, 0]].T

    @property
    def volume(self) -> float:
        outline, *cavities = (
            part.mask.mean() * np.ptp(faces, axis=1).prod()
            for part, faces in zip(self.parts, self.faces, strict=True)
        )
        return float(outline - sum(cavities))

    def overlap(self, other: "Body") -> np.ndarray:
        """The length that the two boxes share along x, y and z; negative across a gap."""
        (low, high), (other_low, other_high) = self.bounds, other.bounds
        return np.minimum(high, other_high) - np.maximum(low, other_low)

    def encloses(self, inner: "Body") -> bool:
        """Whether the inner body's centre is within this outline, and its box within this box."""
        (low, high), (inner_low, inner_high) = self.faces[0].T, inner.faces[0].T
        mask = self.parts[0].mask
        cell = (((inner_low + inner_high) / 2 - low) / (high - low) * mask.shape).astype(int)
        return bool((low < inner_low).all() and (inner_high < high).all() and mask[tuple(cell)])
