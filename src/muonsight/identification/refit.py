"""Each object's density and faces by maximum likelihood, free of the image's prior."""

import math
from dataclasses import dataclass

import numpy as np

from muonsight.identification.bodies import Body
from muonsight.identification.object_model import LEEWAY, ObjectModel
from muonsight.identification.objects import FAINTEST, MAX_PIECES, SAME_MATTER, find_pieces
from muonsight.imaging.data_term import DataTerm
from muonsight.imaging.map.method import MapFit
from muonsight.runtime.feedback import log, report_progress
from muonsight.runtime.threads import Team, serial_blas

_GAINS = (0.7, 0.5, 0.35)  # one a round; the paths move too, so full steps overshoot
_STEPS = 4  # in a round
_SETTLED = 0.1  # mean square of a step, in standard errors
_GRAZE = 0.25  # voxels
_FACE_SIGMA = 0.7  # voxels: a weak tie to where the image put a face
_SIGNIFICANT = 5.0
_LEAST_CONTRAST = 0.2  # of what the object replaces
_GLOW = 0.06  # of a larger neighbour's density: model errors can make this much beside it
_MOSTLY = 0.7  # share of its box by which a body lies within another
_FAR_APART = 0.15  # between the densities of the image and of the refit
_SYSTEMATIC = 0.025  # the error of the model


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
            settled = _improve(model, data, gain)
            before, model.bodies = len(model.bodies), _significant(model, known)
            if not model.bodies or (settled and len(model.bodies) == before):
                break
    report_progress("Measuring objects", 1, 1)
    return [_measurement(model, body, known) for body in model.bodies]


def _improve(model: ObjectModel, data: DataTerm, gain: float) -> bool:
    """A few Newton steps with one Hessian, which is the spread of the gradient among the muons.

    Sets each body's errors, and returns whether the steps settled.
    """
    scores = _scores(model, data, max(4 * sum(len(body.numbers) for body in model.bodies), 64))
    information = (scores - scores.mean(axis=0)).T @ (scores - scores.mean(axis=0))
    for step in range(_STEPS):
        if step:
            scores = _scores(model, data, groups=1)
        covariance, moved = _newton_step(model, scores.sum(axis=0), information, gain)
        if moved < _SETTLED:
            break
    for body, first in zip(model.bodies, model.firsts, strict=True):
        body.error = math.sqrt(covariance[first, first])
        body.error_alone = 1 / math.sqrt(information[first, first] + 1e-30)
    return moved < _SETTLED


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
    firsts = model.firsts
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


def _known_density(model: ObjectModel, body: Body, known: np.ndarray) -> float:
    """The known matter that an object takes the place of; the fit sees only the excess over it."""
    corner = -np.array(known.shape) * model.voxel / 2
    low, high = (body.bounds - corner) / model.voxel
    first = np.rint(low).clip(0, np.array(known.shape) - 1).astype(int)
    last = np.maximum(np.rint(high).astype(int), first + 1)
    return float(np.median(known[tuple(map(slice, first, last))]))


def _significant(model: ObjectModel, known: np.ndarray) -> list[Body]:
    kept, volumes = [], {body: body.volume for body in model.bodies}
    for body, under in zip(model.bodies, model.paint()[1], strict=True):
        filling = model.filling(body)
        replaced = float((filling * under).sum() / max(filling.sum(), 1e-9))
        larger = [other for other in model.bodies if volumes[other] > volumes[body]]
        least = max(
            FAINTEST,
            _SIGNIFICANT * body.error_alone,
            _LEAST_CONTRAST * (replaced + _known_density(model, body, known)),
            *(_GLOW * each.density for each in larger if body.overlap(each).min() > -model.voxel),
        )
        if body.density - replaced > least and not any(_is_patch(body, each) for each in larger):
            kept.append(body)
    return kept


def _is_patch(body: Body, larger: Body) -> bool:
    """Whether a body is only a slightly denser or fainter part of a larger one."""
    shared = body.overlap(larger).clip(0) / np.ptp(body.bounds, axis=0)
    faint, dense = sorted((body.density, larger.density))
    return bool(shared.prod() > _MOSTLY and faint > SAME_MATTER * dense)


def _measurement(model: ObjectModel, body: Body, known: np.ndarray) -> Measurement:
    # Where the model suits the hits, the image and the refit agree. Where they are far apart,
    # neither is to be preferred: the answer moves to their middle, and the error spans both.
    gap = float(body.start[0]) - body.density
    doubt = gap**2 / (gap**2 + (_FAR_APART * body.start[0]) ** 2)
    density = body.density + doubt * gap / 2 + _known_density(model, body, known)
    relative_error = math.hypot(body.error / density, gap / 2 / density, _SYSTEMATIC)
    containers = {
        index: np.ptp(other.bounds, axis=0).prod()
        for index, other in enumerate(model.bodies)
        if other.encloses(body)
    }
    inside = min(containers, key=containers.__getitem__, default=None)
    low, high = body.bounds
    return Measurement(low, high, body.volume, density, relative_error, inside)
