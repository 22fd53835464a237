"""What the planes make of a muon's true crossings, and whether they trigger."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.runtime.compiled import inline
from muonsight.scene.detector import Detector
from muonsight.simulation import streams
from muonsight.simulation.steps import Scratch

BEFORE, AFTER, UNMET = 0, 1, -1  # where on its way a muon meets a plane
FIRST_SLOPES = -2  # two planes that give directions record their slopes last, after the probes


class Readout(NamedTuple):
    blurs: np.ndarray
    gives_directions: bool
    slope_sigmas: np.ndarray
    efficiencies: np.ndarray
    momentum_resolution: float
    measures_below: bool
    needs_exit: bool  # whether only a muon that has a track after the volume is recorded


class Rows(NamedTuple):
    """Room for the muons that are recorded."""

    positions: np.ndarray  # (planes, then probes, then any planes' slopes; x or y; muon)
    momenta: np.ndarray
    draws: np.ndarray  # the number of the draw that made each muon, which is its time


def readout_of(detector: Detector) -> Readout:
    return Readout(
        np.array(detector.blurs),
        detector.gives_directions,
        detector.slope_sigmas,
        np.array(detector.efficiencies),
        detector.momentum_resolution,
        detector.momentum_measured == "below",
        detector.trigger == "all",
    )


@inline
def forget(seen: np.ndarray) -> None:
    for record in range(len(seen)):
        seen[record, 0] = seen[record, 1] = math.nan


@inline
def _blur(seen: np.ndarray, record: int, sigmas: np.ndarray, scratch: Scratch) -> None:
    if sigmas[0] + sigmas[1] > 0:
        noise_x, noise_y = streams.normal_pair(scratch.stream, scratch.normals)
        seen[record, 0] += sigmas[0] * noise_x
        seen[record, 1] += sigmas[1] * noise_y


@inline
def _measure(
    readout: Readout, seen: np.ndarray, sides: np.ndarray, scratch: Scratch
) -> tuple[bool, bool]:
    """Blur and drop hits as the planes would. Tell whether each side is left with a track."""
    before = after = 0
    for plane in range(len(readout.efficiencies)):
        _blur(seen, plane, readout.blurs, scratch)
        if readout.gives_directions:
            _blur(seen, FIRST_SLOPES + plane, readout.slope_sigmas, scratch)
        efficiency = readout.efficiencies[plane]
        if efficiency < 1 and streams.uniform(scratch.stream) > efficiency:
            seen[plane, 0] = seen[plane, 1] = math.nan
        elif not math.isnan(seen[plane, 0]):
            before += sides[plane] == BEFORE
            after += sides[plane] == AFTER
    least = 1 if readout.gives_directions else 2
    return before >= least, after >= least


@inline
def read_out(
    readout: Readout,
    seen: np.ndarray,
    sides: np.ndarray,
    momenta: tuple[float, float],
    scratch: Scratch,
    out: Rows,
    row: int,
) -> bool:
    """Write a row, if the muon triggers. `momenta` are its true ones, coming in and going out."""
    enters, leaves = _measure(readout, seen, sides, scratch)
    if not enters or (readout.needs_exit and not leaves):
        return False
    momentum = momenta[0]
    if readout.measures_below:
        momentum = momenta[1] if leaves and momenta[1] else math.nan
    if readout.momentum_resolution:
        error = streams.normal_pair(scratch.stream, scratch.normals)[0]
        momentum /= abs(1 + readout.momentum_resolution * error)
    out.momenta[row] = momentum
    for record in range(len(seen)):
        out.positions[record, 0, row] = seen[record, 0]
        out.positions[record, 1, row] = seen[record, 1]
    return True
