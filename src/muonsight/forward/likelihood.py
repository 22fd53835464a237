"""The likelihood of each muon's deflection, given the sums along its path, and its derivatives.

The density is that of the mixture which `expectation` describes, divided by the chance that the
muon was recorded. Each step on the way has an adjoint, and `_slopes` runs them backwards.
"""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.acceptance import LEAST_ACCEPTANCE, acceptance, margins_of
from muonsight.forward.expectation import (
    ELECTRON_NODES,
    ELECTRON_OCTAVES,
    EXPECTATION,
    Rig,
    at_last_plane,
    background,
    electron_node,
    expect,
    kicks,
    noise_of,
    slanted,
)
from muonsight.forward.lag import lagged, lagged_back
from muonsight.forward.mixture import gaussian, polynomials, stray_density
from muonsight.forward.sums import SUM_FIELDS, moments_in
from muonsight.physics.electrons import ENERGIES
from muonsight.physics.moments import (
    Matrix,
    carried_back,
    mixed_rates,
    moments_back,
    plus,
    shape_back,
)
from muonsight.physics.scale_mixture import NODES, WEIGHTS
from muonsight.physics.slowing import slowed, slowed_back
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import exp2, log2
from muonsight.tracking.curves import LANES, NOWHERE, Block, block_type

# A muon's negative log-likelihood, and its slopes in the lag, ln(noise) and each sum. Then sM, the
# covariance of its scattering at the typical scale that would explain it.
_SCATTER = ("scatter_0", "scatter_1", "scatter_2")
JUDGEMENT = block_type(["cost", "lag", "noise", *SUM_FIELDS, *_SCATTER])

MODEL_ERROR = 0.025  # of the variance of a whole path's scattering, against Geant4: one sigma

_LN_2 = f32(math.log(2))
_WORK = {
    "the polynomials of `mixture`": "unit d0 d1 q0 q1",
    "what those gain in nodes that sink deeper": "d_linear d_square q_linear q_square",
    "the aim at the last plane, and its variance": "west east south north spread blur",
    "sums over nodes, of the density": "density mean rise by_noise",
    "of its slope in M, which is a adj E + b adj M + c adj seen": "a a1 a2 b c c1 c2",
    "of the acceptance": "kept widening kept_rise kept_noise",
    "the Gaussian in hand, and its slope of ln(scale) in ln(loss)": "weight octave scale growth",
    "what it adds, and for electrons the slope of ln(weight)": "added kept_added thinning",
    "and of the electrons' part in both": "soft kept_soft",
}
_SCRATCH = np.dtype([*block_type(" ".join(_WORK.values()).split()).descr, *EXPECTATION.descr])


@inline
def _seen(muons: Block, i: int) -> Matrix:
    return muons.seen_0[i], muons.seen_1[i], muons.seen_2[i]


@inline
def _begin(muons: Block, rig: Rig, work: Block) -> None:
    for i in range(LANES):
        matter, seen = (work.m0[i], work.m1[i], work.m2[i]), _seen(muons, i)
        noise = noise_of(muons, rig, i)
        work.unit[i], terms = polynomials(matter, noise, seen)
        work.d0[i], work.d1[i], work.q0[i], work.q1[i] = terms
        step, (d_linear, d_square) = work.sunk[i] / work.unit[i], mixed_rates(noise, matter)
        q_linear, q_square = mixed_rates(seen, matter)
        work.d_linear[i], work.d_square[i] = d_linear * step, d_square * step * work.sunk[i]
        work.q_linear[i], work.q_square[i] = q_linear * step, q_square * step * work.sunk[i]
    for i in range(LANES):
        work.a1[i] = work.a2[i] = work.c1[i] = work.c2[i] = 0
        work.by_noise[i] = work.kept_noise[i] = work.soft[i] = work.kept_soft[i] = 0
        work.density[i] = rig.strays * stray_density(_seen(muons, i)) * work.unit[i]
        work.mean[i] = work.density[i] * work.octaves[NODES - 1, i]
        work.a[i] = work.b[i] = work.c[i] = work.rise[i] = 0


