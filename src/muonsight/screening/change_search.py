"""`verify` on one scan: where is there more or less matter than there should be?

The statistic is the Bayes factor for one change anywhere: in one of the `windows`, or in the whole
of one of the `declared_objects`. Each kind has half of the prior.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from muonsight.forward.placed import PlacedView
from muonsight.objects.extents import extents
from muonsight.objects.naming import COMMON_MATERIALS, KG, mass_length
from muonsight.objects.parts import Model, Part, known_parts
from muonsight.physics.constants import MM3_PER_CM3
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.screening.amounts import fit_change
from muonsight.screening.comparison import Comparison, Scores, Standard
from muonsight.screening.declared_objects import Suspects
from muonsight.screening.limits import limit_kg, longer_by, unseen_share, worst_place
from muonsight.screening.verdicts import (
    ALARM,
    CLEAR,
    INCONCLUSIVE,
    Decision,
    Evidence,
    Finding,
    p_value,
    rounded,
    upright,
)
from muonsight.screening.windows import Window, Windows

_RIVAL = math.log(20)  # an object that is less likely than the best by more is not named
_MOSTLY = 0.6  # of an object's density
_EMPTY = 1e-3  # the share of its density that stands for a missing object
_MOST_FINDINGS, _LISTED = 12, 0.5  # the last is a p-value
_FOR_LIMIT, _FIRST_MASS = 400_000, 10.0  # muons; kg


def _findings(
    compared: Comparison, standard: Standard, scene: Scene
) -> tuple[list[Finding], float, Evidence, Comparison]:
    """With the p-value, and the comparison that allows for the whole objects among them."""
    main, findings = compared.scores[0], list[Finding]()
    windows = Windows(main, standard)
    maps = windows.maps(compared)
    whole = compared.suspects.odds if compared.suspects else np.empty(0)
    share = -math.log(2) * bool(len(whole))
    chance = p_value(logsumexp([*whole, logsumexp(maps.odds)]) + share)
    signed = (maps.odds + math.log(maps.odds.size)).clip(0) * np.sign(maps.change)
    cells = np.take_along_axis(signed, abs(signed).argmax(axis=0)[None], 0)[0]
    evidence = Evidence.of(upright(cells, main.volume, main.motion, scene.region))
    while len(findings) < _MOST_FINDINGS:
        window, found = windows.best(maps), compared.suspects
        odds = max(window.odds, logsumexp(found.odds) if found else -np.inf)
        if (own := p_value(odds + share)) > _LISTED:
            break
        if found and compared.changed and _is_whole(found, window, main, scene):
            findings.append(_whole_object(scene, found, own))
            best = found.odds.argmax()
            compared = compared.changed(found.places[best], max(1 + found.change[best], _EMPTY))
        else:
            place = main.motion(window.center)
            host, center = float(standard.density_at(place[None])[0]), place + scene.region.center
            box = fit_change(
                compared.scores[0].muons, window.center, window.side, window.lengths, host
            )
            findings.append(_finding(scene, center, box, window.lengths > 0, host, own))
            reach = windows.take(
                window.center, max(window.side, 2 * float(box.half_size[:2].max()))
            )
            scores, earlier = (
                [each.without(place, reach) for each in scans]
                for scans in (compared.scores, compared.reference)
            )
            # What it adds to the scores of whole objects is not known, so those say no more.
            compared = replace(compared, scores=scores, reference=earlier, suspects=None)
        maps = windows.maps(compared)
    return sorted(findings, key=lambda finding: finding.p_value), chance, evidence, compared


def _is_whole(found: Suspects, window: Window, main: Scores, scene: Scene) -> bool:
    """Whether the best object is the better account. A window in it may show only a piece of it."""
    best, place = found.odds.argmax(), main.motion(window.center) + scene.region.center
    is_in_it = scene.known_objects[found.places[best]].contains(place[None], scene.region.voxel)[0]
    is_mostly = abs(found.change[best]) > _MOSTLY and found.change[best] * window.lengths > 0
    return logsumexp(found.odds) > (
        min(window.odds, _RIVAL) if is_in_it and is_mostly else window.odds
    )


def _whole_object(scene: Scene, found: Suspects, chance: float) -> Finding:
    order = np.argsort(-found.odds)
    near = order[found.odds[order] > found.odds.max() - _RIVAL]
    solid, *rivals = (scene.known_objects[place] for place in found.places[near])
    change = max(float(found.change[order[0]]), -1)
    volume = extents(Model(known_parts(scene)))[found.places[order[0]]].volume
    return Finding(
        solid.center,
        "more" if change > 0 else "less",
        rounded(2 * float(solid.half_size.min())),
        rounded(abs(change) * volume * solid.matter.density / MM3_PER_CM3 / 1000),
        chance,
        _name_of(solid),
        tuple(map(_name_of, rivals)),
    )


def _name_of(solid: Solid) -> str:
    return solid.name or f"the {solid.shape} of {solid.material}"


def _finding(
    scene: Scene, center: np.ndarray, box: Part, is_more: bool, density: float, chance: float
) -> Finding:
    """What is missing is weighed as the declared matter, and what is added by its density."""
    side = box.volume ** (1 / 3)
    host = _host(scene, center, side / 2)
    if host and not is_more:
        per_gram = host.matter.radiation_length * host.matter.density / 10
    else:
        logs = np.log([max(density + is_more * box.density, 1)])
        per_gram = mass_length(logs, 0.5, COMMON_MATERIALS)[0]
    return Finding(
        tuple(center.round(1).tolist()),
        "more" if is_more else "less",
        rounded(side),
        rounded(box.density * box.volume * per_gram / KG),
        chance,
        _name_of(host) if host else None,
    )


def _host(scene: Scene, center: np.ndarray, reach: float) -> Solid | None:
    """The last declared object, of those that are no gas, to hold a point or else to be near it."""
    for margin in (0, reach):
        for solid in reversed(scene.known_objects):
            if solid.contains(center[None], margin)[0]:
                if not solid.matter.is_gas:
                    return solid
                if not margin:
                    break
    return None


def verify_scan(
    views: Sequence[PlacedView],
    standard: Standard,
    declared: Scene,
    false_alarm: float,
    mass: float | None,
) -> Decision:
    """What is ruled out, and what is unseen, are by the main view alone."""
    volume, compared = views[0].site.stated.region, standard.compare(views)
    findings, chance, evidence, compared = _findings(compared, standard, declared)
    muons = compared.scores[0].muons
    muons = muons.picked(np.flatnonzero(muons.real)[:_FOR_LIMIT])
    doubt = worst_place(muons, volume, mass or _FIRST_MASS)
    limit = limit_kg(muons, volume, mass or _FIRST_MASS, doubt)
    is_enough = limit is not None and limit <= (mass or math.inf)
    verdict = ALARM if chance <= false_alarm else CLEAR if is_enough else INCONCLUSIVE
    scale = compared.site.stated.source.momentum_scale * compared.spectrum
    return Decision(
        verdict,
        chance,
        limit and rounded(limit),
        [] if verdict == CLEAR else findings,
        round(unseen_share(muons, volume), 3),
        rounded(longer_by(doubt)) if verdict == INCONCLUSIVE else None,
        sum(each.view.count for each in views),
        compared.fitted
        | {"momentum_scale": rounded(scale), "electrons": rounded(compared.site.electrons)},
        evidence=evidence,
    )
