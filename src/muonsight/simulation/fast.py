"""The fast engine: batches of recorded muons for a scene and a seed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from muonsight.runtime.cluster import Cluster
from muonsight.runtime.threads import ordered_map
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.simulation import streams
from muonsight.simulation.arrivals import Arrivals, arrivals
from muonsight.simulation.faces import Faces, faces_of, slabs_of
from muonsight.simulation.flight import fly
from muonsight.simulation.levels import Levels, levels_of
from muonsight.simulation.primaries import Primaries, primaries
from muonsight.simulation.readout import Readout, Rows, readout_of
from muonsight.simulation.steps import Scratch
from muonsight.simulation.transport import transport
from muonsight.simulation.world import World, build_world

_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Batch:
    """Recorded muons, with the fields of `Rows`."""

    positions: np.ndarray
    momenta: np.ndarray
    draws: np.ndarray

    def __len__(self) -> int:
        return len(self.draws)

    def head(self, count: int) -> "Batch":
        return Batch(self.positions[..., :count], self.momenta[:count], self.draws[:count])


@dataclass(frozen=True)
class FastEngine:
    """A stack of like planes is crossed level by level, which is quicker. Any other rig is not."""

    source: Primaries | Arrivals
    world: World
    rig: Levels | Faces
    readout: Readout
    key: np.uint64
    records: int
    cluster: Cluster | None = None

    @classmethod
    def build(cls, scene: Scene, seed: int, through: str | None) -> "FastEngine":
        detector, target = scene.detector, None if through is None else scene.find(through)
        key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        records = detector.count * (1 + detector.gives_directions) + len(scene.probes)
        rest = readout_of(detector), key, records
        if detector.plane:
            world = build_world(scene, slabs_of(detector))
            return cls(arrivals(scene, target), world, faces_of(scene), *rest)
        scene = _at_true_heights(scene)
        return cls(primaries(scene, target), build_world(scene), levels_of(scene), *rest)

    @property
    def largest_batch(self) -> int:
        return _BATCH_VALUES // (2 * self.records)

    def run_all(self, ranges: Iterable[range]) -> Iterator[tuple[range, Batch]]:
        spread = self.cluster.map if self.cluster else ordered_map
        alone = replace(self, cluster=None)
        return spread(lambda draws: (draws, alone.run(draws)), ranges)

    def scratch(self) -> Scratch:
        # The stream is padded so that two threads' streams never share a cache line.
        stream, near = np.empty(32, np.uint64)[16:], np.empty(len(self.world.solids) + 16, np.int64)
        return Scratch(stream, streams.normal_quantiles(), near, np.empty(self.records + 16, int))

    def room_for(self, muons: int) -> Rows:
        positions = np.empty((self.records, 2, muons), np.float32)
        return Rows(positions, np.empty(muons, np.float32), np.empty(muons, np.int64))

    def run(self, draws: range) -> Batch:
        """The muons that a range of draws gives. They do not depend on how draws are batched."""
        follow: Callable[..., int] = transport if isinstance(self.rig, Levels) else fly
        setting = self.source, self.world, self.rig, self.readout, self.key
        seen, out = np.empty((self.records, 2)), self.room_for(len(draws))
        return Batch(*out).head(follow(*setting, draws.start, self.scratch(), seen, out))


def _at_true_heights(scene: Scene) -> Scene:
    """Muons meet each plane where its shift has put it, though the file has its nominal height."""
    if scene.detector.shifts is None:
        return scene
    heights = scene.detector.planes + np.array(scene.detector.shifts)[:, 2]
    return with_detector(scene, planes=tuple(heights.tolist()))
