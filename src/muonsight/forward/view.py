"""A view: muons that fall along one axis, kept in memory at 108 bytes each.

All lengths in a view are in its own frame, which for a level rig is the scene's, from the volume's
centre. The likelihood sees only sums along paths, so it needs to know nothing else of that frame.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np

from muonsight.forward import solids
from muonsight.forward.cluster_blocks import ClusterBlocks
from muonsight.forward.expectation import Rig
from muonsight.forward.known import BACKGROUND_FIELDS, known_solids, set_background
from muonsight.forward.routes import curve_routes
from muonsight.geometry.packed import HIGH, LOW
from muonsight.hits.reading import row_count
from muonsight.rig.run import Run
from muonsight.runtime.cluster import worker_threads
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns
from muonsight.runtime.threads import Team, ordered_map, serial_blas
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES, NOWHERE, curve_columns, gathered, to_blocks
from muonsight.tracking.deflection import deflections
from muonsight.tracking.momentum import momentum_labels
from muonsight.tracking.tracks import IN, OUT, Tracks

# Perfect tracks would let the fit lean on the faint scattering in air and planes, which no scene
# describes that well. So a variance this large, in rad² and mm², is added to data and model alike.
_BLUR = (0.2e-3**2, 0.0, 0.05**2)
_SHORTEST, _LONGEST, _MOST_RESERVED = 64, 512, 2**17  # blocks: in a stretch, and in all
_FEW_THREADS, _SIFTED = 8, 4096  # the last is the blocks from which a thread picks at once

# From blocks, the places of some among them, and their numbers in the view, to a flag a lane.
Test = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class View:
    blocks: np.ndarray
    count: int
    rig: Rig

    def sum_over(self, work: Callable[[np.ndarray], np.ndarray], stride: int = 1) -> np.ndarray:
        """Add up what `work` makes of each stretch of blocks. At stride 1, it may bend them."""
        parts = map(np.ascontiguousarray, _stretches(self.blocks[::stride]))
        return reduce(np.add, ordered_map(work, parts))

    def picked(self, test: Test, numbers: np.ndarray) -> np.ndarray:
        """New blocks, of the muons that pass a test in some of these, in their order."""
        parts = self._passing(test, numbers)
        blocks, found = (np.concatenate(each) for each in zip(*parts, strict=True))
        lanes = np.flatnonzero(blocks["x"] != NOWHERE)
        return gathered(blocks, lanes[np.argsort(found, kind="stable")])

    def _passing(self, test: Test, numbers: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        parts = np.array_split(numbers, max(len(numbers) // _SIFTED, 2))
        return ordered_map(lambda own: _passing(test, self.blocks, own, own), parts)

    def spread(self, muons: int) -> np.ndarray:
        """A copy of blocks from all over the run, with about so many muons."""
        return self._fetched(np.arange(0, len(self.blocks), 1 + (self.count - 1) // muons))

    def here(self) -> "View":
        """With the muons on this machine."""
        return self

    def _fetched(self, chosen: np.ndarray) -> np.ndarray:
        return self.blocks[chosen]


@dataclass(frozen=True)
class ClusterView(View):
    """The muons are `remote`, and `blocks` holds only where their paths bend."""

    remote: ClusterBlocks

    def sum_over(self, work: Callable[[np.ndarray], np.ndarray], stride: int = 1) -> np.ndarray:
        total = 0
        for chosen in self.remote.in_turns(np.arange(0, len(self.blocks), stride)):
            replies = self.remote.apply(partial(_sum_on_worker, work), chosen)
            self.blocks[chosen] = replies.bends
            total += sum(replies.answers)
        return np.asarray(total)

    def _passing(self, test: Test, numbers: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        for own in self.remote.in_turns(numbers):
            yield from self.remote.apply(partial(_passing_on_worker, test), own, own).answers

    def here(self) -> View:
        return View(self.spread(self.count), self.count, self.rig)

    def _fetched(self, chosen: np.ndarray) -> np.ndarray:
        replies = self.remote.apply(np.copy, chosen)
        return np.concatenate(replies.answers)[replies.order]


def _stretches(blocks: np.ndarray) -> list[np.ndarray]:
    """Enough for a few threads, and the same however many there are."""
    count = max(len(blocks) // _LONGEST, min(len(blocks) // _SHORTEST, _FEW_THREADS), 1)
    return np.array_split(blocks, count)


def _sum_on_worker(work: Callable[[np.ndarray], np.ndarray], blocks: np.ndarray) -> np.ndarray:
    with serial_blas, Team(worker_threads()) as team:
        return reduce(np.add, team.map(work, _stretches(blocks)))


def _passing(
    test: Test, blocks: np.ndarray, chosen: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The muons, and their numbers in the view."""
    slots, lanes = np.divmod(np.flatnonzero(test(blocks, chosen, numbers)), LANES)
    real = blocks["x"][chosen[slots], lanes] != NOWHERE
    slots, lanes = slots[real], lanes[real]
    return gathered(blocks, chosen[slots] * LANES + lanes), numbers[slots] * LANES + lanes


