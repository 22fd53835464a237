"""`inspect` on files that come with no scene."""

import tomllib

import numpy as np
import pytest
from straight_tracks import PLANES, long, text, tracks, wide

import muonsight
from muonsight import InputError
from muonsight.cli import main
from muonsight.rig.run import Run

FOUR = [400.0, 250.0, -250.0, -400.0]


def test_each_plane_s_efficiency_and_resolution(cosmic):
    rng = np.random.default_rng(0)
    points = cosmic(PLANES, resolution=0)
    sigmas, efficiencies = np.array([0.2, 0.2, 0.2, 0.2, 0.6, 0.2]), [1, 0.9, 0.95, 0.7, 0.98, 0.85]
    points[:, :2] += sigmas[:, None, None] * rng.normal(size=(6, 2, 20000))
    lost = rng.random((6, 1, 20000)) > np.array(efficiencies)[:, None, None]
    found = muonsight.inspect(long(np.where(lost, np.nan, points)))
    np.testing.assert_allclose(found.efficiency[0], efficiencies, atol=0.015)
    np.testing.assert_allclose(found.resolution, [sigmas, sigmas], rtol=0.2)
    np.testing.assert_array_equal(found.maps.sum(axis=(1, 2)), (~lost).sum(axis=(1, 2)))
    assert found.zeniths.sum() == found.kinks.sum() == found.tally.used
    assert found.tally.rows == 20000


def test_rates_from_a_clock_or_from_hours():
    table = wide(tracks(1001))
    for clock in ({"time [ms]": np.arange(1001) * 500}, {"timestamp": 1.7e9 + np.arange(1001) / 2}):
        assert "Rate: 2 tracks/s" in str(muonsight.inspect(table | clock))
    assert "give --hours" in str(muonsight.inspect(table | {"time": np.arange(1001)}))
    assert "Rate: 0.139 tracks/s" in str(muonsight.inspect(table, hours=2))


POINTS = tracks(2000, resolution=0.1)
FILES = {
    "wide": text(wide(POINTS)),
    "no header, in cm": text(wide(POINTS / 10), " ", header=False),
    "long, in m": text({n: v for n, v in long(POINTS / 1000).items() if n != "plane"}),
    "y up, in µm": text(wide(POINTS * 1000, axes="xzy")),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_starting_scene_reads_its_file(tmp_path, monkeypatch, capsys, kind):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.txt").write_text(FILES[kind])
    assert main(["inspect", "run.txt"]) == 0
    assert "Used 2,000 of 2,000 rows" in capsys.readouterr().out
    assert (tmp_path / "run-inspection/hits.png").read_bytes().startswith(b"\x89PNG")
    run = Run("run.txt", "run-inspection/scene.toml")
    detector = run.scene.detector
    assert detector.planes == tuple(PLANES)
    assert detector.size == pytest.approx((580, 580), abs=20)
    assert detector.resolution == pytest.approx((0.1, 0.1), rel=0.06)
    np.testing.assert_allclose(run.tracks().at(0, 450), POINTS[0, :2], atol=0.5)


def test_a_file_with_no_heights_gets_no_invented_ones(tmp_path):
    table = wide(tracks(2000, FOUR), axes="xy")
    found = muonsight.inspect(table, output=tmp_path / "start.toml")
    assert "0.000, 0.188, 0.812, 1.000" in str(found).replace("0.187", "0.188").replace(
        "0.813", "0.812"
    )
    with pytest.raises(InputError, match="`planes` is missing"):
        muonsight.load_scene(tmp_path / "start.toml")
    muonsight.inspect(table, planes=FOUR, output=tmp_path / "start.toml")
    assert muonsight.load_scene(tmp_path / "start.toml").detector.planes == tuple(FOUR)


def test_a_partial_scene_is_completed_and_never_overwritten(tmp_path):
    scene = tmp_path / "rig.toml"
    scene.write_text('[hits]\nunit = "cm"\nenergy = "E"\n')
    table = wide(POINTS) | {"E": np.full(2000, 3000)}
    muonsight.inspect(table, scene, output=tmp_path)
    written = tomllib.loads((tmp_path / "scene.toml").read_text())
    assert (written["hits"]["energy"], written["detector"]["planes"][0]) == ("E", 4500)
    with pytest.raises(InputError, match="also an input"):
        muonsight.inspect(table, scene, output=scene)


def test_a_mirrored_plane_is_still_shown():
    points = POINTS.copy()
    points[1, 0] *= -1
    assert "mirrored on plane 1" in str(muonsight.inspect(wide(points)))


def test_an_edited_scene_is_kept_and_the_new_one_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.txt").write_text(FILES["wide"])
    align = ["align", "run.txt", "--scene", "out/scene.toml", "-o", "out/aligned.toml"]
    assert main(["inspect", "run.txt", "-o", "out"]) == main(align) == main(align) == 0
    edited = {path: path.read_text() + "# mine" for path in (tmp_path / "out").glob("*.toml")}
    for path, content in edited.items():
        path.write_text(content)
    assert main(["inspect", "run.txt", "-o", "out"]) == 0
    assert "scene.2.toml\nPicture" in capsys.readouterr().out
    assert main(align) != 0
    assert {path: path.read_text() for path in edited} == edited
