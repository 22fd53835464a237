"""The likelihood of each muon's deflection, given the sums along its path, and its derivatives.

The sums, with those of the muon's fixed background, give the matrix M of `mixture`. The density is
that of the scale mixture, in which the slower nodes scatter lower down, divided by the chance that
the muon was recorded. Each step on the way has an adjoint, and `_slopes` runs them backwards.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.acceptance import LEAST_ACCEPTANCE, acceptance
from muonsight.forward.lag import lagged, lagged_back
from muonsight.forward.mixture import gaussian, polynomials, stray_density
from muonsight.forward.sums import SUM_FIELDS, moments_in
from muonsight.physics.moments import (
    Matrix,
    Shape,
    carried,
    carried_back,
    mixed_rates,
    moments_back,
    moments_of,
    plus,
    shape_back,
    shape_of,
)
from muonsight.physics.scale_mixture import NODES, WEIGHTS, Mixture, known_energy, loss_level
from muonsight.physics.slowing import slowed, slowed_back
from muonsight.physics.strength import root_strength
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import exp2, log2
from muonsight.tracking.curves import LANES, NOWHERE, Block, block_type, incoming_at

# A muon's negative log-likelihood, and its slopes in the lag, ln(noise) and each sum. Then sM, the
# covariance of its scattering at the typical scale that would explain it, and its chance of being a
# stray.
_SCATTER = ("scatter_0", "scatter_1", "scatter_2")
JUDGEMENT = block_type(["cost", "lag", "noise", *SUM_FIELDS, *_SCATTER, "stray"])

MODEL_ERROR = 0.025  # of the variance of a whole path's scattering, against Geant4: one sigma

_LN_2 = f32(math.log(2))
_WORK = {
    "the path": "secant thickness lost",
    "√strength, and its slopes in their logarithms": "bracket by_thickness by_loss",
    "the scales": "share per_loss factor factor_slope",
    "how far slowing sinks the matter": "sink sink_slope sunk",
    "M, and the polynomials of `mixture`": "m0 m1 m2 unit d0 d1 q0 q1",
    "what those gain in nodes that sink deeper": "d_linear d_square q_linear q_square",
    "the aim at the last plane, and its variance": "west east south north spread blur",
    "sums over nodes, of the density": "stray density mean rise by_noise",
    "of its slope in M, which is a adj E + b adj M + c adj seen": "a a1 a2 b c c1 c2",
    "and of the acceptance": "kept widening kept_rise kept_noise",
}
_SCRATCH = np.dtype(
    [
        *block_type(" ".join(_WORK.values()).split()).descr,
        ("level", "u4", (LANES,)),
        ("octaves", "f4", (2, NODES, LANES)),
    ]
)


class Rig(NamedTuple):
    """What the likelihood needs besides the muons. Lengths are from the volume's centre."""

    mixture: Mixture
    strength_table: np.ndarray
    last_plane: f32
    low_x: f32
    low_y: f32
    high_x: f32
    high_y: f32
    height: f32  # of the volume
    strays: f32  # for each muon
    noise: f32  # a factor on the variance of the track fits


@inline
def _noise(muons: Block, rig: Rig, i: int) -> Matrix:
    return muons.noise_0[i] * rig.noise, muons.noise_1[i] * rig.noise, muons.noise_2[i] * rig.noise


@inline
def _seen(muons: Block, i: int) -> Matrix:
    return muons.seen_0[i], muons.seen_1[i], muons.seen_2[i]


@inline
def _slanted(matrix: Matrix, secant: f32) -> Matrix:
    """From sums over height to sums along the path. It is its own adjoint."""
    return matrix[0] * secant, matrix[1] * secant * secant, matrix[2] * secant * secant * secant


@inline
def _kicks(muons: Block, sums: Block, bracket: f32, i: int) -> tuple[Shape, f32, f32]:
    """What `slowed` takes, in MeV². The background has one bracket of its own: see `known`."""
    amount, centre, variance = shape_of(plus(moments_in(muons, i), bracket, moments_in(sums, i)))
    third = (muons.third[i] + bracket * sums.third[i]) * bracket
    loss_centre = (muons.loss_first[i] + sums.loss_first[i]) / (muons.loss[i] + sums.loss[i])
    return (amount * bracket, centre, variance), third, loss_centre


