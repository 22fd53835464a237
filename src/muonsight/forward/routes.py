"""Paths as three straight legs, which solids can be cut with exactly.

Any matter has the moments of two thin sheets, one standard deviation above and below its centre.
The most probable path through those is the incoming track, a straight leg between the sheets, and
the outgoing track. Heights are from the volume's centre.
"""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.posterior import State, combine
from muonsight.physics.moments import Matrix, Value, carried, even_moments, plus, shape_of
from muonsight.runtime.compiled import formula, inline, kernel
from muonsight.tracking.curves import LANES, Block, block_type

# The incoming track at height 0; the two kicks in slope, and their heights; and the standard error
# of the path's place.
_KICKS = ("upper_x", "upper_y", "lower_x", "lower_y", "upper", "lower")
ROUTES = block_type(["x", "y", "slope_x", "slope_y", *_KICKS, "blur"])


def straight_routes(curves: np.ndarray) -> np.ndarray:
    """Each incoming track, carried straight on."""
    routes = np.zeros(len(curves), ROUTES)
    for name in ("x", "y", "slope_x", "slope_y"):
        routes[name] = curves[name]
    return routes


def curve_routes(curves: np.ndarray) -> np.ndarray:
    """The tracks as they were measured, joined where the curves bend."""
    routes, middle, spread = straight_routes(curves), curves["middle"], curves["width"] / 12**0.5
    routes["upper"], routes["lower"] = middle + spread, middle - spread
    for axis in "xy":
        kicks = _kicks(curves[f"kink_{axis}"], curves[f"gap_{axis}"], middle, spread)
        routes[f"upper_{axis}"], routes[f"lower_{axis}"] = kicks
    return routes


@formula
def _kicks(kink: Value, gap: Value, centre: Value, spread: Value) -> tuple[Value, Value]:
    """At the upper sheet and the lower one."""
    upper = (gap - kink * (centre - spread)) / (spread + spread)
    return upper, kink - upper


@inline
def _upright(matrix: Matrix, secant: float, factor: float) -> Matrix:
    """A covariance across the path, as one of slope and level position."""
    factor *= secant
    return factor * secant * secant * matrix[0], factor * secant * matrix[1], factor * matrix[2]


@inline
def _shared_out(
    entry: Matrix, scatter: Matrix, leaving: Matrix, gap: f32, kink: f32
) -> tuple[State, tuple[float, float]]:
    """The errors of the incoming track, and the kicks."""
    before = combine(entry, plus(leaving, 1.0, scatter), gap, kink)
    after = combine(plus(entry, 1.0, scatter), leaving, gap, kink)
    _, centre, variance = shape_of(scatter)
    return before, _kicks(
        after.turn - before.turn, after.shift - before.shift, centre, math.sqrt(variance)
    )


@inline
def _blur(entry: Matrix, scatter: Matrix, leaving: Matrix) -> float:
    """A quarter of the way through even matter, a path's wander is about its mean."""
    amount, centre, variance = shape_of(scatter)
    length = math.sqrt(12 * variance)
    cut, density = centre + length / 4, amount / length
    above = plus(carried(entry, -cut), 1.0, even_moments(density, length / 4, 0.0))
    below = plus(carried(leaving, -cut), 1.0, even_moments(density, 0.0, -0.75 * length))
    return combine(above, below, f32(0), f32(0)).shift_error


@kernel
def _find_probable(blocks: np.ndarray, judged: np.ndarray, noise: float, out: np.ndarray) -> None:
    for block in range(len(blocks)):
        muons, seen, routes = blocks[block], judged[block], out[block]
        for i in range(LANES):
            slope_x, slope_y = muons.slope_x[i], muons.slope_y[i]
            secant = math.sqrt(1.0 + slope_x * slope_x + slope_y * slope_y)
            scatter = _upright(
                (seen.scatter_0[i], seen.scatter_1[i], seen.scatter_2[i]), secant, 1.0
            )
            entry = _upright((muons.entry_0[i], muons.entry_1[i], muons.entry_2[i]), secant, noise)
            both = _upright((muons.noise_0[i], muons.noise_1[i], muons.noise_2[i]), secant, noise)
            leaving, (_, centre, variance) = plus(both, -1.0, entry), shape_of(scatter)
            in_x, kicks_x = _shared_out(entry, scatter, leaving, muons.gap_x[i], muons.kink_x[i])
            in_y, kicks_y = _shared_out(entry, scatter, leaving, muons.gap_y[i], muons.kink_y[i])
            routes.x[i], routes.slope_x[i] = muons.x[i] + in_x.shift, slope_x + in_x.turn
            routes.y[i], routes.slope_y[i] = muons.y[i] + in_y.shift, slope_y + in_y.turn
            (routes.upper_x[i], routes.lower_x[i]), spread = kicks_x, math.sqrt(variance)
            routes.upper_y[i], routes.lower_y[i] = kicks_y
            routes.upper[i], routes.lower[i] = centre + spread, centre - spread
            routes.blur[i] = _blur(entry, scatter, leaving)


def probable_routes(muons: np.ndarray, judged: np.ndarray, noise: float) -> np.ndarray:
    """The likeliest paths, once each deflection is shared between scattering and noise.

    `judged` is the likelihood's `JUDGEMENT` of these blocks, and `noise` is as in its `Rig`.
    """
    routes = np.empty(len(muons), ROUTES)
    _find_probable(muons, judged, float(noise), routes)
    return routes


@inline
def leg(routes: Block, i: int, past_upper: f32, past_lower: f32) -> tuple[f32, f32, f32, f32]:
    """The line of one leg: x and y at height 0, and their gains per mm of depth."""
    upper_x, upper_y = past_upper * routes.upper_x[i], past_upper * routes.upper_y[i]
    lower_x, lower_y = past_lower * routes.lower_x[i], past_lower * routes.lower_y[i]
    return (
        routes.x[i] + upper_x * routes.upper[i] + lower_x * routes.lower[i],
        routes.y[i] + upper_y * routes.upper[i] + lower_y * routes.lower[i],
        routes.slope_x[i] + upper_x + lower_x,
        routes.slope_y[i] + upper_y + lower_y,
    )


@inline
def leg_at(routes: Block, i: int, height: f32) -> tuple[f32, f32, f32, f32]:
    return leg(routes, i, f32(height < routes.upper[i]), f32(height < routes.lower[i]))


@inline
def place_at(routes: Block, i: int, height: f32) -> tuple[f32, f32]:
    x, y, slope_x, slope_y = leg_at(routes, i, height)
    return x - slope_x * height, y - slope_y * height
