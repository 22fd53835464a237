"""The hits that belong to fitted tracks, and how well they lie on them."""

from dataclasses import replace

import numpy as np

from muonsight.hits.table import Hits
from muonsight.scene.detector import Detector
from muonsight.scene.model import Scene
from muonsight.tracking.fitting import faulty_hits
from muonsight.tracking.placement import placed
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks


def lines_in_space(tracks: Tracks) -> np.ndarray:
    """A point of each line, and the unit vector of the flight: (side, those two, muon, axis)."""
    lines = np.empty((2, 2, len(tracks), 3))
    lines[..., :2] = tracks.lines.transpose(0, 2, 3, 1)
    lines[:, POSITION, :, 2], lines[:, SLOPE, :, 2] = [[tracks.top], [tracks.bottom]], -1
    lines[:, SLOPE] /= np.linalg.norm(lines[:, SLOPE], axis=-1, keepdims=True)
    lines[:, POSITION][np.isnan(lines[:, SLOPE])] = np.nan
    return lines


def own_hits(hits: Hits, rows: np.ndarray, lines: np.ndarray, detector: Detector) -> Hits:
    """Some muons as they were read. Of several hits on a plane, the nearest to a line is kept."""
    hits = hits[np.searchsorted(hits.rows, rows)]
    if not (crowd := hits.crowd):
        return hits
    aligned = placed(hits, detector).crowd if detector.is_level else crowd
    assert aligned
    points, directions = lines[:, :, crowd.muon].swapaxes(0, 1)
    misses = np.linalg.norm(np.cross(aligned.points[:3].T - points, directions), axis=-1)
    order = np.argsort(np.fmin(*misses))
    slots = crowd.muon * len(hits.positions) + crowd.plane
    best = order[np.unique(slots[order], return_index=True)[1]]
    positions = hits.positions.copy()
    heights = np.broadcast_to(hits.heights, positions.shape).copy()
    positions[crowd.plane[best], :, crowd.muon[best]] = crowd.points[:2, best].T
    heights[crowd.plane[best], :, crowd.muon[best]] = crowd.points[2:, best].T
    return replace(hits, positions=positions, heights=heights, crowd=None)


def chi_squares(hits: Hits, tracks: Tracks, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """χ² of `own_hits` about each side's line, and its degrees of freedom: both (side, muon).

    It is NaN where there are none, or the hits are taken as exact.
    """
    hits, sigmas = placed(hits, scene.detector), scene.detector.sigmas[:, None]
    faults = faulty_hits(hits, scene)
    on_plane = ~np.logical_or.reduce([mask for cause, mask in faults.items() if cause != "missing"])
    sums, freedom = np.empty((2, len(tracks))), np.empty((2, len(tracks)), int)
    for side in (IN, OUT):
        planes, lines = scene.tracking_planes(side), tracks.lines[side].astype(float)
        expected = lines[:, POSITION] + lines[:, SLOPE] * (scene.gap[side] - hits.heights[planes])
        residuals = np.where(on_plane[planes, None], hits.positions[planes] - expected, np.nan)
        sums[side] = np.nansum((residuals / np.where(sigmas > 0, sigmas, 1)) ** 2, axis=(0, 1))
        freedom[side] = (np.isfinite(residuals).sum(axis=(0, 1)) - 4).clip(0)
    return np.where((freedom > 0) & sigmas.all(), sums, np.nan), freedom
