"""Resolution, alignment, and the guard against a wrong scene."""

import numpy as np
import polars as pl
import pytest
from scenes import box
from straight_tracks import PLANES, as_measured, kinks, long, scene_of, tracks, wide

import muonsight
from muonsight import InputError
from muonsight.cli import main
from muonsight.rig.run import Run
from muonsight.scene.files import save_scene

FOUR = [400.0, 250.0, -250.0, -400.0]


def motions(planes):
    """Shifts of about 1 mm and rotations of about 3 mrad, less what tracks cannot reveal."""
    signs = np.array([[1, -1, 1], [-1, 1, -1], [1, 1, -1], [-1, -1, 1], [-1, 1, 1], [1, -1, -1]])
    shifts, rotations = signs[: len(planes), :2], 3.0 * signs[: len(planes), 2]
    line = np.vander(planes, 2)
    return shifts - line @ np.linalg.lstsq(line, shifts)[0], rotations - rotations.mean()


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize(("slab", "tolerance"), [(0, 0.06), (50, 0.15)])
def test_resolution_from_residuals(cosmic, planes, slab, tolerance):
    points = cosmic(planes, resolution=(0.1, 0.4), slab=slab)
    run = Run(wide(points), scene_of(planes))
    assert run.scene.detector.resolution == pytest.approx((0.1, 0.4), rel=tolerance)
    assert "Resolution estimated" in run.notes[-1]


@pytest.mark.parametrize("stated", [None, 0])
def test_rounding_is_a_resolution(cosmic, stated):
    run = Run(wide(cosmic(FOUR, resolution=0).round()), scene_of(FOUR, resolution=stated))
    assert run.scene.detector.resolution == pytest.approx([12**-0.5] * 2, rel=0.05)


def test_a_hopeful_resolution_is_overruled_unless_told_not_to(cosmic, caplog):
    table = wide(cosmic(PLANES, resolution=0.5))
    assert Run(table, scene_of(resolution=0.1)).scene.detector.sigmas == pytest.approx(
        [0.5] * 2, 0.05
    )
    assert "far above the scene's" in caplog.text
    assert Run(table, scene_of(resolution=0.1, self_check=False)).scene.detector.resolution == 0.1


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize(("slab", "tolerance"), [(0, 0.005), (50, 0.05)])
def test_align_finds_shifts_and_rotations(cosmic, planes, slab, tolerance):
    shifts, rotations = motions(planes)
    points = as_measured(cosmic(planes, slab=slab), shifts, rotations)
    points[1, :2, ::20] = np.random.default_rng(0).uniform(-290, 290, (2, 1000))
    rig = muonsight.align(wide(points), scene_of(planes))
    misses = rig.motions - np.c_[shifts, np.zeros(len(planes)), rotations]
    assert abs(misses[:, :3]).max() < tolerance
    assert abs(misses[:, 3]).max() < 10 * tolerance
    assert (abs(misses) <= 5 * rig.errors).all()


def test_the_aligned_scene_is_honoured(cosmic, tmp_path, capsys):
    points = cosmic(PLANES) + np.array([[500], [0], [0]])
    centre = np.array([[500], [0], [0]])
    measured = as_measured(points - centre, *motions(PLANES)) + centre
    measured[0, 1, ::10] = points[0, 1, ::10] = np.nan  # an x strip with no y
    hits, before, after = (str(tmp_path / name) for name in ("hits.parquet", "a.toml", "b.toml"))
    pl.DataFrame(wide(measured)).write_parquet(hits)
    block = {
        "name": 'a "b"\n',
        "shape": "sphere",
        "material": "Pb",
        "center": [500, 0, 0],
        "radius": 9,
    }
    scene = muonsight.load_scene(scene_of(resolution=0.1, center=[500, 0]) | {"object": [block]})
    save_scene(scene, before)

    assert main(["align", hits, "--scene", before, "-o", after]) == 0
    assert "cannot reveal" in capsys.readouterr().out
    run = Run(hits, after)
    assert run.scene.objects == scene.objects
    assert len(run.notes) == 2
    assert (
        np.quantile(abs(kinks(run.tracks()) - kinks(Run(wide(points), scene).tracks())), 0.9) < 1e-4
    )
    assert abs(muonsight.align(hits, after).motions).max() < 0.002

    assert main(["align", hits, "--scene", before, "-o", before]) == 1
    assert muonsight.load_scene(before).detector.shifts is None


