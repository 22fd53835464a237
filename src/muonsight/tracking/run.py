"""A run of the detector, as a stream of fitted tracks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from muonsight.errors import InputError
from muonsight.feedback import log
from muonsight.hits.layout import describe_layouts
from muonsight.hits.reading import HitsLike, find_layouts, input_files, label_of, read_layouts
from muonsight.hits.table import Hits, Tally
from muonsight.scene.files import SceneLike, load_scene
from muonsight.threads import ordered_map
from muonsight.tracking.cleaning import clean_tracks
from muonsight.tracking.placement import placed
from muonsight.tracking.survey import survey
from muonsight.tracking.tracks import Tracks

Result = TypeVar("Result")


class Run:
    """The one door from a user's hits to tracks. It can be read more than once.

    `scene` is the scene to analyse with: the user's, checked against the first muons, with the
    resolution that they show if it gave none, and aligned if it clearly was not. `notes` say what
    was found, and are logged unless `quiet`. `tally` accounts for the rows of the latest full pass.
    """

    def __init__(self, hits: HitsLike, scene: SceneLike, *, quiet: bool = False) -> None:
        given = load_scene(scene)
        self.hits = hits
        self.files = input_files(hits)
        self.label = label_of(hits)
        self.tally = Tally()
        self.layouts = find_layouts(hits, given)
        self.batches = partial(read_layouts, self.layouts, given)  # the hits as the files have them
        found = survey(self.batches, given, self.label)
        self.scene, self._gates, self._quiet = found.scene, found.gates, quiet
        remarks = describe_layouts(self.layouts) + found.remarks
        self.notes = remarks.notes + remarks.warnings
        if not quiet:
            remarks.tell()

    def map(self, work: Callable[[Tracks], Result]) -> Iterator[Result]:
        """Apply `work` to each batch of tracks, on threads, and yield the results in order."""

        def fit_and_work(hits: Hits) -> tuple[list[Result], Tally]:
            tracks, tally = clean_tracks(placed(hits, self.scene.detector), self.scene, self._gates)
            return [work(tracks)] if len(tracks) else [], tally

        total = Tally()
        for results, tally in ordered_map(fit_and_work, self.batches()):
            total.add(tally)
            yield from results
        if not total.used:
            raise InputError(f"{self.label}: no row gives a track on both sides. {total}")
        if total != self.tally and not self._quiet:
            log.info(str(total))
        self.tally = total

    def __iter__(self) -> Iterator[Tracks]:
        return self.map(lambda tracks: tracks)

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
