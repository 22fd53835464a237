"""Hits made with plain NumPy, as a truth that owes nothing to the simulator."""

import numpy as np

PLANES = [450.0, 350.0, 250.0, -250.0, -350.0, -450.0]


def scene_of(planes=PLANES, hits=None, **detector):
    return {"detector": {"planes": planes, "size": [600, 600], **detector}, "hits": hits or {}}


def tracks(count=300, planes=PLANES, resolution=0.0, kink=0.0, seed=0):
    """(plane, x y z, muon) in mm. `kink` is the width of a bend at z = 0, in radians."""
    rng = np.random.default_rng(seed)
    z = np.array(planes)[:, None, None]
    top, bottom = rng.uniform(-290, 290, (2, 2, count))
    across = top + (bottom - top) * (z.max() - z) / np.ptp(z)
    across = across + np.maximum(-z, 0) * kink * rng.normal(size=(2, count))
    across = across + resolution * rng.normal(size=across.shape)
    return np.concatenate([across, np.broadcast_to(z, (len(planes), 1, count))], axis=1)


def wide(points, pattern="{axis}{plane}", first=0, axes="xyz"):
    """Columns with one row a muon."""
    return {
        pattern.format(axis=axis, AXIS=axis.upper(), plane=first + plane): hits[index].copy()
        for plane, hits in enumerate(points)
        for index, axis in enumerate(axes)
    }


def long(points):
    """Columns with one row a hit. A hit whose x and y are NaN has no row."""
    planes, _, count = points.shape
    x, y, z = points.transpose(1, 2, 0).reshape(3, -1)
    event, plane = np.divmod(np.arange(count * planes), planes)
    there = ~(np.isnan(x) & np.isnan(y))
    table = {"event": event, "plane": plane, "x": x, "y": y, "z": z}
    return {name: values[there] for name, values in table.items()}


def text(columns, separator=",", header=True):
    rows = [
        separator.join(f"{value:.10g}" for value in row)
        for row in zip(*columns.values(), strict=True)
    ]
    return "\n".join([separator.join(columns)] * header + rows) + "\n"


def as_measured(points, shifts, rotations):
    """What planes report that are shifted by (plane, x y) mm and turned by `rotations` mrad."""
    local = points[:, 0] + 1j * points[:, 1] - (shifts @ [1, 1j])[:, None]
    local *= np.exp(-1e-3j * np.asarray(rotations))[:, None]
    return np.stack([local.real, local.imag, points[:, 2]], axis=1)


def kinks(fitted):
    """The change of slope of fitted tracks, as (x or y, muon)."""
    return fitted.lines[1, :, 1] - fitted.lines[0, :, 1]


ENDS = [300.0, -300.0]


def directed(count=300, kink=0.0, beam=False, seed=0):
    """Hits on the planes at `ENDS`, and the slopes there as (plane, x or y, muon)."""
    points = tracks(count, [300, 299, -299, -300], kink=kink, seed=seed)
    if beam:
        points[:, :2] += points[0, :2] - tracks(count, points[:, 2, 0], seed=seed)[:, :2]
    return points[[0, 3]], points[[1, 3], :2] - points[[0, 2], :2]
