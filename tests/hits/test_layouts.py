"""Names, units and axes: the right hits, or a message with the lines that give them."""

import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from straight_tracks import PLANES, long, scene_of, text, tracks, wide

from muonsight import InputError, load_scene, read_hits
from muonsight.hits.formats import arrays
from muonsight.hits.layouts.contents import examine
from muonsight.hits.reading import find_layouts
from muonsight.scene.hit_format import HitFormat

POINTS = tracks()
MOMENTA = np.linspace(500, 9000, 300)


def assert_read(table, points=POINTS, scene=None):
    batches = list(read_hits(table, scene or scene_of()))
    positions = np.concatenate([hits.positions for hits in batches], axis=-1)
    heights = [np.broadcast_to(hits.heights, hits.positions.shape) for hits in batches]
    np.testing.assert_allclose(positions, points[:, :2], atol=1e-4)
    np.testing.assert_allclose(np.concatenate(heights, axis=-1), points[:, [2, 2]], atol=1e-4)
    return batches[0]


def cured(table, cause):
    """The scene that results from doing as the message says."""
    with pytest.raises(InputError, match=cause) as refusal:
        list(read_hits(table, scene_of()))
    return scene_of(hits=tomllib.loads(str(refusal.value).split("[hits]\n")[1]))


PATTERNS = [
    "{axis}{plane}", "{AXIS}{plane}", "TMM{plane}{AXIS}", "{axis}_dut_{plane}",
    "Hit {AXIS} {plane}", "layer{plane}_pos{AXIS}", "{axis}[{plane}]", "pixel{plane}.{axis}",
]  # fmt: skip


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    pattern=st.sampled_from(PATTERNS),
    first=st.sampled_from([0, 1, 8]),
    axes=st.sampled_from(["xy", "xyz"]),
    mm_per_unit=st.sampled_from([0.001, 1, 10, 1000]),
    shuffle=st.randoms(),
)
def test_names_and_units_among_decoys(pattern, first, axes, mm_per_unit, shuffle):
    table = wide(POINTS / mm_per_unit, pattern, first, axes)
    for decoy in (
        "p{axis}{plane}",
        "{axis}err_dut_{plane}",
        "true_{axis}{plane}",
        "d{axis}{plane}",
    ):
        table |= wide(tracks(seed=1), decoy)
    table |= dict.fromkeys(["", "index", "event", "Edep0", "x", "y", "z", "E"], np.arange(300))
    names = shuffle.sample(list(table), len(table))
    assert assert_read({name: table[name] for name in names}).momentum is None


def test_planes_named_by_side():
    table = wide(POINTS[:3], "{axis}_top{plane}", 1) | wide(POINTS[3:], "{axis}_bottom{plane}", 1)
    assert_read(table)


@pytest.mark.parametrize("pattern", ["{plane}{axis}", "{AXIS}_{plane}", "hit{PLANE}_{axis}"])
def test_planes_named_by_letter(pattern):
    table = {
        pattern.format(plane=plane, PLANE=plane.upper(), axis=axis, AXIS=axis.upper()): values
        for plane, hits in zip("abcdefpt", [*POINTS, *-POINTS[:2]], strict=True)
        for axis, values in zip("xyz", hits, strict=True)
    }
    assert_read(dict(reversed(table.items())) | {"pocax": MOMENTA, "pocay": MOMENTA})


def test_a_unit_in_the_header_settles_a_narrow_beam():
    beam = POINTS * [[0.03], [0.03], [1]]
    assert_read(wide(beam / 10, "{axis}{plane} [cm]", axes="xy"), beam)
    with pytest.raises(InputError, match="unit open"):
        assert_read(wide(beam / 10, axes="xy"))


def test_a_wrong_unit_is_named():
    with pytest.raises(InputError, match="its unit is cm, not mm"):
        assert_read(wide(POINTS / 10), scene=scene_of(hits={"unit": "mm"}))


