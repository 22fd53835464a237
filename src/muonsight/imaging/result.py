"""What every imaging method returns, and the settings that it takes."""

import math
from dataclasses import dataclass, field

import numpy as np

from muonsight.hits.reading import HitsLike
from muonsight.runtime.errors import InputError

MRAD2_PER_CM = 1e7  # in one rad²/mm
INVERSE_RADIATION_LENGTH = ("inverse radiation length", "1/m")


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the method."""

    max_angle: float | None = None
    smoothing: float | None = None
    threshold: float | None = None
    background: "HitsLike | None" = None

    def __post_init__(self) -> None:
        if self.max_angle is not None and not 0 < self.max_angle < math.inf:
            raise InputError(f"max_angle must be above 0 radians, not {self.max_angle}.")
        if self.smoothing is not None and not 0 <= self.smoothing <= 20:
            raise InputError(f"smoothing must be from 0 to 20 voxels, not {self.smoothing}.")
        if self.threshold is not None and not 0 <= self.threshold < 1:
            raise InputError(f"threshold must be at least 0 and below 1, not {self.threshold}.")


@dataclass(frozen=True)
class Reconstruction:
    """Arrays are indexed (x, y, z)."""

    density: np.ndarray
    muons: np.ndarray
    quantity: str
    units: str
    choices: dict[str, float] = field(default_factory=dict)  # the settings that were used
    uncertainty: np.ndarray | None = None
