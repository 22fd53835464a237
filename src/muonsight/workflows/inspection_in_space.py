"""`inspect` for planes at any angle."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from muonsight.hits.reading import HitsLike, read_layouts
from muonsight.hits.table import Hits
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.report.text_tables import aligned_text
from muonsight.rig import performance
from muonsight.rig.exposure import clocked
from muonsight.rig.views import Views
from muonsight.runtime.feedback import quietly
from muonsight.scene.detector import Detector
from muonsight.scene.model import Scene
from muonsight.scene.plane import OVERHANG
from muonsight.tracking.placement import points_in_space
from muonsight.workflows.inspection_results import Inspection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class InspectionInSpace(Inspection):
    """Its `maps` are along each plane's own x and y. It has no `efficiency`."""

    def figure(self) -> "Figure":
        from muonsight.report.rig import draw_rig

        planes = self.scene.detector.layout
        titles = [f"plane {number}, from its centre" for number in range(len(planes))]
        limits = [np.outer([-1, 1], plane.size) * (0.5 + OVERHANG) for plane in planes]
        return draw_rig(titles, limits, self.maps, (self.zeniths, self.kinks))

    def _rig(self) -> list[str]:
        def listed(values: Iterable[float]) -> str:
            return ", ".join(f"{value:g}" for value in np.round(list(values), 1) + 0)

        rows = [["plane", "centre (mm)", "size (mm)", "normal", "hits"]]
        for number, plane in enumerate(self.scene.detector.layout):
            normal = ", ".join(f"{value:.2f}" for value in plane.axes[2].round(2) + 0)
            hits = f"{self.maps[number].sum():,}"
            rows.append([str(number), listed(plane.center), listed(plane.size), normal, hits])
        return [aligned_text(rows), ""]

    def _sea_level_rate(self) -> float:
        return performance.recorded_rate(self.scene) / SECONDS_PER_HOUR


def measure_in_space(
    hits: HitsLike, scene: Scene, remarks: list[str], hours: float | None
) -> InspectionInSpace:
    with quietly():
        views = Views(hits, scene)
    angles = np.sum(
        [
            counts
            for run in views.runs
            for counts in run.map(partial(performance.angle_counts, up=run.scene.up))
        ],
        axis=0,
    )
    detector, bins = views.scene.detector, len(performance.ZENITH_EDGES) - 1
    shares = map(partial(_in_own_sizes, detector), read_layouts(views.layouts, scene))
    return InspectionInSpace(
        views.scene,
        True,
        views.notes,
        remarks,
        views.tally,
        hours or clocked(views.layouts)[0],
        performance.hit_maps(shares, np.outer([-1, 1], [0.5 + OVERHANG] * 2)),
        np.full((2, detector.count), math.nan),
        detector.sigmas[:, None].repeat(detector.count, axis=1),
        angles[:bins],
        angles[bins:],
    )


def _in_own_sizes(detector: Detector, hits: Hits) -> Hits:
    points = points_in_space(hits, detector)[0]
    pairs = zip(detector.layout, points, strict=True)
    own = [plane.own(each)[:2] / np.array(plane.size)[:, None] for plane, each in pairs]
    return replace(hits, positions=np.array(own), crowd=None)
