"""The muons of all a scan's views, and what they say of one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from muonsight.forward.known import known_solids
from muonsight.forward.placed import PlacedView, corrections
from muonsight.forward.routes import curve_routes
from muonsight.forward.shifts import Shifts
from muonsight.forward.view import put_behind
from muonsight.geometry.poses import Motion
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model, Part
from muonsight.objects.sample import Sample, Verdict
from muonsight.rig.samples import PARALLEL
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES


@dataclass(frozen=True)
class Samples:
    """Muons are numbered by their lanes, on through the views."""

    views: tuple[Sample, ...]

    @classmethod
    def of(cls, views: Sequence[PlacedView], is_posed: bool, team: Team) -> "Samples":
        """It takes over the muons. Known objects leave their background, to be parts of a model.

        Only those stay in it that are `fixed` while the others are posed.
        """
        samples = []
        for each in views:
            scene, blocks, rig = each.site.stated, each.view.blocks, each.site.rig
            fixed = [solid for solid in scene.known_objects if is_posed and solid.fixed]
            put_behind(blocks, scene, known_solids(scene, fixed))
            top, bottom = np.subtract(scene.gap, scene.region.center[2])
            own = Sample(blocks, curve_routes(blocks), each.view.count, rig, (top, bottom), team)
            samples.append(replace(own, motion=each.motion, pose=each.pose))
        return cls(tuple(samples))

    @property
    def main(self) -> Sample:
        return self.views[0]

    @property
    def count(self) -> int:
        return sum(view.count for view in self.views)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each view's first number, and then the count of all lanes."""
        return LANES * np.cumsum([0, *(len(view.blocks) for view in self.views)])

    @property
    def numbers(self) -> np.ndarray:
        return self._joined([np.arange(view.count) for view in self.views])

    def _joined(self, numbers: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [own + start for own, start in zip(numbers, self.starts, strict=False)]
        )

    @property
    def blur(self) -> float:
        return self.main.blur

    @property
    def parallel(self) -> bool:
        """Whether the muons all come from one direction, and so see no edge from two sides."""
        ways = np.array([view.motion.turn[2] for view in self.views])
        is_one_way = np.linalg.norm(np.cross(ways, ways[0]), axis=1).max() < PARALLEL
        return bool(is_one_way and self.main.count > LANES and self.main.slant < PARALLEL)

    @property
    def face_errors(self) -> np.ndarray:
        """How well the paths can place a face across x, y and z. Depths are read from the side."""
        precisions = [
            np.array([1, 1, np.clip(view.slant, PARALLEL, 1) ** 2])
            @ view.motion.turn**2
            / view.blur**2
            for view in self.views
        ]
        return np.average(precisions, 0, [view.count for view in self.views]) ** -0.5

    def shifted(self, shifts: Shifts) -> "Samples":
        return Samples(tuple(replace(view, shifts=shifts) for view in self.views))

    def costs(self, model: Model) -> np.ndarray:
        return np.concatenate([view.costs(model) for view in self.views])

    def verdict(self, model: Model, free: Coordinates, inform: bool = False) -> Verdict:
        return Verdict.joined([view.verdict(model, free, inform) for view in self.views])

    def rerouted(self, model: Model) -> "Samples":
        return Samples(tuple(view.rerouted(model) for view in self.views))

    def passing(self, part: Part, margin: float) -> np.ndarray:
        return self._joined([view.passing(part, margin) for view in self.views])

    def picked(self, numbers: np.ndarray, model: Model, shifts: Shifts) -> "Samples":
        """By rising `numbers`. Views that have none of them are left out."""
        groups = np.split(numbers, np.searchsorted(numbers, self.starts[1:-1]))
        return Samples(
            tuple(
                view.picked(own - start, model, shifts)
                for view, own, start in zip(self.views, groups, self.starts, strict=False)
                if len(own)
            )
        )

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
