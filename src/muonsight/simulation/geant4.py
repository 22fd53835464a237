"""The Geant4 engine: the fast engine's source and planes, with Geant4's transport between them."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from muonsight.geometry.packed import Ray, ray_of
from muonsight.geometry.spans import dot, moved
from muonsight.physics.kinematics import kinetic_energy, momentum_of
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.simulation import arrivals, primaries, streams
from muonsight.simulation.faces import Faces, aim, note_hit, side_of
from muonsight.simulation.fast import Batch, FastEngine
from muonsight.simulation.geant4_setup import load_calzone, start_simulation
from muonsight.simulation.geant4_volumes import MM_PER_CM
from muonsight.simulation.levels import Levels, may_trigger, pass_level
from muonsight.simulation.readout import Readout, Rows, forget, read_out
from muonsight.simulation.steps import Scratch

_MUON, _ANTIMUON = 13, -13  # the Particle Data Group's codes
_POSITIVE_SHARE = 0.52
_HEAD_START = 1e-3  # mm above the top plane, so that no muon is born on a boundary
_TOUCH = 1e-7  # mm: a step that ends this near a level has reached it
_START, _HEADING, _MOMENTUM, _KINETIC, _CODE = 0, 3, 6, 7, 8  # the fields of a muon that is sent


class Geant4Engine:
    largest_batch = 2**11  # every step of every muon in a batch is held in memory

    def __init__(self, scene: Scene, fast: FastEngine) -> None:
        if scene.source.electrons or fast.readout.measures_below:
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
        is_stack = isinstance(fast.rig, Levels)
        draw: Callable[..., None] = _draw_for_stack if is_stack else _draw_for_faces
        record: Callable[..., int] = _record_in_stack if is_stack else _record_on_faces
        drawn, states = np.zeros((len(draws), _CODE + 1)), np.empty(len(draws), np.uint64)
        setting = fast.rig, fast.readout
        draw(self.source, *setting, fast.key, draws.start, scratch.stream, drawn, states)
        sent = np.flatnonzero(drawn[:, _MOMENTUM])

        steps = self.simulation.run(_particles(drawn[sent])).vertices
        ends = np.searchsorted(steps["event"], np.arange(len(sent) + 1))
        paths = _Paths(steps["position"] * MM_PER_CM, steps["energy"].copy(), ends, states[sent])
        seen, out = np.empty((fast.records, 2)), fast.room_for(len(sent))
        rows = record(*setting, paths, scratch, seen, out)
        return Batch(
            out.positions[..., :rows], out.momenta[:rows], draws.start + sent[out.draws[:rows]]
        )


class _Paths(NamedTuple):
    """The steps of every muon that was sent."""

    points: np.ndarray
    energies: np.ndarray  # kinetic
    ends: np.ndarray  # of each muon's stretch of those
    states: np.ndarray  # each muon's place in its stream, for the planes to go on from


def _particles(drawn: np.ndarray) -> np.ndarray:
    headings = drawn[:, _HEADING:_MOMENTUM]
    particles = load_calzone().particles(len(drawn))
    particles["position"] = (drawn[:, :_HEADING] - _HEAD_START * headings) / MM_PER_CM
    particles["direction"] = headings / np.linalg.norm(headings, axis=1, keepdims=True)
    particles["energy"], particles["pid"] = drawn[:, _KINETIC], drawn[:, _CODE]
    return particles


@inline
def _send(ray: Ray, momentum: float, stream: np.ndarray, row: np.ndarray) -> np.uint64:
    for axis in range(3):
        row[_START + axis], row[_HEADING + axis] = ray[0][axis], ray[1][axis]
    row[_MOMENTUM], row[_KINETIC] = momentum, kinetic_energy(momentum)
    row[_CODE] = _ANTIMUON if streams.uniform(stream) < _POSITIVE_SHARE else _MUON
    return stream[0]


@kernel
def _draw_for_stack(
    source: primaries.Primaries,
    levels: Levels,
    readout: Readout,
    key: np.uint64,
    first: int,
    stream: np.ndarray,
    drawn: np.ndarray,
    states: np.ndarray,
) -> None:
    for muon in range(len(drawn)):
        streams.start(stream, key, first + muon)
        line, momentum = primaries.draw(source, stream)
        states[muon] = _send(ray_of(line), momentum, stream, drawn[muon])


@kernel
def _draw_for_faces(
    source: arrivals.Arrivals,
    faces: Faces,
    readout: Readout,
    key: np.uint64,
    first: int,
    stream: np.ndarray,
    drawn: np.ndarray,
    states: np.ndarray,
) -> None:
    for muon in range(len(drawn)):
        streams.start(stream, key, first + muon)
        ray, momentum = arrivals.draw(source, faces, readout, stream)
        states[muon] = _send(ray, momentum, stream, drawn[muon])


@inline
def _descend(levels: Levels, readout: Readout, points: np.ndarray, seen: np.ndarray) -> bool:
    """Note where a path of straight steps first reaches each level. False if the muon is lost."""
    step = 1
    for level in range(len(levels.heights)):
        height = levels.heights[level]
        while step < len(points) and points[step, 2] > height + _TOUCH:
            step += 1
        if step >= len(points):
            return False
        start, end = points[step - 1], points[step]
        fall, depth = start[2] - end[2], start[2] - height
        slope_x, slope_y = (end[0] - start[0]) / fall, (end[1] - start[1]) / fall
        x, y = start[0] + slope_x * depth, start[1] + slope_y * depth
        if not pass_level(levels, readout, level, (x, y, height, slope_x, slope_y), seen):
            return False
    return True


@kernel
def _record_in_stack(
    levels: Levels, readout: Readout, paths: _Paths, scratch: Scratch, seen: np.ndarray, out: Rows
) -> int:
    """Turn each muon's path into what the planes and probes see of it. Count those recorded."""
    rows = 0
    for muon in range(len(paths.states)):
        scratch.stream[0], start = paths.states[muon], paths.ends[muon]
        forget(seen)
        arrived = _descend(levels, readout, paths.points[start : paths.ends[muon + 1]], seen)
        if may_trigger(levels, readout, arrived, seen):
            momenta, out.draws[rows] = (momentum_of(paths.energies[start]), 0.0), muon
            rows += read_out(readout, seen, levels.sides, momenta, scratch, out, rows)
    return rows


