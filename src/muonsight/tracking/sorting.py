"""Sorting the muons of planes at any angle into the level rigs of `scene.viewpoints`."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from muonsight.hits.table import Crowd, Hits, Tally
from muonsight.scene.model import Scene
from muonsight.scene.viewpoints import Stack, stacks_of
from muonsight.tracking.placement import points_in_space

NO_TRACK, TOO_SLANTED = -1, -2
_CAUSES = {
    NO_TRACK: "with fewer than two hits before the volume, or after it",
    TOO_SLANTED: "that graze the planes",
}
_RARE = "through planes that few of those in the volume cross"
_STEEPEST = 5.0  # a slope in the exit's frame
_LEAST_VARIANCE = 0.05  # of a hit across a track that runs nearly along its plane


@dataclass(frozen=True)
class Sorter:
    """A muon's group is twice the number of its exit stack, and one more if another faces that."""

    scene: Scene

    @cached_property
    def stacks(self) -> list[Stack]:
        return stacks_of(self.scene)

    def ends(self, group: int) -> tuple[Stack, Stack | None]:
        """The exit, and the entry if that is a stack."""
        exit = self.stacks[group // 2]
        return exit, next((s for s in self.stacks if group % 2 and s.faces(exit)), None)

    def aimed(self, hits: Hits) -> Counter[int]:
        """How many muons of each group have a chord that crosses the volume."""
        groups, _, start, way = self._sorted(hits, *points_in_space(hits, self.scene.detector))
        ends = (self.scene.region.bounds[..., None] - start) / np.where(way == 0, 1e-9, way)
        crosses = ends.min(axis=0).max(axis=0) < ends.max(axis=0).min(axis=0)
        return Counter(groups[crosses & (groups >= 0)].tolist())

    def _sorted(
        self, hits: Hits, points: np.ndarray, crowd: Crowd | None
    ) -> tuple[np.ndarray, ...]:
        """Each muon's group, which of its hits come before the volume, and its chord."""
        alone, muons = np.isfinite(points[:, 2]), np.arange(len(hits))
        if crowd:
            points = points.copy()
            points[crowd.plane, :, crowd.muon] = crowd.points[:3].T
        there = np.isfinite(points[:, 2])
        first = np.where(there, points[:, 2], -np.inf).argmax(axis=0)
        last = np.where(there, points[:, 2], np.inf).argmin(axis=0)
        start = points[first, :, muons].T
        way = points[last, :, muons].T - start
        center = np.array(self.scene.region.center, np.float32)[:, None]
        before = np.einsum("pam,am->pm", points - center, way) < 0
        groups = np.full(len(hits), NO_TRACK)
        has_lines = ((alone & before).sum(axis=0) >= 2) & ((alone & ~before).sum(axis=0) >= 2)

        def crossed(stack: Stack, side: np.ndarray) -> np.ndarray:
            return np.sum([(there & side)[[*layer]].any(axis=0) for layer in stack.layers], 0) >= 2

        for number, stack in enumerate(self.stacks):
            own = np.isin(last, stack.planes)
            groups[own & has_lines] = 2 * number
            if entry := self.ends(2 * number + 1)[1]:
                groups[own & crossed(stack, ~before) & crossed(entry, before)] = 2 * number + 1
            x, y, z = stack.frame.turn.T @ way
            groups[own & (groups >= 0) & (np.hypot(x, y) > -_STEEPEST * z)] = TOO_SLANTED
        return groups, before, start, way

    def select(self, group: int, level: Scene, kept: tuple[int, ...], hits: Hits) -> Hits:
        """The hits of one group, as its `level` scene has them.

        The first of the `kept` groups accounts for the rows that are in none of them.
        """
        points, crowd = points_in_space(hits, self.scene.detector)
        (groups, before, *_), unread = self._sorted(hits, points, crowd), Tally()
        if group == kept[0]:
            others = Counter(groups[~np.isin(groups, kept)].tolist())
            for other, count in others.items():
                unread.dropped[_CAUSES.get(other, _RARE)] += count
            off = np.isfinite(hits.positions).all(axis=1) & np.isnan(points[:, 2])
            unread.ignored_hits += Counter({"off their plane": int(off.sum())})
            unread.add(hits.unread)
        muons, (exit, entry) = np.flatnonzero(groups == group), self.ends(group)
        own = replace(replace(hits, crowd=crowd)[muons], unread=unread)
        points = exit.frame(points[..., muons].swapaxes(1, 2)).swapaxes(1, 2)
        if entry:
            return _in_layers(own, points, [*entry.layers[::-1], *exit.layers], exit)
        normals = np.array([plane.axes[2] for plane in self.scene.detector.layout])
        return _as_lines(own, points, before[:, muons], normals @ exit.frame.turn, level)


def _in_layers(hits: Hits, points: np.ndarray, layers: list[tuple[int, ...]], exit: Stack) -> Hits:
    merged, numbers = np.full((len(layers), *points.shape[1:]), np.nan), np.full(len(points), -1)
    for number, layer in enumerate(layers):
        numbers[[*layer]] = number
        for plane in layer:
            merged[number] = np.where(np.isnan(points[plane]), merged[number], points[plane])
    if crowd := hits.crowd:
        kept = numbers[crowd.plane] >= 0
        turned = exit.frame(crowd.points[:3, kept].T).T[[0, 1, 2, 2]].astype(np.float32)
        crowd = Crowd(crowd.muon[kept], numbers[crowd.plane[kept]], turned) if kept.any() else None
    positions, heights = (np.ascontiguousarray(merged[:, k], np.float32) for k in ([0, 1], [2, 2]))
    return replace(hits, positions=positions, heights=heights, crowd=crowd)


def _as_lines(
    hits: Hits, points: np.ndarray, before: np.ndarray, normals: np.ndarray, level: Scene
) -> Hits:
    """Weighted least squares on each side. A hit errs within its own plane, whatever its angle."""
    there, sides = np.isfinite(points[:, 2]), []
    points = np.nan_to_num(points)
    for height, side in zip(level.gap, (there & before, there & ~before), strict=True):
        depths, weights = height - points[:, 2:], side[:, None] * np.ones((2, 1))
        for _ in range(2):  # the weights depend on the slope
            count, first, second = ((weights * depths**n).sum(axis=0) for n in range(3))
            total, moment = ((weights * points[:, :2] * depths**n).sum(axis=0) for n in range(2))
            inverse = 1 / np.maximum(count * second - first**2, 1e-9)
            slope = (count * moment - first * total) * inverse
            along_normal = normals[:, :2, None] + slope * normals[:, 2:, None]
            weights = side[:, None] / (1 + slope**2 - along_normal**2).clip(_LEAST_VARIANCE)
        errors = np.stack([count, -first, second], axis=1) * inverse[:, None]
        sides.append(((second * total - first * moment) * inverse, slope, errors))
    positions, slopes, errors = (np.array(each, np.float32) for each in zip(*sides, strict=True))
    heights = np.array(level.gap, np.float32)[:, None, None].repeat(2, axis=1)
    return replace(
        hits, positions=positions, heights=heights, crowd=None, slopes=slopes, unit_errors=errors
    )
