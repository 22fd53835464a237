"""Least-squares lines through the hits on each side."""

from typing import NamedTuple

import numpy as np

from muonsight.hits.table import Hits
from muonsight.runtime.compiled import kernel
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import POSITION, SLOPE

OFF_HEIGHT = "far from their plane's height"
_ZERO = np.float64(0)
_BLOCK = 512  # muons fitted side by side, so that the sums vectorise and stay in cache


class Fit(NamedTuple):
    lines: np.ndarray  # as in `Tracks`; NaN where a side has fewer than two hits
    errors: np.ndarray
    counts: np.ndarray  # (side, x or y, muon): the hits found
    misfit: np.ndarray  # (side, muon): the sum of squared residuals in x and y, in mm²


@kernel
def _fit_lines(
    positions: np.ndarray,
    heights: np.ndarray,
    planes: np.ndarray,
    axis: int,
    reference: float,
    limits: np.ndarray,
    windows: np.ndarray,
    variance: float,
    sums: np.ndarray,
    line: np.ndarray,
    error: np.ndarray,
    counts: np.ndarray,
    misfit: np.ndarray,
) -> None:
    """Fit one side along one axis, to the hits within `limits` and their plane's window in z."""
    low, high = limits[0], limits[1]
    count, sum_d, sum_dd = sums[0], sums[1], sums[2]
    sum_x, sum_dx, sum_xx = sums[3], sums[4], sums[5]
    for start in range(0, positions.shape[2], _BLOCK):
        size = min(_BLOCK, positions.shape[2] - start)
        sums[:] = 0
        for plane in planes:
            xs, zs = positions[plane, axis, start:], heights[plane, axis]
            own_heights, shared_height = len(zs) > 1, zs[0]
            zs = zs[start:] if own_heights else xs
            floor, ceiling = windows[0, plane], windows[1, plane]
            for i in range(size):
                x, z = np.float64(xs[i]), zs[i] if own_heights else shared_height
                good = (x >= low) & (x <= high) & (z > floor) & (z < ceiling)
                x, depth = (x, reference - z) if good else (_ZERO, 0.0)
                count[i] += good
                sum_d[i] += depth
                sum_dd[i] += depth * depth
                sum_x[i] += x
                sum_dx[i] += depth * x
                sum_xx[i] += x * x
        position, slope = line[POSITION, start:], line[SLOPE, start:]
        for i in range(size):
            determinant = count[i] * sum_dd[i] - sum_d[i] ** 2
            inverse = 1 / determinant if determinant > 1e-9 * sum_dd[i] else np.nan
            start_x = (sum_dd[i] * sum_x[i] - sum_d[i] * sum_dx[i]) * inverse
            gain = (count[i] * sum_dx[i] - sum_d[i] * sum_x[i]) * inverse
            position[i], slope[i] = start_x, gain
            sum_xx[i] -= start_x * sum_x[i] + gain * sum_dx[i]
            sum_x[i] = variance * inverse
        used, squares = counts[start:], misfit[start:]
        for i in range(size):
            used[i] = count[i]
            squares[i] += sum_xx[i]
        for term, total, sign in ((0, count, 1.0), (1, sum_d, -1.0), (2, sum_dd, 1.0)):
            out = error[term, start:]
            for i in range(size):
                out[i] = sign * total[i] * sum_x[i]


def fit_lines(hits: Hits, scene: Scene) -> Fit:
    """Both lines of each muon, through those of its hits that lie on their planes.

    The planes of a spectrometer count in `counts` and `misfit`, but not in the lines.
    """
    if hits.slopes is not None:
        return _measured_lines(hits, hits.slopes, scene)
    detector = scene.detector
    fit = Fit(
        np.empty((2, 2, 2, len(hits)), np.float32),
        np.empty((2, 2, 3, len(hits)), np.float32),
        np.empty((2, 2, len(hits)), np.int32),
        np.zeros((2, len(hits)), np.float32),
    )
    limits, windows = detector.limits.T.copy(), detector.windows

    def fit_side(side: int, planes: np.ndarray, counts: np.ndarray, misfit: np.ndarray) -> None:
        for axis in range(2):
            _fit_lines(
                hits.positions,
                hits.heights,
                np.ascontiguousarray(planes),
                axis,
                float(scene.gap[side]),
                limits[axis],
                windows,
                float(detector.sigmas[axis] ** 2),
                np.empty((6, _BLOCK)),
                fit.lines[side, axis],
                fit.errors[side, axis],
                counts[axis],
                misfit,
            )

    for side, planes in enumerate(scene.sides):
        fit_side(side, planes, fit.counts[side], fit.misfit[side])
        if len(nearer := scene.tracking_planes(side)) < len(planes):
            fit_side(side, nearer, fit.counts[side].copy(), fit.misfit[side].copy())
    return fit


def _measured_lines(hits: Hits, slopes: np.ndarray, scene: Scene) -> Fit:
    """The lines of two planes that give them whole, carried from each hit to its plane's height."""
    detector, planes = scene.detector, np.r_[scene.sides]
    good = ~np.logical_or.reduce([*faulty_hits(hits, scene).values()])[planes, None]
    depths = hits.heights[planes] - np.array(scene.gap, np.float32)[:, None, None]
    lines = np.stack([hits.positions[planes] + slopes[planes] * depths, slopes[planes]], axis=2)
    slope, position = detector.slope_sigmas[:, None] ** 2, detector.sigmas[:, None] ** 2
    errors = np.empty((2, 2, 3, len(hits)), np.float32)
    errors[:, :, 0], errors[:, :, 1] = slope, slope * depths
    errors[:, :, 2] = position + slope * depths**2
    if hits.unit_errors is not None:
        errors[:] = hits.unit_errors * position.mean()
    lines = np.ascontiguousarray(np.where(good[:, None], lines, np.nan), np.float32)
    counts = np.ascontiguousarray(np.repeat(good, 2, axis=1), np.int32)
    return Fit(lines, errors, counts, np.zeros((2, len(hits)), np.float32))


def faulty_hits(hits: Hits, scene: Scene) -> dict[str, np.ndarray]:
    """The hits that no fit uses, as a (plane, muon) mask for each cause."""
    low, high = scene.detector.limits[..., None]
    floor, ceiling = scene.detector.windows[..., None, None]
    missing = np.isnan(hits.positions).any(axis=1)
    if hits.slopes is not None:
        missing |= np.isnan(hits.slopes).any(axis=1)
    outside = ((hits.positions < low) | (hits.positions > high)).any(axis=1) & ~missing
    on_plane = ((hits.heights > floor) & (hits.heights < ceiling)).all(axis=1)
    return {
        "missing": missing,
        "outside their plane": outside,
        OFF_HEIGHT: ~(on_plane | missing | outside),
    }