@inline
def _totals(muons: Block, sums: Block, rig: Rig, work: Block) -> None:
    for i in range(LANES):
        slope_x = muons.slope_x[i] + muons.kink_x[i] * f32(0.5)
        slope_y = muons.slope_y[i] + muons.kink_y[i] * f32(0.5)
        work.secant[i] = secant = math.sqrt(f32(1) + slope_x * slope_x + slope_y * slope_y)
        work.thickness[i] = (sums.zeroth[i] + muons.thickness[i]) * secant
        work.lost[i] = (sums.loss[i] + muons.loss[i]) * secant
    for i in range(LANES):
        work.bracket[i], work.by_thickness[i], work.by_loss[i] = root_strength(
            rig.strength_table, work.thickness[i], work.lost[i]
        )


@inline
def _look_up_scales(muons: Block, mixture: Mixture, work: Block) -> None:
    """Each muon's nodes at the tabulated losses on either side of its own."""
    for i in range(LANES):
        work.level[i], work.share[i], work.per_loss[i] = loss_level(work.lost[i])
    for i in range(LANES):
        group, level = np.uint32(0 if mixture.exact else np.int32(muons.label[i])), work.level[i]
        for node in range(NODES):
            work.octaves[0, node, i] = mixture.octaves[group, level, node]
            work.octaves[1, node, i] = mixture.octaves[group, level + np.uint32(1), node]
        sink, step = mixture.sinks[group, level], mixture.sinks[group, level + np.uint32(1)]
        work.sink[i] = sink + work.share[i] * (step - sink)
        work.sink_slope[i] = work.per_loss[i] * (step - sink)
        work.factor[i] = work.factor_slope[i] = 0
    if mixture.exact:
        for i in range(LANES):
            work.factor[i], work.factor_slope[i], work.sink[i], work.sink_slope[i] = known_energy(
                muons.label[i], work.lost[i]
            )


@inline
def _expect(muons: Block, sums: Block, rig: Rig, lag: f32, work: Block) -> None:
    for i in range(LANES):
        shape, third, loss_centre = _kicks(muons, sums, work.bracket[i], i)
        slow = slowed(shape, third, loss_centre, work.sink[i])
        work.sunk[i] = (shape[1] - slow[1]) * work.secant[i]
        matter = _slanted(moments_of(lagged(slow, lag)), work.secant[i])
        work.m0[i], work.m1[i], work.m2[i] = matter
    for i in range(LANES):
        matter, seen = (work.m0[i], work.m1[i], work.m2[i]), _seen(muons, i)
        work.unit[i], terms = polynomials(matter, _noise(muons, rig, i), seen)
        work.d0[i], work.d1[i], work.q0[i], work.q1[i] = terms
        step, (d_linear, d_square) = (
            work.sunk[i] / work.unit[i],
            mixed_rates(_noise(muons, rig, i), matter),
        )
        q_linear, q_square = mixed_rates(seen, matter)
        work.d_linear[i], work.d_square[i] = d_linear * step, d_square * step * work.sunk[i]
        work.q_linear[i], work.q_square[i] = q_linear * step, q_square * step * work.sunk[i]
    for i in range(LANES):
        work.a1[i] = work.a2[i] = work.c1[i] = work.c2[i] = 0
        work.by_noise[i] = work.kept_noise[i] = 0
        work.density[i] = work.stray[i] = rig.strays * stray_density(_seen(muons, i)) * work.unit[i]
        work.mean[i] = work.density[i] * (work.octaves[0, NODES - 1, i] + work.factor[i])
        work.a[i] = work.b[i] = work.c[i] = work.rise[i] = 0


