import os
import re
import subprocess
import sys

import pytest

SMALL_KERNEL = """
import logging, numpy
logging.basicConfig(level="INFO")
from muonsight.geometry.packed import owners
print(owners([], numpy.zeros(3)))
"""


def notes(cache_folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache_folder)}
    command = [sys.executable, "-c", SMALL_KERNEL]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "-1"
    return run.stderr


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    assert notes(tmp_path).count("Compiling") == 1
    (folder,) = tmp_path.iterdir()  # named by a hash of the source, so that no edit is missed
    assert re.fullmatch("[0-9a-f]{16}", folder.name)
    assert list(folder.rglob("*.nbi"))
    assert not notes(tmp_path)


@pytest.mark.parametrize(("ending", "kept"), [("nbi", 0), ("nbc", 0.5)])
def test_a_cache_that_was_cut_short_is_rebuilt(tmp_path, ending, kept):
    notes(tmp_path)
    for file in tmp_path.rglob(f"*.{ending}"):
        os.truncate(file, int(kept * file.stat().st_size))
    assert notes(tmp_path).count("Compiling") == 1
    assert not notes(tmp_path)


def test_a_cache_folder_that_cannot_be_made_is_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    assert notes(tmp_path / "file" / "cache").count("cannot be written") == 1


def test_a_second_analysis_compiles_nothing():
    """Python may call only kernels, since nothing else is cached."""
    script = """
import logging, muonsight
logging.basicConfig(level="INFO")
scene = muonsight.builtin_scene("demo")
print(muonsight.analyze(muonsight.simulate(scene, muons=3000), scene))
"""
    for _ in range(2):
        run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "could have been missed" in run.stdout
    assert "Compiling" not in run.stderr