@pytest.mark.parametrize("layout", [wide, long])
def test_a_misaligned_rig_is_aligned_with_a_warning(cosmic, caplog, layout):
    points = cosmic(PLANES)
    run = Run(layout(as_measured(points, *motions(PLANES))), scene_of(resolution=0.1))
    assert "misaligned by up to 1." in caplog.text
    perfect = Run(wide(points), scene_of(resolution=0.1)).tracks()
    assert np.quantile(abs(kinks(run.tracks()) - kinks(perfect)), 0.99) < 5e-5


def test_a_plane_a_little_too_high_is_found(cosmic):
    run = Run(wide(cosmic(PLANES), axes="xy"), scene_of([450, 347, *PLANES[2:]], resolution=0.1))
    heights = run.scene.detector.planes + np.array(run.scene.detector.shifts)[:, 2]
    assert np.polyfit(PLANES, heights, 1, full=True)[1] < 0.05**2


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize(("resolution", "slab"), [(0, 0), (0.1, 0), (0, 200), (0.1, 200)])
def test_a_true_rig_is_left_alone(cosmic, planes, resolution, slab):
    points = cosmic(planes, resolution=resolution, slab=slab)
    scene = muonsight.load_scene(scene_of(planes, resolution=resolution))
    for start, count in (0, 20000), (100, 1), (200, 10), (300, 60), (400, 300), (1000, 300):
        assert Run(wide(points[..., start : start + count]), scene).scene == scene


def test_a_beam_shows_neither_heights_nor_twist():
    rng = np.random.default_rng(0)
    points = tracks(5000, FOUR)
    points[:, :2] = points[0, :2] + np.maximum(-points[:, 2:], 0) * rng.normal(0, 0.005, (2, 5000))
    points[:, :2] += rng.normal(0, 0.1, (4, 2, 5000))
    shifts, _ = motions(FOUR)
    rig = muonsight.align(wide(as_measured(points, shifts, np.zeros(4))), scene_of(FOUR))
    np.testing.assert_allclose(rig.motions, np.c_[shifts, np.zeros((4, 2))], atol=0.05)
    assert "twist" in rig.unseen


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize("fault", ["mirrored", "swapped", "order", "inside out"])
def test_hits_that_form_no_tracks_are_refused(cosmic, planes, fault):
    points, half = cosmic(planes), len(planes) // 2
    if fault == "mirrored":
        points[1, 0] *= -1
    elif fault == "swapped":
        points[1, :2] = points[1, 1::-1].copy()
    elif fault == "order":
        points[:2] = points[1::-1].copy()
    else:
        points = np.r_[points[:half][::-1], points[half:][::-1]]
    with pytest.raises(InputError, match="`planes`"):
        Run(wide(points, axes="xy"), scene_of(planes, resolution=0.1))


@pytest.mark.parametrize("planes", [FOUR, PLANES])
@pytest.mark.parametrize(
    ("cure", "words"),
    [([[0, 1], [1, 0]], "x and y swapped"), ([[1, 0], [0, -1]], "y mirrored")],
)
def test_a_miswired_plane_is_named_though_the_hits_fill_little_of_it(planes, cure, words):
    for plane in range(len(planes)):
        points = tracks(2000, planes, resolution=0.1, kink=0.02)
        points[:, :2] /= 6
        points[plane, :2] = cure @ points[plane, :2]
        with pytest.raises(InputError, match=f"{words} on plane {plane}"):
            Run(wide(points), scene_of(planes))


@pytest.mark.parametrize("width", [60, 2000])
def test_a_beams_scattering_is_not_taken_for_resolution(width, caplog):
    """Muons that pass beside the lead show the resolution. If none does, nothing can."""
    scene = scene_of(FOUR) | {"source": {"kind": "beam", "momentum": 3000}}
    scene["object"] = [box("Pb", [width, width, 100])]
    found = Run(muonsight.simulate(scene, muons=5000), scene).scene.detector.sigmas
    assert found.max() < 0.003
    assert ("all scatter alike" in caplog.text) == (width == 2000)


def test_too_few_muons_to_align():
    with pytest.raises(InputError, match="only 12 muons"):
        muonsight.align(wide(tracks(12)), scene_of())
