import os
import subprocess
import sys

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
    assert list(tmp_path.rglob("*.nbi"))
    assert not notes(tmp_path)


def test_a_cache_folder_that_cannot_be_made_is_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    assert notes(tmp_path / "file" / "cache").count("cannot be written") == 1
