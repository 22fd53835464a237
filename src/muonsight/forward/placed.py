"""A view with its site and its place, and refining a place that a pose gave roughly."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.site import Site
from muonsight.forward.view import View, muons_in, view_of
from muonsight.geometry.poses import Motion, small_motion
from muonsight.rig.run import Run

POSE_ERRORS = np.repeat([6.0, math.radians(3)], 3)  # mm and rad: the prior on a pose that is given
_UNITS, _FARTHEST = 4 * POSE_ERRORS, np.ones(6)
CLEAR_GAIN = 10.0  # nats: with less, the muons do not object to that pose


@dataclass(frozen=True)
class PlacedView:
    view: View
    site: Site
    motion: Motion  # as in `Viewpoint`
    pose: int

    @classmethod
    def of(cls, run: Run, most: int | None = None) -> "PlacedView":
        site = Site.of_run(run)
        return cls(view_of(run, site.rig, most), site, run.motion, run.pose)

    @classmethod
    def of_blocks(cls, run: Run, site: Site, blocks: np.ndarray) -> "PlacedView":
        return cls(View(blocks, muons_in(blocks), site.rig), site, run.motion, run.pose)

    def at(self, site: Site) -> "PlacedView":
        return replace(self, site=site, view=replace(self.view, rig=site.rig))


class Placed(Protocol):
    @property
    def motion(self) -> Motion: ...
    @property
    def pose(self) -> int: ...


Each = TypeVar("Each", bound=Placed)


def corrections(
    views: Sequence[Each], costs: Callable[[Each, Motion], np.ndarray]
) -> dict[int, Motion]:
    """What should follow the motions of each pose but the first, which fixes the contents' frame.

    `costs` are those of a view's muons, if that had some other motion.
    """
    found = {}
    for pose in {view.pose for view in views} - {0}:
        if correction := _correction([view for view in views if view.pose == pose], costs):
            found[pose] = correction
    return found


def _correction(views: Sequence[Each], costs: Callable[[Each, Motion], np.ndarray]) -> Motion:
    def total(point: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [costs(view, view.motion.then(small_motion(point * _UNITS))) for view in views]
        )

    prior = Prior(np.zeros(6), POSE_ERRORS / _UNITS, -_FARTHEST, _FARTHEST)
    point = most_probable(total, prior.centres, prior, edges=True)[0]
    is_clear = (total(prior.centres) - total(point)).sum() > CLEAR_GAIN
    return small_motion(point * _UNITS) if is_clear else Motion()
