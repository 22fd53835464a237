"""A real cluster of processes gives what one machine gives, even when it loses a worker."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scenes import view_of

import muonsight
from muonsight.cli import main
from muonsight.forward import cluster_blocks
from muonsight.forward.bends import bend
from muonsight.imaging.classic import mlsd
from muonsight.imaging.cluster_term import data_term
from muonsight.imaging.map.schedule import fit_lattice
from muonsight.rig.run import Run
from muonsight.runtime import cluster
from muonsight.runtime.feedback import listener
from muonsight.runtime.threads import Team

SCENE = {
    "detector": {
        "planes": [400, 300, 200, -200, -300, -400],
        "size": [400, 400],
        "resolution": 0.1,
    },
    "volume": {"center": [0, 0, 0], "size": [300, 300, 150], "voxel": 30},
    "object": [
        {
            "name": "block",
            "shape": "box",
            "material": "Pb",
            "center": [30, 0, 0],
            "size": [120, 120, 90],
        }
    ],
}


@pytest.fixture(scope="module")
def hits():
    return muonsight.simulate(SCENE, muons=300_000)


@pytest.fixture
def workers(client):
    with cluster.connected(client) as connection:
        yield connection


def kill_a_worker(client):
    client.wait_for_workers(2, timeout=120)
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@contextmanager
def losing_a_worker(client, task, after):
    """Kill a worker when a task has reported its progress so many times."""
    reports = []

    def count(name, done, total):
        if name == task:
            reports.append(done)
            if len(reports) == after:
                kill_a_worker(client)

    token = listener.set(count)
    try:
        yield
    finally:
        listener.reset(token)
    assert len(reports) > after


def test_simulate_gives_the_same_hits_though_a_worker_dies(client, hits):
    with losing_a_worker(client, "Simulating", after=3):
        assert muonsight.simulate(SCENE, muons=len(hits), client=client).equals(hits)


def test_losing_the_last_worker_is_said(client, workers, monkeypatch):
    results = workers.map(abs, range(100))
    assert next(results) == 0
    client.cluster.scale(0)
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    with pytest.raises(muonsight.InputError, match="lost them all"):
        for _ in results:
            while client.nthreads():
                time.sleep(0.05)


def test_one_pass_images_are_the_same(client, hits):
    for method in ("poca", "mutea", "asr", "bca"):
        spread = muonsight.image(hits, SCENE, method=method, client=client)
        assert spread.identical(muonsight.image(hits, SCENE, method=method)), method


def test_muons_of_a_dead_worker_come_back_with_their_paths(
    client, workers, hits, monkeypatch, caplog
):
    monkeypatch.setattr(cluster_blocks, "_PIECE", 50)
    client.wait_for_workers(2, timeout=120)
    here = view_of(Run(hits, SCENE))
    there = view_of(Run(hits, SCENE, cluster=workers))
    assert here.count == there.count
    assert there.blocks.nbytes < here.blocks.nbytes / 10

    lattice = fit_lattice(muonsight.load_scene(SCENE), here.count)
    roots = np.random.default_rng(0).uniform(0, 8, lattice.shape).astype(np.float32)
    chosen = np.arange(1, len(here.blocks), 3)
    with Team() as team:
        terms = [data_term(store, lattice, team) for store in (here, there)]
        for step in range(4):
            if step == 2:
                kill_a_worker(client)
            (ours, bends), (theirs, moved) = (term.judge(chosen, roots) for term in terms)
            np.testing.assert_array_equal(ours["cost"], theirs["cost"])
            bend(here.blocks, chosen, bends)
            bend(there.blocks, chosen, moved)
        expected, found = (term.full_gradient(chosen, roots) for term in terms)
    assert "A worker was lost" in caplog.text
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("method", ["map", "mlsd"])
def test_fits_agree_though_a_worker_dies(client, hits, method, monkeypatch):
    monkeypatch.setattr(mlsd, "_UPDATES", 30)
    few = hits.head(20_000)
    with losing_a_worker(client, "Fitting", after=2):
        spread = muonsight.image(few, SCENE, method=method, client=client)
    alone = muonsight.image(few, SCENE, method=method)
    # Only the order of the gradient's sum differs.
    for name in alone:
        assert abs(spread[name] - alone[name]).max() < 0.01 * alone[name].max()


def test_analyses_agree_though_a_worker_dies(client):
    scene = SCENE | {"detector": SCENE["detector"] | {"trigger": "top"}}
    few = muonsight.simulate(scene, muons=60_000)
    with losing_a_worker(client, "Fitting solids", after=1):
        (spread,) = muonsight.analyze(few, scene, client=client).objects
    (alone,) = muonsight.analyze(few, scene).objects
    assert spread["shape"] == alone["shape"] == "box"
    # The images that the fits start from differ by rounding.
    for key in ("radiation_length", "volume", "mass", "center"):
        assert (abs(np.subtract(spread[key], alone[key])) / 3 < alone[f"{key}_error"]).all(), key


@pytest.mark.parametrize("job", [muonsight.screen, muonsight.verify])
def test_verdicts_are_the_same_though_a_worker_dies(client, hits, job):
    few = hits.head(36_000)
    with losing_a_worker(client, "Searching", after=1):
        spread = job(few, SCENE, scan=6000, client=client)
    assert spread == job(few, SCENE, scan=6000)
    assert {each.verdict for each in spread} == {"alarm" if job is muonsight.screen else "clear"}


def test_a_reference_scan_is_imaged_on_the_workers(client, hits):
    lighter = SCENE | {"object": [SCENE["object"][0] | {"material": "Al"}]}
    now = muonsight.simulate(lighter, muons=10_000)
    (spread,), (alone,) = (
        muonsight.verify(now, SCENE, reference=hits.head(20_000), client=each)
        for each in (client, None)
    )
    assert (spread.verdict, spread.findings[0].kind) == ("alarm", "less")
    assert spread.findings[0].center == pytest.approx(alone.findings[0].center, abs=5)


def test_plans_are_the_same(client):
    options = {"resolutions": [0.1, 1.0], "muons": 10_000}
    spread = muonsight.plan(SCENE, "block", client=client, **options)
    assert_frame_equal(spread.accuracy, muonsight.plan(SCENE, "block", **options).accuracy)


def test_commands_take_a_scheduler(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    muonsight.save_scene(muonsight.load_scene(SCENE), "scene.toml")
    for command in (
        "simulate scene.toml --muons 5000 -o hits.parquet",
        "image hits.parquet --scene scene.toml --method poca -o image.nc",
        "screen hits.parquet --scene scene.toml",
        "plan scene.toml --object block --muons 10000",
    ):
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        assert main([*command.split(), "--scheduler", client.scheduler.address]) in (0, 3)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert muonsight.load_image("image.nc").attrs["rows_read"] == 5000


WITH_KEYS = """
import distributed, muonsight
options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls"}
with distributed.Client(n_workers=1, threads_per_worker=1, **options) as client:
    address, scene = client.scheduler.address, muonsight.builtin_scene("cube")
    print(address, len(muonsight.simulate(scene, muons=10, client=address)), flush=True)
    input()