@inline
def _aim(muons: Block, rig: Rig, work: Block) -> None:
    """How far within the last plane each muon was aimed, as seen from along its flight."""
    for i in range(LANES):
        x, y = incoming_at(muons, i, rig.last_plane)
        per_x = f32(1) / math.sqrt(f32(1) + muons.slope_x[i] * muons.slope_x[i])
        per_y = f32(1) / math.sqrt(f32(1) + muons.slope_y[i] * muons.slope_y[i])
        work.west[i], work.east[i] = (x - rig.low_x) * per_x, (rig.high_x - x) * per_x
        work.south[i], work.north[i] = (y - rig.low_y) * per_y, (rig.high_y - y) * per_y
        lever = -rig.last_plane * work.secant[i]
        work.spread[i] = carried((work.m0[i], work.m1[i], work.m2[i]), lever)[2]
        work.blur[i] = carried(_noise(muons, rig, i), lever)[2]
        work.kept[i], work.widening[i], work.kept_rise[i] = LEAST_ACCEPTANCE, 0, 0


@inline
def _add_node(work: Block, node: int, weight: f32, deeper: f32) -> None:
    """Add one Gaussian's density and acceptance, and the sums that their slopes are made of."""
    for i in range(LANES):
        step = work.octaves[1, node, i] - work.octaves[0, node, i]
        octave = work.octaves[0, node, i] + work.share[i] * step + work.factor[i]
        s, growth = exp2(octave), (step * work.per_loss[i] + work.factor_slope[i]) * _LN_2
        d1 = work.d1[i] + deeper * (work.d_linear[i] + deeper * work.d_square[i])
        q1 = work.q1[i] + deeper * (work.q_linear[i] + deeper * work.q_square[i])
        density, slope, gain, half_chi2 = gaussian(s, (work.d0[i], d1, work.q0[i], q1))
        density *= weight
        work.density[i] += density
        work.mean[i] += density * octave
        work.by_noise[i] += density * (f32(2) - half_chi2 + slope)
        work.rise[i] += density * slope * growth
        a, c = density * gain * (f32(1) - half_chi2), density * gain * f32(0.5)
        work.a[i], work.a1[i], work.a2[i] = (
            work.a[i] + a,
            work.a1[i] + a * deeper,
            work.a2[i] + a * deeper * deeper,
        )
        work.c[i], work.c1[i], work.c2[i] = (
            work.c[i] + c,
            work.c1[i] + c * deeper,
            work.c2[i] + c * deeper * deeper,
        )
        work.b[i] += a * s

        margins = work.west[i], work.east[i], work.south[i], work.north[i]
        kept, widening = acceptance(margins, work.blur[i] + s * work.spread[i])
        work.kept[i] += weight * kept
        work.kept_noise[i] += weight * widening
        work.widening[i] += weight * widening * s
        work.kept_rise[i] += weight * widening * s * growth


@inline
def _over_nodes(
    matrix: Matrix, matter: Matrix, sunk: f32, plain: f32, once: f32, twice: f32
) -> tuple[Matrix, f32]:
    """A matrix as each node's matter sees it, summed; and its part of the slope in `sunk`.

    The weights come summed: plainly, and with one and two factors of `deeper`.
    """
    linear, square = mixed_rates(matrix, matter)
    moved = f32(0), once * matrix[0], f32(2) * once * matrix[1] + twice * sunk * matrix[0]
    total = plus((plain * matrix[0], plain * matrix[1], plain * matrix[2]), sunk, moved)
    return total, once * linear + f32(2) * twice * sunk * square


