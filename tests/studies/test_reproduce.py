"""`reproduce mutea`, against closed forms and the trends that the paper reports."""

import numpy as np
import polars as pl
import pytest

import muonsight
from muonsight.cli import main
from muonsight.papers.mutea import phantoms as reproduce_mutea_phantoms
from muonsight.papers.mutea import results as reproduce_mutea
from muonsight.papers.mutea.paths import peak_width, width_68


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutea")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reproduce_mutea, "QUICK", (4000, 0.1))
        assert main(["reproduce", "mutea", "--quick", "-o", str(folder)]) == 0
    return folder


def test_both_widths_of_a_gaussian_are_its_sigma_and_tails_move_only_one():
    rng = np.random.default_rng(0)
    core = rng.normal(0, 0.05, 100_000)
    assert peak_width(core) == pytest.approx(0.05, rel=0.02)
    assert width_68(core) == pytest.approx(0.05, rel=0.02)
    with_tails = np.r_[core, rng.normal(0, 5, 30_000)]
    assert peak_width(with_tails) == pytest.approx(0.05, rel=0.02)
    assert width_68(with_tails) > 0.07


def test_residuals_follow_the_papers_law_of_depth(folder):
    table = pl.read_csv(folder / "residuals_by_depth.csv")
    share, middle = table["depth (mm)"].to_numpy() / 50, table.row(5, named=True)
    law = (4 * share * (1 - share)) ** 1.5
    np.testing.assert_allclose(table["MuTEA"] / middle["MuTEA"], law, atol=0.08)
    # At mid-depth the cubic's variance is TL³/192 and the chord's is TL³/48.
    assert middle["straight line"] / middle["MuTEA"] == pytest.approx(2, rel=0.08)


def test_residuals_grow_with_thickness_radiation_lengths_and_blur(folder):
    for varied in ("thickness", "material", "resolution"):
        widths = pl.read_csv(folder / f"residuals_by_{varied}.csv")["MuTEA"].to_numpy()
        assert (widths[1:] > 0.98 * widths[:-1]).all()
        assert widths[-1] > 4 * widths[0]
    coarsest = pl.read_csv(folder / "residuals_by_resolution.csv").row(-1, named=True)
    assert coarsest["ours"] < 0.92 * coarsest["MuTEA"]


def test_regions_have_the_true_densities_and_published_values_stand_beside_ours(folder):
    true = dict(pl.read_csv(folder / "densities.csv").select("region", "true").iter_rows())
    assert true["tungsten"] == pytest.approx(1000 / 3.504, rel=0.01)
    assert true["columns"] == pytest.approx((1 - 30**2 / 40**2) * 1000 / 88.97, rel=0.01)
    contrast = pl.read_csv(folder / "contrast.csv")
    assert contrast["published"].to_list() == [2.59, 1.13, 1.17, 0.34]
    assert contrast["map"][0] > max(contrast["mutea, smoothed"][0], 1)
    for method in ("poca", "mutea"):
        assert contrast[f"{method}, smoothed"][0] > contrast[f"{method}, raw"][0]
    summary = (folder / "summary.md").read_text(encoding="utf-8")
    assert [f"]({file.name})" in summary for file in folder.glob("*.png")] == [True] * 10


def test_the_columns_stand_between_the_plates():
    scene = reproduce_mutea_phantoms.phantom_scene("sand")
    bottom, top = scene.find("west column").bounds[:, 2]
    assert bottom == scene.find("lower-plate").bounds[1, 2]
    assert top == scene.find("upper-plate").bounds[0, 2]


@pytest.mark.parametrize("paper", ["mutea", "cmada"])
def test_the_engine_reaches_each_paper(paper, tmp_path):
    with pytest.raises(muonsight.InputError, match="fast or geant4, not 'fluka'"):
        muonsight.reproduce(paper, tmp_path, quick=True, engine="fluka")


def test_mistakes_are_explained(tmp_path):
    with pytest.raises(muonsight.InputError, match="mutea or cmada"):
        muonsight.reproduce("other", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(muonsight.InputError, match="Give a folder"):
        muonsight.reproduce("mutea", tmp_path / "file")
