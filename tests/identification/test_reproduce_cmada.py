"""`reproduce cmada`, on a tiny effort."""

import polars as pl
import pytest

import muonsight
from muonsight.papers.cmada import results as reproduce_cmada
from muonsight.papers.cmada import trials as cmada_trials
from muonsight.papers.cmada.setup import PUBLISHED_ACCURACY, PUBLISHED_BY_MATERIAL


def test_the_published_rows_average_to_the_published_totals():
    for trial, row in PUBLISHED_BY_MATERIAL.items():
        assert sum(row) / len(row) == pytest.approx(PUBLISHED_ACCURACY[trial], abs=0.01)


def test_it_writes_every_table_and_figure_from_the_engine_given(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(
        reproduce_cmada, "QUICK", cmada_trials.Effort(8000, ("0", "5", "exact"), 1, 4)
    )
    seeds = []

    def engine(scene, *, muons, seed, through):
        seeds.append(seed)
        return muonsight.simulate(scene, muons=muons, seed=seed, through=through)

    summary = reproduce_cmada.reproduce_cmada(tmp_path / "out", quick=True, simulate=engine)
    assert len(set(seeds)) == 27
    figures = list(summary.parent.glob("*.png"))
    assert len(figures) == 8
    assert all(figure.name in summary.read_text(encoding="utf-8") for figure in figures)
    table = pl.read_csv(summary.parent / "accuracy.csv")
    assert table.filter(method="cmada", coat="Al")["published"].item() == 89.00
    assert table.filter(method="shield")["accuracy"].min() > 85
