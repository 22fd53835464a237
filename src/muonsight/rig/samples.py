"""A run's first muons, ready for questions about the rig: how far from straight are their hits?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from muonsight.hits.table import Hits
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.tracking.choosing import choose_hits
from muonsight.tracking.fitting import faulty_hits, fit_lines
from muonsight.tracking.placement import placed
from muonsight.tracking.tracks import SLOPE

_LOOSE_GATE = 0.05  # of a side's depth: wide enough for a rig that is not yet aligned
_LIVE = 0.3  # a plane with fewer hits than this, for each of the best plane's, is left out
_FINEST = 1e-4  # mm; float32 holds no more


@dataclass(frozen=True)
class Sample:
    """Muons with a hit on every working plane, each hit carried to its plane's own height."""

    planes: np.ndarray  # the scene's numbers of the working planes, from the top down
    above: int  # how many of them are above the volume
    heights: np.ndarray
    points: np.ndarray  # (x or y, plane, muon), in mm from the detector's centre
    rounding: np.ndarray  # the error in x and y that the hits' rounding alone makes

    def __len__(self) -> int:
        return self.points.shape[-1]

    @property
    def enough(self) -> bool:
        """Whether there are planes and muons enough to say anything."""
        sides = self.above, len(self.planes) - self.above
        return min(sides) >= 2 and len(self) >= 20 + 4 * len(self.planes)

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(self.above), slice(self.above, None)

    def head(self, count: int) -> "Sample":
        return replace(self, points=self.points[..., :count])

    def side_widths(self) -> np.ndarray:
        """The robust width of the residuals as (side, x or y); 0 on a side with two planes."""
        widths = np.zeros((2, 2))
        for side, planes in enumerate(self.sides):
            residuals = contrasts(self.heights[planes]) @ self.points[:, planes]
            if residuals.size:
                widths[side] = np.median(abs(residuals), axis=(1, 2)) / 0.6745
        return widths


def contrasts(heights: np.ndarray, degree: int = 1) -> np.ndarray:
    """Orthonormal combinations of the planes' hits that vanish on any straight line."""
    return np.linalg.svd(np.vander(heights - heights.mean(), degree + 1).T)[2][degree + 1 :]


def side_depths(scene: Scene) -> np.ndarray:
    """The distance from the first to the last plane, above and below."""
    return np.array([np.ptp(np.array(scene.detector.planes)[side]) for side in scene.sides])


def first_hits(batches: Iterable[Hits], count: int, label: str) -> Hits:
    """The first `count` muons, whatever the size of the batches."""
    parts: list[Hits] = []
    for hits in batches:
        parts.append(hits[np.arange(min(len(hits), count - sum(map(len, parts))))])
        if sum(map(len, parts)) == count:
            break
    if not sum(map(len, parts)):
        raise InputError(f"{label} has no complete row of hits. Check the file.")
    return Hits.join(parts)


def usable_hits(hits: Hits, scene: Scene) -> Hits:
    """Placed hits, with one chosen where a plane has several, and NaN for any off its plane."""
    hits = placed(hits, scene.detector)
    positions = hits.positions.copy()
    heights = np.broadcast_to(hits.heights, positions.shape).copy()
    if hits.crowd:
        muons = np.unique(hits.crowd.muon)
        chosen = choose_hits(hits[muons], scene, _LOOSE_GATE * side_depths(scene))[0]
        positions[..., muons], heights[..., muons] = chosen.positions, chosen.heights
    hits = replace(hits, positions=positions, heights=heights, crowd=None)
    faulty = np.logical_or.reduce([*faulty_hits(hits, scene).values()])
    return replace(hits, positions=np.where(faulty[:, None], np.nan, positions))


def working_planes(there: np.ndarray) -> np.ndarray:
    """Which planes are alive, from a (plane, muon) mask of the hits."""
    return there.sum(axis=1) > _LIVE * there.sum(axis=1).max()


def take_sample(raw: Hits, scene: Scene) -> Sample:
    hits, detector = usable_hits(raw, scene), scene.detector
    there = np.isfinite(hits.positions[:, 0])
    live = working_planes(there)
    upper, lower = (side[live[side]] for side in scene.sides)
    planes = np.r_[upper, lower]
    hits = hits[np.flatnonzero(there[planes].all(axis=0))]
    heights = np.array(detector.planes)[planes]
    slopes = fit_lines(hits, scene).lines[np.repeat([0, 1], [len(upper), len(lower)]), :, SLOPE]
    points = hits.positions[planes] + slopes * (hits.heights[planes] - heights[:, None, None])
    points = points.swapaxes(0, 1) - np.array(detector.center)[:, None, None]
    steps = [np.median([_step(plane) for plane in raw.positions[:, axis]]) for axis in range(2)]
    rounding = np.maximum(np.array(steps) / np.sqrt(12), _FINEST)
    return Sample(planes, len(upper), heights, np.ascontiguousarray(points), rounding)


def _step(values: np.ndarray) -> float:
    """The pitch of the grid that the values lie on, or 0 if there is none."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(float))
    if len(gaps) < 8:
        return 0.0
    step = np.quantile(gaps, 0.1)
    on_grid = abs(gaps / step - np.round(gaps / step)) < 0.1
    return float(step) if on_grid.mean() > 0.8 else 0.0
