"""The Geant4 engine: the fast engine's source and planes, with Geant4's transport between them."""

from collections.abc import Iterable, Iterator

import numpy as np

from muonsight.physics.kinematics import kinetic_energy
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.simulation import streams
from muonsight.simulation.fast import Batch, FastEngine
from muonsight.simulation.geant4_setup import MM_PER_CM, load_calzone, start_simulation
from muonsight.simulation.primaries import Primaries, draw
from muonsight.simulation.transport import Scratch, measure, pass_level, read_momentum
from muonsight.simulation.world import World

_MUON, _ANTIMUON = 13, -13  # the Particle Data Group's codes
_POSITIVE_SHARE = 0.52
_HEAD_START = 1e-3  # mm above the top plane, so that no muon is born on a boundary
_TOUCH = 1e-7  # mm: a step that ends this near a level has reached it


class Geant4Engine:
    largest_batch = 2**11  # every step of every muon in a batch is held in memory

    def __init__(self, scene: Scene, fast: FastEngine) -> None:
        if scene.source.electrons or fast.world.measures_below:
            raise InputError(
                f"{scene.label}: only the fast engine has `electrons`, and momentum that is "
                "measured below. Leave those out, or the engine."
            )
        self.fast, self.source = fast, fast.source
        self.simulation = start_simulation(scene, int(fast.key))

    def run_all(self, ranges: Iterable[range]) -> Iterator[tuple[range, Batch]]:
        # A process has one Geant4, so threads would gain nothing.
        return ((draws, self.run(draws)) for draws in ranges)

    def run(self, draws: range) -> Batch:
        fast, scratch = self.fast, self.fast.scratch()
        drawn = np.empty((len(draws), 8))
        states = np.empty(len(draws), np.uint64)
        _draw_muons(self.source, fast.key, draws.start, scratch.stream, drawn, states)
        sent = np.flatnonzero(drawn[:, 5])

        steps = self.simulation.run(_particles(drawn[sent])).vertices
        ends = np.searchsorted(steps["event"], np.arange(len(sent) + 1))
        seen, kept = np.empty((len(sent), fast.records, 2)), np.empty(len(sent), np.bool_)
        points, momenta = steps["position"] * MM_PER_CM, drawn[sent, 5]
        _record(fast.world, points, ends, states[sent], scratch, seen, momenta, kept)
        return Batch(
            np.ascontiguousarray(seen[kept].transpose(1, 2, 0), np.float32),
            momenta[kept].astype(np.float32),
            draws.start + sent[kept],
        )


def _particles(drawn: np.ndarray) -> np.ndarray:
    per_depth = np.column_stack([drawn[:, 3:5], np.full(len(drawn), -1.0)])
    particles = load_calzone().particles(len(drawn))
    particles["position"] = (drawn[:, :3] - _HEAD_START * per_depth) / MM_PER_CM
    particles["direction"] = per_depth / np.linalg.norm(per_depth, axis=1, keepdims=True)
    particles["energy"], particles["pid"] = drawn[:, 6], drawn[:, 7]
    return particles


@kernel
def _draw_muons(
    source: Primaries,
    key: np.uint64,
    first: int,
    stream: np.ndarray,
    drawn: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill each row of `drawn` with a line, a momentum, a kinetic energy and a particle code.

    `states` keeps each muon's place in its stream, for the planes to go on from.
    """
    for muon in range(len(drawn)):
        streams.start(stream, key, first + muon)
        row = drawn[muon]
        (row[0], row[1], row[2], row[3], row[4]), row[5] = draw(source, stream)
        row[6] = kinetic_energy(row[5])
        row[7] = _ANTIMUON if streams.uniform(stream) < _POSITIVE_SHARE else _MUON
        states[muon] = stream[0]


@inline
def _descend(world: World, points: np.ndarray, seen: np.ndarray) -> bool:
    """Note where a path of straight steps first reaches each level. False if the muon is lost."""
    step = 1
    for level in range(len(world.heights)):
        height = world.heights[level]
        while step < len(points) and points[step, 2] > height + _TOUCH:
            step += 1
        if step >= len(points):
            return False
        start, end = points[step - 1], points[step]
        fall, depth = start[2] - end[2], start[2] - height
        slope_x, slope_y = (end[0] - start[0]) / fall, (end[1] - start[1]) / fall
        x, y = start[0] + slope_x * depth, start[1] + slope_y * depth
        if not pass_level(world, level, (x, y, height, slope_x, slope_y), seen):
            return False
    return True


@kernel
def _record(
    world: World,
    points: np.ndarray,
    ends: np.ndarray,
    states: np.ndarray,
    scratch: Scratch,
    seen: np.ndarray,
    momenta: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Turn each muon's run of `points` into what the planes and probes see of it."""
    for muon in range(len(kept)):
        scratch.stream[0] = states[muon]
        arrived = _descend(world, points[ends[muon] : ends[muon + 1]], seen[muon])
        kept[muon] = arrived and measure(world, seen[muon], scratch)
        momenta[muon] = read_momentum(world, momenta[muon], scratch)
