"""The check of a fit: do the muons look as the fitted model says that they should?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from muonsight.forward import solids
from muonsight.forward.agreement import Agreement, agreement
from muonsight.forward.replicas import redrawn
from muonsight.forward.routes import straight_routes
from muonsight.objects.contests import FINAL, Judge
from muonsight.objects.parts import Model, Part
from muonsight.objects.residuals import Excess
from muonsight.objects.sample import Sample, carried
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.electrons import error_by_electrons

_REPLICAS = 4
_MUONS = FINAL._replace(most=25_000)
_UNEXPLAINED = 7.5  # standard deviations of an excess that no solid took up
_NOTABLE = 0.03  # of the matter in the parts that it touches


@dataclass(frozen=True)
class Check:
    through: dict[Part, Agreement]  # for the muons aimed through each part
    beside: Agreement | None
    unexplained: Excess | None
    doubts: dict[Part, float]  # to add to the error of each ln(1/X0)
    unfit: set[Part]  # those that must not be named


def check_fit(judge: Judge, model: Model, left: Excess | None) -> Check:
    """`left` is the strongest excess that the search could do nothing with."""
    sample, random = judge.around(model, model.found, _MUONS, whole=True), np.random.default_rng(0)
    angles, masks = (
        np.concatenate([find(view) for view in sample.views], axis=1)
        for find in (partial(_angles, model, random), partial(_aimed, model))
    )
    seen, replicas, aimed = angles[0], angles[1:], dict(zip(model.found, masks, strict=True))
    noise = float(np.sqrt(model.noise * np.median(sample.main.blocks["noise_0"])))
    clear = ~masks.any(axis=0)
    beside = agreement(seen[clear], replicas[:, clear], noise)
    through = {
        part: found
        for part, mask in aimed.items()
        if (found := agreement(seen[mask], replicas[:, mask], noise))
    }

    faults = [each for each in (beside, *through.values()) if each and each.fault]
    is_cut = any(each.cut for each in faults)
    faulty = {part for part in model.found if is_cut or (part in through and through[part].fault)}
    unfit = {part for part in faulty if is_cut or through[part].spoils_name}
    worst = max((each.spread for each in faults), default=0.0)
    doubts = {part: through[part].spread if part in through else worst for part in faulty}
    if beside and beside.fault:
        for part in through.keys() - faulty:
            share = (np.median(seen[clear]) / np.median(seen[aimed[part]])) ** 2
            doubts[part] = beside.spread * min(float(share), 1)
    for part in model.found if judge.site.electrons else ():
        lengths = model.density_at(part.points).mean() * part.volume ** (1 / 3) / MM_PER_M
        own = error_by_electrons(judge.site.electrons, lengths, noise) if part.density else 0.0
        doubts[part] = float(np.hypot(doubts.get(part, 0), own))
    touched = _unexplained(left, model.found) if left else None
    for part, share in (touched or {}).items():
        doubts[part] = float(np.hypot(doubts.get(part, 0), share))
    return Check(through, beside, None if touched is None else left, doubts, unfit)


def _angles(model: Model, random: np.random.Generator, sample: Sample) -> np.ndarray:
    """Those that were seen, and then those of each replica."""
    sums = sample.sums(model, sample.solids_of(model), slice(None))[0]
    rig, every = sample.rig._replace(noise=np.float32(model.noise)), np.arange(len(sums))
    weights, scans = sample.shifts.weights.astype(float), [sample.blocks]
    for _ in range(_REPLICAS):
        shift = random.choice(len(weights), len(every), p=weights / weights.sum())
        scans.append(redrawn(sample.blocks, rig, model.lag, sums[every, shift], random))
    return np.sqrt([blocks["seen_0"].ravel()[: sample.count] for blocks in scans])


def _aimed(model: Model, sample: Sample) -> np.ndarray:
    """Through each part. The muons are picked by their incoming tracks alone, as replicas are."""
    routes, aimed = straight_routes(sample.blocks), np.empty((len(model.found), sample.count), bool)
    for part, mask in zip(model.found, aimed, strict=True):
        alone = sample.solids_of(replace(model, parts=(replace(part, walls=(), density=1.0),)))
        mask[:] = solids.forward(routes, alone)["zeroth"].ravel()[: sample.count] > 0
    return aimed


def _unexplained(excess: Excess, parts: Sequence[Part]) -> dict[Part, float] | None:
    """Its matter as a share of that of each part in its way. None if it does not count."""
    patch = excess.motion.inverse(excess.points)
    low, high = patch.min(axis=0) - excess.cell, patch.max(axis=0) + excess.cell
    bounds = {part: carried(part, excess.motion.inverse).bounds for part in parts if part.density}
    touched = [p for p, b in bounds.items() if (np.maximum(low - b[1], b[0] - high)[:2] < 0).all()]
    matter = abs(excess.lengths) * MM_PER_M * len(excess.points) * excess.cell**2
    amounts = {part: part.density * (part.volume - _inner(part)) for part in touched}
    if excess.significance < _UNEXPLAINED or matter < _NOTABLE * min(amounts.values(), default=0):
        return None
    return {part: min(matter / sum(amounts.values()), 1.0) for part in touched}


def _inner(part: Part) -> float:
    return sum(layer.volume * (1 - layer.density / part.density) for layer in part.layers[1:])