def test_z_down_another_origin_and_planes_from_the_bottom():
    assert_read(wide(POINTS * [[1], [1], [-1]]))
    assert_read(wide(POINTS + np.array([[0], [0], [1200]])))
    assert_read(wide(POINTS[::-1]), POINTS[::-1], scene_of(PLANES[::-1]))
    assert_read(wide(POINTS[::-1]), scene=scene_of(hits={"axes": ["x", "y", "z"]}))
    uneven = [900, 700, 500, 0, -100, -200]
    assert_read(wide(tracks(planes=uneven)[::-1]), tracks(planes=uneven), scene_of(uneven))


@pytest.mark.parametrize(
    ("table", "vertical"),
    [
        (wide(POINTS, axes="xzy"), "y"),
        (wide(POINTS, axes="xz"), "y"),
        (wide(POINTS, axes="yzx"), "x"),
        (long(POINTS[:, [0, 2, 1]]), "y"),
    ],
)
def test_another_vertical_axis(table, vertical):
    assert_read(table, scene=cured(table, f"vertical axis is {vertical}"))


def test_a_mirrored_axis():
    table = wide(POINTS * [[1], [-1], [1]], axes="xzy")
    assert_read(table, scene=scene_of(hits={"axes": ["x", "-z", "y"]}))


def test_heights_of_each_hit():
    thick = POINTS.copy()
    thick[:, 2] += np.random.default_rng(0).uniform(-20, 20, (6, 300))
    assert_read(wide(thick), thick)
    assert_read(long(thick), thick)


def test_strips_at_different_heights():
    x, y, z = POINTS.transpose(1, 0, 2)
    named = wide(np.stack([x, y, z, z - 8], axis=1), axes=["x", "y", "zx", "zy"])
    layers = {}
    for plane in range(6):
        layers |= {f"x{2 * plane}": x[plane], f"z{2 * plane}": z[plane]}
        layers |= {f"y{2 * plane + 1}": y[plane], f"z{2 * plane + 1}": z[plane] - 8}
    rows = long(np.stack([x, y * np.nan, z, x * np.nan, y, z - 8], axis=1).reshape(12, 3, -1))
    rows["plane"] //= 2
    for table, stated in (named, {}), (layers, {}), (rows, {}), (wide(POINTS), {"y_offset": -8}):
        (hits, *_) = read_hits(table, scene_of(hits=stated))
        np.testing.assert_allclose(hits.positions[..., 0], POINTS[:, :2, 0], atol=1e-4)
        np.testing.assert_array_equal(hits.heights[..., 0], np.c_[PLANES, np.array(PLANES) - 8])


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("by_axis", [False, True])
def test_no_header(axes, by_axis):
    block = (POINTS[:, :axes].swapaxes(0, 1) if by_axis else POINTS[:, :axes]).reshape(-1, 300)
    deposits = np.random.default_rng(0).exponential(2, (2, 300))
    assert assert_read(np.vstack([np.arange(300), block, deposits]).T).momentum is None


def test_no_header_in_an_unusual_order(tmp_path):
    table = dict(sorted(wide(POINTS).items(), key=lambda item: item[1][0])) | {"p": MOMENTA}
    (tmp_path / "hits.txt").write_text(text(table, " ", header=False))
    assert len(cured(tmp_path / "hits.txt", "no header")["hits"]["columns"]) == 19
    hits = assert_read(tmp_path / "hits.txt", scene=scene_of(hits={"columns": list(table)}))
    np.testing.assert_allclose(hits.momentum, MOMENTA, rtol=1e-6)


def test_two_sets_of_positions_need_a_choice():
    table = wide(POINTS, "a_{axis}{plane}", axes="xy") | wide(-POINTS, "b_{axis}{plane}", axes="xy")
    assert_read(table, scene=cured(table, "could be in a_x0 or in b_x0"))


