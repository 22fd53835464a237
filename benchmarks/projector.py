"""The projector of `map` beside parallelproj's Joseph projector, on the same rays and voxels.

    python benchmarks/projector.py HITS SCENE [LIBRARY]

LIBRARY is libparallelproj_c.so, of conda-forge's libparallelproj 1.10. Its rays are the incoming
tracks, and it gives one sum for each. Ours bend, and give six.
"""

import ctypes
import sys
import time

import numpy as np
from timing import heading, row

import muonsight
from muonsight.forward import voxels
from muonsight.forward.lattice import lattice_for
from muonsight.forward.placed import PlacedView
from muonsight.rig.run import Run

ROUNDS, RAYS = 5, 500_000


def rate(work, rays):
    def seconds():
        start = time.process_time()
        work()
        return time.process_time() - start

    return rays / min(seconds() for _ in range(ROUNDS))


def ours(view, volume):
    lattice, every = lattice_for(volume), np.arange(len(view.blocks))
    roots = lattice.filled(np.ones(volume.shape))
    sums, out = voxels.forward(view.blocks, every, lattice, roots), np.zeros_like(roots)
    return (
        rate(lambda: voxels.forward(view.blocks, every, lattice, roots), view.count),
        rate(
            lambda: voxels.back(view.blocks, every, lattice, roots, sums, range(len(out)), out),
            view.count,
        ),
    )


def theirs(view, volume, path):
    library, height = ctypes.CDLL(path), volume.size[2]
    x, y, slope_x, slope_y = (
        view.blocks[name].ravel()[: view.count] for name in ("x", "y", "slope_x", "slope_y")
    )
    ends = [np.c_[x - slope_x * z, y - slope_y * z, 0 * x + z] for z in (height, -height)]
    image, sums = np.ones(volume.shape, np.float32), np.zeros(view.count, np.float32)
    corner, voxel = (volume.voxel - np.array(volume.size)) / 2, np.full(3, volume.voxel)
    arrays = [
        np.ascontiguousarray(each, np.float32) for each in (*ends, image, corner, voxel, sums)
    ]
    shape = np.array(volume.shape, np.int32)
    arguments = *(each.ctypes for each in arrays), ctypes.c_longlong(view.count), shape.ctypes
    forward = rate(lambda: library.joseph3d_fwd(*arguments), view.count)
    chords = height * np.sqrt(1 + slope_x**2 + slope_y**2)
    assert abs(np.median(sums / chords) - 1) < 0.01, "its rays do not cross the volume"
    return forward, rate(lambda: library.joseph3d_back(*arguments), view.count)


def main(hits, scene, library=None):
    volume = muonsight.load_scene(scene).region
    view = PlacedView.of(Run(hits, scene), RAYS).view
    title = f"The projector on {np.prod(volume.shape):,} voxels, in million rays a CPU-second"
    heading(title, "way", "ours", "parallelproj", "ratio")
    peers = theirs(view, volume, library) if library else (np.nan, np.nan)
    for way, mine, peer in zip(("forward", "back"), ours(view, volume), peers, strict=True):
        row(way, f"{mine / 1e6:.1f}", f"{peer / 1e6:.2f}", f"{mine / peer:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
