"""Tables with one row a hit: every muon is kept apart from the others, and none is torn up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from straight_tracks import long, scene_of, tracks

from muonsight import InputError, load_scene, read_hits
from muonsight.hits.layouts import events, order
from muonsight.hits.reading import find_layouts


def with_short_events(share, count=2000, seed=0):
    """A `share` of the muons leave the rig after one, two or three planes."""
    rng, points = np.random.default_rng(seed), tracks(count, seed=seed)
    reached = np.where(rng.random(count) < share, rng.integers(1, 4, count), 6)
    return np.where(np.arange(6)[:, None, None] < reached, points, np.nan)


def assert_every_muon(table, points):
    positions = np.concatenate([hits.positions for hits in read_hits(table, scene_of())], axis=-1)
    np.testing.assert_allclose(positions, points[:, :2], atol=1e-4)


def reordered(table, rows):
    return {name: values[rows] for name, values in table.items()}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    short=st.sampled_from([0, 0.3, 0.6, 0.9, 0.98]),
    jobs=st.sampled_from([1, 2, 20, 400]),
    without=st.sampled_from(["", "plane", "z"]),
    seed=st.integers(0, 9),
)
def test_jobs_that_each_count_from_zero(short, jobs, without, seed):
    points = with_short_events(short, seed=seed)
    table = long(points)
    table["event"] %= 2000 // jobs
    table.pop(without, None)
    assert_every_muon(table, points)


@pytest.mark.parametrize("short", [0, 0.6])
@pytest.mark.parametrize("way", ["by plane", "by side", "by time", "at random"])
def test_rows_of_one_muon_are_brought_together(short, way):
    points = with_short_events(short)
    table = long(points)
    jitter = np.random.default_rng(0).random(len(table["x"]))
    keys = {
        "by plane": table["plane"],
        "by side": table["plane"] > 2,
        "by time": table["event"] + 1.1 * jitter,
        "at random": jitter,
    }
    assert_every_muon(reordered(table, np.argsort(keys[way], kind="stable")), points)


def test_a_sorted_table_of_short_events_has_no_limit(monkeypatch):
    monkeypatch.setattr(order, "MAX_UNSORTED_ROWS", 1000)
    points = with_short_events(0.8)
    assert_every_muon(long(points), points)
    monkeypatch.setattr(events, "_HEAD_ROWS", 500)
    table = long(points)
    with pytest.raises(InputError, match=r"not together.*past the limit"):
        assert_every_muon(reordered(table, np.argsort(table["plane"], kind="stable")), points)


def test_numbers_that_restart_in_a_table_that_was_sorted_since():
    points = with_short_events(0.6)
    table = long(points)
    run, table["event"] = np.divmod(table["event"], 500)
    by_plane, by_event = (np.argsort(table[key], kind="stable") for key in ("plane", "event"))
    with pytest.raises(InputError, match=r"seem to hold several muons.*column `run`"):
        assert_every_muon(reordered(table, by_plane), points)
    (layout,) = find_layouts(reordered(table, by_event), load_scene(scene_of()))
    assert "several muons" in layout.doubts[0]
    assert_every_muon(reordered(table | {"runID": run}, by_plane), points)
