"""The matter that each incoming track is aimed at, as far as it decides whether the muon arrives.

A muon's *burden* is ∫κ ds, ∫κh² ds and ∫ε ds, for the scattering power κ, the braking ε and the
height h above the first lower plane. They are linear, so the burdens of solids add up.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from muonsight.forward.routes import straight_routes
from muonsight.forward.solids import forward, solids_of
from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.materials import Material
from muonsight.physics.ranges import braking, softness_integrals
from muonsight.physics.typical_matter import power_and_loss
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import to_blocks
from muonsight.tracking.tracks import IN, POSITION, SLOPE, Tracks

POWER, LEVERAGE, BRAKING = range(3)
_TRACE = 1e-9


def rates(matter: Material) -> tuple[float, float]:
    """κ and ε. An array called `matter` has them for each solid."""
    return power_and_loss(matter)[0], braking(matter)


def secants(tracks: Tracks) -> np.ndarray:
    return np.sqrt(1 + (tracks.lines[IN, :, SLOPE] ** 2).sum(axis=0))


def aim_errors(tracks: Tracks, height: float | np.ndarray) -> np.ndarray:
    """Of where each incoming track reaches a height: (x or y, muon)."""
    (slope, shared, position), depth = tracks.errors[IN].swapaxes(0, 1), tracks.top - height
    return np.sqrt(abs(position + depth * (2 * shared + depth * slope)))


def burdens_of(tracks: Tracks, solids: Sequence[Solid], matter: np.ndarray) -> np.ndarray:
    """Along each incoming track, carried straight on: (POWER, LEVERAGE or BRAKING, muon)."""
    return _sums(tracks, solids, matter)[[0, 2, 3]]


def strayed_burdens(
    tracks: Tracks, solids: Sequence[Solid], matter: np.ndarray, parts: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The burdens of each of some `parts`, which weigh the solids, on paths that stray.

    A muon that is about to stop wanders, and may leave a solid by its side. So each path is turned
    where it enters the matter, and moved by its track's error. One draw for each muon will do, as
    only sums over many are used.
    """
    power, first, second, loss = _sums(tracks, solids, matter) + _TRACE
    centre = first / power
    entry = centre + np.sqrt(3 * abs(second / power - centre**2))
    wander = HIGHLAND_KICK * np.sqrt(power * softness_integrals(loss)[2] / loss**3)
    turn, shift = _normals(tracks.rows)
    turn *= wander * secants(tracks) * (power > 2 * _TRACE)
    shift *= aim_errors(tracks, tracks.bottom + centre)
    lines = tracks.lines.copy()
    lines[IN, :, SLOPE] += turn
    lines[IN, :, POSITION] += shift - turn * (tracks.top - tracks.bottom - entry)
    strayed = replace(tracks, lines=lines)
    # That a crooked path is longer is allowed for with the muon's own momentum.
    stretch = secants(tracks) / secants(strayed)
    return [stretch * burdens_of(strayed, solids, matter * own[:, None]) for own in parts]


def _sums(tracks: Tracks, solids: Sequence[Solid], matter: np.ndarray) -> np.ndarray:
    """∫κhⁿ ds for n up to 2, and ∫ε ds."""
    if not len(solids) or not len(tracks):
        return np.zeros((4, len(tracks)))
    values = *tracks.at(IN, tracks.bottom), *tracks.lines[IN, :, SLOPE]
    curves = to_blocks(dict(zip(("x", "y", "slope_x", "slope_y"), values, strict=True)))
    packed = solids_of(solids, matter, (0, 0, tracks.bottom), (tracks.top, tracks.bottom))
    sums = forward(straight_routes(curves), packed)
    upright = [sums[name].ravel()[: len(tracks)] for name in ("zeroth", "first", "second", "loss")]
    return np.array(upright, float).clip(0) * secants(tracks)


def _normals(rows: np.ndarray) -> np.ndarray:
    """(2, 2, muon) standard normal numbers that depend on the row alone, and not on its batch."""
    from scipy.special import ndtri

    shares = (np.sqrt([[[2], [3]], [[5], [7]]]) * rows + 0.5) % 1
    return ndtri(shares.clip(1e-4, 1 - 1e-4))
