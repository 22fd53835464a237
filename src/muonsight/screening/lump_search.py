"""`screen` on one scan: is there a lump of heavy metal among goods that nobody declared?

Light goods are a smooth image. Each dense place is then weighed twice, as a lump and as a block of
steel. The statistic is the Bayes factor for one lump anywhere in the volume, against ordinary
goods.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import logsumexp

from muonsight.forward.placed import PlacedView
from muonsight.forward.site import Site
from muonsight.forward.sums import SUMS
from muonsight.objects.naming import COMMON_MATERIALS, KG, mass_length
from muonsight.physics.constants import MM_PER_M
from muonsight.runtime.threads import Team
from muonsight.scene.model import Scene
from muonsight.scene.volume import Volume
from muonsight.screening.boxes import Box, weigh_boxes
from muonsight.screening.goods import Goods, site_of
from muonsight.screening.limits import (
    DISPLACED,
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
    upright,
)

_BLOCKS_A_M3, _FEWEST_BLOCKS = 3.0, 2.0  # of solid steel, expected in ordinary goods
_PLACES_A_M3 = 12
_GROWN, _MOST_GROWTH = 1.35, 3  # a box that outgrows its place so far is weighed in a larger one
_FIRST_STEPS = 12  # of the image against which places are looked for
_DENSE = 12.0  # nats, from which a place is kept out of the final image


@dataclass(frozen=True)
class Spot:
    place: Place
    lump: Box
    best: Box  # that, or the block if it is likelier
    ordinary: float  # ln of the evidence for a block or nothing

    def log_odds(self, room: float) -> float:
        """For a lump here, if there is one somewhere in so many mm³."""
        return self.lump.evidence - math.log(room) - self.ordinary

    @property
    def found(self) -> Place:
        """Where it turned out to be."""
        part = self.best.part
        return Place(part.center, 2 * float(part.half_size[:2].prod() ** 0.5), self.place.gain)

    @property
    def mass(self) -> float:
        part = self.lump.part
        per_gram = mass_length(np.log([part.density]), 0.1, COMMON_MATERIALS)[0]
        return part.density * part.volume * per_gram / KG


class _Load:
    """Light goods, and boxes at the dense places. `muons` have all of that on their paths."""

    def __init__(self, blocks: np.ndarray, site: Site, team: Team) -> None:
        self.scene, self.volume, self.team = site.stated, site.stated.region, team
        muons = Muons(blocks, np.zeros(len(blocks), SUMS), site.rig)
        goods = Goods(self.scene, int(muons.real.sum()), team)
        goods.fit(muons, _FIRST_STEPS)
        self.site = site_of(site, goods.on(muons))
        muons = goods.on(replace(muons, rig=self.site.rig))
        self.muons = muons.picked(np.flatnonzero(_near(muons, self.volume)))
        self.room, self.spots, self.added = (
            math.prod(self.volume.size),
            list[Spot](),
            list[np.ndarray](),
        )

    def explain(self) -> np.ndarray:
        """Gives the first map of gains. Each box is weighed last among all the others."""
        places, gains = likely_places(self.muons, self.volume)
        dense = [place for place in places if place.gain > _DENSE]
        self._refit_goods([self.muons.within(each.center, 0.6 * each.side + 10) for each in dense])
        self._add(dense, fresh=True)
        self._refit_goods([_through(self.muons, spot) for spot in self.spots if self.stands(spot)])
        for number, spot in enumerate(self.spots):
            self.muons = self.muons.plus(self.added[number], -1)
            self.spots[number], self.added[number] = self._weigh(spot.found)
        self._add(likely_places(self.muons, self.volume)[0])
        return gains

    def _refit_goods(self, dense: list[np.ndarray]) -> None:
        """The image must take up no dense matter, so it is not shown the muons through that."""
        clear = np.flatnonzero(self.muons.real & ~np.any([~self.muons.real, *dense], axis=0))
        if len(clear):
            goods = Goods(self.scene, int(self.muons.real.sum()), self.team)
            goods.fit(self.muons.picked(clear))
            self.muons = reduce(Muons.plus, self.added, goods.on(self.muons))

    def _add(self, places: list[Place], fresh: bool = False) -> None:
        """If the places are `fresh`, any within an earlier box was only a piece of that."""
        for place in places[: math.ceil(_PLACES_A_M3 * max(self.room / MM_PER_M**3, 0.5))]:
            boxes = (spot.best.part for spot in self.spots if self.stands(spot))
            if fresh and any(box.contains(place.center[None])[0] for box in boxes):
                continue
            spot, sums = self._weigh(place)
            for _ in range(_MOST_GROWTH):
                if not self.stands(spot) or spot.found.side < _GROWN * spot.place.side:
                    break
                self.muons = self.muons.plus(sums, -1)
                spot, sums = self._weigh(spot.found)
            self.spots.append(spot)
            self.added.append(sums)

    def _weigh(self, place: Place) -> tuple[Spot, np.ndarray]:
        """It adds the likelier box to the muons' paths, if that is likelier than none."""
        lump, block = weigh_boxes(
            self.muons, place.center, place.side, np.divide(self.volume.size, 2)
        )
        blocks_a_mm3 = max(_BLOCKS_A_M3 / MM_PER_M**3, _FEWEST_BLOCKS / self.room)
        ordinary = np.logaddexp(0, block.evidence + math.log(blocks_a_mm3))
        best = lump if lump.evidence - math.log(self.room) > ordinary else block
        spot = Spot(place, lump, best, ordinary)
        sums = best.sums(self.muons) if self.stands(spot) else np.zeros_like(self.muons.sums)
        self.muons = self.muons.plus(sums)
        return spot, sums

    def heaviest_doubt(self) -> float:
        """What was taken for steel may still be a lump, and one inside steel has displaced some."""
        masses = [0.0]
        for spot in self.spots:
            if spot.log_odds((2 * spot.place.side) ** 3) > RULED_OUT:
                others = (s.best.part for s in self.spots if s is not spot and self.stands(s))
                inside = any(box.contains(spot.lump.part.center[None])[0] for box in others)
                most = spot.mass * math.exp(2 * spot.lump.mass_error)
                masses.append(most * (DISPLACED if inside else 1))
        return max(masses)

    def stands(self, spot: Spot) -> bool:
        return spot.ordinary + max(spot.log_odds(self.room), 0) > 1


