"""A run's first muons, ready for questions about the rig: how far from straight are their hits?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from muonsight.hits.layouts.strips import grid_steps
from muonsight.hits.table import Hits
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.tracking.choosing import choose_hits
from muonsight.tracking.fitting import faulty_hits, fit_lines
from muonsight.tracking.placement import placed
from muonsight.tracking.tracks import SLOPE

_LOOSE_GATE = 0.05  # of a side's depth: wide enough for a rig that is not yet aligned
_LIVE = 0.3  # a plane with fewer hits than this, for each of the best plane's, is left out
PARALLEL = 0.02  # muons whose slopes spread by less give no depth
FINEST = 1e-4  # mm; float32 holds no more


@dataclass(frozen=True)
class Sample:
    """Muons with a hit on every working plane, each hit carried to its plane's own height.

    Each plane gives one reading. Two planes that measure directions give two more: their slopes,
    times the gap, so that all readings are lengths.
    """

    planes: np.ndarray  # the scene's numbers of the working planes, from the top down
    above: int  # how many of them are above the volume
    heights: np.ndarray
    points: np.ndarray  # (x or y, reading, muon), in mm from the detector's centre
    rounding: np.ndarray  # the error in x and y that the hits' rounding alone makes

    def __len__(self) -> int:
        return self.points.shape[-1]

    @property
    def enough(self) -> bool:
        """Whether there are planes and muons enough to say anything."""
        sides = self.above, len(self.planes) - self.above
        return (min(sides) >= 2 or self.has_slopes) and len(self) >= 20 + 4 * len(self.owners)

    @property
    def has_slopes(self) -> bool:
        return self.points.shape[1] > len(self.planes)

    @property
    def owners(self) -> np.ndarray:
        """Which of `planes` gave each reading."""
        return np.arange(self.points.shape[1]) % len(self.planes)

    @property
    def straight(self) -> np.ndarray:
        """Orthonormal combinations of the readings that vanish on any straight line."""
        if not self.has_slopes:
            return contrasts(self.heights)
        return np.array([[1, -1, 0.5, 0.5] / np.sqrt(2.5), [0, 0, -1, 1] / np.sqrt(2)])

    def levers(self, levels: np.ndarray) -> np.ndarray:
        """What a kink of one radian at each of some heights adds to each reading."""
        below = levels - self.heights[:, None]
        slopes = [np.ptp(self.heights) * (below > 0)] if self.has_slopes else []
        return np.concatenate([np.maximum(below, 0), *slopes])

    def slopes(self, side: int) -> np.ndarray:
        """Those of the tracks above (0) or below (1), as (x or y, muon)."""
        if self.has_slopes:
            return self.points[:, 2 + side] / np.ptp(self.heights)
        planes = self.sides[side]
        depths = self.heights[planes].mean() - self.heights[planes]
        return depths @ self.points[:, planes] / (depths @ depths)

    @property
    def sides(self) -> tuple[slice, slice]:
        return slice(self.above), slice(self.above, len(self.planes))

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


def working_planes(there: np.ndarray, scene: Scene) -> np.ndarray:
    """Which planes are alive, from a (plane, muon) mask of the hits."""
    counts = there.sum(axis=1)
    best = np.full(len(counts), counts.max())
    if scene.detector.trigger == "top":  # most muons may pass beside all the lower planes
        best[scene.sides[1]] = counts[scene.sides[1]].max()
    return counts > _LIVE * best


def take_sample(raw: Hits, scene: Scene) -> Sample:
    hits, detector = usable_hits(raw, scene), scene.detector
    there = np.isfinite(hits.positions[:, 0])
    live = working_planes(there, scene)
    upper, lower = (side[live[side]] for side in scene.sides)
    planes = np.r_[upper, lower]
    hits = hits[np.flatnonzero(there[planes].all(axis=0))]
    heights = np.array(detector.planes)[planes]
    slopes = fit_lines(hits, scene).lines[np.repeat([0, 1], [len(upper), len(lower)]), :, SLOPE]
    points = hits.positions[planes] + slopes * (hits.heights[planes] - heights[:, None, None])
    points = points - np.array(detector.center)[:, None]
    if detector.gives_directions and len(planes) == 2:
        points = np.r_[points, slopes * np.ptp(heights)]
    steps = np.maximum(grid_steps(raw.positions), detector.pitches)
    rounding = np.maximum(steps / np.sqrt(12), FINEST)
    return Sample(planes, len(upper), heights, points.swapaxes(0, 1).copy(), rounding)
