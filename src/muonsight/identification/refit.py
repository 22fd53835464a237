"""Each object's density and faces by maximum likelihood, free of the image's prior."""

import math
from dataclasses import dataclass

import numpy as np

from muonsight.feedback import log, report_progress
from muonsight.identification.object_model import LEEWAY, Body, ObjectModel
from muonsight.identification.objects import FAINTEST, MAX_PIECES, SAME_MATTER, find_pieces
from muonsight.imaging.data_term import DataTerm
from muonsight.imaging.map_method import MapFit
from muonsight.threads import Team, serial_blas

_GAINS = (0.7, 0.5, 0.35)  # one a round; the paths move too, so full steps overshoot
_STEPS = 4  # in a round
_SETTLED = 0.1  # mean square of a step, in standard errors
_GRAZE = 0.25  # voxels
_FACE_SIGMA = 0.7  # voxels: a weak tie to where the image put a face
_SIGNIFICANT = 5.0
_LEAST_CONTRAST = 0.2  # of what the object replaces
_GLOW = 0.06  # of a larger neighbour's density: model errors can make this much beside it
_FAR_APART = 0.15
_SYSTEMATIC = 0.025


@dataclass(frozen=True)
class Measurement:
    """Lengths are in mm from the volume's centre, along x, y and z."""

    low: np.ndarray
    high: np.ndarray
    volume: float
    density: float  # 1/X0 in 1/m
    relative_error: float
    inside: int | None  # the index of the object that encloses it


@serial_blas
def measure_objects(fitted: MapFit, known: np.ndarray) -> list[Measurement]:
    """The significant objects in a fit. `known` is the image of known matter, on the voxels."""
    pieces, rest = find_pieces(fitted.fit.roots**2, fitted.lattice)
    if len(pieces) == MAX_PIECES:
        log.warning(f"Only the {MAX_PIECES} densest pieces of the image were measured.")
    if not pieces:
        return []
    model = ObjectModel(
        pieces, rest if fitted.background is None else rest + fitted.background, fitted.lattice
    )
    with Team() as team:
        data = DataTerm(fitted.store, model.lattice, team, fitted.fit.lag)
        for done, gain in enumerate(_GAINS):
            report_progress("Measuring objects", done, len(_GAINS))
            covariance, sureness, settled = _improve(model, data, gain)
            errors = dict(
                zip(
                    map(id, model.bodies), np.sqrt(np.diag(covariance))[_firsts(model)], strict=True
                )
            )
            before, model.bodies = len(model.bodies), _significant(model, sureness, known)
            if not model.bodies or (settled and len(model.bodies) == before):
                break
    report_progress("Measuring objects", 1, 1)
    return [_measurement(model, body, errors[id(body)], known) for body in model.bodies]


def _firsts(model: ObjectModel) -> np.ndarray:
    """Where each body's numbers start, which is with its density."""
    return np.cumsum([0, *(len(body.numbers) for body in model.bodies[:-1])])


