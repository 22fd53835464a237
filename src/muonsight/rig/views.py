"""A scan on any rig, in one pose or several, as runs of level rigs."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from muonsight.geometry.poses import Motion
from muonsight.hits.layouts.layout import Layout
from muonsight.hits.reading import HitsLike, input_files, label_of
from muonsight.hits.remarks import Remarks
from muonsight.hits.table import Tally
from muonsight.rig.mixing import check_one_pose
from muonsight.rig.run import Reading, Run
from muonsight.rig.samples import first_hits
from muonsight.rig.spatial_alignment import checked_in_space
from muonsight.rig.survey import ALIGNMENT_ROWS
from muonsight.runtime.cluster import Cluster
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.scene.files import SceneLike, load_scene, with_detector
from muonsight.scene.poses import PoseLike, numbers_of, pose_of
from muonsight.scene.viewpoints import level_viewpoint, stack_viewpoint
from muonsight.tracking.momentum import MomentumKind
from muonsight.tracking.sorting import Sorter

MAX_POSES = 32
_RARE = 0.02  # of the muons: a view with fewer would cost more time than it is worth


class Views:
    """The `runs` of a scan. The first is the main one, which has the most muons or the first pose.

    `scene` is the user's, with the resolution and alignment that the muons show. `hits` has one
    file or table for each of the `poses`, if there are any.
    """

    def __init__(
        self,
        hits: "HitsLike | Sequence[HitsLike]",
        scene: SceneLike,
        poses: Sequence[PoseLike] | None = None,
        *,
        cluster: Cluster | None = None,
    ) -> None:
        self.scene, self.cluster = load_scene(scene), cluster
        self.poses = [pose_of(pose) for pose in poses or ()] or [Motion()]
        scans: list[Any] = _one_for_each(hits, len(self.poses)) if poses else [hits]
        self.files = [file for scan in scans for file in input_files(scan)]
        self.label = label_of(self.files or scans[0])
        self.runs: list[Run] = []
        self._remarks, self._told = Remarks(), Tally()
        for number, (scan, pose) in enumerate(zip(scans, self.poses, strict=True)):
            if self.scene.detector.is_level:
                viewpoint = level_viewpoint(self.scene, pose, number)
                self.runs.append(Run(scan, viewpoint, quiet=True, cluster=cluster))
            else:
                self.runs += self._runs_of_stacks(scan, pose, number)
        if self.scene.detector.is_level:
            self.scene = self.scene.model_copy(update={"detector": self.main.scene.detector})
        for run in self.runs:
            self._remarks += run.remarks
        self._remarks = Remarks(
            [*dict.fromkeys(self._remarks.notes)], [*dict.fromkeys(self._remarks.warnings)]
        )
        self._remarks.tell()
        if not poses and self.scene.detector.self_check:
            check_one_pose(self.main)

    @classmethod
    def of(cls, run: Run) -> "Views":
        """A level run on its own."""
        views = cls.__new__(cls)
        views.scene, views.cluster, views.poses, views.runs = (
            run.scene,
            run.cluster,
            [Motion()],
            [run],
        )
        views.files, views.label, views._remarks = run.files, run.label, run.remarks
        views._told = run.tally
        return views

    def _runs_of_stacks(self, hits: HitsLike, pose: Motion, number: int) -> Iterator[Run]:
        reading = Reading.of(hits, self.scene)
        first = first_hits(reading.batches(), ALIGNMENT_ROWS, label_of(hits))
        if not number:
            self.scene, remarks = checked_in_space(first, self.scene, self.label)
            self._remarks += remarks
        sorter = Sorter(self.scene)
        counts = sorter.aimed(first)
        kept = tuple(group for group, n in counts.most_common() if n > _RARE * counts.total())
        if not kept:
            raise InputError(
                f"{label_of(hits)}: no muon crosses the volume of {self.scene.label} with two hits "
                "before it and two after. Check the order of the planes, and the volume's place."
            )
        runs = {}
        # Planes that face each other come first, since they can show the resolution.
        for group in sorted(kept, key=lambda group: -(group % 2)):
            if self.scene.detector.resolution is None and not group % 2:
                raise InputError(
                    f"{self.scene.label}: no two stacks of its planes face each other, so the hits "
                    "cannot show their resolution. Give `resolution` under [detector], in mm."
                )
            viewpoint = stack_viewpoint(self.scene, *sorter.ends(group), pose, number)
            own = reading._replace(select=partial(sorter.select, group, viewpoint.scene, kept))
            runs[group] = run = Run(hits, viewpoint, quiet=True, cluster=self.cluster, reading=own)
            self.scene = with_detector(self.scene, resolution=run.scene.detector.resolution)
        return (runs[group] for group in kept)

    @property
    def main(self) -> Run:
        return self.runs[0]

    @property
    def layouts(self) -> list[Layout]:
        """Of each table, once."""
        return [
            each for own in {run.pose: run.layouts for run in self.runs}.values() for each in own
        ]

    @property
    def momentum(self) -> MomentumKind:
        kinds = {run.momentum for run in self.runs}
        if len(kinds) > 1:
            raise InputError(
                f"{self.label}: the scans of all poses must give momentum in one way. "
                'Put `momentum = "-"` under [hits] to use none.'
            )
        return kinds.pop()

    @property
    def notes(self) -> list[str]:
        return self._remarks.notes + self._remarks.warnings

    @property
    def tally(self) -> Tally:
        """Of each run's latest full pass."""
        total = Tally()
        for run in self.runs:
            total.add(run.tally)
        return total

    def correct_poses(self, motions: Sequence[Motion]) -> bool:
        """Give the runs the motions that a fit found, and say so. Returns whether any is new."""
        pairs = [
            pair for pair in zip(self.runs, motions, strict=True) if pair[0].motion is not pair[1]
        ]
        for run, motion in {run.pose: (run, motion) for run, motion in pairs}.values():
            given = self.poses[run.pose]
            pose = motion.inverse.then(run.motion).then(given)
            angle = math.acos(min((np.trace(given.turn.T @ pose.turn) - 1) / 2, 1))
            note = (
                f"The muons of {run.label} ask for the pose "
                f"{','.join(f'{value:g}' for value in numbers_of(pose))}, and that is used. It is "
                f"{math.degrees(angle):.1f}° and {math.dist(given.shift, pose.shift):.1f} mm from "
                "the one given."
            )
            self._remarks.notes.append(note)
            log.info(note)
        for run, motion in pairs:
            run.motion = motion
        return bool(pairs)

    def tell_tally(self) -> None:
        if (tally := self.tally) != self._told:
            log.info(str(tally))
            self._told = tally


def _one_for_each(hits: Any, poses: int) -> list[Any]:
    is_list = isinstance(hits, Sequence) and not isinstance(hits, str)
    scans = list(hits) if is_list else [hits]
    if poses > MAX_POSES:
        raise InputError(f"{poses} poses are past the limit of {MAX_POSES}.")
    if len(scans) != poses:
        raise InputError(
            f"there must be one pose for each file of hits, in their order, but the files are "
            f"{len(scans)} and the poses {poses}. An unturned scan has the pose 0,0,0."
        )
    files = [file.resolve() for scan in scans for file in input_files(scan)]
    if len(set(files)) < len(files):
        raise InputError("one file of hits is given for two poses. Give each file once.")
    return scans
