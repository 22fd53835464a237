"""Saved models: what they hold, and when they are refused."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import muonsight
from muonsight import InputError


@pytest.fixture(scope="module")
def saved(data):
    return data / "likelihood_v1.model"


def rewritten(source, target, header=None, **arrays):
    with np.load(source, allow_pickle=False) as archive:
        entries = dict(archive) | arrays
    entries["header"] = json.dumps(json.loads(str(entries["header"])) | (header or {}))
    with target.open("wb") as file:
        np.savez(file, **entries)
    return target


@pytest.mark.parametrize("method", ["likelihood", "network"])
def test_models_in_format_1_still_work(data, cube, geant4, method):
    if method == "network":
        pytest.importorskip("torch")
    model = muonsight.load_model(data / f"{method}_v1.model")
    for name in model.candidates:
        assert muonsight.identify(geant4[name], cube, model=model)[0].material == name


def test_a_file_records_its_scene_and_bins_and_gives_the_same_answers(cube, geant4, tmp_path):
    path = tmp_path / "model"
    model = muonsight.train(cube, "sample", candidates="Fe,NaCl@2.16", momentum_bins=3, output=path)
    with np.load(path, allow_pickle=False) as archive:
        header = json.loads(str(archive["header"]))
    assert header["format_version"] == 1
    assert header["scene"]["detector"]["planes"] == [375, 175, -175, -375]
    assert len(header["momentum"]["edges"]) == 2
    assert muonsight.identify(geant4["Fe"], cube, model=path, scan=5) == muonsight.identify(
        geant4["Fe"], cube, model=model, scan=5
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"format_version": 2}}, "Upgrade muonsight"),
        ({"header": {"candidates": ["Al"], "groups": ["low"]}}, "damaged"),
        ({"weights": np.ones(7)}, "damaged"),
        ({"strengths": np.full((3, 4), np.nan)}, "damaged"),
        ({"weights": np.array([{}], object)}, "damaged"),
    ],
)
def test_an_unusable_file_is_refused(saved, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        muonsight.load_model(rewritten(saved, tmp_path / "model", **changes))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(share=st.floats(0, 0.99))
def test_a_file_cut_short_is_refused(saved, tmp_path_factory, share):
    path, content = tmp_path_factory.mktemp("cut") / "model", saved.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="damaged"):
        muonsight.load_model(path)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("detector", {"size": [400, 400]}, "size of the planes"),
        ("detector", {"planes": [380, 175, -175, -375]}, "heights of the planes"),
        ("detector", {"material": "glass"}, "made of"),
        ("source", {"momentum_scale": 1.2}, "the source"),
        ("object", {"size": [100, 100, 80]}, "shape, size"),
        ("object", {"rotation": [30, 0, 0]}, "rotation"),
    ],
)
def test_another_set_up_is_refused(saved, cube, geant4, as_dict, table, change, message):
    scene = as_dict(cube) | {"source": {}}
    (scene["object"][0] if table == "object" else scene[table]).update(change)
    with pytest.raises(InputError, match=message):
        muonsight.identify(geant4["Fe"], scene, model=saved)


def test_hits_that_say_too_little_of_momentum_are_refused(saved, cube, geant4, as_dict):
    hits, scene = geant4["Fe"], as_dict(cube)
    with pytest.raises(InputError, match="--momentum-bins 0"):
        muonsight.identify(hits.drop("p"), cube, model=saved)
    with pytest.raises(InputError, match="Leave out --momentum-bins"):
        muonsight.identify(hits, cube, model=saved, momentum_bins=0)
    scene["detector"]["momentum_edges"] = [900]
    binned = hits.drop("p").with_columns(momentum_bin=np.digitize(hits["p"], [900]))
    with pytest.raises(InputError, match="only `momentum_bin`"):
        muonsight.identify(binned, scene, model=saved)


def test_without_torch_likelihoods_work_and_the_network_names_its_extra(data):
    script = f"""
import sys
sys.modules["torch"] = sys.modules["sklearn"] = None
import muonsight, polars
model = muonsight.load_model({str(data / "likelihood_v1.model")!r})
scene, hits = model.specimen.scene, polars.read_parquet({str(data / "geant4_cubes.parquet")!r})
print(muonsight.identify(hits.filter(label="Pb").drop("label"), scene, model=model)[0].material)
for needs_torch in (
    lambda: muonsight.train(scene, "sample", candidates="Al,Fe", method="network"),
    lambda: muonsight.load_model({str(data / "network_v1.model")!r}),
):
    try:
        needs_torch()
    except muonsight.InputError as error:
        print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    answer, *refusals = done.stdout.splitlines()
    assert answer == "Pb"
    assert ["pip install 'muonsight[neural]'" in line for line in refusals] == [True, True]
