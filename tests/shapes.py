"""One object of each intricate shape, with a plain formula for what lies inside it."""

import numpy as np
import trimesh

LABELS = np.random.default_rng(1).integers(0, 3, (5, 4, 6))
BRICKS = [((-20, 0, 0), (20, 15, 30)), ((10, 0, 0), (10, 15, 30)), ((15, 5, 0), (25, 5, 10))]
PLACES = [(x, y) for x in (-30, 0, 30) for y in (-12.5, 12.5)]


def write_bricks(path):
    """Two that touch, and one that overlaps both."""
    moves = trimesh.transformations.translation_matrix
    bodies = [trimesh.creation.box(2 * np.array(half), moves(at)) for at, half in BRICKS]
    trimesh.util.concatenate(bodies).export(path)
    return path


def in_tube(p, radius=35, bore=27, half=30):
    across = np.hypot(p[..., 0], p[..., 1])
    return (bore < across) & (across < radius) & (abs(p[..., 2]) < half)


def in_bricks(p):
    return np.any([(abs(p - at) < half).all(-1) for at, half in BRICKS], axis=0)


def in_phantom(p):
    cells = np.floor(p / (14, 15, 10) + np.array(LABELS.shape) / 2).astype(int)
    among = ((cells >= 0) & (cells < LABELS.shape)).all(-1)
    return among & (LABELS[*np.moveaxis(cells % LABELS.shape, -1, 0)] == 2)


def in_pipes(p):
    return np.any([in_tube(p - (x, y, 0), 12.5, 8, 25) for x, y in PLACES], axis=0)


def in_balls(p):
    centres = [(x, 0, z) for x in (-20, 20) for z in (-30, 0, 30)]
    return np.any([np.linalg.norm(p - centre, axis=-1) < 14 for centre in centres], axis=0)


INSIDE = {
    "tube": in_tube,
    "mesh": in_bricks,
    "voxels": in_phantom,
    "pipes": in_pipes,
    "balls": in_balls,
}


def outlines(folder):
    np.save(folder / "phantom.npy", LABELS)
    pipe = {"shape": "tube", "radius": 12.5, "height": 50, "wall": 4.5}
    return {
        "tube": {"shape": "tube", "radius": 35, "height": 60, "wall": 8},
        "mesh": {"shape": "mesh", "file": write_bricks(folder / "bricks.obj")},
        "voxels": {
            "shape": "voxels",
            "file": folder / "phantom.npy",
            "size": (70, 60, 60),
            "label": 2,
        },
        "pipes": pipe | {"repeat": (3, 2, 1), "pitch": (30, 25, 0)},
        "balls": {"shape": "sphere", "radius": 14, "repeat": (2, 1, 3), "pitch": (40, 0, 30)},
    }
