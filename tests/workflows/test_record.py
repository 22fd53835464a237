"""What an analysis records of its exposure, and of how to repeat it."""

import os
import shlex
from pathlib import Path

import numpy as np
import pytest

import muonsight
from muonsight.rig.views import Views
from muonsight.workflows.record import Request, data_table, search_settings

SCENE = {"detector": {"planes": [300, 200, -200, -300], "size": [500, 500], "resolution": 0.1}}
JUNE_FIRST = 1_717_243_200  # noon in 2024


def recorded(hits, hours=None):
    views = Views(hits, SCENE)
    views.main.tracks()
    table = data_table(views, hours)
    return [table[key] for key in ("hours", "hours_from", "date", "date_from")]


def test_the_exposure_is_given_or_timed_or_estimated(tmp_path):
    hits = muonsight.simulate(SCENE, hours=0.25)
    assert recorded(hits) == [pytest.approx(0.25, rel=0.06), "estimate", None, None]
    timed = hits.with_columns(timestamp=JUNE_FIRST + np.linspace(0, 7200, len(hits)))
    assert recorded(timed) == [2, "hits", "2024-06-01", "hits"]
    assert recorded(timed, 1.5) == [1.5, "given", "2024-06-01", "hits"]
    hits.write_parquet(file := tmp_path / "hits.parquet")
    os.utime(file, (JUNE_FIRST, JUNE_FIRST))
    assert recorded(file)[2:] == ["2024-06-01", "file"]


def test_the_command_in_the_folder_names_the_same_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "far/away").mkdir(parents=True)
    Path("out").symlink_to("far/away")
    hits = [Path("-a b.csv"), tmp_path / "out/own.csv", tmp_path / "whole.csv"]
    poses = ["-90, 0, 0", (0, 0, 45), (0, 0, 0, 1.5, 0, 0)]
    table = Request(hits, Path("s.toml"), ["Fe", "U"], [Path("e.csv")], poses, 2.5, "out").table()
    options = "--pose=-90,0,0 --pose=0,0,45 --pose=0,0,0,1.5,0,0 --candidates Fe,U"
    assert shlex.split(table["command_in_folder"]) == shlex.split(
        f"muonsight analyze '../../-a b.csv' own.csv {hits[2]} --scene ../../s.toml {options} "
        "--background ../../e.csv --hours 2.5 -o ."
    )
    assert table["command"].startswith("muonsight analyze './-a b.csv' ")
    assert table["background"] == ["e.csv"]


def test_a_searchs_command_carries_its_options():
    numbers = {"false_alarm": 0.001, "mass": None, "scan": 5000}
    files = [Path("a.csv")], Path("s.toml")
    table = search_settings("verify", *files, (), numbers, [Path("old.csv")], "out")
    assert table["against"] == "old.csv"
    assert table["command_in_folder"] == (
        "muonsight verify ../a.csv --scene ../s.toml --false-alarm 0.001 --scan 5000 "
        "--reference ../old.csv -o ."
    )
