"""How likely each muon's deflection is, given the matter along its path, and the derivative.

In each projection (angle, offset) is Gaussian with covariance E + s·M: E is the track fits' error,
M the matter's moments, and s a node of the scale mixture that both projections share. The density
is divided by the chance that the muon stayed within the bottom plane, since the muons that scatter
most are the ones that leave it. Angles are in mrad here, to suit single precision.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.bends import centre_and_spread
from muonsight.forward.lag import SHAPE_FIELDS, apply_lag, undo_lag
from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.moments import Matrix, carried, mixed_determinant
from muonsight.physics.scale_mixture import NODES, WEIGHTS, Mixture, scale_nodes
from muonsight.physics.typical_matter import heaviness, strength
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import exp2, log2
from muonsight.tracking.curves import LANES, NOWHERE, Block, block_type, incoming_at

MRAD2 = 1e6  # in one rad²

STRAY_CHI2 = 68.0  # over both projections: beyond it a node has no density
_LOG2_E = 1 / math.log(2)
# Rows that are no one muon's track. Their density is that of a Gaussian of 0.3 rad and 100 mm.
_STRAY_DENSITY = 1e-3 / (300**2 * 100e3**2)
_LEAST_ACCEPTANCE = 0.02
_SCRATCH = np.dtype(
    block_type(["m0", "m1", "m2", "loss", "secant", "gain", "root", "strength"]).descr
    + block_type(["density", "a", "b", "c", "kept", "kept_slope", *SHAPE_FIELDS]).descr
    + [("scales", "f4", (NODES, LANES))]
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


@inline
def _matrices(muons: Block, work: Block, i: int) -> tuple[Matrix, Matrix, Matrix]:
    """M, E and the sum over both projections of the deflection's outer product."""
    return (
        (work.m0[i], work.m1[i], work.m2[i]),
        (muons.noise_0[i], muons.noise_1[i], muons.noise_2[i]),
        (muons.seen_0[i], muons.seen_1[i], muons.seen_2[i]),
    )


@inline
def _fixed_matter(muons: Block, sums: Block, i: int) -> Matrix:
    """The background's moments, as two sheets that scatter more below the image's matter."""
    centre, spread = centre_and_spread(muons.zeroth[i], muons.first[i], muons.second[i])
    middle, depth = centre_and_spread(sums.zeroth[i] + f32(1e-9), sums.first[i], sums.second[i])
    loss = sums.loss[i] * muons.slowness[i]
    tilt, half = loss / (f32(1) + loss), muons.zeroth[i] * f32(0.5)
    high, low, per_mm = centre + spread, centre - spread, f32(1 / math.sqrt(3)) / depth
    upper = half * (f32(1) - tilt * min(max((high - middle) * per_mm, f32(-1)), f32(1)))
    lower = half * (f32(1) - tilt * min(max((low - middle) * per_mm, f32(-1)), f32(1)))
    return upper + lower, upper * high + lower * low, upper * high * high + lower * low * low


@inline
def _gather_matter(muons: Block, sums: Block, rig: Rig, work: Block) -> None:
    """Add the fixed background to the image's moments, and look up each muon's scales."""
    for i in range(LANES):
        slope_x = muons.slope_x[i] + muons.kink_x[i] * f32(0.5)
        slope_y = muons.slope_y[i] + muons.kink_y[i] * f32(0.5)
        work.secant[i] = math.sqrt(f32(1) + slope_x * slope_x + slope_y * slope_y)
        # The scales hold the mean effect of slowing and `strength` that of Z, so the projector's
        # weights are left only to share the scattering out along the path.
        slowed = f32(1) + sums.loss[i] * muons.slowness[i]
        plain = slowed / heaviness(sums.roots[i] / (sums.zeroth[i] + f32(1e-12)))
        thickness = sums.zeroth[i] * plain + muons.zeroth[i]
        work.root[i] = (sums.roots[i] * plain + muons.roots[i]) / thickness
        work.gain[i] = slowed / heaviness(work.root[i])
        work.m0[i] = thickness * work.secant[i]
        work.loss[i] = (sums.loss[i] + muons.loss[i]) * work.secant[i]
    for i in range(LANES):
        nodes, factor = scale_nodes(rig.mixture, muons.label[i], work.loss[i])
        work.strength[i] = strength(rig.strength_table, work.m0[i], work.root[i])
        for node in range(NODES):
            work.scales[node, i] = nodes[node] * f32(factor * HIGHLAND_KICK**2 * MRAD2)
    for i in range(LANES):
        bracket, secant = f32(math.sqrt(work.strength[i])), work.secant[i]
        image = work.gain[i] * bracket
        fixed = _fixed_matter(muons, sums, i)
        work.m0[i] = (sums.zeroth[i] * image + fixed[0]) * bracket * secant
        work.m1[i] = (sums.first[i] * image + fixed[1]) * bracket * secant**2
        work.m2[i] = (sums.second[i] * image + fixed[2]) * bracket * secant**3


