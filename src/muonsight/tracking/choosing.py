"""Choosing a muon's own hits from among noise hits and showers.

Every two hits on one side propose a line, which the nearest hit on each other plane may confirm.
The two lines that are best confirmed, and that meet best in the gap, are the muon's.
"""

import math
from dataclasses import replace

import numpy as np

from muonsight.hits.table import Hits
from muonsight.runtime.compiled import inline, kernel
from muonsight.scene.model import Scene
from muonsight.tracking.fitting import faulty_hits
from muonsight.tracking.tracks import IN, OUT

MAX_HITS_A_SIDE = 64
_MAX_LINES = 256
# Costs are rough negative log likelihoods; the hits of a muon win by a wide margin.
_UNCONFIRMED = 10.0
_USUAL_KINK = 0.01  # rad

Line = tuple[float, float, float, float]  # x and y at height 0, and their gains per mm of height


@inline
def least_miss(dx: float, dy: float, kink_x: float, kink_y: float, depth: float) -> float:
    """The least squared distance, over `depth`, of two lines that start (dx, dy) apart."""
    at = -(dx * kink_x + dy * kink_y) / (kink_x**2 + kink_y**2 + 1e-30)
    at = min(max(at, 0.0), depth)
    return (dx + at * kink_x) ** 2 + (dy + at * kink_y) ** 2


@inline
def _line(points: np.ndarray, a: int, b: int) -> Line:
    gain_x = (points[0, b] - points[0, a]) / (points[2, b] - points[2, a])
    gain_y = (points[1, b] - points[1, a]) / (points[3, b] - points[3, a])
    return (
        points[0, a] - gain_x * points[2, a],
        points[1, a] - gain_y * points[3, a],
        gain_x,
        gain_y,
    )


@inline
def _confirm(
    points: np.ndarray,
    planes: np.ndarray,
    hits: tuple[int, int],
    pair: tuple[int, int],
    gate: float,
    picks: np.ndarray,
) -> float:
    """Put each plane's hit on the pair's line in `picks` (or −1), and return the line's cost."""
    a, b = pair
    x, y, gain_x, gain_y = _line(points, a, b)
    cost, best, plane = 0.0, 0.0, -1
    for hit in range(hits[0], hits[1]):
        if planes[hit] != plane:
            cost, best, plane = cost + best, 1.0, planes[hit]
            picks[plane] = -1
        share = (points[2, hit] - points[2, a]) / (points[2, b] - points[2, a])
        miss = (points[0, hit] - x - gain_x * points[2, hit]) ** 2
        miss += (points[1, hit] - y - gain_y * points[3, hit]) ** 2
        miss /= gate**2 * (1 + share**2 + (1 - share) ** 2)
        if miss < best:
            best, picks[plane] = miss, hit
    return _UNCONFIRMED * (cost + best)


@inline
def _propose(
    points: np.ndarray,
    planes: np.ndarray,
    hits: tuple[int, int],
    gate: float,
    picks: np.ndarray,
    pairs: np.ndarray,
    costs: np.ndarray,
) -> int:
    """List the best lines of one side, and return their number."""
    count = 0
    for a in range(hits[0], hits[1] if hits[1] - hits[0] <= MAX_HITS_A_SIDE else 0):
        for b in range(a + 1, hits[1]):
            if planes[a] != planes[b]:
                cost, slot = _confirm(points, planes, hits, (a, b), gate, picks), count
                if count == _MAX_LINES:
                    slot = 0
                    for other in range(count):
                        slot = other if costs[other] > costs[slot] else slot
                if slot == count or cost < costs[slot]:
                    pairs[slot, 0], pairs[slot, 1], costs[slot] = a, b, cost
                    count = max(count, slot + 1)
    return count


@inline
def _link_cost(upper: Line, lower: Line, top: float, bottom: float, gate: float) -> float:
    kink_x, kink_y = upper[2] - lower[2], upper[3] - lower[3]
    dx, dy = lower[0] - upper[0] - kink_x * top, lower[1] - upper[1] - kink_y * top
    miss = least_miss(dx, dy, kink_x, kink_y, top - bottom)
    return 1.5 * math.log((1 + (kink_x**2 + kink_y**2) / _USUAL_KINK**2) * (1 + miss / gate**2))


@kernel
def _choose(
    points: np.ndarray,
    planes: np.ndarray,
    bounds: np.ndarray,
    gap: tuple[float, float],
    gates: np.ndarray,
    pairs: np.ndarray,
    costs: np.ndarray,
    picks: np.ndarray,
) -> None:
    """Hits are sorted by muon, side and plane; `bounds` is where each muon's each side begins."""
    for muon in range(len(picks)):
        above = bounds[2 * muon], bounds[2 * muon + 1]
        below = bounds[2 * muon + 1], bounds[2 * muon + 2]
        uppers = _propose(points, planes, above, gates[IN], picks[muon], pairs[IN], costs[IN])
        lowers = _propose(points, planes, below, gates[OUT], picks[muon], pairs[OUT], costs[OUT])
        lowest, best_upper, best_lower = np.inf, 0, 0
        for i in range(uppers):
            upper = _line(points, pairs[IN, i, 0], pairs[IN, i, 1])
            for j in range(lowers):
                cost = costs[IN, i] + costs[OUT, j]
                if cost < lowest:
                    lower = _line(points, pairs[OUT, j, 0], pairs[OUT, j, 1])
                    cost += _link_cost(upper, lower, gap[IN], gap[OUT], gates[IN] + gates[OUT])
                    if cost < lowest:
                        lowest, best_upper, best_lower = cost, i, j
        if uppers:
            pair = pairs[IN, best_upper, 0], pairs[IN, best_upper, 1]
            _confirm(points, planes, above, pair, gates[IN], picks[muon])
        if lowers:
            pair = pairs[OUT, best_lower, 0], pairs[OUT, best_lower, 1]
            _confirm(points, planes, below, pair, gates[OUT], picks[muon])


def choose_hits(hits: Hits, scene: Scene, gates: np.ndarray) -> tuple[Hits, int]:
    """The muons with only their own hits, at most one a plane, and how many others were left out.

    `gates` is how far from straight, in mm, the hits of each side may be.
    """
    plane, muon = np.nonzero(~np.logical_or.reduce([*faulty_hits(hits, scene).values()]))
    heights = np.broadcast_to(hits.heights, hits.positions.shape)
    points = np.concatenate([hits.positions[plane, :, muon], heights[plane, :, muon]], axis=1).T
    if crowd := hits.crowd:
        plane, muon = np.r_[plane, crowd.plane], np.r_[muon, crowd.muon]
        points = np.c_[points, crowd.points]
    group = 2 * muon + np.isin(plane, scene.sides[OUT])
    order = np.lexsort((plane, group))
    points, plane = np.ascontiguousarray(points[:, order], float), plane[order]
    bounds = np.searchsorted(group[order], np.arange(2 * len(hits) + 1))
    picks = np.full((len(hits), len(scene.detector.planes)), -1)
    pairs, costs = np.empty((2, _MAX_LINES, 2), int), np.empty((2, _MAX_LINES))
    _choose(points, plane, bounds, scene.gap, gates, pairs, costs, picks)

    chosen = np.c_[points, np.full(4, np.nan)][:, picks.T].swapaxes(0, 1).astype(np.float32)
    positions, heights = map(np.ascontiguousarray, (chosen[:, :2], chosen[:, 2:]))
    left_out = len(plane) - int(np.count_nonzero(picks >= 0))
    return replace(hits, positions=positions, heights=heights, crowd=None), left_out