def _improve(
    model: ObjectModel, data: DataTerm, gain: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A few Newton steps with one Hessian, which is the spread of the gradient among the muons.

    Returns the covariance, each density's information with all else held, and whether it settled.
    """
    scores = _scores(model, data, max(4 * sum(len(body.numbers) for body in model.bodies), 64))
    information = (scores - scores.mean(axis=0)).T @ (scores - scores.mean(axis=0))
    for step in range(_STEPS):
        if step:
            scores = _scores(model, data, groups=1)
        covariance, moved = _newton_step(model, scores.sum(axis=0), information, gain)
        if moved < _SETTLED:
            break
    return covariance, np.diag(information)[_firsts(model)], moved < _SETTLED


def _not_grazing(model: ObjectModel, data: DataTerm) -> np.ndarray:
    """What a muon that grazes a face crossed is anyone's guess, yet it would pull the hardest."""
    blocks = np.arange(len(data.store.blocks))
    images = (model.paint(sign * _GRAZE * model.voxel)[0] for sign in (-1, 1))
    least, most = (data.thickness(blocks, np.sqrt(image.clip(0))) for image in images)
    return least > 0.5 * most


def _scores(model: ObjectModel, data: DataTerm, groups: int) -> np.ndarray:
    """The cost's gradient in all the numbers, for each of some independent groups of muons."""
    used, (image, beneath) = _not_grazing(model, data), model.paint()
    derivatives, roots = model.derivatives(beneath), np.sqrt(image.clip(0))
    members = (np.arange(first, len(used), groups) for first in range(min(groups, len(used))))
    gradients = (data.full_gradient(chosen, roots, used[chosen]) for chosen in members)
    return np.array([derivatives @ gradient.ravel() for gradient in gradients], float)


def _newton_step(
    model: ObjectModel, slope: np.ndarray, information: np.ndarray, gain: float
) -> tuple[np.ndarray, float]:
    """Step all numbers. Return their covariance, and the mean squared step in standard errors."""
    numbers = np.concatenate([body.numbers for body in model.bodies])
    starts = np.concatenate([body.start for body in model.bodies])
    firsts = _firsts(model)
    ties = np.full(len(numbers), (_FACE_SIGMA * model.voxel) ** -2)
    ties[firsts] = (3 * starts[firsts]) ** -2.0
    slope = slope + ties * (numbers - starts)
    covariance = np.linalg.inv(information + np.diag(ties))
    step = -covariance @ slope
    longest = np.full(len(numbers), 0.25 * model.voxel)
    longest[firsts] = 0.3 * starts[firsts]
    for body, part, limit in zip(
        model.bodies, np.split(step, firsts[1:]), np.split(longest, firsts[1:]), strict=True
    ):
        body.numbers += gain * part / max(np.abs(part / limit).max(), 1)
        body.numbers[0] = max(body.numbers[0], 0)
        leeway = LEEWAY * model.voxel
        body.numbers[1:] = body.numbers[1:].clip(body.start[1:] - leeway, body.start[1:] + leeway)
        body.faces[..., 1] = np.maximum(body.faces[..., 1], body.faces[..., 0] + 0.1 * model.voxel)
    return covariance, float(-slope @ step) / len(numbers)


def _box(body: Body) -> tuple[np.ndarray, np.ndarray]:
    low, high = body.faces[0, [1, 2, 0]].T
    return low, high


def _volume(body: Body) -> float:
    outline, *cavities = (
        part.mask.mean() * np.ptp(faces, axis=1).prod()
        for part, faces in zip(body.parts, body.faces, strict=True)
    )
    return float(outline - sum(cavities))


def _known_density(model: ObjectModel, body: Body, known: np.ndarray) -> float:
    """The known matter that an object takes the place of; the fit sees only the excess over it."""
    corner = -np.array(known.shape) * model.voxel / 2
    low, high = ((end - corner) / model.voxel for end in _box(body))
    first = np.rint(low).clip(0, np.array(known.shape) - 1).astype(int)
    last = np.maximum(np.rint(high).astype(int), first + 1)
    return float(np.median(known[tuple(map(slice, first, last))]))


def _significant(model: ObjectModel, information: np.ndarray, known: np.ndarray) -> list[Body]:
    kept = []
    for body, under, sureness in zip(
        model.bodies, model.paint()[1], np.sqrt(information), strict=True
    ):
        filling = model.filling(body)
        replaced = float((filling * under).sum() / max(filling.sum(), 1e-9))
        glow = max(
            (
                other.density
                for other in model.bodies
                if _volume(other) > _volume(body) and _touch(body, other, model.voxel)
            ),
            default=0,
        )
        least = max(
            FAINTEST,
            _LEAST_CONTRAST * (replaced + _known_density(model, body, known)),
            _GLOW * glow,
        )
        contrast = body.density - replaced
        is_patch = any(_is_patch(body, other) for other in model.bodies)
        if contrast > least and contrast * sureness > _SIGNIFICANT and not is_patch:
            kept.append(body)
    return kept


def _is_patch(body: Body, other: Body) -> bool:
    """Whether a body is only a slightly denser or fainter part of a larger one."""
    (low, high), (other_low, other_high) = _box(body), _box(other)
    shared = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0) / (high - low)
    faint, dense = sorted((body.density, other.density))
    return bool(
        _volume(other) > _volume(body) and shared.prod() > 0.7 and faint > SAME_MATTER * dense
    )


def _touch(a: Body, b: Body, gap: float) -> bool:
    (low_a, high_a), (low_b, high_b) = _box(a), _box(b)
    return bool(((low_a < high_b + gap) & (low_b < high_a + gap)).all())


def _encloses(outer: Body, inner: Body) -> bool:
    """Whether the inner body's centre is within the outer's outline, and its box within the box."""
    (low, high), (inner_low, inner_high) = outer.faces[0].T, inner.faces[0].T
    mask = outer.parts[0].mask
    cell = (((inner_low + inner_high) / 2 - low) / (high - low) * mask.shape).astype(int)
    return bool((low < inner_low).all() and (inner_high < high).all() and mask[tuple(cell)])


def _measurement(model: ObjectModel, body: Body, error: float, known: np.ndarray) -> Measurement:
    # Where the model suits the hits, the image and the refit agree. Where they are far apart,
    # neither is to be preferred: the answer moves to their middle, and the error spans both.
    gap = float(body.start[0]) - body.density
    doubt = gap**2 / (gap**2 + (_FAR_APART * body.start[0]) ** 2)
    density = body.density + doubt * gap / 2 + _known_density(model, body, known)
    containers = [index for index, other in enumerate(model.bodies) if _encloses(other, body)]
    inside = min(
        containers,
        key=lambda index: np.ptp(model.bodies[index].faces[0], axis=1).prod(),
        default=None,
    )
    relative_error = math.hypot(error / density, gap / 2 / density, _SYSTEMATIC)
    return Measurement(*_box(body), _volume(body), density, relative_error, inside)
