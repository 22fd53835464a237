import json
import shlex
import subprocess
import sys

import polars as pl
import pytest
import tomli_w
import xarray as xr
from scenes import box, rig

from muonsight.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(tomli_w.dumps(rig(box("Pb", [80] * 3))))
    assert main(["simulate", "s.toml", "--muons", "5000", "-o", "h.csv"]) == 0
    return tmp_path


def test_from_a_scene_to_an_image_and_paths(folder, capsys):
    assert main(["image", "h.csv", "--scene", "s.toml", "--method", "mutea", "-o", "out/i.nc"]) == 0
    assert "i.png" in capsys.readouterr().out
    assert (folder / "out/i.png").read_bytes().startswith(b"\x89PNG")
    assert xr.load_dataset(folder / "out/i.nc").attrs["rows_read"] == 5000
    assert (
        main(["paths", "h.csv", "--scene", "s.toml", "--z", "-5", "--z", "5", "-o", "p.parquet"])
        == 0
    )
    assert pl.read_parquet("p.parquet").columns[:6] == ["muon", "z", "x", "y", "sigma_x", "sigma_y"]


def test_a_count_may_have_an_exponent(folder, capsys):
    assert main(["simulate", "s.toml", "--muons", "1.5e3", "-o", "h.csv"]) == 0
    assert len(pl.read_csv("h.csv")) == 1500
    for text in ("1.5", "inf", "many"):
        with pytest.raises(SystemExit):
            main(["simulate", "s.toml", "--muons", text, "-o", "h.csv"])
        assert "argument --muons" in capsys.readouterr().err


def test_the_reports_command_runs_though_a_name_begins_with_a_dash(folder):
    (folder / "h.csv").rename("-d.csv")
    assert main(["analyze", "./-d.csv", "--scene", "s.toml", "-o", "./-out"]) == 0
    command = json.loads((folder / "-out/results.json").read_text())["settings"]["command"]
    assert main(shlex.split(command)[1:]) == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("image nothing.csv --scene s.toml -o i.nc", "nothing.csv"),
        ("image h.csv --scene nothing.toml -o i.nc", "nothing.toml"),
        ("image h.csv --scene s.toml --method muta -o i.nc", "Did you mean 'mutea'"),
        ("image h.csv --scene s.toml -o i.jpg", "must end in .nc"),
        ("paths h.csv --scene s.toml --z 0 -o h.csv", "also an input"),
        ("analyze h.csv --scene s.toml --candidates Fe,Bp -o out", "'Bp'"),
        ("analyze h.csv --scene s.toml -o h.csv", "is a file"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_no_file(folder, capsys, command, message):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="limits a file's size through POSIX")
@pytest.mark.parametrize(
    "command",
    ["simulate s.toml --muons 9000 -o h.csv", "image h.csv --scene s.toml --method poca -o i.nc"],
)
def test_a_full_disk_leaves_earlier_outputs_whole(folder, command):
    assert main(["image", "h.csv", "--scene", "s.toml", "--method", "poca", "-o", "i.nc"]) == 0
    before = {file: file.read_bytes() for file in folder.iterdir()}
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    limited = f"{limit}; import muonsight.__main__"
    run = subprocess.run(
        [sys.executable, "-c", limited, *command.split()], capture_output=True, text=True
    )
    assert (run.returncode, "Traceback" in run.stderr) == (1, False), run.stderr
    assert f"muonsight: {command.split()[-1]}: File too large" in run.stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
