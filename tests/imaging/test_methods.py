import numba
import numpy as np
import polars as pl
import pytest
import xarray as xr
from scenes import DATA, PLANES, box, rig
from straight_tracks import tracks, wide

from muonsight import InputError, builtin_scene, contrast, gradient_magnitude, image, simulate

METHODS = ["map", "mlsd", "mutea", "poca", "asr", "bca"]
LEAD = box("Pb", [80, 60, 80], (40, -30, 20))


def within(found, solid):
    ends = np.array(solid["center"]) + np.outer([-0.5, 0.5], solid["size"])
    return found["density"].sel(
        {axis: slice(*span) for axis, span in zip("xyz", ends.T, strict=True)}
    )


@pytest.fixture(scope="module")
def hits():
    return simulate(rig(LEAD), hours=5).drop("p")


@pytest.fixture(scope="module")
def geant4_block():
    """Geant4's hits around a 60 × 80 × 80 mm block of tungsten between known plates."""
    scene = builtin_scene("canister")
    volume = scene.volume.model_copy(update={"center": (-100, 0, 0), "size": (160, 180, 200)})
    return pl.read_parquet(DATA / "geant4_block.parquet"), scene.model_copy(
        update={"volume": volume}
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_block_where_it_is(hits, method):
    found = image(hits, rig(), method=method)
    bright = found["density"].where(found["density"] > 0.6 * within(found, LEAD).mean(), 0)
    centre = [float((bright * found[axis]).sum() / bright.sum()) for axis in "xyz"]
    assert centre == pytest.approx(LEAD["center"], abs=12)


@pytest.mark.parametrize("dropped", [[], ["p"]])
def test_map_measures_tungsten_on_geant4_hits(geant4_block, dropped):
    hits, scene = geant4_block
    found, block = image(hits.drop(dropped), scene), box("W", [60, 80, 80], (-100, 0, 0))
    assert found["density"].attrs["units"] == "1/m"
    assert within(found, block).mean() == pytest.approx(285.4, rel=0.15)
    assert found["density"].sel(x=-145, y=slice(-40, 40), z=slice(-40, 40)).max() < 5


def test_map_beats_mutea(hits):
    def likeness(found):
        truth = xr.zeros_like(found["density"]) + (within(found, LEAD) * 0 + 1).reindex_like(
            found
        ).fillna(0)
        return float(xr.corr(truth, found["density"] ** 0.5)) ** 2

    assert 1 - likeness(image(hits, rig())) < (1 - likeness(image(hits, rig(), method="mutea"))) / 3


def test_map_uses_momentum_bins():
    scene = rig(LEAD, detector={"momentum_edges": [1000, 2000, 3700, 7800]})
    assert within(image(simulate(scene, hours=2), scene), LEAD).mean() == pytest.approx(
        178, rel=0.12
    )


def test_an_object_not_marked_known_changes_nothing_and_threads_do_not_either(hits, monkeypatch):
    images = []
    for threads, scene in ((1, rig()), (3, rig(LEAD, box("U", [50] * 3)))):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        images.append(image(hits.head(30_000), scene))
    xr.testing.assert_equal(*images)


def test_known_objects_and_an_empty_run_are_background():
    plate = box("Fe", [240, 240, 20], (0, 0, -70))
    scan, empty = (simulate(rig(plate, *more), hours=4, seed=len(more)) for more in ([LEAD], []))
    for found in (image(scan, rig(plate | {"known": True})), image(scan, rig(), background=empty)):
        assert within(found, LEAD).mean() == pytest.approx(178, rel=0.12)
        assert float(found["density"].sel(z=slice(-100, -40)).sum("z").median()) == pytest.approx(
            56.9, rel=0.12
        )


@pytest.mark.parametrize("muons", [1, 300, 100_000])
def test_an_empty_scene_is_air(muons):
    found = image(simulate(rig(), muons=muons + 9).drop("p"), rig())
    assert found["density"].max() < 1
    assert (found["density"].isnull() == (found["muons"] == 0)).all()


def test_voxels_that_no_muon_reached_are_marked():
    found = image(simulate(rig(), muons=3000), rig(size=(800, 200, 200)), method="mutea")
    assert found["density"].sel(x=slice(320, None)).isnull().all()
    assert found["density"].sel(x=slice(-100, 100)).notnull().all()


@pytest.mark.parametrize("method", METHODS)
def test_parallel_tracks_are_crossings_with_no_scattering(method):
    points = tracks(3000)
    points[:, :2] = points[0, :2].round()
    found = image(wide(points), rig(resolution=0), method=method)
    assert found["muons"].isel(z=0).sum() == pytest.approx(
        (abs(points[0, :2]) < 120).all(axis=0).sum(), abs=15
    )
    assert found["density"].max() < 0.5


@pytest.mark.parametrize("method", ["poca", "mutea"])
def test_kinks_in_one_plane_give_the_papers_density(method):
    z, count = np.array(PLANES, float)[:, None], 400
    x = 10 + np.maximum(10 - z, 0) * 0.01 * (np.arange(count) % 4 == 0)
    points = np.stack([x, x * 0 + 10, z + 0 * x], axis=1)
    scene = rig(resolution=0, detector={"self_check": False})
    found = image(wide(points), scene, method=method, smoothing=0)
    assert found["density"].sel(x=10, y=10, z=10) == pytest.approx(10**2 / 2 / 4, rel=0.01)
    assert image(wide(points), scene, method=method, max_angle=0.009)["density"].max() == 0


def test_a_setting_of_another_method_is_refused(hits):
    with pytest.raises(InputError, match="smoothing is a setting of mutea and poca"):
        image(hits, rig(), smoothing=1)


def test_gradient_magnitude_of_a_ramp():
    axis = np.arange(0, 50, 10.0)
    ramp = xr.DataArray(np.add.outer(3 * axis, 4 * axis), {"x": axis, "y": axis})
    assert gradient_magnitude(ramp).values == pytest.approx(5)
    assert gradient_magnitude(ramp.values).values == pytest.approx(50)


def test_contrast_is_the_papers_kappa():
    values, first = np.array([7.0, 13, np.nan, -4, 4]), np.arange(5) < 3
    assert contrast(values, first, ~first) == pytest.approx(10 / 5)
