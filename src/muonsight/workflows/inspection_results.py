"""What `inspect` found, in words and as a picture."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from muonsight.hits.table import Tally
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.report.text_tables import aligned_text
from muonsight.rig import performance
from muonsight.rig.performance import KINK_EDGES, ZENITH_EDGES
from muonsight.scene.model import Scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Inspection:
    """What a run shows of its rig. Print it for the summary."""

    scene: Scene  # without `has_heights`, its planes have the right proportions only
    has_heights: bool
    notes: list[str]
    remarks: list[str]  # what was assumed, for the user to check
    tally: Tally
    hours: float | None
    maps: np.ndarray  # hits as (plane, x, y), over `scene.detector.limits`
    efficiency: np.ndarray  # (value or error, plane)
    resolution: np.ndarray  # (x or y, plane), in mm; NaN where it cannot be told
    zeniths: np.ndarray  # muons between ZENITH_EDGES
    kinks: np.ndarray  # muons between KINK_EDGES
    files: tuple[Path, ...] = ()  # the scene and the picture, if they were written

    def figure(self) -> "Figure":
        from muonsight.report.rig import draw_rig

        angles = (self.zeniths, self.kinks) if self.has_heights else None
        detector = self.scene.detector
        heights = [f", z = {z:g} mm" * self.has_heights for z in detector.planes]
        titles = [f"plane {number}{height}" for number, height in enumerate(heights)]
        return draw_rig(titles, [detector.limits] * detector.count, self.maps, angles)

    def _rig(self) -> list[str]:
        width, length = self.scene.detector.size
        lines = [self._planes(), ""]
        if self.scene.detector.pitch:
            pitches = " × ".join(dict.fromkeys(f"{p:g}" for p in self.scene.detector.pitches))
            lines.append(f"The hits are on strips of {pitches} mm, whose width is part of σ.")
        if self.scene.detector.gives_directions:
            lines.append("With two planes in all, tracks show no efficiency.")
        elif np.nanmin(self.efficiency[0], initial=1) == 1 and not self.tally.one_sided:
            lines.append("No hit is missing; the file may hold only complete events.")
        if min(map(len, self.scene.sides)) == 2:
            lines.append(
                "With two planes on a side, tracks show only the planes' common resolution."
            )
        return [*lines, f"The planes measure {width:g} × {length:g} mm."]

    def __str__(self) -> str:
        lines = [*self.notes, str(self.tally), "", *self._rig()]
        if self.has_heights:
            zenith = _quantiles(self.zeniths, ZENITH_EDGES)
            kink = _quantiles(self.kinks, KINK_EDGES)
            lines.append(f"Zenith angle: half below {zenith[0]:.1f}°, 95% below {zenith[1]:.1f}°.")
            lines.append(f"Kink: half below {kink[0]:.3g} mrad, 95% below {kink[1]:.3g} mrad.")
        return "\n".join([*lines, self._rate(), *(f"To check: {text}" for text in self.remarks)])

    def _planes(self) -> str:
        def cell(value: float, form: str) -> str:
            return "?" if math.isnan(value) else format(value, form)

        rows = [["plane", "side", "z (mm)", "hits", "hits/s", "efficiency", "σx (mm)", "σy (mm)"]]
        for plane, height in enumerate(self.scene.detector.planes):
            hits, (share, error) = self.maps[plane].sum(), self.efficiency[:, plane]
            rows.append(
                [
                    str(plane),
                    "above" if plane in self.scene.sides[0] else "below",
                    cell(height if self.has_heights else math.nan, "g"),
                    f"{hits:,}",
                    cell(hits / SECONDS_PER_HOUR / (self.hours or math.nan), ".3g"),
                    f"{cell(share, '.1%')} ± {cell(error, '.1%')}",
                    *(cell(sigma, ".3g") for sigma in self.resolution[:, plane]),
                ]
            )
        return aligned_text(rows)

    def _sea_level_rate(self) -> float:
        return performance.sea_level_rate(self.scene.detector)

    def _rate(self) -> str:
        expected = self._sea_level_rate()
        rate = "Rate: the file does not say how long the run took; give --hours."
        if self.hours:
            measured = self.tally.whole / self.hours / SECONDS_PER_HOUR
            rate = f"Rate: {measured:.3g} tracks/s over {self.hours:.4g} hours."
        if self.has_heights and expected:
            rate += (
                f" At sea level about {expected:.3g} muons/s cross such planes, or this many in "
                f"{self.tally.whole / expected / SECONDS_PER_HOUR:.3g} hours."
            )
        return rate


def _quantiles(counts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.interp([0.5, 0.95], np.r_[0, np.cumsum(counts)] / counts.sum(), edges)
