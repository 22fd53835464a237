import subprocess
import sys

import pytest
from scenes import rig

import muonsight
from muonsight.runtime import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")


@pytest.mark.parametrize(
    ("listing", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_a_grid_too_large_for_the_jobs_control_group_is_refused(
    listing, file, tmp_path, monkeypatch
):
    for name, text in {"cgroup": listing, "statm": "0 0", file: "1500000000"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    scene = rig(voxel=1, size=(300, 300, 200))
    hits = muonsight.simulate(scene, muons=500)
    for command in (muonsight.image, muonsight.analyze):
        with pytest.raises(muonsight.InputError, match=r"18,000,000 voxels need .* 1,500 MB left"):
            command(hits, scene)


def test_a_limit_on_address_space_counts():
    code = """
import resource
from muonsight.runtime.memory import check_memory
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
check_memory(10**8, "small things", "")
check_memory(10**9, "large things", "")
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "large things need at least 1,000 MB" in run.stderr
