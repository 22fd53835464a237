"""Aligning planes at any angle: the motions of each, along its own axes, that straighten muons.

It follows `alignment`, with one straight line through all of a muon's hits. Muons that cross the
same planes share a fitted scatter of their residuals, which scattering makes far from round.
"""

from dataclasses import dataclass

import numpy as np

from muonsight.hits.remarks import Remarks
from muonsight.hits.table import Hits
from muonsight.rig.alignment import KINDS, TILT_X, TILT_Y, TURN, X, Y, Z, aligned
from muonsight.rig.survey import NotTracksError, misalignment
from muonsight.runtime.threads import serial_blas
from muonsight.scene.model import Scene
from muonsight.scene.plane import Plane
from muonsight.tracking.placement import points_in_space

_PRIOR = np.array([20, 20, 20, 0.02, 0.02, 0.02])  # mm and rad
_MUONS, _FEWEST = 12_000, 100  # that cross the same planes
_FIRST_MUONS, _ROUNDS, _REWEIGHINGS = 3000, 4, 6
_CLEAR, _HARMFUL = 8.0, 0.25  # as in `alignment`
_WIDEST_SCATTER = 0.12  # of the planes' size
_UNNOTICED = 0.005  # mm


@dataclass(frozen=True)
class SpatialAlignment:
    scene: Scene
    muons: int
    motions: np.ndarray  # as in `Alignment`; NaN for a plane that too few muons cross
    errors: np.ndarray
    misaligned: bool
    scatter: float


@serial_blas
def align_in_space(hits: Hits, scene: Scene, rounds: int = _ROUNDS) -> SpatialAlignment:
    count = scene.detector.count
    prior, motions = np.repeat(_PRIOR**-2.0, count), np.zeros(KINDS * count)
    for _ in range(rounds):
        normal, gradient, muons, scatter = _equations(hits, scene)
        # Tracks stay straight under any projective map of the whole rig: the prior holds those.
        covariance = np.linalg.inv(normal + np.diag(prior))
        step = -covariance @ (gradient + prior * motions)
        motions, scene = motions + step, aligned(scene, np.arange(count), step.reshape(KINDS, -1))
    chi2, free = motions @ normal @ motions, np.trace(covariance @ normal)
    misaligned = chi2 > max(free + _CLEAR * np.sqrt(2 * free), _HARMFUL * muons)
    unseen = np.where(normal.diagonal() > 0, 1, np.nan)
    errors = np.sqrt((covariance @ normal @ covariance).diagonal().clip(0))
    moves, errors = ((each * unseen).reshape(KINDS, -1) for each in (motions, errors))
    return SpatialAlignment(scene, muons, moves, errors, bool(misaligned), scatter)


def _equations(hits: Hits, scene: Scene) -> tuple[np.ndarray, np.ndarray, int, float]:
    """Gauss and Newton's, the muons in them, and the widest residual of a typical one."""
    layout, points = scene.detector.layout, points_in_space(hits, scene.detector)[0]
    there, size = np.isfinite(points[:, 2]), KINDS * len(layout)
    normal, gradient, total, scatters = np.zeros((size, size)), np.zeros(size), 0, [0.0]
    patterns = 2 ** np.arange(len(layout)) @ there
    for pattern, count in zip(*np.unique(patterns, return_counts=True), strict=True):
        muons = np.flatnonzero(patterns == pattern)[:_MUONS]
        planes = np.flatnonzero(there[:, muons[0]])
        if count < _FEWEST or len(planes) < 4:
            continue
        own = points[planes][..., muons].astype(float).transpose(2, 0, 1)
        residuals, levers = _residuals(own, [layout[k] for k in planes])
        weights, floor = np.ones(len(muons)), _UNNOTICED**2 * np.eye(residuals.shape[1])
        for _ in range(_REWEIGHINGS):
            scatter = (residuals.T * weights) @ residuals / weights.sum() + floor
            white = np.linalg.inv(np.linalg.cholesky(scatter))
            weights = (len(scatter) + 1) / (1 + np.square(residuals @ white.T).sum(axis=1))
        rows = ((white @ levers) * np.sqrt(weights)[:, None, None]).reshape(-1, levers.shape[-1])
        columns = (np.arange(KINDS)[:, None] * len(layout) + planes).ravel()
        normal[np.ix_(columns, columns)] += rows.T @ rows
        gradient[columns] += rows.T @ (residuals @ white.T * np.sqrt(weights)[:, None]).ravel()
        total += len(muons)
        scatters.append(float(np.sqrt(np.linalg.eigvalsh(scatter).max())))
    return normal, gradient, total, max(scatters)


def _residuals(points: np.ndarray, planes: list[Plane]) -> tuple[np.ndarray, np.ndarray]:
    """Of (muon, plane, axis): how far the middle hits lie across the chord between the end ones.

    Also their slopes, as (muon, residual, kind of motion × plane).
    """
    axes = np.array([plane.axes for plane in planes])
    order = np.argsort(-points[..., 2].mean(axis=0))
    first, middle, last = order[0], order[1:-1], order[-1]
    chord = points[:, last] - points[:, first]
    way = chord / np.linalg.norm(chord, axis=1, keepdims=True)
    across = np.cross(way, axes[last, 0])
    across = np.stack([across, np.cross(way, across)], axis=1)
    across /= np.linalg.norm(across, axis=2, keepdims=True)
    shares = np.einsum("mpa,ma->mp", points[:, middle] - points[:, first, None], chord)
    shares /= np.square(chord).sum(axis=1, keepdims=True)
    blend = np.tile(np.eye(len(planes))[middle], (len(points), 1, 1))
    blend[..., first], blend[..., last] = shares - 1, -shares
    residuals = (blend @ points) @ across.swapaxes(1, 2)

    u, v = np.einsum("mpa,pka->kmp", points - [plane.center for plane in planes], axes[:, :2])[
        ..., None
    ]
    moves = np.empty((KINDS, *points.shape))
    moves[X], moves[Y], moves[Z] = axes.swapaxes(0, 1)
    moves[TURN], moves[TILT_X], moves[TILT_Y] = (
        u * moves[Y] - v * moves[X],
        u * moves[Z],
        v * moves[Z],
    )
    seen = np.einsum("kmpa,mca->mckp", moves, across)
    levers = blend[:, :, None, None, :] * seen[:, None]
    return residuals.reshape(len(points), -1), levers.reshape(len(points), 2 * len(middle), -1)


def check_tracks(found: SpatialAlignment, label: str) -> None:
    scene = found.scene
    smallest = min(min(plane.size) for plane in scene.detector.layout)
    if scene.detector.self_check and found.scatter > _WIDEST_SCATTER * smallest:
        raise NotTracksError(
            f"{label}: its hits do not form tracks through the planes of {scene.label}; they "
            f"scatter by {found.scatter:.3g} mm about straight lines. Check that no plane is "
            "mirrored. To go on regardless, put `self_check = false` under [detector]."
        )


def checked_in_space(hits: Hits, scene: Scene, label: str) -> tuple[Scene, Remarks]:
    """The scene, aligned if it clearly was not."""
    if not scene.detector.self_check:
        return scene, Remarks()
    found = align_in_space(hits[np.arange(min(len(hits), _FIRST_MUONS))], scene, rounds=1)
    if found.misaligned:
        found = align_in_space(hits, scene)
    check_tracks(found, label)
    if not found.misaligned:
        return scene, Remarks()
    return found.scene, Remarks([], [misalignment(np.nan_to_num(found.motions), found.muons)])
