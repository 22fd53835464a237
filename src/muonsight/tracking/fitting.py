"""Least-squares lines through the hits on each side."""

from collections import Counter

import numpy as np

from muonsight.compiled import kernel
from muonsight.hits.table import Hits, Tally
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks

_BLOCK = 512  # muons fitted side by side, so that the sums vectorise and stay in cache
_OVERHANG = 0.1  # of a plane's size: hits further than this outside it cannot be real


@kernel
def _fit_lines(
    positions: np.ndarray,
    heights: np.ndarray,
    planes: np.ndarray,
    axis: int,
    reference: float,
    limits: np.ndarray,
    variance: float,
    sums: np.ndarray,
    line: np.ndarray,
    error: np.ndarray,
) -> int:
    """Fit one side along one axis, and count the hits outside `limits`.

    A muon with fewer than two hits gets NaN.
    """
    outside, low, high = 0, limits[0], limits[1]
    count, sum_d, sum_dd, sum_x, sum_dx = sums[0], sums[1], sums[2], sums[3], sums[4]
    for start in range(0, positions.shape[2], _BLOCK):
        size = min(_BLOCK, positions.shape[2] - start)
        sums[:] = 0
        for plane in planes:
            xs, zs = positions[plane, axis, start:], heights[plane, axis]
            own_heights, shared_height = len(zs) > 1, zs[0]
            zs = zs[start:] if own_heights else xs
            for i in range(size):
                x, depth = float(xs[i]), reference - (zs[i] if own_heights else shared_height)
                good = (x >= low) & (x <= high) & (depth == depth)
                outside += (x < low) | (x > high)
                x, depth = (x, depth) if good else (0.0, 0.0)
                count[i] += good
                sum_d[i] += depth
                sum_dd[i] += depth * depth
                sum_x[i] += x
                sum_dx[i] += depth * x
        position, slope = line[POSITION, start:], line[SLOPE, start:]
        for i in range(size):
            determinant = count[i] * sum_dd[i] - sum_d[i] ** 2
            inverse = 1 / determinant if determinant > 1e-9 * sum_dd[i] else np.nan
            position[i] = (sum_dd[i] * sum_x[i] - sum_d[i] * sum_dx[i]) * inverse
            slope[i] = (count[i] * sum_dx[i] - sum_d[i] * sum_x[i]) * inverse
            sum_x[i] = variance * inverse
        for term, total, sign in ((0, sum_dd, 1.0), (1, sum_d, -1.0), (2, count, 1.0)):
            out = error[term, start:]
            for i in range(size):
                out[i] = sign * total[i] * sum_x[i]
    return outside


def fit_tracks(hits: Hits, scene: Scene) -> tuple[Tracks, Tally]:
    """Fit both tracks of each muon, and account for the muons that have none."""
    detector = scene.detector
    lines = np.empty((2, 2, 2, len(hits)), np.float32)
    errors = np.empty((2, 2, 3, len(hits)), np.float32)
    limits = detector.bounds + np.outer([-1, 1], _OVERHANG * np.array(detector.size))
    outside = sum(
        _fit_lines(
            hits.positions,
            hits.heights,
            np.ascontiguousarray(planes),
            axis,
            float(height),
            limits[:, axis].copy(),
            float(detector.sigmas[axis] ** 2),
            np.empty((5, _BLOCK)),
            lines[side, axis],
            errors[side, axis],
        )
        for side, (planes, height) in enumerate(zip(scene.sides, scene.gap, strict=True))
        for axis in range(2)
    )
    tracks = Tracks(*scene.gap, lines, errors, hits.rows, hits.momentum, hits.momentum_bin)

    faults = {
        "with fewer than two hits above": np.isnan(lines[IN, :, SLOPE]).any(axis=0),
        "with fewer than two hits below": np.isnan(lines[OUT, :, SLOPE]).any(axis=0),
    }
    if hits.momentum is not None:
        faults["with no valid momentum"] = ~(np.isfinite(hits.momentum) & (hits.momentum > 0))
    if hits.momentum_bin is not None:
        bins = np.arange(len(detector.momentum_edges) + 1)
        faults["with no valid momentum bin"] = ~np.isin(hits.momentum_bin, bins)
    good, dropped = np.ones(len(hits), bool), Counter[str]()
    for cause, faulty in faults.items():
        dropped[cause] = int(np.count_nonzero(faulty & good))
        good &= ~faulty
    missing = int(np.count_nonzero(np.isnan(hits.positions[:, 0] + hits.positions[:, 1])))
    ignored = Counter({"missing": missing, "outside their plane": outside})
    tally = Tally(int(np.count_nonzero(good)), +dropped, +ignored)
    tally.add(hits.unread)
    return (tracks[good] if tally.dropped else tracks), tally