"""


def test_the_manuals_keys_let_in_only_their_owner(tmp_path):
    pytest.importorskip("distributed")
    page = (Path(__file__).parents[2] / "docs/clusters.md").read_text(encoding="utf-8")
    script = re.findall(r"^```bash\n(.*?)^```", page, re.M | re.S)[0] + 'exec "$0" -c "$1"'
    command, keys = ["bash", "-ec", script, sys.executable, WITH_KEYS], tmp_path / "keys"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"KEYS": str(keys)}, **pipes) as owner:
        address, rows = owner.stdout.readline().split()
        assert (address[:6], rows) == ("tls://", "10")
        for way_in in (address, address.replace("tls", "tcp")):
            with pytest.raises(muonsight.InputError, match="no Dask scheduler accepts"):
                muonsight.simulate(SCENE, muons=10, client=way_in)
        owner.communicate("\n")
    assert (keys / "key.pem").stat().st_mode & 0o077 == 0


def test_mistakes_are_explained(client, monkeypatch):
    def refused(words, **options):
        with pytest.raises(muonsight.InputError, match=words):
            muonsight.simulate(SCENE, muons=10, **options)

    refused("one machine", client=client, engine="geant4")
    refused("open Dask client", client=4)
    monkeypatch.setattr(cluster, "_PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused("no Dask scheduler", client=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    monkeypatch.setattr(client, "nthreads", dict)
    refused("no workers", client=client)
    monkeypatch.setattr(cluster, "__version__", "0.0")
    refused("Install version 0.0", client=client)
    monkeypatch.setitem(sys.modules, "distributed", None)
    refused(r"muonsight\[cluster\]", client=client)
