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

X, Y, Z, TURN = range(4)
SLOPES_AGREE = 0.6
_PRIOR = np.array([1e3, 1e3, 1e3, 0.05])  # mm and rad; holds a motion that the tracks leave free
_UNNOTICED = 0.005  # mm: motions are judged against a scatter of at least this
_MOST_STEPS, _SETTLED = 60, 1e-4
_CLEAR = 8.0  # standard deviations of χ²
_FEW_MUONS = 20  # a plane: with fewer, the fitted scatter is too narrow and χ² too large
_HARMFUL = 0.25  # a typical muon's squared displacement, in units of its scatter


@dataclass(frozen=True)
class Alignment:
    """Motions of a sample's planes, with no mean and no trend in z that tracks could not see."""

    motions: np.ndarray  # (X, Y, Z in mm or TURN in rad; plane)
    errors: np.ndarray
    misaligned: bool  # whether the motions are both certain and large enough to matter
    scatter: float  # mm: the widest residual that remains, for a typical muon
    straightened: Sample


@serial_blas
def find_alignment(sample: Sample) -> Alignment:
    """Shifts in x and y and rotations; and shifts in z only if the tracks clearly demand them."""
    trend = 0 if sample.has_slopes else 1  # measured slopes show a shear and a stretch too
    if not has_inclined_tracks(sample):
        return _fit(sample, {X: trend, Y: trend, TURN: trend})[0]
    alignment, heights_matter = _fit(sample, {X: trend, Y: trend, Z: trend, TURN: 0})
    return alignment if heights_matter else _fit(sample, {X: trend, Y: trend, TURN: 0})[0]


def aligned(scene: Scene, planes: np.ndarray, motions: np.ndarray) -> Scene:
    """The scene with some planes moved further."""
    detector, count = scene.detector, len(scene.detector.planes)
    shifts = np.array(detector.shifts or np.zeros((count, 3)))
    rotations = np.array(detector.rotations or np.zeros(count))
    shifts[planes, :2] = turned(shifts[planes, :2].T, motions[TURN]).T
    shifts[planes] += motions[:TURN].T
    rotations[planes] += motions[TURN] / MRAD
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


def _fit(sample: Sample, unseen: dict[int, int]) -> tuple[Alignment, bool]:
    """The alignment, and whether its shifts in z alone would count as misalignment.

    `unseen` has, for each kind of motion to fit, the degree of the polynomial in z that it hides.
    """
    straight, count, owners = sample.straight, len(sample.planes), sample.owners
    by_plane = np.kron(np.eye(4), np.eye(count)[:, owners])  # sums over each plane's readings
    free = _visible_motions(sample.heights, unseen)
    prior = free.T @ (free / np.repeat(_PRIOR, count)[:, None] ** 2)
    floor = np.maximum(sample.rounding, _UNNOTICED)[:, None] ** 2
    motions, points = np.zeros((4, count)), sample.points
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
        levers = np.zeros((2, 4, len(owners), len(sample)))
        levers[0, X, :count] = levers[1, Y, :count] = 1
        levers[:, Z, :count] = slopes[:, None]
        levers[0, TURN], levers[1, TURN] = -points[1], points[0]
        scores = (levers * pulls[:, None]).sum(axis=0).reshape(4 * len(owners), -1) * weights
        gradient = by_plane @ scores.sum(axis=1)
        flat = levers.reshape(2, 4 * len(owners), -1)
        normal = ((flat * weights) @ flat.swapaxes(1, 2) * np.tile(precision, (4, 4))).sum(0)
        normal = by_plane @ normal @ by_plane.T

        information = free.T @ normal @ free + prior
        step = -np.linalg.solve(information, free.T @ gradient + prior @ free.T @ motions.ravel())
        motions += (free @ step).reshape(4, count)
        points = turned(sample.points, motions[TURN, owners, None])
        points[:, :count] += motions[:Z, :, None] + motions[Z, :, None] * slopes[:, None]
        change = step @ information @ step / weights.sum() + np.mean((weights / previous - 1) ** 2)
        if change < _SETTLED or abs(motions[Z]).max() > np.ptp(sample.heights) / 2:
            break

    covariance = free @ np.linalg.inv(information) @ free.T

    # The weights yield to the motions too, which leaves the cost flatter than `information` says.
    spread = free.T @ by_plane @ (scores @ scores.T) @ by_plane.T @ free
    yielding = free @ np.linalg.inv(information - 2 * spread / (2 * len(owners) - 3))
    variances = np.maximum((yielding @ spread @ yielding.T).diagonal(), covariance.diagonal())

    def matters(part: slice) -> bool:
        values = motions.ravel()[part]
        inverse = np.linalg.pinv(covariance[part, part], rtol=1e-13, hermitian=True)
        chi2, freedom = values @ inverse @ values, len(values)
        chi2 /= 1 + _FEW_MUONS * count / len(sample)
        harm = values @ normal[part, part] @ values / weights.sum()
        return bool(chi2 > freedom + _CLEAR * np.sqrt(2 * freedom) and harm > _HARMFUL)

    alignment = Alignment(
        motions,
        np.sqrt(variances).reshape(4, count),
        matters(slice(None)),
        float(np.sqrt(np.linalg.eigvalsh(scatter).max())),
        replace(sample, points=points),
    )
    return alignment, matters(slice(Z * count, TURN * count))


def _visible_motions(heights: np.ndarray, unseen: dict[int, int]) -> np.ndarray:
    """An orthonormal basis of the motions that bend a straight track: (kind × plane, motion)."""
    blocks = [
        np.kron(np.eye(4)[kind], contrasts(heights, degree)) for kind, degree in unseen.items()
    ]
    return np.concatenate(blocks).T


def _at_least(scatter: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Rounded or exact hits give many residuals of zero, on which the scatter would collapse."""
    values, vectors = np.linalg.eigh(scatter)
    return (vectors * np.maximum(values, floor)[:, None]) @ vectors.swapaxes(1, 2)
