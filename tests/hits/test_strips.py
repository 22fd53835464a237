"""Strips' numbers in place of positions."""

import numpy as np
import pytest
from straight_tracks import long, scene_of, tracks, wide

import muonsight
from muonsight import InputError, read_hits
from muonsight.hits.layouts.strips import grid_steps

POINTS = tracks(3000)
POINTS[:, :2] *= 299.9 / abs(POINTS[:, :2]).max()


def on_strips(pitch):
    """The hits with x and y as strips' numbers from 0, and as those strips' middles."""
    numbers, middles = POINTS.copy(), POINTS.copy()
    numbers[:, :2] = (POINTS[:, :2] + 300) // pitch
    middles[:, :2] = (numbers[:, :2] + 0.5) * pitch - 300
    return numbers, middles


def positions(table, **settings):
    return np.concatenate([hits.positions for hits in read_hits(table, scene_of(**settings))], -1)


@pytest.mark.parametrize("layout", [wide, long, lambda points: wide(points, axes="xy")])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("pitch", [1, 2.5, 10])
def test_numbers_are_read_with_a_pitch_and_refused_without(layout, first, pitch):
    numbers, middles = on_strips(pitch)
    table = layout(numbers + np.array([[first], [first], [0]]))
    np.testing.assert_allclose(positions(table, pitch=pitch), middles[:, :2], atol=1e-4)
    np.testing.assert_allclose(positions(layout(middles), pitch=pitch), middles[:, :2], atol=1e-4)
    with pytest.raises(InputError, match=r"strips' numbers.*`pitch`"):
        positions(table)


def test_whole_millimetres_from_a_corner_stay_lengths():
    whole = np.round(POINTS + np.array([[300], [300], [0]]))
    for strips in ({}, {"pitch": 10}):
        np.testing.assert_allclose(
            positions(wide(whole), center=[300, 300], **strips), whole[:, :2]
        )


def test_clusters_centres_and_strips_that_count_the_other_way():
    centres = POINTS.copy()
    centres[:, :2] = (POINTS[:, :2] * [[1], [-1]] + 300) / 10 - 0.5
    found = positions(wide(centres), pitch=10, hits={"axes": ["x", "-y", "z"]})
    np.testing.assert_allclose(found, POINTS[:, :2], atol=1e-3)


def test_minus_one_is_no_strip():
    numbers, middles = on_strips(10)
    numbers[1, 0, ::9], middles[1, 0, ::9] = -1, np.nan
    np.testing.assert_allclose(positions(wide(numbers), pitch=10), middles[:, :2], atol=1e-4)


@pytest.mark.parametrize("as_numbers", [False, True])
def test_inspect_writes_the_pitch(tmp_path, as_numbers):
    numbers, middles = on_strips(7.5)
    table = wide(numbers if as_numbers else middles / 10)
    if as_numbers:
        with pytest.raises(InputError, match=r"strips' numbers.*--pitch"):
            muonsight.inspect(table)
    muonsight.inspect(table, pitch=7.5 if as_numbers else None, output=tmp_path)
    scene = muonsight.load_scene(tmp_path / "scene.toml")
    assert (scene.detector.pitch, scene.detector.size) == (7.5, (600, 600))
    np.testing.assert_allclose(scene.detector.sigmas, 7.5 / np.sqrt(12), rtol=0.06)
    np.testing.assert_allclose(next(read_hits(table, scene)).positions, middles[:, :2], atol=1e-3)


@pytest.mark.parametrize("pitch", [0.8, 8, 25])
def test_a_pitch_shows_through_the_jitter_of_single_precision(pitch):
    true = np.random.default_rng(0).uniform(-300, 300, (4, 2, 5000)).astype(np.float32)
    middles = true + (pitch / 2 - (true.astype(float) + 300) % pitch).astype(np.float32)
    assert grid_steps(middles + np.float32(0.1)) == pytest.approx(pitch, rel=1e-4)