@inline
def _aim(muons: Block, rig: Rig, work: Block) -> None:
    """How far within the last plane each muon was aimed, as seen from along its flight."""
    for i in range(LANES):
        west, east, south, north = margins_of(muons, rig, i)
        per_x = f32(1) / math.sqrt(f32(1) + muons.slope_x[i] * muons.slope_x[i])
        per_y = f32(1) / math.sqrt(f32(1) + muons.slope_y[i] * muons.slope_y[i])
        work.west[i], work.east[i] = west * per_x, east * per_x
        work.south[i], work.north[i] = south * per_y, north * per_y
        matter = work.m0[i], work.m1[i], work.m2[i]
        work.spread[i] = at_last_plane(matter, rig, work.secant[i]) + rig.beyond
        work.blur[i] = at_last_plane(noise_of(muons, rig, i), rig, work.secant[i])
        work.kept[i], work.widening[i], work.kept_rise[i] = LEAST_ACCEPTANCE + rig.strays, 0, 0


@inline
def _take(work: Block, i: int, weight: f32, octave: f32, rise: f32) -> None:
    work.weight[i], work.octave[i] = weight, octave
    work.scale[i], work.growth[i] = exp2(octave), rise * _LN_2


@inline
def _add_density(work: Block, deeper: f32) -> None:
    """That of the Gaussian in hand, and the sums that make its slopes."""
    for i in range(LANES):
        s = work.scale[i]
        d1 = work.d1[i] + deeper * (work.d_linear[i] + deeper * work.d_square[i])
        q1 = work.q1[i] + deeper * (work.q_linear[i] + deeper * work.q_square[i])
        density, slope, gain, half_chi2 = gaussian(s, (work.d0[i], d1, work.q0[i], q1))
        work.added[i] = density = density * work.weight[i]
        work.density[i] += density
        work.mean[i] += density * work.octave[i]
        work.by_noise[i] += density * (f32(2) - half_chi2 + slope)
        work.rise[i] += density * slope * work.growth[i]
        a, c = density * gain * (f32(1) - half_chi2), density * gain * f32(0.5)
        work.a[i] += a
        work.a1[i] += a * deeper
        work.a2[i] += a * deeper * deeper
        work.b[i] += a * s
        work.c[i] += c
        work.c1[i] += c * deeper
        work.c2[i] += c * deeper * deeper


@inline
def _add_kept(work: Block) -> None:
    """The same for its acceptance."""
    for i in range(LANES):
        s, margins = work.scale[i], (work.west[i], work.east[i], work.south[i], work.north[i])
        kept, widening = acceptance(margins, work.blur[i] + s * work.spread[i])
        work.kept_added[i], widening = kept * work.weight[i], widening * work.weight[i]
        work.kept[i] += work.kept_added[i]
        work.kept_noise[i] += widening
        work.widening[i] += widening * s
        work.kept_rise[i] += widening * s * work.growth[i] * work.spread[i]


@inline
def _add_muons(work: Block, rig: Rig) -> None:
    for node in range(NODES):
        weight, octaves, rises = WEIGHTS[node], work.octaves[node], work.rises[node]
        for i in range(LANES):
            _take(work, i, weight, octaves[i], rises[i])
        _add_density(work, rig.mixture.deeper[node])
    # Acceptance changes slowly with the scale, so for it two slices of the mixture make one.
    for node in range(0, NODES, 2):
        weight = WEIGHTS[node] + WEIGHTS[node + 1]
        share, octaves, rises = WEIGHTS[node + 1] / weight, work.octaves[node:], work.rises[node:]
        for i in range(LANES):
            octave = octaves[0, i] + share * (octaves[1, i] - octaves[0, i])
            _take(work, i, weight, octave, rises[0, i] + share * (rises[1, i] - rises[0, i]))
        _add_kept(work)


