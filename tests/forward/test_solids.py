"""Sums through solids, against small steps along the route."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from shapes import INSIDE, outlines

from muonsight.forward import solids
from muonsight.forward.routes import ROUTES
from muonsight.forward.sums import SUM_FIELDS, SUMS
from muonsight.geometry.poses import degrees_of, turned
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import LANES

GAP, STEP = (90.0, -110.0), 0.02
SHIFTS = np.float32([[0, 0], [1, -2]])


def random_routes(random):
    routes = np.zeros(1, ROUTES)
    for name in ROUTES.names:
        reach = 60 if name in "xy" else 0.5 if "slope" in name else 0.03
        routes[name] = random.uniform(-reach, reach, LANES)
    routes["upper"], routes["lower"], routes["blur"] = 30, random.uniform(-60, 20, LANES), 1.5
    return routes


def solid(shape, center, half, rotation):
    size = {
        "box": {"size": tuple(2 * half)},
        "cylinder": {"radius": half[0], "height": 2 * half[2]},
        "sphere": {"radius": half[0]},
    }[shape]
    return Solid(shape=shape, material="Fe", center=tuple(center), rotation=tuple(rotation), **size)


def overlapping(random):
    """Some nested, some partly over others, and some beyond the gap."""
    return [
        solid(
            shape, random.uniform(-40, 40, 3), random.uniform(20, 80, 3), random.uniform(0, 90, 3)
        )
        for shape in random.permutation(["box", "cylinder", "sphere", "box"])
    ]


def inside(body, points):
    local = (points - body.center) @ Rotation.from_euler("xyz", body.rotation, True).as_matrix()
    half = body.half_size
    if body.name:
        return INSIDE[body.name](local)
    if body.shape == "box":
        return (abs(local) < half).all(-1)
    if body.shape == "sphere":
        return np.linalg.norm(local, axis=-1) < half[0]
    return (np.hypot(local[..., 0], local[..., 1]) < half[0]) & (abs(local[..., 2]) < half[2])


def stepped(route, bodies, matter, lanes):
    z = np.arange(GAP[1] + STEP / 2, GAP[0], STEP)[:, None]
    x, y = (
        route[axis][lanes]
        - route[f"slope_{axis}"][lanes] * z
        + sum(
            route[f"{k}_{axis}"][lanes] * (route[k][lanes] - z).clip(0) for k in ("upper", "lower")
        )
        for axis in "xy"
    )
    values = np.zeros((*x.shape, 2))
    for body, own in zip(bodies, matter, strict=True):
        values[inside(body, np.stack([x, y, z + 0 * x], -1))] = own
    return [STEP * (values[..., n // 4] * z ** (n % 4)).sum(axis=0) for n in range(6)]


def random_case(random):
    return random_routes(random), overlapping(random), random.uniform(0, 1, (4, 2))


@pytest.mark.parametrize("seed", range(6))
def test_sums_match_small_steps(seed):
    random = np.random.default_rng(seed)
    routes, bodies, matter = random_case(random)
    sums = solids.forward(routes, solids.solids_of(bodies, matter, (0, 0, 0), GAP))[0]
    for name, expected in zip(
        SUM_FIELDS, stepped(routes[0], bodies, matter, slice(40)), strict=True
    ):
        assert sums[name][:40] == pytest.approx(expected, abs=2e-3 * abs(expected).max())


@pytest.mark.parametrize("name", INSIDE)
def test_sums_through_forms_match_small_steps_and_their_slopes(name, tmp_path):
    random = np.random.default_rng(len(name))
    routes, bodies, matter = random_case(random)
    shapes = outlines(tmp_path)
    for place, each, center in ((1, name, (0, 5, -10)), (3, "pipes", (10, 0, 20))):
        rotation = tuple(random.uniform(0, 90, 3))
        bodies[place] = Solid(
            name=each, material="Fe", center=center, rotation=rotation, **shapes[each]
        )
    del bodies[2]
    matter, lanes = matter[:3], slice(30)
    for _ in range(2):  # the second time from what was kept
        sums, traced = solids.trace(routes, solids.solids_of(bodies, matter, (0, 0, 0), GAP))
    for field, expected in zip(SUM_FIELDS, stepped(routes[0], bodies, matter, lanes), strict=True):
        assert sums[field][0, 0, lanes] == pytest.approx(expected, abs=3e-3 * abs(expected).max())

    weights = np.zeros((1, 1), SUMS)
    weights["zeroth"] = 1
    lengths = solids.back(traced, weights, np.arange(3))[0, :, solids.POWER]
    assert lengths[1].sum() > 100
    assert matter[:, 0] @ lengths == pytest.approx(sums["zeroth"][0, 0], abs=1e-3)


def test_faces_that_coincide_leave_the_later_solid():
    cube = solid("box", (0, 0, 0), np.full(3, 40.0), (0, 0, 0))
    routes = random_routes(np.random.default_rng(0))
    both, last = (
        solids.forward(routes, solids.solids_of([cube] * len(matter), matter, (0, 0, 0), GAP))
        for matter in ([(5, 7), (1, 2)], [(1, 2)])
    )
    assert last["zeroth"].max() == pytest.approx(80)
    assert both.view("f4") == pytest.approx(last.view("f4"))


@pytest.mark.parametrize("order", [1, -1])
def test_solids_that_share_a_face_add_up(order):
    stack = [solid("box", (0, 0, z), np.array([500, 500, 20.0]), (0, 0, 0)) for z in (20, -20)]
    matter = solids.solids_of(stack[::order], [(1, 0), (3, 0)], (0, 0, 0), GAP)
    assert solids.forward(random_routes(np.random.default_rng(0)), matter)[
        "zeroth"
    ] == pytest.approx(160)


@pytest.mark.parametrize("seed", range(3))
def test_each_muons_slopes_are_those_of_its_sums(seed):
    random = np.random.default_rng(seed)
    routes, bodies, matter = random_case(random)
    weights = np.zeros((1, len(SHIFTS)), SUMS)
    for name, size in zip(SUM_FIELDS, (1, 0.02, 3e-4, 3e-6, 1, 0.01), strict=True):
        weights[name] = random.uniform(0, size, weights[name].shape)

    def traced(bodies, matter):
        return solids.trace(routes, solids.solids_of(bodies, matter, (0, 0, 0), GAP), SHIFTS)

    def total(number, change):
        body, moved, other = bodies[number], list(bodies), matter.copy()
        axes = turned(body.axes, change[3:6] @ body.axes)
        center, half = body.center + change[:3] @ body.axes, body.half_size * np.exp(change[6:9])
        moved[number] = solid(body.shape, center, half, degrees_of(axes))
        other[number] += change[9:]
        sums = traced(moved, other)[0]
        return sum(sums[name].astype(float) * weights[name] for name in SUM_FIELDS).sum(axis=(0, 1))

    slopes = solids.back(traced(bodies, matter)[1], weights, np.arange(4))[0]
    for number, body in enumerate(bodies):
        changes = np.diag([0.02] * 3 + [5e-4] * 6 + [0.01] * 2)
        round_axes = {"box": 1, "cylinder": 2, "sphere": 3}[body.shape]
        changes[6 : 6 + round_axes, 6 : 6 + round_axes] = 5e-4
        for change in changes:
            rise = (total(number, change) - total(number, -change)) / 2
            close = np.isclose(change @ slopes[number], rise, rtol=0.02, atol=1e-4)
            assert close.mean() > 0.98  # the rest cross an edge within the step
