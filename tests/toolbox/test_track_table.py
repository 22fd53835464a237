import numpy as np
import polars as pl
import pytest
import tomli_w
from scenes import PLANES, box, rig

import muonsight
from muonsight.cli import main

SCENE = rig(box("Pb", [120, 120, 80]))


def vectors(table, stem):
    return table.select(f"{stem}{axis}" for axis in "xyz").to_numpy().astype(float)


def kinked(count=300, seed=0):
    """Perfect hits of muons that each turn once, at a known point."""
    random = np.random.default_rng(seed)
    points = random.uniform(-80, 80, (count, 3))
    before = random.uniform(-0.2, 0.2, (count, 2))
    after = before + random.choice([-1, 1], (count, 2)) * random.uniform(0.01, 0.05, (count, 2))
    hits = {}
    for plane, z in enumerate(PLANES):
        across = points[:, :2] + (before if z > 0 else after) * (points[:, 2:] - z)
        hits |= {f"x{plane}": across[:, 0], f"y{plane}": across[:, 1]}
    down = [np.c_[slopes, -np.ones(count)] for slopes in (before, after)]
    return hits, points, [each / np.linalg.norm(each, axis=1)[:, None] for each in down]


def test_a_single_kink_is_given_back():
    hits, points, (before, after) = kinked()
    scene = rig(resolution=0) | {"volume": {"center": [5, -9, 20], "size": [300] * 3, "voxel": 20}}
    table = muonsight.tracks(hits, scene)
    assert table["muon"].to_list() == list(range(len(points)))
    assert vectors(table, "poca_") == pytest.approx(points, abs=0.02)
    assert vectors(table, "in_dir_") == pytest.approx(before, abs=1e-5)
    assert vectors(table, "out_dir_") == pytest.approx(after, abs=1e-5)
    assert table["angle"].to_numpy() == pytest.approx(np.arccos((before * after).sum(1)), abs=1e-5)
    assert table["zenith"].to_numpy() == pytest.approx(np.arccos(-before[:, 2]), abs=1e-5)
    assert table["distance"].max() < 1e-3
    along = (250 - points[:, 2:]) / before[:, 2:]
    assert vectors(table, "in_") == pytest.approx(points + along * before, abs=1e-3)
    lever = abs(points[:, 2] - 20) / -before[:, 2] * table["angle"].to_numpy()
    assert table["offset"].to_numpy() == pytest.approx(lever, rel=0.02, abs=0.01)
    assert np.median(np.linalg.norm(vectors(table, "mutea_") - points, axis=1)) < 30


def test_errors_and_chi_squares_match_the_noise():
    hits, _, (before, _) = kinked(3000)
    random, sigmas = np.random.default_rng(1), {"x": 0.2, "y": 0.5}
    noisy = {name: random.normal(values, sigmas[name[0]]) for name, values in hits.items()}
    table, true = (muonsight.tracks(each, rig(resolution=[0.2, 0.5])) for each in (noisy, hits))
    assert set(table["in_ndf"]) == {2}
    assert (table["in_chi2"].mean(), table["out_chi2"].mean()) == pytest.approx((2, 2), rel=0.06)
    assert ((table["out_y"] - true["out_y"]) / table["out_sigma_y"]).std() == pytest.approx(1, 0.05)
    slopes = table["in_dir_x"] / table["in_dir_z"] - before[:, 0] / before[:, 2]
    assert (slopes / table["in_sigma_dx_dz"]).std() == pytest.approx(1, rel=0.05)
    assert ((table["angle"] - true["angle"]) / table["angle_error"]).std() == pytest.approx(1, 0.06)


@pytest.mark.parametrize(
    ("detector", "widest"),
    [
        ({}, 1.3),
        ({"material": "Fe", "thickness": 10}, 0.7),
        ({"momentum_resolution": 0.2}, 0.3),
    ],
)
def test_estimated_momenta_are_as_good_as_they_say(detector, widest):
    scene, exact = rig(detector=detector), {k: v for k, v in detector.items() if k[:3] != "mom"}
    hits = muonsight.simulate(rig(detector=exact), muons=4000)
    blurred = hits["p"] / np.random.default_rng(0).normal(1, 0.2, len(hits))
    given = hits.with_columns(p=blurred) if exact != detector else hits.drop("p")
    table = muonsight.tracks(given, scene)
    misses = np.log(table["p_estimate"] / hits["p"][table["muon"]])
    assert abs(misses.mean()) < 0.1
    assert misses.std() < widest
    assert (misses / table["p_estimate_error"]).std() == pytest.approx(1, abs=0.15)


def in_centimetres(hits):
    names = {name: name.replace("x", "u").replace("y", "v") for name in hits.columns}
    raw = hits.select(pl.col(r"^[xy]\d$") / 10, pmu=pl.col("p") / 1000).rename(names, strict=False)
    stated = {"x": [f"u{n}" for n in range(6)], "y": [f"v{n}" for n in range(6)], "unit": "cm"}
    stated |= {"axes": ["-x", "y", "z"], "momentum": "pmu", "energy_unit": "GeV", "y_offset": 0.01}
    return raw, stated


