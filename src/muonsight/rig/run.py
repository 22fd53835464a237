"""A run of the detector, as a stream of fitted tracks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from muonsight.hits.layouts.layout import Layout, describe_layouts
from muonsight.hits.reading import HitsLike, find_layouts, input_files, label_of, read_layouts
from muonsight.hits.table import Hits, Tally
from muonsight.physics.electrons import SLOW
from muonsight.rig.survey import survey
from muonsight.runtime.cluster import Cluster
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.threads import ordered_map
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.viewpoints import Viewpoint
from muonsight.tracking.cleaning import clean_tracks
from muonsight.tracking.momentum import MomentumKind
from muonsight.tracking.placement import placed
from muonsight.tracking.tracks import Tracks

Result = TypeVar("Result")
_BATCHES_A_TASK = 4  # on a cluster, where each task has a cost of its own


class Reading(NamedTuple):
    """Tables that are understood, and what picks one view's hits from each batch."""

    layouts: Sequence[Layout]
    scene: Scene
    select: Callable[[Hits], Hits] | None = None

    @classmethod
    def of(cls, hits: HitsLike, scene: Scene) -> "Reading":
        return cls(find_layouts(hits, scene), scene)

    def batches(self) -> Iterator[Hits]:
        batches = read_layouts(self.layouts, self.scene)
        return map(self.select, batches) if self.select else batches


class Run:
    """The one door from a user's hits on a level rig to tracks. It can be read more than once.

    `scene` is the scene to analyse with: the user's, checked against the first muons, with the
    resolution that they show if it gave none, and aligned if it clearly was not. `notes` say what
    was found, and are logged unless `quiet`. `tally` accounts for the rows of the latest full pass.
    With a `cluster`, this machine reads the hits, and `map` and `count` run on the workers.
    Where measured momenta show `electrons`, the slow ones are dropped, unless it is to `keep_slow`.
    `Views` gives each of its runs a `Viewpoint` for a scene, and perhaps its own `reading`.
    """

    def __init__(
        self,
        hits: HitsLike,
        scene: SceneLike | Viewpoint,
        *,
        quiet: bool = False,
        keep_slow: bool = False,
        cluster: Cluster | None = None,
        reading: Reading | None = None,
    ) -> None:
        viewpoint = scene if isinstance(scene, Viewpoint) else Viewpoint(load_scene(scene))
        given, self.motion, self.pose = viewpoint.scene, viewpoint.motion, viewpoint.pose
        if not given.detector.is_level:
            raise InputError(
                f"{given.label}: this command needs level planes, one above another. For others, "
                "use image, analyze, screen or verify."
            )
        self.hits, self.cluster = hits, cluster
        self.files = input_files(hits)
        self.label = label_of(hits)
        self.tally, self._one_sided = Tally(), False
        self._reading = reading or Reading.of(hits, given)
        self.layouts = self._reading.layouts
        found = survey(self.batches, given, self.label)
        self.scene, self._gates, self._quiet = found.scene, found.gates, quiet
        self.electrons = 0.0 if keep_slow else found.electrons
        self.remarks = describe_layouts(self.layouts) + found.remarks
        self.notes = self.remarks.notes + self.remarks.warnings
        if not quiet:
            self.remarks.tell()

    def batches(self) -> Iterator[Hits]:
        """The hits as the files have them."""
        return self._reading.batches()

    @property
    def momentum(self) -> MomentumKind:
        """What the hits say of momentum. All the files of a run say the same."""
        if (column := self.layouts[0].momentum) is None:
            return "none"
        return "bins" if column.kind == "momentum bin" else "exact"

    def with_one_sided(self) -> "Run":
        """The same run, whose batches also hold the muons that have only an incoming track."""
        run = copy(self)
        run._one_sided = True
        return run

    def map(self, work: Callable[[Tracks], Result]) -> Iterator[Result]:
        """Apply `work` to each batch of tracks, in parallel, and yield the results in order."""
        return chain.from_iterable(self._pass(lambda group: [*map(work, group)], self.cluster))

    def count(
        self, work: Callable[[Tracks, np.ndarray], Result], totals: np.ndarray
    ) -> Iterator[Result]:
        """Like `map`, for work that also adds whole numbers to an array like `totals`.

        Their order does not matter, so each thread or task adds to an array of its own. `totals`
        holds the sum once the results have run out.
        """
        blank, idle = partial(np.zeros, totals.shape, totals.dtype), deque([totals])

        def on_worker(group: list[Tracks]) -> tuple[list[Result], np.ndarray]:
            counts = blank()
            return [work(tracks, counts) for tracks in group], counts

        def on_thread(tracks: Tracks) -> Result:
            try:
                counts = idle.pop()
            except IndexError:
                counts = blank()
            result = work(tracks, counts)
            idle.append(counts)
            return result

        if self.cluster:
            for results, counts in self._pass(on_worker, self.cluster):
                totals += counts
                yield from results
        else:
            yield from self.map(on_thread)
            for counts in idle:
                if counts is not totals:
                    totals += counts

    def _pass(
        self, job: Callable[[list[Tracks]], Result], cluster: Cluster | None
    ) -> Iterator[Result]:
        """Read the run once, and yield what `job` makes of each group of batches."""
        spread, size = (cluster.map, _BATCHES_A_TASK) if cluster else (ordered_map, 1)
        batches, total = self.batches(), Tally()
        groups = iter(lambda: list(islice(batches, size)), [])
        slowest = SLOW * bool(self.electrons)
        track = partial(_track, self.scene, self._gates, slowest, self._one_sided, job)
        for result, tally in spread(track, groups):
            total.add(tally)
            yield result
        if not total.whole:
            raise InputError(f"{self.label}: no row gives a track on both sides. {total}")
        if total != self.tally and not self._quiet:
            log.info(str(total))
        self.tally = total

    def __iter__(self) -> Iterator[Tracks]:
        return chain.from_iterable(self._pass(list, None))

    def tracks(self) -> Tracks:
        """All the tracks at once."""
        return Tracks.join(list(self))

    def sample(self, count: int) -> Tracks:
        """The first `count` tracks, or all if there are fewer."""
        batches: list[Tracks] = []
        for batch in self:
            batches.append(batch)
            if sum(map(len, batches)) >= count:
                break
        return Tracks.join(batches)[:count]

    def first_tracks(self, layout: Layout, count: int) -> Tracks | None:
        """A `sample` of one of its tables, if that has any tracks."""
        run = copy(self)
        run._reading, run._quiet, run.cluster = self._reading._replace(layouts=[layout]), True, None
        with suppress(InputError):
            return run.sample(count)
        return None


def _track(
    scene: Scene,
    gates: np.ndarray,
    slowest: float,
    one_sided: bool,
    job: Callable[[list[Tracks]], Result],
    group: list[Hits],
) -> tuple[Result, Tally]:
    found, total = [], Tally()
    for hits in group:
        tracks, tally = clean_tracks(placed(hits, scene.detector), scene, gates, slowest, one_sided)
        found += [tracks] if len(tracks) else []
        total.add(tally)
    return job(found), total