@inline
def _step(points: np.ndarray, step: int) -> Ray:
    """From one point to the next, which is a distance of 1."""
    start = points[step, 0], points[step, 1], points[step, 2]
    return start, moved(
        (points[step + 1, 0], points[step + 1, 1], points[step + 1, 2]), start, -1.0
    )


@kernel
def _record_on_faces(
    faces: Faces, readout: Readout, paths: _Paths, scratch: Scratch, seen: np.ndarray, out: Rows
) -> int:
    rows = 0
    for muon in range(len(paths.states)):
        scratch.stream[0], start, entering = paths.states[muon], paths.ends[muon], 0.0
        forget(seen)
        heading = _step(paths.points, start)[1]
        for step in range(start, paths.ends[muon + 1] - 1):
            ray = _step(paths.points, step)
            length = math.sqrt(dot(ray[1], ray[1]))
            for face in range(len(faces.rows) if length > _TOUCH else 0):
                share, outside = aim(faces, face, ray)
                is_crossed = abs(share - 0.5) <= 0.5 + _TOUCH / length and outside <= 0
                if is_crossed and math.isnan(seen[face, 0]):
                    note_hit(faces, face, ray, seen)
                    scratch.sides[face] = side_of(faces, moved(ray[0], ray[1], share), heading)
                    before, after = paths.energies[step], paths.energies[step + 1]
                    if face < faces.planes:
                        entering = max(entering, before + share * (after - before))
        out.draws[rows] = muon
        rows += read_out(
            readout, seen, scratch.sides, (momentum_of(entering), 0.0), scratch, out, rows
        )
    return rows
