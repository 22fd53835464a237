"""What a search says of a scan."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.ndimage import zoom

from muonsight.geometry.poses import Motion
from muonsight.imaging.resampling import on_voxels
from muonsight.runtime.errors import InputError
from muonsight.scene.volume import Volume

ALARM, CLEAR, INCONCLUSIVE = "alarm", "clear", "inconclusive"
_RATES = 1e-6, 0.5


@dataclass(frozen=True)
class Finding:
    center: tuple[float, float, float]  # mm, in the scene's axes
    kind: Literal["more", "less"]  # matter
    size: float  # mm across
    mass: float  # kg
    p_value: float  # for the whole search, had this been its only finding
    touches: str | None = None  # the declared object that it lies in
    rivals: tuple[str, ...] = ()  # other declared objects, which it could be as well


@dataclass(frozen=True)
class Evidence:
    """The strongest along each line of sight, in nats for more matter and below zero for less."""

    above: np.ndarray  # (x, y)
    side: np.ndarray  # (x, z)

    @classmethod
    def of(cls, cells: np.ndarray) -> "Evidence":
        """From (height, x, y)."""

        def along(axis: int) -> np.ndarray:
            most, least = cells.max(axis=axis), cells.min(axis=axis)
            return np.where(most > -least, most, least).astype(np.float32)

        return cls(along(0), along(2).T)


@dataclass(frozen=True)
class Decision:
    verdict: str  # alarm, clear or inconclusive
    p_value: float
    limit_kg: float | None  # no heavier lump is hidden where the scan covers; None if any could be
    findings: list[Finding]  # the strongest first
    unseen: float  # the share of the volume that the scan does not cover
    longer: float | None  # if inconclusive: the factor on its exposure that should settle it
    muons: int
    fitted: dict[str, Any] = field(default_factory=dict)  # what was allowed for
    source: str = ""
    first_row: int = 0
    hours: float | None = None  # estimated from the number of muons
    evidence: Evidence | None = field(default=None, repr=False, compare=False)

    def table(self) -> dict[str, Any]:
        """As plain values, for JSON."""
        values = vars(self) | {"findings": [vars(finding) for finding in self.findings]}
        return {key: value for key, value in values.items() if key != "evidence"}


def upright(cells: np.ndarray, own: Volume, motion: Motion, volume: Volume) -> np.ndarray:
    """A map over a view's `own` volume, as (height, x, y), over the scene's."""
    if not motion:
        return cells
    voxels = zoom(cells.transpose(1, 2, 0), np.divide(own.shape, np.roll(cells.shape, -1)), order=0)
    return on_voxels(voxels, own, motion, volume).transpose(2, 0, 1)


def p_value(log_odds: float) -> float:
    """A Bayes factor passes 1/p with a chance of at most p, however often one looks at it."""
    return float(f"{math.exp(-min(max(log_odds, 0), 690)):.3g}")


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def check_request(false_alarm: float, mass: float | None) -> None:
    if not _RATES[0] <= false_alarm <= _RATES[1]:
        raise InputError(
            f"the false-alarm rate must be from {_RATES[0]:g} to {_RATES[1]}, not {false_alarm}. "
            "For 1%, give 0.01."
        )
    if mass is not None and not 1e-3 <= mass <= 1e5:
        raise InputError(f"the mass must be from 0.001 to 100,000 kg, not {mass}.")