@pytest.mark.parametrize(
    ("without", "message"), [(["y3"], "no column y3"), (["x5", "y5"], "5 planes.*lists 6")]
)
def test_missing_columns(without, message):
    with pytest.raises(InputError, match=message):
        assert_read({name: values for name, values in wide(POINTS).items() if name not in without})


def test_a_scene_of_another_rig():
    with pytest.raises(InputError, match=r"planes at z = 450.*Correct `planes`"):
        assert_read(wide(POINTS), scene=scene_of([700, 600, 500, -100, -200, -300]))
    with pytest.raises(InputError, match=r"outside the planes.*`center`"):
        assert_read(wide(POINTS + np.array([[300], [300], [0]])))


@pytest.mark.parametrize(("mark", "count"), [(-999, 1), (9999, 1), (0, 20), (-1, 20), (np.inf, 2)])
def test_marks_for_no_hit(mark, count):
    marked, expected = POINTS.copy(), POINTS.copy()
    marked[1, :2, :count], expected[1, :2, :count] = mark, np.nan
    (hits,) = read_hits(wide(marked), scene_of())
    np.testing.assert_array_equal(np.isfinite(hits.positions), np.isfinite(expected[:, :2]))


def test_zero_is_a_position_in_rounded_hits():
    rounded = np.round(tracks(3000) / 10) * 10
    assert_read(wide(rounded), rounded)


@pytest.mark.parametrize("without", [[], ["plane"], ["z"]])
@pytest.mark.parametrize("order", ["event", "plane", "random", "restarting"])
def test_one_row_a_hit(monkeypatch, without, order):
    monkeypatch.setattr(arrays, "BATCH", 101)
    points = POINTS.copy()
    points[2, :2, ::7] = np.nan
    table = long(points)
    table["p"] = MOMENTA[table["event"]] - 10 * table["plane"]
    table["random"] = np.random.default_rng(0).random(len(table["x"]))
    rows = np.argsort(table.get(order, table["event"]), kind="stable")
    table["event"] %= 100 if order == "restarting" else 300
    hits = assert_read({n: v[rows] for n, v in table.items() if n not in without}, points)
    np.testing.assert_allclose(hits.momentum, MOMENTA[: len(hits)], rtol=1e-6)


def test_planes_numbered_by_station_and_layer_with_local_z():
    table = long(POINTS / 10)
    det, layer = np.divmod(table["plane"], 3)
    local = np.random.default_rng(0).choice([-0.025, 0.025], len(det))
    renamed = {"eventNumber": table["event"], "det": det, "layer": layer, "xpad": det, "ypad": det}
    assert_read(renamed | {"genx": table["x"], "geny": table["y"], "genz": local})


def test_events_of_one_hit_make_no_image():
    table = long(POINTS) | {"event": np.arange(1800)}
    with pytest.raises(InputError, match=r"1,800 have a single hit.*No image can be made"):
        assert_read(table)


def test_momentum_and_kinetic_energy():
    kinetic = np.hypot(MOMENTA, 105.658) - 105.658
    for extra, stated in [
        ({"P": MOMENTA}, {}),
        ({"momentum (GeV/c)": MOMENTA / 1000}, {}),
        ({"E": kinetic}, {"energy": "e"}),
        ({"E": kinetic / 1000}, {"energy": "E", "energy_unit": "GeV"}),
    ]:
        hits = assert_read(wide(POINTS) | extra, scene=scene_of(hits=stated))
        np.testing.assert_allclose(hits.momentum, MOMENTA, rtol=1e-5)


@pytest.mark.parametrize(("factor", "cause"), [(1e-3, "too low for muons"), (1e3, "too high")])
def test_momentum_in_gev_or_kev_is_not_guessed(factor, cause):
    table = wide(POINTS) | {"p": MOMENTA * factor}
    hits = assert_read(table, scene=cured(table, cause))
    np.testing.assert_allclose(hits.momentum, MOMENTA, rtol=1e-5)


