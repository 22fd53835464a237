"""Finding where the planes really are: the motions that make the muons straightest.

Scattering has no mean, so a mean residual is the rig's. Residuals are weighted as a multivariate
Cauchy distribution whose scatter matrix is fitted too. Stiff muons that miss the objects then
count most, and a data run serves nearly as well as an empty one.
"""

from dataclasses import dataclass, replace

import numpy as np

from muonsight.rig.samples import Sample, contrasts
from muonsight.runtime.threads import serial_blas
from muonsight.scene.detector import MRAD
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.scene.motions import turned

X, Y, Z, TURN, TILT_X, TILT_Y = range(KINDS := 6)
_SUBTLE = (Z,), (TILT_X, TILT_Y)  # only slanted tracks show them
SLOPES_AGREE = 0.6
_PRIOR = np.array(
    [1e3, 1e3, 1e3, 0.05, 0.05, 0.05]
)  # mm and rad; holds a motion that the tracks leave free
_UNNOTICED = 0.005  # mm: motions are judged against a scatter of at least this
_MOST_STEPS, _SETTLED = 60, 1e-4
_CLEAR = 8.0  # standard deviations of χ²
_FEW_MUONS = 20  # a plane: with fewer, the fitted scatter is too narrow and χ² too large
_HARMFUL, _NOTICEABLE = 0.25, 0.03  # a typical muon's squared displacement, in units of its scatter


@dataclass(frozen=True)
class Alignment:
    """Motions of a sample's planes, with no mean and no trend in z that tracks could not see."""

    motions: np.ndarray  # (X, Y and Z in mm, then the TURN and tilts in rad; plane)
    errors: np.ndarray
    misaligned: bool  # whether the motions are both certain and large enough to matter
    scatter: float  # mm: the widest residual that remains, for a typical muon
    straightened: Sample


@serial_blas
def find_alignment(sample: Sample) -> Alignment:
    """Shifts in x and y and rotations; and heights and tilts if the tracks clearly demand them."""
    trend = 0 if sample.has_slopes else 1  # measured slopes show a shear and a stretch too
    if not has_inclined_tracks(sample):
        return _fit(sample, {X: trend, Y: trend, TURN: trend})[0]
    unseen = {X: trend, Y: trend, Z: trend, TURN: 0}
    unseen |= {} if sample.has_slopes else {TILT_X: 0, TILT_Y: 0}
    alignment, needless = _fit(sample, unseen)
    if needless:
        alignment = _fit(sample, {kind: unseen[kind] for kind in unseen.keys() - needless})[0]
    return alignment


def aligned(scene: Scene, planes: np.ndarray, motions: np.ndarray) -> Scene:
    """The scene with some planes moved further."""
    detector, count = scene.detector, scene.detector.count
    shifts = np.array(detector.shifts or np.zeros((count, 3)))
    rotations = np.array(detector.rotations or np.zeros(count))
    shifts[planes, :2] = turned(shifts[planes, :2].T, motions[TURN]).T
    shifts[planes] += motions[:TURN].T
    rotations[planes] += motions[TURN] / MRAD
    if motions[TILT_X:].any():
        tilts = np.array(detector.tilts or np.zeros((count, 2)))
        tilts[planes] += motions[TILT_X:].T / MRAD
        scene = with_detector(scene, tilts=tuple(map(tuple, tilts.round(4).tolist())))
    return with_detector(
        scene,
        shifts=tuple(map(tuple, shifts.round(5).tolist())),
        rotations=tuple(rotations.round(5).tolist()),
    )


def slope_agreement(sample: Sample) -> np.ndarray:
    """In x and y, from 1 if the tracks above and below always lean alike to −1 if they never do."""
    slopes = np.array([sample.slopes(0), sample.slopes(1)])
    return np.sign(slopes - np.median(slopes, axis=2, keepdims=True)).prod(axis=0).mean(axis=1)


def has_inclined_tracks(sample: Sample) -> bool:
    """Only slopes that both sides agree on reveal heights or a twist. A parallel beam has none."""
    return bool(slope_agreement(sample).min() > SLOPES_AGREE)


