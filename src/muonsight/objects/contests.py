"""Choosing between models by the gain in likelihood, on no more muons than the choice needs."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.forward.placed import CLEAR_GAIN
from muonsight.forward.shifts import CENTRAL, PENTAGON, TRIANGLE, Shifts
from muonsight.forward.site import SHEET, Site
from muonsight.forward.site_fit import SITE_MUONS, SiteFit, fit_site
from muonsight.objects.coordinates import Coordinates, free_numbers
from muonsight.objects.fitting import Fit, fit
from muonsight.objects.parts import Model, Part
from muonsight.objects.pools import Pools, Want
from muonsight.objects.samples import Samples
from muonsight.physics.electrons import electron_error
from muonsight.runtime.threads import Team

# Occam's factors, in nats: for a surface anywhere in the volume, and for each fitted number.
_SURFACE_PRICE, _NUMBER_PRICE = 6.0, 2.0
# No muon counts for more than the odds against the mixture's rarest node.
MOST_FROM_ONE = 7.0
# So many muons measure a path's scattering as well as the model describes it. With more, a gain
# may be the model's own error, and prices rise with them.
_TRUSTED_MUONS = {False: 60_000, True: 15_000}  # by whether momentum is measured
_EVERYWHERE = 0.005  # nats for each muon, that strips and tails can make a wide part seem to gain
_FAINT = 0.05  # nats for each muon, by which what is everywhere is taken to show
_MOST_MOVES = 3  # times that a fit may outrun the muons that were picked for it
_FIRST_HEAT, _FINALISTS = 10, 3  # steps, and options
_HOPELESS = 8.0  # nats behind after the rough fits


class Effort(NamedTuple):
    """For each part, enough muons to show it by `gain` nats, within limits."""

    gain: float
    fewest: int
    most: int
    shifts: Shifts
    steps: int
    tolerance: float


ROUGH = Effort(400, 3_000, 25_000, CENTRAL, 25, 0.5)
CAREFUL = Effort(2_000, 12_000, 60_000, TRIANGLE, 15, 0.3)
FINAL = Effort(np.inf, 0, 120_000, PENTAGON, 14, 0.2)


def price(parts: Collection[Part]) -> float:
    keys = {
        key if isinstance(key, tuple) else (part, key)
        for part in parts
        for key in free_numbers(part).values()
    }
    return _SURFACE_PRICE * sum(len(part.layers) for part in parts) + _NUMBER_PRICE * len(keys)


def gain_of(before: np.ndarray, after: np.ndarray) -> float:
    """From each muon's cost."""
    return float((before - after).clip(-MOST_FROM_ONE, MOST_FROM_ONE).sum())


def margin_of(part: Part) -> float:
    return 6 + 0.3 * float(part.half_size.min())


def changed(model: Model, base: Model) -> list[Part]:
    return [part for part in model.parts if part not in base.parts]


class Outcome(NamedTuple):
    model: Model
    parts: list[Part]  # the challengers, as fitted
    lead: float  # nats by which they win, after prices


