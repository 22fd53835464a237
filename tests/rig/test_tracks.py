"""Fitting and cleaning, against NumPy's own fits and tracks whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from straight_tracks import PLANES, kinks, long, scene_of, tracks, wide

from muonsight import InputError
from muonsight.rig.run import Run

FOUR = [400.0, 250.0, -250.0, -400.0]
EIGHT = [550.0, *PLANES, -550.0]


def fitted(table, planes=PLANES, resolution=0.1, **detector):
    run = Run(table, scene_of(planes, resolution=resolution, **detector))
    return run.tracks(), run.tally


@settings(max_examples=15, derandomize=True, deadline=None)
@given(planes=st.sampled_from([FOUR, PLANES, EIGHT, PLANES[::-1]]), seed=st.integers(0, 999))
def test_lines_and_errors_are_those_of_least_squares(planes, seed):
    points = tracks(600, planes, resolution=0.1, kink=0.01, seed=seed)
    lines, _ = fitted(wide(points), planes)
    for side, (sign, inner) in enumerate([(1, 250), (-1, -250)]):
        own = points[sign * np.array(planes) > 0]
        for axis in range(2):
            solve = np.linalg.pinv(np.vander(inner - own[:, 2, 0], 2, increasing=True))
            np.testing.assert_allclose(lines.lines[side, axis], solve @ own[:, axis], atol=1e-4)
            expected = (0.1**2 * solve @ solve.T)[np.triu_indices(2)][::-1]
            np.testing.assert_allclose(lines.errors[side, axis, :, 0], expected, 1e-5, 1e-12)


@pytest.mark.parametrize(
    ("slope_in", "slope_out", "kink"), [(0.01, -0.01, -0.02), (0.3, 0.30005, 5e-5), (0.2, 0.2, 0)]
)
def test_kinks_across_the_vertical_tiny_and_none(slope_in, slope_out, kink):
    points = np.zeros((6, 3, 1))
    points[:, 2, 0] = PLANES
    points[:, 0, 0] = -np.repeat([slope_in, slope_out], 3) * PLANES
    lines, tally = fitted(wide(points), resolution=0)
    assert tally.used == 1
    assert kinks(lines)[:, 0] == pytest.approx([kink, 0], rel=0.01, abs=1e-7)


def test_one_nan_and_one_sentinel_cost_a_hit_each():
    points = tracks(1000)
    points[0, 0, 10], points[4, 1, 20] = np.nan, -999
    lines, tally = fitted(wide(points))
    assert (tally.used, tally.ignored_hits.total()) == (1000, 2)
    assert abs(kinks(lines)).max() < 1e-5


def test_every_row_is_accounted_for():
    points, momenta = tracks(1000), np.full(1000, 3000.0)
    points[:2, :2, :3] = np.nan
    points[3:, 0, 3:7] = 5000
    points[3:, 2, 7:12] *= -1
    points[3:, 0, 12:14] = np.where(points[3:4, 0, 12:14] > 0, -290, 290)
    points[:3, 0, 12:14] = -points[3:, 0, 12:14]
    momenta[14:20] = [0, -1, np.nan, np.inf, 0, 0]
    lines, tally = fitted(wide(points) | {"p": momenta})
    assert lines.rows.tolist() == [*range(20, 1000)]
    assert tally.dropped == {
        "with fewer than two hits above": 3,
        "with fewer than two hits below": 4,
        "with hits far from their plane's height": 5,
        "whose two tracks do not meet": 2,
        "with no valid momentum": 6,
    }


def test_a_run_with_no_tracks_says_why():
    points = tracks()
    points[4:, :2] = np.nan
    with pytest.raises(InputError, match="300 with fewer than two hits below"):
        fitted(wide(points))


def test_a_dead_plane_costs_no_muon():
    points = tracks(resolution=0.1)
    points[1, :2] = -999
    assert fitted(wide(points), resolution=None)[1].used == 300


def test_thick_planes_use_each_hit_s_height():
    points = tracks(planes=FOUR)
    slopes = (points[0, :2] - points[3, :2]) / 800
    lifts = np.random.default_rng(0).uniform(-50, 50, (4, 1, 300))
    points += lifts * np.r_[slopes, np.ones((1, 300))]
    assert abs(kinks(fitted(wide(points), FOUR)[0])).max() < 1e-5


def with_noise(points, count, seed=1):
    """Replace one hit of each of the first muons by one at least 30 mm away."""
    rng, noisy = np.random.default_rng(seed), points.copy()
    planes, muons = rng.integers(len(points), size=count), np.arange(count)
    noisy[planes, 0, muons] -= np.sign(points[planes, 0, muons]) * rng.uniform(30, 280, count)
    return noisy


@pytest.mark.parametrize("planes", [PLANES, EIGHT])
def test_a_noise_hit_is_left_out_and_its_muon_kept(planes):
    points = tracks(3000, planes, resolution=0.1, kink=0.02)
    clean, (lines, tally) = (
        fitted(wide(points), planes)[0],
        fitted(wide(with_noise(points, 300)), planes),
    )
    assert (tally.used, tally.ignored_hits) == (3000, {"off the muon's track": 300})
    assert abs(kinks(lines) - kinks(clean)).max() < 0.005


def test_with_two_planes_a_side_a_noise_hit_costs_the_muon():
    points = tracks(3000, FOUR, resolution=0.1, kink=0.001)
    assert fitted(wide(with_noise(points, 300)), FOUR)[0].rows.tolist() == [*range(300, 3000)]


@pytest.mark.parametrize("planes", [FOUR, PLANES])
def test_several_hits_in_a_plane_and_showers(planes):
    rng = np.random.default_rng(2)
    points = tracks(1000, planes, resolution=0.1, kink=0.005)
    noise = points.copy()
    noise[:, :2] = np.where(
        rng.random((len(planes), 1, 1000)) < 0.3,
        rng.uniform(-290, 290, (len(planes), 2, 1000)),
        np.nan,
    )
    parts = [long(noise), long(points)]
    for _ in range(4):  # secondaries that leave the muon's path at z = 0
        shower = points[..., :100].copy()
        shower[:, :2] -= (
            shower[:, 2:] * rng.choice([-1, 1], (2, 100)) * rng.uniform(0.05, 0.2, (2, 100))
        )
        shower[np.array(planes) > 0, :2] = np.nan
        parts.append(long(shower))
    order = np.argsort(np.concatenate([part["event"] for part in parts]), kind="stable")
    table = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    lines, tally = fitted(table, planes)
    np.testing.assert_allclose(lines.lines, fitted(wide(points), planes)[0].lines, atol=1e-4)
    assert tally.ignored_hits.total() == len(order) - 1000 * len(planes)


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize("resolution", [0, 0.1])
def test_slow_muons_and_large_kinks_are_kept(cosmic, planes, resolution):
    points = cosmic(planes, resolution=resolution, slab=200)
    lines, tally = fitted(wide(points), planes, resolution)
    assert np.mean(np.hypot(*kinks(lines)) > 0.2) > 0.01
    assert tally.dropped.total() <= 4


def test_scattering_in_the_planes_is_not_noise(cosmic):
    plastic = {"thickness": 20, "material": "polyethylene"}
    _, tally = fitted(wide(cosmic(PLANES, resolution=0, **plastic)), resolution=0, **plastic)
    assert tally.dropped.total() <= 10
    assert tally.ignored_hits.total() < 0.01 * tally.used


def test_a_run_says_what_it_found_once(caplog):
    caplog.set_level("INFO", "muonsight")
    run = Run(wide(tracks() / 10) | {"p": np.full(300, 3000)}, scene_of(resolution=0))
    assert len(run.tracks()) == len(run.tracks()) == 300
    assert "lengths in cm" in run.notes[0]
    assert "column p" in run.notes[1]
    assert caplog.messages == [*run.notes, "Used 300 of 300 rows."]


def test_two_runs_do_not_change_each_other():
    table = wide(tracks(resolution=0.1))
    fine, coarse = (Run(table, scene_of(resolution=sigma)) for sigma in (0.1, 1))
    np.testing.assert_allclose(coarse.tracks().errors, 100 * fine.tracks().errors, rtol=1e-5)