@inline
def _add_electrons(work: Block, rig: Rig, node: int) -> None:
    energy, octave, fading = ENERGIES[node], ELECTRON_OCTAVES[node], rig.fading
    for i in range(LANES):
        weight, work.thinning[i] = electron_node(work, node, energy, fading, i)
        _take(work, i, weight, octave, f32(0))
    _add_density(work, f32(0))
    _add_kept(work)
    for i in range(LANES):
        work.soft[i] += work.added[i]
        work.kept_soft[i] += work.kept_added[i]
        work.rise[i] += work.added[i] * work.thinning[i]
        work.kept_rise[i] += work.kept_added[i] * work.thinning[i]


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
        work.soft[i] = work.soft[i] * per_density - work.kept_soft[i] * per_kept
        mean = exp2(work.mean[i] / work.density[i])
        m0, m1, m2 = work.m0[i], work.m1[i], work.m2[i]
        out.scatter_0[i], out.scatter_1[i], out.scatter_2[i] = mean * m0, mean * m1, mean * m2

        share, matter, sunk = per_density / work.unit[i], (m0, m1, m2), work.sunk[i]
        noise, by_noise = _over_nodes(
            noise_of(muons, rig, i), matter, sunk, work.a[i], work.a1[i], work.a2[i]
        )
        seen, by_seen = _over_nodes(
            _seen(muons, i), matter, sunk, work.c[i], work.c1[i], work.c2[i]
        )
        total = plus(plus(noise, f32(1), seen), work.b[i], matter)
        escape = (f32(0), f32(0), work.widening[i] * per_kept)
        escape = carried_back(escape, -rig.last_plane[0] * work.secant[i])
        out.zeroth[i] = escape[0] + share * total[2]
        out.first[i] = escape[1] - f32(2) * share * total[1]
        out.second[i] = escape[2] + share * total[0]
        out.third[i] = share * (by_noise + by_seen)
        out.loss[i] = work.kept_rise[i] * per_kept - work.rise[i] * per_density


@inline
def _slopes(muons: Block, sums: Block, rig: Rig, lag: f32, work: Block, out: Block) -> None:
    """Carry the slopes of `_conclude` back to the sums and the lag."""
    for i in range(LANES):
        bracket, secant, sink = work.bracket[i], work.secant[i], work.sink[i]
        shape, third, loss_centre = kicks(muons, sums, rig, bracket, i)
        slow = slowed(shape, third, loss_centre, sink)
        slopes = moments_back(lagged(slow, lag), slanted(moments_in(out, i), secant))
        slopes, out.lag[i] = lagged_back(slow, lag, slopes)
        by_sunk = (f32(0), out.third[i] * secant, f32(0))
        slopes, by_third, by_centre, by_sink = slowed_back(
            shape, third, loss_centre, sink, plus(slopes, f32(-1), by_sunk)
        )
        slopes = shape_back(shape, plus(slopes, f32(1), by_sunk))

        fixed, fixed_third = background(muons, rig, i)
        rise = plus(fixed, bracket + bracket, moments_in(sums, i))
        by_bracket = slopes[0] * rise[0] + slopes[1] * rise[1] + slopes[2] * rise[2]
        by_bracket += by_third * (fixed_third + (bracket + bracket) * sums.third[i])
        by_thickness = by_bracket * work.by_thickness[i] * secant / work.thickness[i]
        by_thickness += work.soft[i] * rig.fading * secant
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
        expect(muons, sums[slot], rig, lag, work)
        _begin(muons, rig, work)
        _aim(muons, rig, work)
        _add_muons(work, rig)
        for node in range(ELECTRON_NODES if rig.electrons else 0):
            _add_electrons(work, rig, node)
        _conclude(muons, rig, work, out[slot])
        _slopes(muons, sums[slot], rig, lag, work, out[slot])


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
