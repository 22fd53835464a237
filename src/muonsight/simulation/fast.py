"""The fast engine: batches of recorded muons for a scene and a seed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from muonsight.runtime.cluster import Cluster
from muonsight.runtime.threads import ordered_map
from muonsight.scene.model import Scene
from muonsight.simulation import streams
from muonsight.simulation.primaries import Primaries, primaries
from muonsight.simulation.transport import Scratch, transport
from muonsight.simulation.world import World, build_world

_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Batch:
    positions: np.ndarray  # (planes, then probes, then any planes' slopes; x or y; muon)
    momenta: np.ndarray
    draws: np.ndarray  # the number of the draw that made each muon, which is its time

    def __len__(self) -> int:
        return len(self.draws)

    def head(self, count: int) -> "Batch":
        return Batch(self.positions[..., :count], self.momenta[:count], self.draws[:count])


@dataclass(frozen=True)
class FastEngine:
    source: Primaries
    world: World
    key: np.uint64
    records: int
    cluster: Cluster | None = None

    @classmethod
    def build(cls, scene: Scene, seed: int, through: str | None) -> "FastEngine":
        source = primaries(scene, None if through is None else scene.find(through))
        key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        records = len(scene.detector.planes) * (1 + scene.detector.gives_directions)
        return cls(source, build_world(scene), key, records + len(scene.probes))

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
        return Scratch(stream, streams.normal_quantiles(), near)

    def run(self, draws: range) -> Batch:
        """The muons that a range of draws gives. They do not depend on how draws are batched."""
        size = len(draws)
        batch = Batch(
            np.empty((self.records, 2, size), np.float32),
            np.empty(size, np.float32),
            np.empty(size, np.int64),
        )
        rows = transport(
            self.source,
            self.world,
            self.key,
            draws.start,
            self.scratch(),
            np.empty((self.records, 2)),
            batch.positions,
            batch.momenta,
            batch.draws,
        )
        return batch.head(rows)