@pytest.mark.parametrize("usual", [1013.25, 101325, 101.3, 760, 780])
def test_the_air_s_pressure_is_no_momentum(usual):
    table = wide(POINTS) | {"P": usual * (1 + 0.02 * np.sin(np.arange(300) / 50))}
    assert assert_read(table, scene=cured(table, "air's pressure")).momentum is None
    for name in ("p", "momentum"):
        np.testing.assert_allclose(assert_read(table | {name: MOMENTA}).momentum, MOMENTA, 1e-6)


@pytest.mark.parametrize(("momentum", "beam"), [(1000, True), (150_000, True), (3000, False)])
def test_a_beam_s_momentum_is_one(momentum, beam):
    scene = scene_of() | ({"source": {"kind": "beam", "momentum": momentum}} if beam else {})
    assert (
        assert_read(wide(POINTS) | {"p": np.full(300, momentum)}, scene=scene).momentum == momentum
    ).all()


@pytest.mark.parametrize("planes", [None, 2, 6])
@pytest.mark.parametrize("width", [4, 5, 9, 13, 20])
@pytest.mark.parametrize("events", [False, True])
def test_advice_on_columns_is_not_itself_refused(planes, width, events):
    table = np.random.default_rng(0).normal(0, 50, (300, width))
    table[:, 0] = np.arange(300) // 6 if events else table[:, 0]
    with pytest.raises(InputError, match="no header") as refusal:
        examine(table, HitFormat(), planes)
    _, _, lines = str(refusal.value).partition("[hits]\n")
    if lines:
        examine(table, HitFormat(**tomllib.loads(lines)), planes)
    else:
        assert "closest approach are not enough" in str(refusal.value)


def test_a_real_hit_at_999_is_kept():
    points = POINTS * [[4], [4], [1]]
    points[0, 0, 0] = 999
    assert_read(wide(points), points, scene_of(size=[2400, 2400]))


@pytest.mark.parametrize(
    ("extra", "stated", "message"),
    [
        ({}, {"energy": "E"}, "no column 'E', which `energy`"),
        ({"Edep0": MOMENTA}, {"energy": "Edep0"}, "is an energy deposit"),
        ({"E": MOMENTA * 1e-5}, {"energy": "E"}, "may be a deposit"),
        ({"p": MOMENTA * 0}, {}, "median of 0 MeV"),
        ({"momentum_bin": np.arange(300) % 4}, {}, "momentum_edges"),
    ],
)
def test_momentum_that_cannot_be_used(extra, stated, message):
    with pytest.raises(InputError, match=message):
        assert_read(wide(POINTS) | extra, scene=scene_of(hits=stated))


def test_files_must_agree_on_momentum(tmp_path):
    (tmp_path / "a.csv").write_text(text(wide(POINTS)))
    (tmp_path / "b.csv").write_text(text(wide(tracks(seed=1)) | {"p": MOMENTA}))
    with pytest.raises(InputError, match=r"a.csv has none, and .*b.csv has momentum"):
        assert_read([tmp_path / "a.csv", tmp_path / "b.csv"])


@pytest.mark.parametrize(
    ("scales", "warning"), [([1, 1, -1], "point down"), ([0.1, 0.1, 1], "the unit of x and y")]
)
def test_what_could_be_read_another_way_gets_a_warning(scales, warning):
    (layout,) = find_layouts(wide(POINTS * np.c_[scales]), load_scene(scene_of()))
    assert [warning in doubt for doubt in layout.doubts] == [True]


def test_a_dead_plane_in_a_long_table():
    points = POINTS.copy()
    points[1, :2] = np.nan
    assert_read(long(points), points)


@pytest.mark.parametrize("hits", [None, {}, [], [[1.0, 2.0]], {"x0": 1.0}])
def test_things_that_are_no_table(hits):
    with pytest.raises(InputError, match="give the hits as"):
        read_hits(hits, scene_of())
