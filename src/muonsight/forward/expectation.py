"""What a muon's deflection should be, given the sums along its path.

The sums, with those of the muon's fixed background, give the matrix M of `mixture`. Each node of
the scale mixture has its own scale on M, and the slower nodes scatter lower down. Electrons add
nodes whose weights fade with the matter crossed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lag import lagged
from muonsight.forward.sums import moments_in
from muonsight.physics.electrons import ENERGIES, surviving
from muonsight.physics.moments import Matrix, Shape, carried, moments_of, plus, shape_of
from muonsight.physics.scale_mixture import LOSSES, NODES, Mixture, known_energy, loss_level, row_of
from muonsight.physics.slowing import slowed
from muonsight.physics.strength import between_corners, corners_of, strength_place
from muonsight.runtime.compiled import inline
from muonsight.tracking.curves import LANES, Block, block_type

ELECTRON_NODES = len(ENERGIES)
ELECTRON_OCTAVES = -2 * np.log2(ENERGIES)
_FIELDS = {
    "the path": "secant thickness lost",
    "√strength, and its slopes in their logarithms": "bracket by_thickness by_loss",
    "the scales": "share per_loss factor factor_slope",
    "how far slowing sinks the matter": "sink next_sink sink_slope sunk",
    "M": "m0 m1 m2",
}
EXPECTATION = np.dtype(
    [
        *block_type(" ".join(_FIELDS.values()).split()).descr,
        *block_type(["cell", "row"], np.uint32).descr,
        ("place", "f4", (4, LANES)),
        ("corners", "f4", (4, LANES)),
        ("fours", "f4", (2, 4 * LANES)),
        # log₂ of each node's scale, and the slope of that in ln(loss).
        ("octaves", "f4", (NODES, LANES)),
        ("rises", "f4", (NODES, LANES)),
        ("odds", "f4", (ELECTRON_NODES, LANES)),
    ]
)


Edges = tuple[f32, f32, f32, f32, f32]


class Rig(NamedTuple):
    """What the likelihood needs besides the muons. Lengths are from the volume's centre."""

    mixture: Mixture
    strength_table: np.ndarray
    surplus: tuple[f32, ...]  # what the site adds to every muon's `BACKGROUND_FIELDS`
    # The planes that a muon must cross below: each one's height, lowest x and y, and highest.
    last_plane: Edges
    first_plane: Edges
    height: f32  # of the volume
    beyond: f32  # MeV² mm²: the spread at the last plane that a spectrometer's slabs add
    strays: f32  # for each muon
    noise: f32  # a factor on the variance of the track fits
    electrons: f32  # for each muon
    fading: f32  # of electrons, for each radiation length
    sinking: f32  # a factor on how far slowing sinks the scattering, for a fit that doubts it


@inline
def noise_of(muons: Block, rig: Rig, i: int) -> Matrix:
    return muons.noise_0[i] * rig.noise, muons.noise_1[i] * rig.noise, muons.noise_2[i] * rig.noise


@inline
def slanted(matrix: Matrix, secant: f32) -> Matrix:
    """From sums over height to sums along the path. It is its own adjoint."""
    return matrix[0] * secant, matrix[1] * secant * secant, matrix[2] * secant * secant * secant


@inline
def background(muons: Block, rig: Rig, i: int) -> tuple[Matrix, f32]:
    """Its first three moments, and the next. It has one bracket of its own: see `known`."""
    return plus(moments_in(muons, i), f32(1), rig.surplus), muons.third[i] + rig.surplus[3]


@inline
def kicks(muons: Block, sums: Block, rig: Rig, bracket: f32, i: int) -> tuple[Shape, f32, f32]:
    """What `slowed` takes, in MeV²."""
    fixed, third = background(muons, rig, i)
    amount, centre, variance = shape_of(plus(fixed, bracket, moments_in(sums, i)))
    loss = muons.loss[i] + sums.loss[i] + rig.surplus[4]
    loss_centre = (muons.loss_first[i] + sums.loss_first[i] + rig.surplus[5]) / loss
    third = (third + bracket * sums.third[i]) * bracket
    return (amount * bracket, centre, variance), third, loss_centre


