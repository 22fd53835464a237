"""Electrons that are too few to spoil the scattering may still outnumber the muons that stop."""

from dataclasses import replace

import numpy as np

from muonsight.forward.burdens import aim_errors
from muonsight.forward.likelihood import judge
from muonsight.forward.site import Site
from muonsight.forward.site_fit import fit_site
from muonsight.forward.sums import SUMS
from muonsight.forward.view import blocks_of
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, Tracks

_FEWEST_TRACKS, _MOST_TRACKS = 300, 10_000
_CLEAR = 15.0  # mm from an unknown object's bounding box, besides three errors of the track
# For each muon. Fewer than the first cannot be told from the muons' own hard scatters.
_SHARES = np.geomspace(0.002, 0.03, 9)
_PRICE = 3.0  # nats


def few_electrons(scene: Scene, tracks: Tracks) -> float:
    """For each muon, from the large kinks of the tracks that pass beside the unknown objects."""
    beside = tracks.is_whole
    for low, high in (solid.bounds for solid in scene.objects if not solid.known):
        ends = np.array([tracks.at(IN, low[2]), tracks.at(IN, high[2])])
        margin = _CLEAR + 3 * aim_errors(tracks, low[2])
        clear = np.maximum(ends.min(axis=0) - high[:2, None], low[:2, None] - ends.max(axis=0))
        beside &= (clear > margin).any(axis=0)
    if beside.sum() < _FEWEST_TRACKS:
        return 0.0
    tracks = replace(
        tracks[np.flatnonzero(beside)[:_MOST_TRACKS]], momentum=None, momentum_bin=None
    )
    blocks = blocks_of(scene, tracks)
    every, sums = np.arange(len(blocks)), np.zeros(len(blocks), SUMS)
    site = fit_site(Site.of(scene, "none"), blocks, sums, 0.0).site
    if site.electrons:
        return site.electrons
    none, *costs = (
        judge(blocks, every, replace(site, electrons=share).rig, 0.0, sums)["cost"].sum(dtype=float)
        for share in (0.0, *_SHARES)
    )
    best = int(np.argmin(costs))
    return float(_SHARES[best]) if best and costs[best] < none - _PRICE else 0.0
