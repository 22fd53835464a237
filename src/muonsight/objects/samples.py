"""Muons from all a scan's views, and what they say of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import call

import numpy as np

from muonsight.forward.placed import CLEAR_GAIN, POSE_ERRORS, PlacedView
from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.shifts import Shifts
from muonsight.geometry.poses import Motion, small_motion
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model
from muonsight.objects.sample import Backdrop, Sample, Verdict
from muonsight.runtime.threads import Team

_POSE_UNITS = 4 * POSE_ERRORS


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
        """With each pose but the first corrected, if a `few` of the muons clearly ask for that."""
        views = self.views
        for pose in {view.pose for view in views} - {0}:
            own = Samples(tuple(view for view in few.views if view.pose == pose))
            if correction := own._correction(model):
                views = tuple(
                    _moved(view, correction) if view.pose == pose else view for view in views
                )
        return Samples(views)

    def _correction(self, model: Model) -> Motion:
        def costs(point: np.ndarray) -> np.ndarray:
            motion = small_motion(point * _POSE_UNITS)
            return Samples(tuple(_moved(view, motion) for view in self.views)).costs(model)

        prior = Prior(np.zeros(6), POSE_ERRORS / _POSE_UNITS, -np.ones(6), np.ones(6))
        point = most_probable(costs, prior.centres, prior, edges=True)[0]
        is_clear = (costs(prior.centres) - costs(point)).sum() > CLEAR_GAIN
        return small_motion(point * _POSE_UNITS) if is_clear else Motion()


def _moved(view: Sample, motion: Motion) -> Sample:
    return replace(view, motion=view.motion.then(motion))