def _passing_on_worker(
    test: Test, blocks: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return _passing(test, blocks, np.arange(len(blocks)), numbers)


def view_of(run: Run, rig: Rig, most: int | None = None) -> View:
    """Keep the muons that cross the volume, up to `most`. The input's batches leave no trace."""
    read = partial(_read_blocks, run, most)
    if run.cluster:
        remote = ClusterBlocks(run.cluster, read)
        (count,) = remote.apply(muons_in, np.array([len(remote.bends) - 1])).answers
        return ClusterView(remote.bends, LANES * (len(remote.bends) - 1) + count, rig, remote)
    blocks = _joined(read(), (row_count(run.layouts) or 0) // LANES + 1)
    return View(blocks, muons_in(blocks), rig)


def slant_of(blocks: np.ndarray) -> float:
    """The spread of the muons' slopes."""
    real = blocks["x"] != NOWHERE
    return float(np.hypot(blocks["slope_x"][real].std(), blocks["slope_y"][real].std()))


def _joined(parts: Iterator[np.ndarray], expected: int) -> np.ndarray:
    """Join arrays in place, so that the peak is not doubled. Room that stays unused is free."""
    first, filled = next(parts), 0
    blocks = np.empty(min(expected, _MOST_RESERVED), first.dtype)
    for part in chain([first], parts):
        blocks.resize(max(len(blocks), filled + len(part)), refcheck=False)
        blocks[filled : filled + len(part)] = part
        filled += len(part)
    blocks.resize(filled, refcheck=False)
    return blocks


def muons_in(blocks: np.ndarray) -> int:
    return LANES * len(blocks) - int(np.count_nonzero(blocks["x"][-1] == NOWHERE))


def _read_blocks(run: Run, most: int | None) -> Iterator[np.ndarray]:
    """Arrays of blocks, in which only the very last block has spare lanes."""
    waiting: Columns = {}
    count = 0
    known = known_solids(run.scene, run.scene.known_objects)
    for columns in run.map(partial(_in_volume, run.scene, known)):
        if most is not None:
            columns = {name: values[: most - count] for name, values in columns.items()}
        count += len(columns["x"])
        if waiting:
            columns = {name: np.concatenate([waiting[name], columns[name]]) for name in columns}
        whole = len(columns["x"]) - count % LANES
        waiting = {name: values[whole:] for name, values in columns.items()}
        yield to_blocks({name: values[:whole] for name, values in columns.items()})
        if count == most:
            break
    if not count:
        raise misses_volume(run)
    yield to_blocks(waiting)


def near_volume(tracks: Tracks, scene: Scene) -> np.ndarray:
    """Whether a muon may have crossed the volume, or passed within a voxel of it."""
    low, high = scene.region.bounds
    ends = np.array([tracks.at(side, float(z)) for side in (IN, OUT) for z in (low[2], high[2])])
    low, high = low[:2, None] - scene.region.voxel, high[:2, None] + scene.region.voxel
    return ((ends.max(axis=0) > low) & (ends.min(axis=0) < high)).all(axis=0)


def muon_columns(scene: Scene, tracks: Tracks) -> Columns:
    """All that the likelihood needs of each muon, with no background yet."""
    volume = scene.region
    # Our own fields go first: Numba warns of a record whose fields begin as another's do.
    columns = {"label": momentum_labels(tracks, scene)}
    columns |= curve_columns(tracks, volume.center, volume.size[2])
    columns |= dict.fromkeys(BACKGROUND_FIELDS, np.zeros(len(tracks), np.float32))
    seen = deflections(tracks, volume.center[2])
    for term, squares in enumerate(seen.squares):
        columns[f"seen_{term}"] = squares + 2 * _BLUR[term]
        columns[f"noise_{term}"] = seen.noise[term] + _BLUR[term]
        columns[f"entry_{term}"] = seen.entry[term] + _BLUR[term] / 2
    return columns


def blocks_of(scene: Scene, tracks: Tracks) -> np.ndarray:
    """Some muons with their background, wherever they pass."""
    return to_blocks(_with_background(scene, known_solids(scene, scene.known_objects), tracks))


def _in_volume(scene: Scene, known: solids.Solids, tracks: Tracks) -> Columns:
    return _with_background(scene, known, tracks[near_volume(tracks, scene)])


def _with_background(scene: Scene, known: solids.Solids, tracks: Tracks) -> Columns:
    columns = muon_columns(scene, tracks)
    put_behind(muons := to_blocks(columns), scene, known)
    return columns | {name: muons[name].ravel()[: len(tracks)] for name in BACKGROUND_FIELDS}


def put_behind(blocks: np.ndarray, scene: Scene, known: solids.Solids) -> None:
    """Make the empty rig and some solids the muons' background."""
    fixed = None
    if len(known.rows):
        heights = known.rows[:, LOW + 2].min(), known.rows[:, HIGH + 2].max()
        bottom, top = np.clip(heights, known.floor, known.ceiling)
        bent = blocks.copy()
        bent["middle"], bent["width"] = (top + bottom) / 2, max(top - bottom, 1.0)
        fixed = solids.forward(curve_routes(bent), known)
    set_background(blocks, scene, fixed)


def misses_volume(run: Run) -> InputError:
    return InputError(
        f"{run.label}: no muon crosses the volume of {run.scene.label}. Check its place, and "
        "that the hits and the scene use the same origin and unit."
    )
