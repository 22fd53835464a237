"""One step through one medium.

A muon flies straight while the scattering that it owes builds up. The debt is paid, angle and
offset together, after each step inside an object and wherever the muon's position is recorded.
Electrons go the same way, but also radiate. What they radiate is not followed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.physics.kinematics import beta_squared, p_beta
from muonsight.physics.moments import Matrix, carried, even_moments, plus
from muonsight.runtime.compiled import inline
from muonsight.runtime.fastmath import exp2, log2
from muonsight.simulation import streams
from muonsight.simulation.media import Media, energy_loss_rate, real_share, split_for_step

_LARGEST_LOSS = 0.25  # share of the kinetic energy, in one step
_SHORTEST_STEP = 0.05  # mm
_ELECTRON_STEP = 0.15  # radiation lengths
_PLATEAU = 1000.0  # MeV: an electron ionises as a muon of this energy does


class Debt(NamedTuple):
    """Scattering not yet applied, along two axes at right angles to the muon."""

    matrix: Matrix  # the covariance of the soft scatters
    angle_u: float  # these four are the sums of the hard scatters
    angle_v: float
    offset_u: float
    offset_v: float


class Scratch(NamedTuple):
    stream: np.ndarray
    normals: np.ndarray
    near: np.ndarray  # the solids that the muon may meet
    sides: np.ndarray  # of the volume, on which it has met each plane


@inline
def no_debt() -> Debt:
    return Debt((0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0)


@inline
def _stiffness(kinetic: float, electron: bool) -> float:
    return kinetic if electron else p_beta(kinetic)


@inline
def _ionisation(media: Media, medium: int, kinetic: float, electron: bool) -> float:
    return energy_loss_rate(media, medium, _PLATEAU if electron else kinetic)


@inline
def _unradiated(lengths: float, stream: np.ndarray) -> float:
    """Bethe and Heitler: minus its logarithm has a gamma law, drawn here for a small shape."""
    shape = lengths / math.log(2)
    draw = (1 + shape) * streams.exponential(stream) * streams.uniform(stream) ** (1 / shape)
    return math.exp(-draw)


@inline
def step_limit(
    media: Media, medium: int, kinetic: float, electron: bool, length: float, drift: float
) -> float:
    """Shorten a step until the muon neither slows nor drifts sideways much within it."""
    length = min(length, _LARGEST_LOSS * kinetic / _ionisation(media, medium, kinetic, electron))
    if electron:
        length = min(length, _ELECTRON_STEP * media.radiation_length[medium])
    gain = split_for_step(media, medium, length)[1] / _stiffness(kinetic, electron) ** 2
    if gain * length**3 > 3 * drift**2:
        longest = exp2(log2(f32(3 * drift**2 / gain)) * f32(1 / 3))
        return min(length, max(float(longest), _SHORTEST_STEP))
    return length


@inline
def cross(
    media: Media,
    medium: int,
    length: float,
    kinetic: float,
    electron: bool,
    debt: Debt,
    free: float,
    scratch: Scratch,
) -> tuple[float, Debt, float]:
    """Cross a length of one medium. `free` counts mean free paths to the next hard scatter."""
    stream = scratch.stream
    loss = length * _ionisation(media, medium, kinetic, electron)
    if loss > 0.05 * kinetic:
        loss = length * _ionisation(media, medium, kinetic - loss / 2, electron)
    if electron:
        loss += kinetic * (1 - _unradiated(length / media.radiation_length[medium], stream))
    slowed = max(kinetic - loss, 1.0)
    cut, soft_variance, candidates = split_for_step(media, medium, length)
    before, after = _stiffness(kinetic, electron), _stiffness(slowed, electron)
    per_kick2 = 1 / (before * after)
    variance_rate = soft_variance * per_kick2

    angle_u, angle_v = debt.angle_u, debt.angle_v
    offset_u, offset_v = debt.offset_u + length * angle_u, debt.offset_v + length * angle_v
    free -= candidates * length
    while free < 0:
        kick2 = cut / streams.uniform(stream)
        # A slow muon's momentum transfers are larger than its kicks, which the nucleus feels.
        transfer2 = kick2 if electron else kick2 / beta_squared(kinetic)
        if streams.uniform(stream) < real_share(media, medium, transfer2):
            u, v = streams.normal_pair(stream, scratch.normals)
            scale = math.sqrt(kick2 * per_kick2 / (u * u + v * v + 1e-30))
            lever = -free / candidates
            angle_u, offset_u = angle_u + scale * u, offset_u + scale * u * lever
            angle_v, offset_v = angle_v + scale * v, offset_v + scale * v * lever
        free += streams.exponential(stream)

    # It scatters more as it slows, which moves the centre on by L/6 × ln(before / after).
    on = length / 6 * min((before * before - after * after) * per_kick2 / 2, 1.0)
    matrix = plus(carried(debt.matrix, length), 1.0, even_moments(variance_rate, length - on, -on))
    owed = Debt(matrix, angle_u, angle_v, offset_u, offset_v)
    return slowed, owed, free


@inline
def settle(debt: Debt, scratch: Scratch) -> tuple[float, float, float, float]:
    """Draw what is owed: the angle and the offset along u, and then along v."""
    width = math.sqrt(debt.matrix[0])
    shared = debt.matrix[1] / (width + 1e-150)
    own = math.sqrt(max(debt.matrix[2] - shared * shared, 0.0))
    u1, u2 = streams.normal_pair(scratch.stream, scratch.normals)
    v1, v2 = streams.normal_pair(scratch.stream, scratch.normals)
    angle_u, offset_u = debt.angle_u + width * u1, debt.offset_u + shared * u1 + own * u2
    angle_v, offset_v = debt.angle_v + width * v1, debt.offset_v + shared * v1 + own * v2
    return angle_u, offset_u, angle_v, offset_v
