"""Muons from all a scan's views, and what they say of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import call

import numpy as np

from muonsight.forward.placed import PlacedView, corrections
from muonsight.forward.shifts import Shifts
from muonsight.geometry.poses import Motion
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model
from muonsight.objects.sample import Backdrop, Sample, Verdict
from muonsight.runtime.threads import Team


@dataclass(frozen=True)
class Samples:
    views: tuple[Sample, ...]

    @classmethod
    def of(cls, views: Sequence[PlacedView], is_posed: bool, team: Team) -> "Samples":
        """All the muons, in front of their `Backdrop`."""
        samples = []
        for each in views:
            blocks = Backdrop.of(each.site.stated, is_posed).behind(each.view.blocks)
            samples.append(Sample.of(each, blocks, team))
        return cls(tuple(samples))

    @property
    def main(self) -> Sample:
        return self.views[0]

    @property
    def count(self) -> int:
        return sum(view.count for view in self.views)

    def shifted(self, shifts: Shifts) -> "Samples":
        return Samples(tuple(replace(view, shifts=shifts) for view in self.views))

    def costs(self, model: Model) -> np.ndarray:
        return np.concatenate([view.costs(model) for view in self.views])

    def verdict(self, model: Model, free: Coordinates, inform: bool = False) -> Verdict:
        jobs = [job for view in self.views for job in view.verdicts(model, free, inform)]
        return Verdict.joined(self.main.team.map(call, jobs))

    def rerouted(self, model: Model) -> "Samples":
        return Samples(tuple(view.rerouted(model) for view in self.views))

    def reposed(self, few: "Samples", model: Model) -> "Samples":
        """With each pose corrected, if a `few` of the muons clearly ask for that."""

        def costs(view: Sample, motion: Motion) -> np.ndarray:
            return replace(view, motion=motion).costs(model)

        found = corrections(few.views, costs)
        return Samples(
            tuple(
                replace(view, motion=view.motion.then(found[view.pose]))
                if view.pose in found
                else view
                for view in self.views
            )
        )
