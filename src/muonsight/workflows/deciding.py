"""Searching each scan of some files, on this machine's threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from muonsight.forward.placed import PlacedView
from muonsight.forward.site import Site
from muonsight.forward.view import blocks_of, misses_volume, near_volume
from muonsight.rig.performance import recorded_rate
from muonsight.rig.scans import view_scans
from muonsight.rig.views import Views
from muonsight.runtime.cluster import Cluster
from muonsight.runtime.feedback import report_progress
from muonsight.runtime.threads import ordered_map, serial_blas
from muonsight.screening.verdicts import INCONCLUSIVE, Decision, rounded

_FEWEST = 50  # muons through the volume, below which no search is made

Search = Callable[[Sequence[PlacedView]], Decision]


class _Scan(NamedTuple):
    views: list[PlacedView]  # those that have enough muons
    muons: int
    source: str
    first_row: int
    hours: float | None


def decide(
    files: list[Views], size: int | None, search: Search, cluster: Cluster | None, only_near: bool
) -> list[Decision]:
    """`only_near` leaves out the muons that miss the volume. A lone scan has all the threads."""
    scans = (scan for views in files for scan in _scans_of(views, size, only_near))
    spread = cluster.map if cluster else ordered_map if size or files[1:] else map
    decisions = []
    for decision in spread(partial(_decision, search), scans):
        decisions.append(decision)
        report_progress("Searching", len(decisions), None)
    return decisions


def _scans_of(views: Views, size: int | None, only_near: bool) -> Iterator[_Scan]:
    sites, rate = [Site.of_run(run) for run in views.runs], recorded_rate(views.scene)
    for first_row, every in view_scans(views, size):
        placed, count, hours = [], 0, rounded(sum(map(len, every)) / rate) if rate else None
        for run, site, tracks in zip(views.runs, sites, every, strict=True):
            near = np.flatnonzero(near_volume(tracks, run.scene))
            count += len(near)
            if len(near) >= _FEWEST:
                blocks = blocks_of(run.scene, tracks[near] if only_near else tracks)
                placed.append(PlacedView.of_blocks(run, site, blocks))
        if size is None and not count:
            raise misses_volume(views.main)
        yield _Scan(placed, count, views.label, first_row, hours)


def _decision(search: Search, scan: _Scan) -> Decision:
    """A search bends the muons' paths, and what a worker is sent may be read-only."""
    views = [
        replace(v, view=replace(v.view, blocks=np.require(v.view.blocks, None, "W")))
        for v in scan.views
    ]
    with serial_blas:
        found = (
            search(views)
            if views
            else Decision(INCONCLUSIVE, 1.0, None, [], 1.0, 100.0, scan.muons)
        )
    return replace(found, source=scan.source, first_row=scan.first_row, hours=scan.hours)
