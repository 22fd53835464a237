"""A run of the detector, as a stream of fitted tracks."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from muonsight.errors import InputError
from muonsight.feedback import log
from muonsight.hits.reading import HitsLike, find_layouts, input_files, read_layouts
from muonsight.hits.table import Hits, Tally
from muonsight.scene.files import SceneLike, load_scene
from muonsight.threads import ordered_map
from muonsight.tracking.fitting import fit_tracks
from muonsight.tracking.tracks import Tracks

Result = TypeVar("Result")


class Run:
    """The one door from a user's hits to tracks. It can be read more than once.

    `scene` is the scene to analyse with. `tally` accounts for the rows of the latest full pass.
    """

    def __init__(self, hits: HitsLike, scene: SceneLike) -> None:
        self.hits = hits
        self.scene = load_scene(scene)
        self.files = input_files(hits)
        self.label = ", ".join(map(str, self.files)) or "the hit table"
        self.tally = Tally()
        self._layouts = find_layouts(hits, self.scene)
        self.notes = list(dict.fromkeys(note for layout in self._layouts for note in layout.notes))
        for note in self.notes:
            log.info(note)

    def map(self, work: Callable[[Tracks], Result]) -> Iterator[Result]:
        """Apply `work` to each batch of tracks, on threads, and yield the results in order."""

        def fit_and_work(hits: Hits) -> tuple[list[Result], Tally]:
            tracks, tally = fit_tracks(hits, self.scene)
            return [work(tracks)] if len(tracks) else [], tally

        total = Tally()
        for results, tally in ordered_map(fit_and_work, read_layouts(self._layouts, self.scene)):
            total.add(tally)
            yield from results
        if not total.used:
            raise InputError(f"{self.label}: no row gives a track on both sides. {total}")
        if total != self.tally:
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
