"""Paths as three straight legs, which solids can be cut with exactly.

Any matter has the moments of two thin sheets, one standard deviation above and below its centre.
The most probable path through those is the incoming track, a straight leg between the sheets, and
the outgoing track. Heights are from the volume's centre.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.forward.posterior import combine
from muonsight.physics.moments import carried, even_moments, plus, shape_of
from muonsight.runtime.compiled import inline
from muonsight.tracking.curves import Block, block_type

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
    routes = straight_routes(curves)
    _set_sheets(routes, curves["middle"], curves["width"] / 12**0.5)
    for axis in "xy":
        _set_kicks(routes, axis, curves[f"kink_{axis}"], curves[f"gap_{axis}"])
    return routes


def probable_routes(muons: np.ndarray, judged: np.ndarray, noise: float) -> np.ndarray:
    """The likeliest paths, once each deflection is shared between scattering and noise.

    `judged` is the likelihood's `JUDGEMENT` of these blocks, and `noise` is as in its `Rig`.
    """
    secant = np.sqrt(1 + muons["slope_x"] ** 2 + muons["slope_y"] ** 2)

    def upright(source: np.ndarray, name: str, factor: float = 1.0) -> list[np.ndarray]:
        """A covariance across the path, as one of slope and level position."""
        return [factor * source[f"{name}_{n}"] * secant.astype(float) ** (3 - n) for n in range(3)]

    scatter, entry = upright(judged, "scatter"), upright(muons, "entry", noise)
    leaving, routes = plus(upright(muons, "noise", noise), -1, entry), straight_routes(muons)
    amount, centre, variance = shape_of(scatter)
    _set_sheets(routes, centre, np.sqrt(variance))
    for axis in "xy":
        gap, kink = muons[f"gap_{axis}"], muons[f"kink_{axis}"]
        before = combine(entry, plus(leaving, 1, scatter), gap, kink)
        after = combine(plus(entry, 1, scatter), leaving, gap, kink)
        routes[axis] += before.shift
        routes[f"slope_{axis}"] += before.turn
        _set_kicks(routes, axis, after.turn - before.turn, after.shift - before.shift)

    # A quarter of the way through even matter, a path's wander is about its mean over the whole.
    length = np.sqrt(12 * variance)
    cut, density = centre + length / 4, amount / length
    above = plus(carried(entry, -cut), 1, even_moments(density, length / 4, 0))
    below = plus(carried(leaving, -cut), 1, even_moments(density, 0, -0.75 * length))
    routes["blur"] = combine(above, below, 0, 0).shift_error
    return routes


def _set_sheets(routes: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> None:
    routes["upper"], routes["lower"] = centre + spread, centre - spread


def _set_kicks(routes: np.ndarray, axis: str, kink: np.ndarray, gap: np.ndarray) -> None:
    upper = (gap - kink * routes["lower"]) / (routes["upper"] - routes["lower"])
    routes[f"upper_{axis}"], routes[f"lower_{axis}"] = upper, kink - upper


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