def with_noise_hits(hits):
    planes = [
        hits.with_row_index("event").select("event", plane=n, x=f"x{n}", y=f"y{n}", z=f"z{n}")
        for n in range(6)
    ]
    noise = planes[1][::3].with_columns(pl.col("x").reverse())
    return pl.concat([noise, *planes]).sort("event", maintain_order=True), {}


@pytest.mark.parametrize(
    ("detector", "as_raw"),
    [
        ({"shifts": [[n % 3, -n % 2, 0] for n in range(6)], "momentum_gain": 1.2}, None),
        ({"planes": [300, -300], "angular_resolution": 1}, None),
        ({"momentum_edges": [1000, 4000], "pitch": 2, "efficiency": 0.95}, None),
        ({}, in_centimetres),
        ({}, with_noise_hits),
    ],
)
def test_a_filtered_table_gives_the_same_tracks_again(detector, as_raw, tmp_path):
    scene = rig(box("Pb", [120, 120, 80]), detector=detector)
    hits = muonsight.simulate(scene, muons=2000)
    if as_raw:
        hits, scene["hits"] = as_raw(hits)
    kept = muonsight.tracks(hits, scene).filter(pl.col("zenith") < 0.3)
    kept.write_csv(tmp_path / "kept.csv")
    assert 500 < len(kept) < 1900
    for table in (kept, tmp_path / "kept.csv"):
        again = muonsight.tracks(table, scene)
        for name in ("angle", "offset", "in_x", "out_y", "p_estimate"):
            assert again[name].to_numpy() == pytest.approx(kept[name].to_numpy(), abs=1e-4)


def test_the_command_numbers_muons_through_files_and_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(tomli_w.dumps(SCENE))
    hits = muonsight.simulate(SCENE, muons=6000)
    lost = pl.when(pl.int_range(pl.len()) % 5 > 0)
    hits = hits.with_columns(x0=lost.then("x0"), x1=lost.then("x1"))
    hits[:4000].write_csv("a.csv")
    hits[4000:].write_parquet("b.parquet")
    assert main(["tracks", "a.csv", "b.parquet", "--scene", "s.toml", "-o", "t.parquet"]) == 0
    table = pl.read_parquet("t.parquet")
    assert len(table) == 4800
    assert (table["y3"] == hits["y3"][table["muon"]]).all()
    direct, again = (muonsight.image(each, SCENE, method="poca") for each in (hits, "t.parquet"))
    assert again["density"].equals(direct["density"])
    assert muonsight.inspect("t.parquet").scene.detector.planes == tuple(PLANES)


def plane(center, rotation=0):
    return {"center": center, "size": [700, 700], "rotation": rotation}


def test_planes_all_around_give_points_and_directions_in_the_scenes_axes():
    planes = [plane([0, 0, z]) for z in (460, 380, -380, -460)]
    planes += [plane([x, 0, 0], [0, 90, 0]) for x in (-460, -380, 380, 460)]
    ball = {"shape": "sphere", "material": "U", "center": [150, -40, 130], "radius": 55}
    volume = {"center": [20, 10, -10], "size": [400, 400, 400], "voxel": 40}
    scene = {"detector": {"plane": planes, "resolution": 0.05}, "volume": volume, "object": [ball]}
    hits = muonsight.simulate(scene, muons=20_000)
    table = muonsight.tracks(hits, scene)
    assert table["muon"].is_sorted() and table["muon"].is_unique().all()

    sideways = table.filter(pl.col("x7").is_not_nan() & pl.col("x1").is_not_nan())
    assert len(sideways) > 500
    for side, number in (("in", 1), ("out", 7)):
        hit = sideways.select(f"{axis}{number}" for axis in "xyz").to_numpy()
        away = np.cross(hit - vectors(sideways, f"{side}_"), vectors(sideways, f"{side}_dir_"))
        assert np.median(np.linalg.norm(away, axis=1)) < 0.1
    assert (sideways["out_dir_x"] > 0).all() and (sideways["in_dir_z"] < 0).all()
    bent = sideways.filter(pl.col("angle") > 0.02)
    for stem in ("poca_", "mutea_"):
        assert np.median(vectors(bent, stem), axis=0) == pytest.approx(ball["center"], abs=20)

    kept = table.filter(pl.col("p") > 1000)
    again = muonsight.tracks(kept, scene)
    assert again["angle"].to_numpy() == pytest.approx(kept["angle"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize("gauge", [{}, {"momentum_measured": "below", "momentum_edges": [2000]}])
def test_muons_that_stop_stay_in_the_table(gauge):
    scene = rig(box("Pb", [200, 200, 200]), detector={"trigger": "top"} | gauge, voxel=40)
    hits = muonsight.simulate(scene, muons=10_000)
    table = muonsight.tracks(hits, scene)
    stopped = table.filter(pl.col("x3").is_nan(), pl.col("x4").is_nan())
    assert len(stopped) > 1000 and stopped["in_x"].is_finite().all()
    assert all(stopped[name].is_nan().all() for name in ("angle", "out_z", "mutea_z", "poca_x"))
    direct, again = (muonsight.image(each, scene, method="absorption") for each in (hits, table))
    assert again["density"].equals(direct["density"])
