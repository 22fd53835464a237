"""What the scene declares can vouch for the site's spectrum, unless the muons contradict it.

Slower muons make all matter seem denser by one factor. Known objects show that factor, and so do
the kinks in planes whose matter is stated.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from muonsight.objects.contests import Judge
from muonsight.objects.parts import Model, Part
from muonsight.objects.posterior import Posterior
from muonsight.physics.constants import MM_PER_M

PLANES = "the planes"
# How well 1/X0 is known from a drawing, in its logarithm. Planes have frames and boards.
_ELEMENT, _COMPOUND, _PLANES = 0.05, 0.1, 0.15
_AGREES, _CONTRADICTS = 2.5, 3.5  # standard deviations
_HELPS = 0.8  # a witness must leave less than this share of the error
_REPLACED = 0.6  # of a known object, by fitted solids


class Witness(NamedTuple):
    name: str
    excess: float  # ln(1/X0), as seen over as declared
    error: float


@dataclass(frozen=True)
class Testimony:
    excess: float  # in ln(1/X0), by which all matter seems too dense
    error: float
    heard: tuple[str, ...]  # the witnesses that narrowed it
    contradicted: tuple[Witness, ...]


def testimony(judge: Judge, posterior: Posterior, names: dict[int, str], error: float) -> Testimony:
    """`names` are those of the declared objects, by their place. `error` is the scene's own."""
    peak, bodies = posterior.peak, dict[int | None, list[int]]()
    for place in names:
        bodies.setdefault(peak.parts[place].body, []).append(place)
    witnesses, contradicted = [], []
    for place, name in names.items():
        if (ratio := _replaced(peak, place)) is not None:
            contradicted.append(Witness(name, ratio, 0.0))
    for places in bodies.values():
        part, own = peak.parts[places[0]], [names[place] for place in places]
        if part.known and not part.known.is_gas and not {w.name for w in contradicted} & set(own):
            logs = np.log([draw.parts[places[0]].density for draw in posterior.draws])
            witnesses.append(_known(_listed(own), part, logs, judge.doubt))
    contradicted += [
        w for w in witnesses if abs(w.excess) > _CONTRADICTS * math.hypot(w.error, error)
    ]
    if error and judge.site.reads_kinks and not judge.site.stated.detector.matter.is_gas:
        excess, own_error = judge.site_fit(peak).planes
        witnesses.append(Witness(PLANES, excess, math.hypot(own_error, _PLANES)))

    excess, heard = 0.0, []
    for witness in sorted(witnesses, key=lambda each: each.error):
        total = math.hypot(witness.error, error)
        if abs(witness.excess - excess) < _AGREES * total and witness.error < _HELPS * total:
            excess += (witness.excess - excess) * (error / total) ** 2
            error *= witness.error / total
            heard.append(witness.name)
    return Testimony(excess, error, tuple(heard), tuple(contradicted))


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"


def _known(name: str, part: Part, logs: np.ndarray, prior: float) -> Witness:
    """The draws of its density have had a `prior` of that width, which is taken out again."""
    assert part.known
    precision = max(logs.var() ** -1 - prior**-2, 1e-6)
    excess = logs.mean() - math.log(MM_PER_M / part.known.radiation_length)
    own = _ELEMENT if len(part.known.composition) == 1 else _COMPOUND
    return Witness(name, excess / logs.var() / precision, math.hypot(precision**-0.5, own))


def _replaced(model: Model, place: int) -> float | None:
    """ln(1/X0), as fitted over as declared, if other matter fills most of a known part."""
    points, later = model.parts[place].points, model.parts[place + 1 :]
    for other in later:
        points = points[~other.contains(points)] if other.known else points
    taken = np.any([np.zeros(len(points), bool), *(p.contains(points) for p in later)], axis=0)
    if taken.sum() <= _REPLACED * len(points) or not len(points):
        return None
    matter = model.parts[place].known
    assert matter
    return math.log(max(model.density_at(points).mean() * matter.radiation_length / MM_PER_M, 1e-3))


def corrected(posterior: Posterior, excess: float) -> Posterior:
    """With the densities that the site's own spectrum gives."""

    def thinned(model: Model) -> Model:
        factor = math.exp(-excess)
        parts = (replace(p, density=p.density * factor, fill=p.fill * factor) for p in model.parts)
        return replace(model, parts=tuple(parts))

    return Posterior(thinned(posterior.peak), list(map(thinned, posterior.draws)))
