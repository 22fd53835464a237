"""Is one declared object lighter or denser than its drawing says, as when it is missing?

Its own shape is the best window to look through. The muons' scores for every object's density come
from one pass. What the objects of one material have in common is set aside, and so is a smooth
trend among them, which the model's own errors make in thick matter.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from muonsight.objects.coordinates import DENSITY, Coordinates
from muonsight.objects.parts import Model
from muonsight.objects.samples import Samples

MOST_OBJECTS = 256  # those with the most matter
# As shares of an object's density: the width of the prior on a change, and on a harmless one.
_CHANGE, _HARMLESS, _SHARED = 0.8, 0.05, 0.2
_TREND = 0.3  # over the half size of the largest


class Suspects(NamedTuple):
    places: np.ndarray  # in the model
    odds: np.ndarray  # ln of the Bayes factor, times the prior's share
    change: np.ndarray  # relative


def suspects(muons: Samples, model: Model, model_error: float) -> Suspects | None:
    """`model_error` is that of a path's scattering, as far as it differs from place to place."""
    solid = [k for k, part in enumerate(model.parts) if part.known and not part.known.is_gas]
    solid.sort(key=lambda k: -model.parts[k].volume * model.parts[k].density)
    places = np.sort(np.array(solid[:MOST_OBJECTS], int))
    if len(places) < 2:  # one alone cannot be told from the spectrum
        return None
    bodies = np.array([model.parts[k].body for k in places])
    apart = replace(model, parts=tuple(replace(p, body=k) for k, p in enumerate(model.parts)))
    free = Coordinates.of(apart, [apart.parts[k] for k in places], doubt=1.0)
    columns = [free.column(k, DENSITY) for k in places]
    _, gradient, information = muons.verdict(apart, free, inform=True)
    assert information is not None
    scores, information = -gradient[columns], information[np.ix_(columns, columns)]

    centers = np.array([model.parts[k].center for k in places])
    reach = max(float(model.parts[k].half_size.max()) for k in places)
    trends = (centers - centers.mean(axis=0)) / reach
    shared = _SHARED**2 * (1 + np.equal.outer(bodies, bodies)) + _TREND**2 * trends @ trends.T
    flexibility = np.eye(len(places)) + information @ shared
    precisions = np.linalg.solve(flexibility, information).diagonal().clip(1e-9)
    change = np.linalg.solve(flexibility, scores) / precisions
    paths = information.sum(axis=1) / information.diagonal().clip(1e-9)  # over the object's share
    variance = 1 / precisions + (model_error * paths) ** 2 + _HARMLESS**2
    share = _CHANGE**2 / (_CHANGE**2 + variance)
    odds = (change**2 / variance * share + np.log1p(-share)) / 2
    return Suspects(places, odds - math.log(len(places)), change)