@inline
def _totals(muons: Block, sums: Block, rig: Rig, work: Block) -> None:
    for i in range(LANES):
        slope_x = muons.slope_x[i] + muons.kink_x[i] * f32(0.5)
        slope_y = muons.slope_y[i] + muons.kink_y[i] * f32(0.5)
        work.secant[i] = secant = math.sqrt(f32(1) + slope_x * slope_x + slope_y * slope_y)
        work.thickness[i] = (sums.zeroth[i] + muons.thickness[i] + rig.surplus[6]) * secant
        work.lost[i] = (sums.loss[i] + muons.loss[i] + rig.surplus[4]) * secant
    at, near = work.place, work.corners
    for i in range(LANES):
        work.cell[i], place = strength_place(work.thickness[i], work.lost[i])
        at[0, i], at[1, i], at[2, i], at[3, i] = place
    for i in range(LANES):
        near[0, i], near[1, i], near[2, i], near[3, i] = corners_of(
            rig.strength_table, work.cell[i]
        )
    for i in range(LANES):
        work.bracket[i], work.by_thickness[i], work.by_loss[i] = between_corners(
            (near[0, i], near[1, i], near[2, i], near[3, i]),
            (at[0, i], at[1, i], at[2, i], at[3, i]),
        )


@inline
def _look_up_four(table: np.flatiter, node: int, work: Block) -> None:
    """Four numbers in a row are moved as one, and vector code then deals them out."""
    here, there = work.fours[0], work.fours[1]
    for i in range(LANES):
        k, j = np.int64(work.cell[i]) * NODES + node, 4 * i
        here[j], here[j + 1], here[j + 2], here[j + 3] = _four(table, k)
        there[j], there[j + 1], there[j + 2], there[j + 3] = _four(table, k + NODES)
    octaves, rises = work.octaves[node : node + 4], work.rises[node : node + 4]
    for i in range(LANES):
        for n in range(4):
            step = there[4 * i + n] - here[4 * i + n]
            octaves[n, i] = here[4 * i + n] + work.share[i] * step + work.factor[i]
            rises[n, i] = step * work.per_loss[i] + work.factor_slope[i]


@inline
def _four(table: np.flatiter, first: np.int64) -> tuple[f32, f32, f32, f32]:
    return table[first], table[first + 1], table[first + 2], table[first + 3]


@inline
def _look_up_scales(muons: Block, mixture: Mixture, work: Block) -> None:
    """Each muon's nodes, between those at the tabulated losses on either side of its own."""
    sinks = mixture.sinks.flat
    for i in range(LANES):
        work.cell[i], work.share[i], work.per_loss[i] = loss_level(work.lost[i])
    for i in range(LANES):
        work.row[i] = row = row_of(mixture, muons.label[i])
        work.cell[i] = cell = np.uint32(work.cell[i] + row * np.uint32(len(LOSSES)))
        work.sink[i], work.next_sink[i] = sinks[cell], sinks[cell + np.uint32(1)]
    for i in range(LANES):
        step = work.next_sink[i] - work.sink[i]
        work.sink[i] += work.share[i] * step
        work.sink_slope[i], work.factor[i], work.factor_slope[i] = work.per_loss[i] * step, 0, 0
    if mixture.exact:
        for i in range(LANES):
            work.factor[i], work.factor_slope[i], work.sink[i], work.sink_slope[i] = known_energy(
                muons.label[i], work.lost[i]
            )
    for node in range(0, NODES, 4):
        _look_up_four(mixture.octaves.flat, node, work)


@inline
def expect(muons: Block, sums: Block, rig: Rig, lag: f32, work: Block) -> None:
    """Fill the fields of `EXPECTATION`."""
    _totals(muons, sums, rig, work)
    _look_up_scales(muons, rig.mixture, work)
    for i in range(LANES):
        work.sink[i] *= rig.sinking
        work.sink_slope[i] *= rig.sinking
        shape, third, loss_centre = kicks(muons, sums, rig, work.bracket[i], i)
        slow = slowed(shape, third, loss_centre, work.sink[i])
        work.sunk[i] = (shape[1] - slow[1]) * work.secant[i]
        matter = slanted(moments_of(lagged(slow, lag)), work.secant[i])
        work.m0[i], work.m1[i], work.m2[i] = matter
    for i in range(LANES if rig.electrons else 0):
        for node in range(ELECTRON_NODES):
            work.odds[node, i] = rig.electrons * rig.mixture.electrons[work.row[i], node]


@inline
def electron_node(work: Block, node: int, energy: f32, fading: f32, i: int) -> tuple[f32, f32]:
    """Its weight, and the slope of the weight's logarithm in ln(loss)."""
    left, slope = surviving(energy, fading * work.thickness[i], work.lost[i])
    return work.odds[node, i] * max(left, f32(1e-9)), slope


@inline
def at_last_plane(matrix: Matrix, rig: Rig, secant: f32) -> f32:
    """The variance of a position there."""
    return carried(matrix, -rig.last_plane[0] * secant)[2]