@dataclass
class Judge:
    muons: Pools
    sites: list[Site]  # one for each view
    doubt: float  # see `Coordinates`
    spending: list[int] = field(default_factory=list)  # paths times steps, in each of its fits

    @property
    def site(self) -> Site:
        return self.sites[0]

    @property
    def team(self) -> Team:
        return self.muons.main.team

    def around(
        self, model: Model, parts: Collection[Part], effort: Effort, whole: bool = False
    ) -> Samples:
        """Muons near the parts, and with `whole`, some from everywhere."""

        def enough(gain: float) -> float:
            return float(
                np.clip(effort.gain / np.clip(gain, 1e-6, 1e3), effort.fewest, effort.most)
            )

        wants = [Want(enough(part.gain), part, margin_of(part)) for part in parts]
        return self.muons.picked(wants + [Want(enough(_FAINT))] * whole, model, effort.shifts)

    def fit(
        self,
        sample: Samples,
        model: Model,
        parts: Collection[Part],
        effort: Effort,
        whole: bool = False,
    ) -> Fit:
        free = Coordinates.of(model, parts, self.doubt, whole)
        self.spending.append(sample.count * len(effort.shifts.weights) * effort.steps)
        return fit(sample, model, free, effort.steps, effort.tolerance)

    def settle(
        self, model: Model, parts: Collection[Part], effort: Effort, whole: bool = False
    ) -> Model:
        """Fit some parts, and pick their muons anew for as long as they move far."""
        places = [place for place, part in enumerate(model.parts) if part in parts]
        for _ in range(_MOST_MOVES if places or whole else 0):
            before = [model.parts[place] for place in places]
            found = [part for part in before if not part.known]
            sample = self.around(model, found, effort, whole)
            model = self.fit(sample, model, before, effort, whole).model
            moves = (
                abs(model.parts[place].bounds - part.bounds).max() / margin_of(part)
                for place, part in zip(places, before, strict=True)
            )
            if max(moves, default=0) < 1:
                break
        return model

    def site_fit(self, model: Model, number: int = 0) -> SiteFit:
        """Of one view's site."""
        sample = Pools((self.muons.views[number],)).picked([Want(SITE_MUONS)], model, CENTRAL).main
        sums = sample.sums(model, sample.solids_of(model), slice(None))[0][:, 0].copy()
        site = replace(self.sites[number], noise=model.noise)
        return fit_site(site, sample.blocks, sums, model.lag, team=self.team)

    def refit_sites(self, model: Model) -> Model:
        self.sites = [self.site_fit(model, number).site for number in range(len(self.sites))]
        pairs = zip(self.muons.views, self.sites, strict=True)
        self.muons = Pools(tuple(pool.with_rig(site.rig) for pool, site in pairs))
        return replace(model, noise=self.site.noise)

    def with_needed_poses(self, model: Model) -> Model:
        """With the poses as they were given, unless their corrections clearly gain."""
        sample, effort = self.around(model, model.parts, CAREFUL), CAREFUL._replace(steps=25)
        kept, plain = (
            self.fit(sample, each, each.parts, effort, whole=True)
            for each in (model, replace(model, poses=()))
        )
        is_needed = gain_of(plain.costs, kept.costs) > CLEAR_GAIN * len(model.poses)
        return (kept if is_needed else plain).model

    @property
    def _roughness(self) -> float:
        """The factor on what the model's own errors can seem to gain, where there are electrons."""
        return 1 + (electron_error(self.site.electrons) / MODEL_ERROR) ** 2

    def inflation(self, sample: Samples) -> float:
        return 1 + self._roughness * sample.count / _TRUSTED_MUONS[sample.main.rig.mixture.exact]

    def weighed(self, model: Model, part: Part, effort: Effort = ROUGH) -> tuple[Part, float]:
        """A part with its `gain`, and its lead over nothing at all, with the others held."""
        sample = self.around(model, [part], effort)
        gain = gain_of(sample.costs(model.swapped([part])), sample.costs(model))
        lead = gain - price([part]) * self.inflation(sample)
        return replace(part, gain=gain / sample.count), lead

    def contest(
        self, model: Model, old: Sequence[Part], options: Sequence[Sequence[Part]]
    ) -> Outcome | None:
        """Try each option in place of the `old` parts. Those with any hope are judged with care."""
        rest, rivals = model.swapped(old), self.heats(model, old, options)
        if not rivals:
            return None
        rivals[0] = self.settle(rivals[0], changed(rivals[0], rest), ROUGH._replace(steps=8))
        sample = self.around(rivals[0], [*old, *changed(rivals[0], rest)], CAREFUL)
        before, outcomes = self.fit(sample, model, old, CAREFUL), []
        for rival in rivals:
            new = changed(rival, rest)
            after, fee = self.fit(sample, rival, new, CAREFUL), price(new) - price(old)
            lead = gain_of(before.costs, after.costs) - fee * self.inflation(sample)
            outcomes.append(Outcome(after.model, changed(after.model, rest), lead))
        return max(outcomes, key=lambda outcome: outcome.lead)

    def heats(
        self, model: Model, old: Sequence[Part], options: Sequence[Sequence[Part]]
    ) -> list[Model]:
        """The best option of each kind, roughly fitted, if it is near the best of all."""
        rest = model.swapped(old)
        sample = self.around(model, list(chain(old, options[0], *options[-2:])), ROUGH)
        inflation = self.inflation(sample)

        def heat(rival: Model, steps: int) -> tuple[float, Model]:
            parts = changed(rival, rest)
            fitted = self.fit(sample, rival, parts, ROUGH._replace(steps=steps))
            return fitted.cost + price(parts) * inflation, fitted.model

        kinds: dict[Hashable, list[Model]] = {}
        for option in options:
            kind = tuple((*part.kind, not part.wall, not part.fill) for part in option)
            kinds.setdefault(kind, []).append(rest.swapped((), option))
        contested = [rival for rivals in kinds.values() if len(rivals) > 1 for rival in rivals]
        standing, *firsts = self.team.map(partial(heat, steps=_FIRST_HEAT), [model, *contested])
        results = dict(zip(contested, firsts, strict=True))
        winners = [
            min(map(results.__getitem__, rivals), key=itemgetter(0))[1] if rivals[1:] else rivals[0]
            for rivals in kinds.values()
        ]
        ranked = sorted(self.team.map(partial(heat, steps=ROUGH.steps), winners), key=itemgetter(0))
        best = min(standing[0], ranked[0][0])
        hopeful: list[Model] = []
        for score, rival in ranked:
            # What has done better standing level need not be tried again at a tilt.
            levelled = [(part.shape, True) for part in changed(rival, rest)]
            is_tilted = not all(part.level for part in changed(rival, rest))
            beaten = any(
                [part.kind for part in changed(other, rest)] == levelled for other in hopeful
            )
            if score < best + _HOPELESS * inflation and not (is_tilted and beaten):
                hopeful.append(rival)
        return hopeful[:_FINALISTS]

    def likeliest(
        self, model: Model, part: Part, options: Sequence[Part], near: Part
    ) -> np.ndarray:
        """The chance of each option in place of a part, as they are, from the muons `near`."""
        sample = self.around(model, [near], FINAL)
        costs = np.array([sample.costs(model.replaced([part], [each])).sum() for each in options])
        chances = np.exp(costs.min() - costs)
        return chances / chances.sum()

    def dissolved(self, model: Model, part: Part, regardless: bool) -> Model:
        """The model with haze in place of a wide part, if that fits about as well."""
        main = self.muons.main
        top, bottom = main.gap
        heights = np.linspace(bottom, top, 200)
        densities = Model((main.seen(part),)).density_at(np.outer(heights, [0, 0, 1]))
        haze = list(model.haze)
        for side, (near, far) in enumerate(main.rooms):
            own = densities * ((heights > 0) == (side == 0)) * (top - bottom) / len(heights) / SHEET
            old, old_height = haze[1 + side], main.sheets(model)[side, 1]
            haze[1 + side] = old + own.sum()
            height = (old * old_height + own @ heights) / haze[1 + side]
            share = np.clip((height - near) / (far - near or 1), 0.05, 0.95)
            haze[3 + side] = share / (1 - share)
        rival = replace(model.swapped([part]), haze=tuple(haze))
        sample, effort = self.around(model, [part], CAREFUL, whole=True), CAREFUL._replace(steps=8)
        kept = self.fit(sample, model, [part], effort, whole=True)
        without = self.fit(sample, rival, [], effort, whole=True)
        fee = price([part]) * self.inflation(sample) + _EVERYWHERE * self._roughness * sample.count
        pays = gain_of(without.costs, kept.costs) > fee
        return model if pays and not regardless else without.model

    def simplified(
        self, model: Model, parts: Sequence[Part], options: Sequence[Sequence[Part]]
    ) -> Model:
        """The model with a plainer option in place of parts, unless they earn a part's price."""
        if not options:
            return model
        sample, effort = self.around(model, parts, CAREFUL), CAREFUL._replace(steps=30)
        kept = self.fit(sample, model, parts, CAREFUL)
        fee = min(price([part]) for part in parts) * self.inflation(sample)
        for option in options:
            plainer = self.fit(sample, model.replaced(parts, option), option, effort)
            if gain_of(plainer.costs, kept.costs) < fee:
                return plainer.model
        return model