@inline
def _conclude(muons: Block, rig: Rig, work: Block, out: Block) -> None:
    """The cost. For now the sums' fields take its slopes in M, in `sunk` and in ln(loss)."""
    for i in range(LANES):
        real = f32(muons.x[i] < f32(NOWHERE / 10))
        per_density, per_kept = real / work.density[i], real / work.kept[i]
        ratio = work.kept[i] * work.unit[i] / work.density[i]
        out.cost[i] = real * log2(ratio) * _LN_2
        out.noise[i] = work.by_noise[i] * per_density + work.kept_noise[i] * work.blur[i] * per_kept
        out.stray[i] = work.stray[i] * per_density
        mean = exp2(work.mean[i] / work.density[i])
        m0, m1, m2 = work.m0[i], work.m1[i], work.m2[i]
        out.scatter_0[i], out.scatter_1[i], out.scatter_2[i] = mean * m0, mean * m1, mean * m2

        share, matter, sunk = per_density / work.unit[i], (m0, m1, m2), work.sunk[i]
        noise, by_noise = _over_nodes(
            _noise(muons, rig, i), matter, sunk, work.a[i], work.a1[i], work.a2[i]
        )
        seen, by_seen = _over_nodes(
            _seen(muons, i), matter, sunk, work.c[i], work.c1[i], work.c2[i]
        )
        total = plus(plus(noise, f32(1), seen), work.b[i], matter)
        escape = (f32(0), f32(0), work.widening[i] * per_kept)
        escape = carried_back(escape, -rig.last_plane * work.secant[i])
        out.zeroth[i] = escape[0] + share * total[2]
        out.first[i] = escape[1] - f32(2) * share * total[1]
        out.second[i] = escape[2] + share * total[0]
        out.third[i] = share * (by_noise + by_seen)
        out.loss[i] = work.kept_rise[i] * work.spread[i] * per_kept - work.rise[i] * per_density


@inline
def _slopes(muons: Block, sums: Block, lag: f32, work: Block, out: Block) -> None:
    """Carry the slopes of `_conclude` back to the sums and the lag."""
    for i in range(LANES):
        bracket, secant, sink = work.bracket[i], work.secant[i], work.sink[i]
        shape, third, loss_centre = _kicks(muons, sums, bracket, i)
        slow = slowed(shape, third, loss_centre, sink)
        slopes = moments_back(lagged(slow, lag), _slanted(moments_in(out, i), secant))
        slopes, out.lag[i] = lagged_back(slow, lag, slopes)
        by_sunk = (f32(0), out.third[i] * secant, f32(0))
        slopes, by_third, by_centre, by_sink = slowed_back(
            shape, third, loss_centre, sink, plus(slopes, f32(-1), by_sunk)
        )
        slopes = shape_back(shape, plus(slopes, f32(1), by_sunk))

        rise = plus(moments_in(muons, i), bracket + bracket, moments_in(sums, i))
        by_bracket = slopes[0] * rise[0] + slopes[1] * rise[1] + slopes[2] * rise[2]
        by_bracket += by_third * (muons.third[i] + (bracket + bracket) * sums.third[i])
        by_thickness = by_bracket * work.by_thickness[i] * secant / work.thickness[i]
        by_loss = out.loss[i] + by_sink * work.sink_slope[i] + by_bracket * work.by_loss[i]
        strength, per_loss = bracket * bracket, secant / work.lost[i]
        out.zeroth[i], out.first[i] = slopes[0] * strength + by_thickness, slopes[1] * strength
        out.second[i], out.third[i] = slopes[2] * strength, by_third * strength
        out.loss[i] = (by_loss - by_centre * loss_centre) * per_loss
        out.loss_first[i] = by_centre * per_loss


@kernel
def _judge(
    blocks: np.ndarray,
    chosen: np.ndarray,
    rig: Rig,
    lag: f32,
    sums: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    work = scratch[0]
    for slot in range(len(chosen)):
        muons = blocks[chosen[slot]]
        _totals(muons, sums[slot], rig, work)
        _look_up_scales(muons, rig.mixture, work)
        _expect(muons, sums[slot], rig, lag, work)
        _aim(muons, rig, work)
        for node in range(NODES):
            _add_node(work, node, WEIGHTS[node], rig.mixture.deeper[node])
        _conclude(muons, rig, work, out[slot])
        _slopes(muons, sums[slot], lag, work, out[slot])


def judge(
    blocks: np.ndarray,
    chosen: np.ndarray,
    rig: Rig,
    lag: float,
    sums: np.ndarray,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """A `JUDGEMENT` of each chosen block, given a record of `SUMS` for each."""
    out = np.empty(len(chosen), JUDGEMENT) if out is None else out
    _judge(blocks, chosen, rig, f32(lag), sums, np.empty(1, _SCRATCH), out)
    return out