def _through(muons: Muons, spot: Spot) -> np.ndarray:
    """Whether each muon crosses its box, or nearly does."""
    part = spot.best.part
    return (
        replace(spot.best, part=replace(part, half_size=part.half_size * 1.1 + 15)).sums(muons)[
            "zeroth"
        ]
        > 0
    )


def _near(muons: Muons, volume: Volume) -> np.ndarray:
    half = np.divide(volume.size, 2)
    ends = np.array([muons.at(side * half[2]) for side in (-1, 1)])
    reach = half[:2, None, None] + volume.voxel
    near = ((ends.max(axis=0) > -reach) & (ends.min(axis=0) < reach)).all(axis=0)
    return near if near.any() else muons.real


def screen_scan(
    views: Sequence[PlacedView], scene: Scene, false_alarm: float, mass: float, team: Team
) -> Decision:
    """Each view is searched alone, and a mean of Bayes factors is one too.

    What is ruled out, and what is unseen, are by the main view.
    """
    loads = [_Load(each.view.blocks, each.site, team) for each in views]
    gains, *_ = [load.explain() for load in loads]
    counts = np.array([load.muons.real.sum() for load in loads])
    every = [
        (spot.log_odds(load.room) + math.log(count / counts.sum()), spot, each.motion)
        for load, count, each in zip(loads, counts, views, strict=True)
        for spot in load.spots
    ]
    chance, findings = p_value(logsumexp([-50, *(odds for odds, _, _ in every)])), list[Finding]()
    for odds, spot, motion in sorted(every, key=lambda entry: -entry[0]):
        center = motion(spot.lump.part.center) + scene.region.center
        side = rounded(spot.lump.part.volume ** (1 / 3))
        if odds > 0 and all(math.dist(center, other.center) > side for other in findings):
            place = tuple(center.round(1).tolist())
            findings.append(Finding(place, "more", side, rounded(spot.mass), p_value(odds)))
    muons, volume = loads[0].muons, loads[0].volume
    doubt = worst_place(muons, volume, mass)
    limit, longer = limit_kg(muons, volume, mass, doubt), longer_by(doubt)
    limit = limit and max(limit, *(load.heaviest_doubt() for load in loads))
    verdict = ALARM if chance <= false_alarm else CLEAR if limit and limit <= mass else INCONCLUSIVE
    return Decision(
        verdict,
        chance,
        limit and rounded(limit),
        [] if verdict == CLEAR else findings,
        round(unseen_share(muons, volume), 3),
        rounded(longer) if verdict == INCONCLUSIVE else None,
        int(counts.sum()),
        {"electrons": rounded(loads[0].site.electrons)},
        evidence=Evidence.of(upright(gains.clip(0), volume, views[0].motion, scene.region)),
    )
