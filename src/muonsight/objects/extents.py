"""What shows of each layer of a model, and what lies around it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from muonsight.objects.parts import FAINTEST, Model, Part
from muonsight.physics.constants import MM_PER_M

_ENCLOSED = 0.8  # share of a layer that must lie in something, to be inside it
_WHOLE = 0.98  # share of a surface that must show, for its bounds to stand
_ENDS = (0.02, 0.98)  # quantiles, which pass over the slivers where two faces nearly meet
_SKIN = 0.5  # mm: how far beyond a surface to look


class Extent(NamedTuple):
    volume: float
    bounds: np.ndarray


def extents(model: Model) -> list[Extent]:
    """Of each layer, less what later parts take. A void counts only where it replaces matter."""
    found = []
    for place, part in enumerate(model.parts):
        later = [other for other in model.parts[place + 1 :] if not part.known and other.near(part)]
        around = None if part.density else Model(model.parts[:place])
        inner = part.layers[-1]
        if part.wall:
            middle = replace(part, half_size=part.half_size - np.divide(part.walls, 2))
            share = _shown(middle.surface, later, around).mean() if later else 1.0
            found.append(Extent(share * (part.volume - inner.volume), part.bounds))
        whole = not later and not around
        found.append(Extent(inner.volume, inner.bounds) if whole else _rest(inner, later, around))
    return found


def _shown(points: np.ndarray, later: Sequence[Part], around: Model | None) -> np.ndarray:
    shown = around.density_at(points) >= FAINTEST if around else np.ones(len(points), bool)
    for other in later:
        shown &= ~other.contains(points)
    return shown


def _rest(layer: Part, later: Sequence[Part], around: Model | None) -> Extent:
    """Its bounds move in as far as the points that show are from all of its points."""
    seen, bounds = layer.points[_shown(layer.points, later, around)], layer.bounds
    if len(seen) and _shown(layer.surface, later, around).mean() < _WHOLE:
        low, high = np.quantile(seen, _ENDS, axis=0) - np.quantile(layer.points, _ENDS, axis=0)
        bounds = bounds + np.array([low.clip(min=0), high.clip(max=0)])
    return Extent(layer.volume * len(seen) / len(layer.points), bounds)


def hosts(layers: Sequence[Part], number: int) -> list[int]:
    """The earlier layers that hold one, from the innermost outwards."""
    points = layers[number].points
    return [k for k in reversed(range(number)) if layers[k].contains(points).mean() > _ENCLOSED]


def replaces_matter(layers: Sequence[Part], number: int) -> bool:
    before = Model(tuple(layers[:number]))
    return bool((before.density_at(layers[number].points) >= FAINTEST).any())


def is_cavity(layers: Sequence[Part], number: int) -> bool:
    """A void that is no mere notch. What is missing from a known object counts, wherever it was."""
    void, before = layers[number], Model(tuple(layers[:number]))
    known = Model(tuple(part for part in before.parts if part.known))
    shell = replace(void, half_size=void.half_size + _SKIN).surface
    return bool(
        np.mean(before.density_at(shell) >= FAINTEST) > _ENCLOSED
        or known.density_at(void.points).sum() > 0.5 * before.density_at(void.points).sum()
    )


def own_share(layers: Sequence[Part], number: int, sheets: float) -> float:
    """Of the radiation lengths on an upright path through a layer, what holds it, and `sheets`."""
    part, around = layers[number], [layers[k] for k in reversed(hosts(layers, number))]
    bottom, top = [*around, part][0].bounds[:, 2]
    line = np.c_[np.tile(part.center[:2], (2001, 1)), np.linspace(bottom, top, 2001)]
    inside = part.contains(line)
    own = part.density * max(inside.sum(), 1)
    others = Model(tuple(around)).density_at(line[~inside]).sum()
    return float(own / (own + others + sheets * MM_PER_M * len(line) / (top - bottom)))
