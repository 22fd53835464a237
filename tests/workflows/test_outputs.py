"""Nothing that muonsight did not make, or that was edited since, is replaced."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import tomli_w
from matplotlib.figure import Figure
from scenes import DATA, box, rig

import muonsight
from muonsight.cli import main
from muonsight.papers.write_up import save_write_up
from muonsight.runtime.outputs import Output

SCENE = rig(box("Pb", [80] * 3, name="brick"), voxel=10)
# Each command, and a file that it writes.
QUICK = {
    "simulate s.toml --muons 50 -o a.parquet": "a.parquet",
    "image h.csv --scene s.toml --method poca -o a.nc": "a.png",
    "export i.nc -o a.vti": "a.vti",
    "export i.nc -o a.nrrd": "a.nrrd",
    "export i.nc -o a.tif": "a.tif",
    "paths h.csv --scene s.toml --z 0 --matter known -o a.csv.gz": "a.csv.gz",
    "paths h.csv --scene s.toml --z 0 --matter known -o a.parquet": "a.parquet",
    "tracks h.csv --scene s.toml -o a.csv": "a.csv",
    "train --scene s.toml --object brick --hits Pb=h.csv Fe=h.csv -o a.model": "a.model",
    "align h.csv --scene s.toml -o a.toml": "a.toml",
    "show s.toml -o a.html": "a.html",
}
OTHERS = {
    "analyze h.csv --scene s.toml -o .": "report.html",
    "demo -o .": "demo.parquet",
    "demo -o ./": "results.json",
    "inspect h.csv -o .": "hits.png",
    "adapt m.model h.csv --scene s.toml -o a.csv": "a.csv",
    "calibrate h.csv --scene s.toml --object brick -o a.toml": "a.toml",
    "plan s.toml --object brick -o .": "roc.csv",
    "reproduce mutea -o .": "summary.md",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(tomli_w.dumps(SCENE))
    muonsight.simulate(SCENE, muons=10_000).write_csv("h.csv")
    shutil.copy(DATA / "image_v1.nc", "i.nc")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(command, capsys):
    before = contents()
    capsys.readouterr()
    assert main(command.split()) == 1
    assert contents() == before
    (message,) = capsys.readouterr().err.splitlines()  # no note of work done comes before it
    return message


def forget_receipts():
    for receipt in Path().rglob(".*.made"):
        receipt.unlink()


@pytest.mark.parametrize(("command", "name"), (QUICK | OTHERS).items())
def test_the_users_own_file_is_refused_before_any_work(command, name, capsys):
    Path(name).write_text("a week of measurements")
    assert f"{name} exists" in refusal(command, capsys)


@pytest.mark.parametrize(("command", "name"), QUICK.items())
def test_a_command_replaces_its_own_output_until_that_is_edited(command, name, capsys):
    assert main(command.split()) == 0
    first = contents()
    assert main(command.split()) == 0
    assert contents().keys() == first.keys()

    forget_receipts()  # as release 0.2.0 left them
    earlier = Path(name).read_bytes()
    assert main(command.split()) == 0
    assert Path(f"{name}.bak").read_bytes() == earlier

    Path(name).write_bytes(Path(name).read_bytes()[::-1])
    assert f"{name} has changed" in refusal(command, capsys)


def test_a_stored_analysis_is_set_aside():
    shutil.copytree(DATA / "analysis_v1", "out")
    muonsight.analyze("h.csv", SCENE, output="out")
    for stored in (DATA / "analysis_v1").iterdir():
        assert Path("out", f"{stored.name}.bak").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("name", ["m.csv", "m.parquet"])
def test_measured_hits_with_our_columns_are_not_taken_for_simulated_ones(name, capsys):
    pl.read_csv("h.csv").write_parquet("m.parquet")
    shutil.copy("h.csv", "m.csv")
    assert "nothing shows" in refusal(f"simulate s.toml --muons 50 -o {name}", capsys)


def test_paths_do_not_replace_simulated_hits(capsys):
    muonsight.simulate(SCENE, muons=50, output="a.csv")
    assert "holds hits, not paths" in refusal("paths h.csv --scene s.toml --z 0 -o a.csv", capsys)


def test_an_edit_to_a_file_too_large_to_hash_is_seen():
    with Output("a").writing_file() as scratch:
        scratch.write_bytes(bytes(20_000_000))
    Output("a")
    os.utime("a", (0, 0))
    with pytest.raises(muonsight.InputError, match="has changed"):
        Output("a")


def test_an_edited_scene_survives_and_the_new_one_stands_beside_it(caplog):
    muonsight.inspect("h.csv", output="out")
    written = Path("out/scene.toml").read_text()
    Path("out/scene.toml").write_text(written + "# mine")
    forget_receipts()
    for _ in range(2):
        muonsight.inspect("h.csv", output="out")
    scenes = {path.name: path.read_text() for path in Path("out").glob("*.toml")}
    assert scenes == {"scene.toml": written + "# mine", "scene.2.toml": written}
    assert "scene.2.toml" in caplog.text


def test_a_scene_is_not_saved_over_one_written_by_hand():
    with pytest.raises(muonsight.InputError, match="not replaced"):
        muonsight.save_scene(muonsight.load_scene("s.toml"), "s.toml")


def test_a_write_up_goes_round_a_name_that_is_taken():
    Path("curve.png").write_text("mine")
    summary = save_write_up(Path(), ["# Title"], {}, {"curve": Figure()}, 2)
    assert Path("curve.png").read_text() == "mine"
    assert "(curve.2.png)" in summary.read_text()
    assert Path("curve.2.png").read_bytes().startswith(b"\x89PNG")


def test_too_little_room_is_said_before_the_work(monkeypatch, capsys):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**9, 999 * 10**6, 10**6))
    message = refusal("simulate s.toml --muons 1e6 -o new/a.parquet", capsys)
    assert "a.parquet needs at least 32.0 MB, and its disk has 1.0 MB free" in message


@pytest.mark.skipif(sys.platform == "win32", reason="limits a file's size through POSIX")
def test_a_folder_that_takes_no_writes_is_said_before_the_work():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    code = f"{limit}; import muonsight.runtime.outputs as o; o.Output('new/a.nc')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "new/a.nc cannot be written" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_in_mid_write_leaves_nothing_behind(name):
    muonsight.simulate(SCENE, muons=50, output="a.csv")
    before = contents()
    code = f"""
import signal
from muonsight.runtime.outputs import Output
signal.signal(signal.{name}, signal.SIG_DFL)
with Output("a.csv", kind="hits").writing_file() as scratch:
    scratch.write_text("half")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -getattr(signal, name)
    assert contents() == before
