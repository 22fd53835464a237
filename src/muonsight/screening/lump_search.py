"""`screen` on one scan: is there a lump of heavy metal among goods that nobody declared?

Light goods are a smooth image. Each dense place is then weighed twice, as a lump and as a block of
steel. The statistic is the Bayes factor for one lump anywhere in the volume, against ordinary
goods.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from muonsight.forward.site import Site
from muonsight.forward.sums import SUMS
from muonsight.objects.naming import COMMON_MATERIALS, KG, mass_length
from muonsight.physics.constants import MM_PER_M
from muonsight.runtime.threads import Team
from muonsight.scene.volume import Volume
from muonsight.screening.boxes import Box, weigh_boxes
from muonsight.screening.goods import Goods, site_of
from muonsight.screening.limits import (
    RULED_OUT,
    limit_kg,
    longer_by,
    unseen_share,
    worst_place,
)
from muonsight.screening.muons import Muons
from muonsight.screening.places import Place, likely_places
from muonsight.screening.verdicts import (
    ALARM,
    CLEAR,
    INCONCLUSIVE,
    Decision,
    Evidence,
    Finding,
    p_value,
    rounded,
)

_BLOCKS_A_M3, _FEWEST_BLOCKS = 3.0, 2.0  # of solid steel, expected in ordinary goods
_ROUNDS, _PLACES_A_M3 = 2, 12
_FIRST_STEPS = 12  # of the image against which places are looked for
_DENSE = 12.0  # nats, from which a place is kept out of the final image
_OPEN = -8.0  # nats: a place that is so far from being a lump is not weighed again


@dataclass(frozen=True)
class Spot:
    place: Place
    lump: Box
    block: Box
    ordinary: float  # ln of the evidence for a block or nothing

    def log_odds(self, room: float) -> float:
        """For a lump here, if there is one somewhere in so many mm³."""
        return self.lump.evidence - math.log(room) - self.ordinary

    @property
    def mass(self) -> float:
        part = self.lump.part
        per_gram = mass_length(np.log([part.density]), 0.1, COMMON_MATERIALS)[0]
        return part.density * part.volume * per_gram / KG


def spots_in(muons: Muons, places: list[Place], volume: Volume) -> tuple[list[Spot], Muons]:
    """Each place weighed among the others, and the muons with the likelier box of each."""
    room, half = math.prod(volume.size), np.divide(volume.size, 2)
    blocks_a_mm3 = max(_BLOCKS_A_M3 / MM_PER_M**3, _FEWEST_BLOCKS / room)
    spots, added, waiting = list[Spot](), list[np.ndarray](), list(places)

    def weighed(place: Place, muons: Muons) -> tuple[Spot, np.ndarray]:
        lump, block = weigh_boxes(muons, place.center, place.side, half)
        spot = Spot(place, lump, block, np.logaddexp(0, block.evidence + math.log(blocks_a_mm3)))
        best = lump if spot.log_odds(room) > 0 else block
        stands = max(spot.ordinary, spot.ordinary + spot.log_odds(room)) > 1
        return spot, best.sums(muons) if stands else np.zeros_like(muons.sums)

    for round_ in range(_ROUNDS):
        if round_:
            waiting = likely_places(muons, volume)[0]
        for place in waiting[: math.ceil(_PLACES_A_M3 * max(room / MM_PER_M**3, 0.5))]:
            spot, sums = weighed(place, muons)
            spots, added, muons = [*spots, spot], [*added, sums], muons.plus(sums)
    for number, spot in enumerate(spots[:-1]):
        crossed = added[number]["zeroth"] > 0
        shared = any((later["zeroth"][crossed] > 0).any() for later in added[number + 1 :])
        if shared and spot.log_odds(room) > _OPEN:
            muons = muons.plus(added[number], -1)
            spots[number], added[number] = weighed(spot.place, muons)
            muons = muons.plus(added[number])
    return spots, muons


def explained(
    blocks: np.ndarray, site: Site, team: Team
) -> tuple[list[Spot], Muons, np.ndarray, Site]:
    scene = site.stated
    muons = Muons(blocks, np.zeros(len(blocks), SUMS), site.rig)
    goods = Goods(scene, int(muons.real.sum()), team)
    goods.fit(muons, _FIRST_STEPS)
    site = site_of(site, goods.on(muons))
    muons = goods.on(replace(muons, rig=site.rig))
    muons = muons.picked(np.flatnonzero(_near(muons, scene.region)))
    places, gains = likely_places(muons, scene.region)
    # The image must not take up any of the dense matter, so it is not shown the muons through that.
    clear = muons.real.copy()
    for place in (each for each in places if each.gain > _DENSE):
        clear &= ~muons.within(place.center, 0.6 * place.side + 10)
    if clear.any():
        goods = Goods(scene, int(muons.real.sum()), team)
        goods.fit(muons.picked(np.flatnonzero(clear)))
    spots, muons = spots_in(goods.on(muons), places, scene.region)
    return spots, muons, gains, site


def _near(muons: Muons, volume: Volume) -> np.ndarray:
    half = np.divide(volume.size, 2)
    ends = np.array([muons.at(side * half[2]) for side in (-1, 1)])
    reach = half[:2, None, None] + volume.voxel
    near = ((ends.max(axis=0) > -reach) & (ends.min(axis=0) < reach)).all(axis=0)
    return near if near.any() else muons.real


def screen_scan(
    blocks: np.ndarray, site: Site, false_alarm: float, mass: float, team: Team
) -> Decision:
    volume = site.stated.region
    spots, muons, gains, site = explained(blocks, site, team)
    room = math.prod(volume.size)
    spots.sort(key=lambda spot: -spot.log_odds(room))
    chance = p_value(logsumexp([-50, *(spot.log_odds(room) for spot in spots)]))
    findings = [
        Finding(
            tuple((spot.lump.part.center + volume.center).round(1).tolist()),
            "more",
            rounded(spot.lump.part.volume ** (1 / 3)),
            rounded(spot.mass),
            p_value(spot.log_odds(room)),
        )
        for spot in spots
        if spot.log_odds(room) > 0
    ]
    doubt = worst_place(muons, volume, mass)
    limit, longer = limit_kg(muons, volume, mass, doubt), longer_by(doubt)
    # What was taken for steel may still be a lump.
    for spot in spots:
        if limit and spot.log_odds((2 * spot.place.side) ** 3) > RULED_OUT:
            limit = max(limit, spot.mass * math.exp(2 * spot.lump.mass_error))
    verdict = ALARM if chance <= false_alarm else CLEAR if limit and limit <= mass else INCONCLUSIVE
    return Decision(
        verdict,
        chance,
        limit and rounded(limit),
        [] if verdict == CLEAR else findings,
        round(unseen_share(muons, volume), 3),
        rounded(longer) if verdict == INCONCLUSIVE else None,
        int(muons.real.sum()),
        {"electrons": rounded(site.electrons)},
        evidence=Evidence.of(gains.clip(0)),
    )