@inline
def _add_node(muons: Block, work: Block, node: int, weight: f32) -> None:
    """Add one Gaussian's density, and the three sums from which the derivative in M is made."""
    for i in range(LANES):
        matter, noise, seen = _matrices(muons, work, i)
        s = work.scales[node, i]
        # Rounding must not take a determinant below zero where the matter is one thin sheet.
        matter_det = max(
            mixed_determinant(matter, matter) * f32(0.5), f32(1e-6) * matter[0] * matter[2]
        )
        noise_det = mixed_determinant(noise, noise) * f32(0.5)
        inverse = f32(1) / (noise_det + s * (mixed_determinant(noise, matter) + s * matter_det))
        chi2 = (mixed_determinant(noise, seen) + s * mixed_determinant(matter, seen)) * inverse
        half_chi2 = max(chi2 * f32(0.5), f32(0))
        density = weight * inverse * exp2(max(-half_chi2 * f32(_LOG2_E), f32(-50)))
        density = density if half_chi2 < f32(STRAY_CHI2 / 2) else f32(0)
        work.density[i] += density
        slope = density * (s * inverse)
        work.a[i] += slope * (f32(1) - half_chi2)
        work.b[i] += slope * (f32(1) - half_chi2) * s
        work.c[i] += slope * f32(0.5)


@inline
def _normal_cdf(u: f32) -> tuple[f32, f32]:
    """Φ(u) and uΦ′(u), from Bowling's logistic form, which is good to 1e-4."""
    u = min(max(u, f32(-4.5)), f32(4.5))
    linear, cubic = f32(1.5976) * u, f32(0.070566) * u * u * u
    share = f32(1) / (f32(1) + exp2(-(linear + cubic) * f32(_LOG2_E)))
    return share, share * (f32(1) - share) * (linear + f32(3) * cubic)


@inline
def _between(aim: f32, low: f32, high: f32, variance: f32) -> tuple[f32, f32]:
    """The chance to land between two edges, and its derivative in ln(variance)."""
    per_mm = f32(1) / f32(math.sqrt(variance))
    above, above_slope = _normal_cdf((aim - low) * per_mm)
    below, below_slope = _normal_cdf((high - aim) * per_mm)
    return above + below - f32(1), f32(-0.5) * (above_slope + below_slope)


@inline
def _add_acceptance(muons: Block, work: Block, rig: Rig, node: int, weight: f32) -> None:
    for i in range(LANES):
        matter, noise, _ = _matrices(muons, work, i)
        lever = -rig.last_plane * work.secant[i]
        scattered = work.scales[node, i] * carried(matter, lever)[2]
        variance = (scattered + carried(noise, lever)[2]) * f32(1 / MRAD2)
        x, y = incoming_at(muons, i, rig.last_plane)
        slope_x, slope_y = muons.slope_x[i], muons.slope_y[i]
        in_x, dx = _between(x, rig.low_x, rig.high_x, variance * (f32(1) + slope_x * slope_x))
        in_y, dy = _between(y, rig.low_y, rig.high_y, variance * (f32(1) + slope_y * slope_y))
        work.kept[i] += weight * in_x * in_y
        work.kept_slope[i] += weight * (dx * in_y + in_x * dy) * work.scales[node, i] / variance


@kernel
def _evaluate(
    blocks: np.ndarray,
    chosen: np.ndarray,
    rig: Rig,
    lag: f32,
    scratch: np.ndarray,
    moments: np.ndarray,
    costs: np.ndarray,
    lag_slopes: np.ndarray,
) -> None:
    work = scratch[0]
    for slot in range(len(chosen)):
        muons, sums = blocks[chosen[slot]], moments[slot]
        apply_lag(sums, lag, work)
        _gather_matter(muons, sums, rig, work)
        for i in range(LANES):
            work.a[i] = work.b[i] = work.c[i] = work.kept_slope[i] = 0
            work.density[i], work.kept[i] = _STRAY_DENSITY, _LEAST_ACCEPTANCE
        for node in range(NODES):
            _add_node(muons, work, node, WEIGHTS[node])
            _add_acceptance(muons, work, rig, node, WEIGHTS[node])
        cost = costs[slot]
        for i in range(LANES):
            matter, noise, seen = _matrices(muons, work, i)
            real = f32(1) if muons.x[i] < f32(NOWHERE / 10) else f32(0)
            share, secant = real / work.density[i], work.secant[i]
            a, b, c = work.a[i] * share, work.b[i] * share, work.c[i] * share
            escape = real * work.kept_slope[i] * f32(1 / MRAD2) / work.kept[i]
            lever = -rig.last_plane * secant
            d0 = a * noise[2] + b * matter[2] + c * seen[2] + escape * lever * lever
            d1 = f32(2) * (escape * lever - a * noise[1] - b * matter[1] - c * seen[1])
            d2 = a * noise[0] + b * matter[0] + c * seen[0] + escape
            gain = work.strength[i] * secant
            sums.zeroth[i] = d0 * gain
            sums.first[i] = d1 * gain * secant
            sums.second[i] = d2 * gain * secant**2
            cost[i] = real * (log2(work.kept[i]) - log2(work.density[i])) / f32(_LOG2_E)
        lag_slopes[slot] = undo_lag(sums, lag, work)


def evaluate(
    blocks: np.ndarray,
    chosen: np.ndarray,
    rig: Rig,
    lag: float,
    moments: np.ndarray,
    costs: np.ndarray,
    lag_slopes: np.ndarray,
) -> None:
    """Fill in each muon's negative log-likelihood, and each block's slope in the lag.

    Each muon's slopes in its moments take their place.
    """
    _evaluate(blocks, chosen, rig, f32(lag), np.empty(1, _SCRATCH), moments, costs, lag_slopes)