def _fit(sample: Sample, unseen: dict[int, int]) -> tuple[Alignment, set[int]]:
    """The alignment, and the subtle kinds of motion that the tracks do not clearly show.

    `unseen` has, for each kind of motion to fit, the degree of the polynomial in z that it hides.
    """
    straight, count, owners = sample.straight, len(sample.planes), sample.owners
    kinds = max(unseen) + 1
    by_plane = np.kron(np.eye(KINDS, kinds), np.eye(count)[:, owners])  # sums a plane's readings
    free = _visible_motions(sample.heights, unseen)
    prior = free.T @ (free / np.repeat(_PRIOR, count)[:, None] ** 2)
    floor = np.maximum(sample.rounding, _UNNOTICED)[:, None] ** 2
    motions, points = np.zeros((KINDS, count)), sample.points
    weights = np.ones(len(sample))
    for _ in range(_MOST_STEPS):
        residuals = straight @ points
        scatter = (residuals * weights) @ residuals.swapaxes(1, 2) / weights.sum()
        scatter = _at_least(scatter, floor)
        precision = straight.T @ np.linalg.inv(scatter) @ straight
        pulls = precision @ points
        previous, weights = weights, (2 * len(owners) - 3) / (1 + (pulls * points).sum(axis=(0, 1)))

        # How x and y of each reading change with each motion of its plane: (axis, motion, muon).
        slopes = replace(sample, points=points).slopes(0)
        levers = np.zeros((2, kinds, len(owners), len(sample)))
        levers[0, X, :count] = levers[1, Y, :count] = 1
        levers[:, Z, :count] = slopes[:, None]
        levers[0, TURN], levers[1, TURN] = -points[1], points[0]
        if kinds > TILT_X:
            levers[:, TILT_X:] = slopes[:, None, None] * points
        scores = (levers * pulls[:, None]).sum(axis=0).reshape(kinds * len(owners), -1) * weights
        gradient = by_plane @ scores.sum(axis=1)
        flat = levers.reshape(2, kinds * len(owners), -1)
        normal = ((flat * weights) @ flat.swapaxes(1, 2) * np.tile(precision, (kinds, kinds))).sum(
            0
        )
        normal = by_plane @ normal @ by_plane.T

        information = free.T @ normal @ free + prior
        step = -np.linalg.solve(information, free.T @ gradient + prior @ free.T @ motions.ravel())
        motions += (free @ step).reshape(KINDS, count)
        points = turned(sample.points, motions[TURN, owners, None])
        rises = motions[Z, :, None] + (motions[TILT_X:, :, None] * points[:, :count]).sum(axis=0)
        points[:, :count] += motions[:Z, :, None] + rises * slopes[:, None]
        change = step @ information @ step / weights.sum() + np.mean((weights / previous - 1) ** 2)
        if change < _SETTLED or abs(motions[Z]).max() > np.ptp(sample.heights) / 2:
            break

    covariance = free @ np.linalg.inv(information) @ free.T

    # The weights yield to the motions too, which leaves the cost flatter than `information` says.
    spread = free.T @ by_plane @ (scores @ scores.T) @ by_plane.T @ free
    yielding = free @ np.linalg.inv(information - 2 * spread / (2 * len(owners) - 3))
    variances = np.maximum((yielding @ spread @ yielding.T).diagonal(), covariance.diagonal())

    def is_clear(first: int, last: int, harm: float) -> bool:
        part = slice(first * count, (last + 1) * count)
        values = motions.ravel()[part]
        inverse = np.linalg.pinv(covariance[part, part], rtol=1e-13, hermitian=True)
        chi2 = values @ inverse @ values / (1 + _FEW_MUONS * count / len(sample))
        is_certain = chi2 > len(values) + _CLEAR * np.sqrt(2 * len(values))
        return bool(is_certain and values @ normal[part, part] @ values > harm * weights.sum())

    alignment = Alignment(
        motions,
        np.sqrt(variances).reshape(KINDS, count),
        is_clear(X, kinds - 1, _HARMFUL),
        float(np.sqrt(np.linalg.eigvalsh(scatter).max())),
        replace(sample, points=points),
    )
    unclear = (group for group in _SUBTLE if not is_clear(group[0], group[-1], _NOTICEABLE))
    return alignment, {kind for group in unclear for kind in group}


def _visible_motions(heights: np.ndarray, unseen: dict[int, int]) -> np.ndarray:
    """An orthonormal basis of the motions that bend a straight track: (kind × plane, motion)."""
    blocks = [
        np.kron(np.eye(KINDS)[kind], contrasts(heights, degree)) for kind, degree in unseen.items()
    ]
    return np.concatenate(blocks).T


def _at_least(scatter: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Rounded or exact hits give many residuals of zero, on which the scatter would collapse."""
    values, vectors = np.linalg.eigh(scatter)
    return (vectors * np.maximum(values, floor)[:, None]) @ vectors.swapaxes(1, 2)
