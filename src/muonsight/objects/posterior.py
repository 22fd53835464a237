"""Models drawn from the posterior, so that every error can carry every doubt.

Where muons are plentiful it is a Gaussian about the peak. Where a body's density is loose, which is
to say its height, the fit is repeated along the whole range of densities, and for every other shape
that fits about as well. The draws then follow the evidence for each.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from muonsight.objects import moves
from muonsight.objects.contests import FINAL, Judge, changed, price
from muonsight.objects.coordinates import DENSITY, Coordinates
from muonsight.objects.fitting import Fit, curvature, fit
from muonsight.objects.parts import Model, Part
from muonsight.objects.samples import Samples

DRAWS = 200
_LOOSE = 0.08  # in ln(density): with a larger error, a Gaussian is not trusted
_WEAK = 600.0  # nats: a part that shows by less may be of another shape
_RULED_OUT = 4.5  # nats above the best
_STALLED = 2.0  # nats
_MOST_NODES, _WIDEST_STEP = 6, 0.5  # on each side of the peak; in ln(density)
_HIDDEN = 0.5  # strides: an error this large in a place or size is checked
_BETWEEN = 8  # densities between two nodes


class Posterior(NamedTuple):
    peak: Model
    draws: list[Model]  # each has the peak's parts and layers, in their order


class _Slice(NamedTuple):
    """A Gaussian in all else, at one density."""

    cost: float  # the negative logarithm of its share of the posterior
    model: Model
    free: Coordinates
    spread: np.ndarray  # turns standard normal numbers into a step


def posterior(judge: Judge, model: Model) -> Posterior:
    random = np.random.default_rng(0)
    sample = judge.around(model, model.found, FINAL, whole=True)
    free = Coordinates.of(model, model.parts, judge.doubt, whole=True)
    peak = fit(sample, model, free, FINAL.steps, FINAL.tolerance).model
    covariance = _covariance(sample, peak, free)
    steps = _normals(random, len(free)) @ _root(covariance).T
    draws = [list(free.moved(peak, step).parts) for step in steps]
    for places in _bodies(peak):
        parts, column = [peak.parts[place] for place in places], free.column(places[0], DENSITY)
        rivals = _other_shapes(judge, peak, parts)
        if rivals or covariance[column, column] > _LOOSE**2:
            peak, drawn = _draws_of(judge, peak, parts, rivals, random)
            for draw, own in zip(draws, drawn, strict=True):
                for place, part in zip(places, own, strict=True):
                    draw[place] = part
    return Posterior(peak, [replace(peak, parts=tuple(draw)) for draw in draws])


def _covariance(sample: Samples, model: Model, free: Coordinates) -> np.ndarray:
    """The inverse of the curvature, but no wider in any direction than the cost allows.

    A face that is hidden within another part has no curvature at all, until it comes out.
    """
    strides = free.strides(model)
    values, vectors = np.linalg.eigh(curvature(sample, model, free) * np.outer(strides, strides))
    geometric = free.ties[:, :DENSITY].any(axis=(0, 1)) @ vectors**2 > 0.75
    values[geometric] = values[geometric].clip(1)
    steps = (vectors / np.sqrt(values)).T * strides
    loose = np.flatnonzero((values < _HIDDEN**-2) & geometric)
    here = sample.costs(model).sum() if len(loose) else 0.0
    for step in (steps[number] for number in loose):
        rise = np.mean(
            [sample.costs(free.moved(model, side * step)).sum() - here for side in (-1, 1)]
        )
        step /= np.sqrt(max(rise / 2, 1))
    return steps.T @ steps


def _bodies(model: Model) -> list[list[int]]:
    places: dict[object, list[int]] = {}
    for place, part in enumerate(model.parts):
        if part.density and not part.known:
            places.setdefault(part if part.body is None else part.body, []).append(place)
    return list(places.values())


def _normals(random: np.random.Generator, count: int) -> np.ndarray:
    """In pairs of opposite sign, so that their mean is exact."""
    half = random.standard_normal((DRAWS // 2, count))
    return np.r_[half, -half] / np.sqrt(np.square(half).mean(axis=0))


def _root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))


def _other_shapes(judge: Judge, model: Model, parts: Sequence[Part]) -> list[Part]:
    part = parts[0]
    if len(parts) > 1 or part.wall or part.gain * judge.muons.passing(part) > _WEAK:
        return []
    options = [option for option in moves.reshaped(part) if option[0].kind != part.kind]
    rest = model.swapped([part])
    return [changed(rival, rest)[0] for rival in judge.heats(model, [part], options)]


def _draws_of(
    judge: Judge,
    peak: Model,
    parts: Sequence[Part],
    rivals: Sequence[Part],
    random: np.random.Generator,
) -> tuple[Model, list[list[Part]]]:
    """The model with this body at its likeliest, and draws of its parts."""
    sample, slices = judge.around(peak, [*parts, *rivals], FINAL), list[_Slice]()
    for own in (parts, *([rival] for rival in rivals)):
        model = peak.replaced(parts, own)
        free, fee = Coordinates.of(model, own, judge.doubt), price(own) * judge.inflation(sample)
        top = fit(sample, model, free, FINAL.steps, FINAL.tolerance)
        least = min((each.cost for each in slices), default=np.inf)
        if top.cost + fee < least + _RULED_OUT:
            slices += [each._replace(cost=each.cost + fee) for each in _profile(sample, top, free)]
    costs = np.array([each.cost for each in slices])
    shares = np.cumsum(np.exp(costs.min() - costs))
    drawn = [
        slices[k] for k in np.searchsorted(shares, (np.arange(DRAWS) + 0.5) / DRAWS * shares[-1])
    ]
    draws = [
        free.parts(free.moved(model, spread @ random.standard_normal(len(free))))
        for _, model, free, spread in drawn
    ]
    commonest = Counter(id(each.free) for each in drawn).most_common(1)[0][0]
    own = [each for each in drawn if id(each.free) == commonest]
    return own[len(own) // 2].model, draws


def _profile(sample: Samples, top: Fit, free: Coordinates, restarts: int = 2) -> list[_Slice]:
    """Slices whose shares add up to about the peak's, however wide it is."""
    column = free.column(free.places[0], DENSITY)
    covariance = _covariance(sample, top.model, free)
    valley = covariance[column] / covariance[column, column]
    spread = _root(covariance - np.outer(valley, covariance[column]))
    step = min(1.3 * covariance[column, column] ** 0.5, _WIDEST_STEP)
    nodes = {0: top}
    for side in (-1, 1):
        for node in range(side, side * (_MOST_NODES + 1), side):
            start = free.moved(nodes[node - side].model, side * step * valley)
            nodes[node] = fit(sample, start, free, 4, FINAL.tolerance, held=column)
            if nodes[node].cost > min(each.cost for each in nodes.values()) + _RULED_OUT:
                break
    best = min(nodes.values(), key=lambda each: each.cost)
    if restarts and best.cost < top.cost - _STALLED:
        # The peak had stalled. What this node gained in shape would count for its density.
        top = fit(sample, best.model, free, FINAL.steps, FINAL.tolerance)
        return _profile(sample, top, free, restarts - 1)
    known = sorted(nodes)
    places = np.arange(known[0], known[-1], 1 / _BETWEEN)
    costs = np.interp(places, known, [nodes[node].cost for node in known])
    costs += np.log(np.exp(costs.min() - costs).sum())
    return [
        _Slice(
            cost,
            free.moved(nodes[round(place)].model, (place - round(place)) * step * valley),
            free,
            spread,
        )
        for place, cost in zip(places, costs, strict=True)
    ]
