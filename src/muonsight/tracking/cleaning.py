"""From hits to tracks: leave out what is not the muon's, and account for every row.

No muon is dropped for the size of its kink: that would thin dense objects.
"""

from collections import Counter

import numpy as np

from muonsight.hits.table import OFF_TRACK, Hits, Tally
from muonsight.runtime.compiled import inline, kernel
from muonsight.scene.model import Scene
from muonsight.tracking.choosing import choose_hits, least_miss
from muonsight.tracking.fitting import OFF_HEIGHT, Fit, faulty_hits, fit_lines
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks

_WIDEST_MISS = 0.2  # of the gap: no matter in it leaves one muon's two tracks this far apart
_LARGE_KINK = 0.1  # rad
_ON_THE_LINE = 0.1  # one hit's distance from the other side's track, over its partner's

_GOOD, _NONE_ABOVE, _NONE_BELOW, _APART, _STRAY, _MISPLACED, _NO_MOMENTUM, _NO_BIN = range(8)
_ELECTRON, _ONE_SIDED = 8, 9
_CAUSES = {
    _NONE_ABOVE: "with fewer than two hits above",
    _NONE_BELOW: "with fewer than two hits below",
    _APART: "whose two tracks do not meet",
    _STRAY: "with a stray hit on a side that has only two",
    _MISPLACED: f"with hits {OFF_HEIGHT}",
    _NO_MOMENTUM: "with no valid momentum",
    _NO_BIN: "with no valid momentum bin",
    _ELECTRON: "so slow that most are electrons",
}
_CAUSES_WITH_DIRECTIONS = _CAUSES | {
    _NONE_ABOVE: "with no hit and direction above",
    _NONE_BELOW: "with no hit and direction below",
}

Difference = tuple[float, float, float, float]  # outgoing minus incoming: x, y and their slopes


@inline
def _has_stray(difference: Difference, depths: np.ndarray, share: float, gate: float) -> bool:
    """Whether a side's line leaves the other track right at one of its planes.

    That is what a noise hit does to a side with two hits: the true hit stays on the muon's line.
    """
    dx, dy, kink_x, kink_y = difference
    nearest, farthest = np.inf, 0.0
    for depth in depths:
        distance = (dx + depth * kink_x) ** 2 + (dy + depth * kink_y) ** 2
        nearest, farthest = min(nearest, distance), max(farthest, distance)
    return nearest < min(max(share**2 * farthest, gate**2), _ON_THE_LINE**2 * farthest)


@kernel
def _judge(
    lines: np.ndarray,
    counts: np.ndarray,
    depths: np.ndarray,
    above: int,
    widest_miss: float,
    shares: np.ndarray,
    gates: np.ndarray,
    verdicts: np.ndarray,
) -> None:
    """`depths` are those of the planes below the top of the gap; the first `above` are over it."""
    gap = depths[above]
    for i in range(len(verdicts)):
        kink_x = lines[OUT, 0, SLOPE, i] - lines[IN, 0, SLOPE, i]
        kink_y = lines[OUT, 1, SLOPE, i] - lines[IN, 1, SLOPE, i]
        dx = lines[OUT, 0, POSITION, i] - gap * lines[OUT, 0, SLOPE, i] - lines[IN, 0, POSITION, i]
        dy = lines[OUT, 1, POSITION, i] - gap * lines[OUT, 1, SLOPE, i] - lines[IN, 1, POSITION, i]
        kink = kink_x**2 + kink_y**2
        if kink < _LARGE_KINK**2 and dx**2 + dy**2 < widest_miss**2:
            continue
        if np.isnan(kink):
            lost_above = np.isnan(lines[IN, 0, SLOPE, i] + lines[IN, 1, SLOPE, i])
            verdicts[i] = _NONE_ABOVE if lost_above else _NONE_BELOW
        elif least_miss(dx, dy, kink_x, kink_y, gap) > widest_miss**2:
            verdicts[i] = _APART
        else:
            for side, own in ((IN, depths[:above]), (OUT, depths[above:])):
                unconfirmed = min(counts[side, 0, i], counts[side, 1, i]) == 2
                if unconfirmed and _has_stray(
                    (dx, dy, kink_x, kink_y), own, shares[side], gates[side]
                ):
                    verdicts[i] = _STRAY


def _verdicts(fit: Fit, scene: Scene, gates: np.ndarray) -> np.ndarray:
    top, bottom = scene.gap
    depths = [top - np.array(scene.detector.planes)[planes] for planes in scene.sides]
    # A direction that is measured whole carries the gate no wider, as over an endless span.
    spans = np.array([np.ptp(side) or np.inf for side in depths])
    widest_miss = _WIDEST_MISS * (top - bottom) + (gates * (1 + (top - bottom) / spans)).sum()
    # A true kink must not pass for a stray hit, however near the planes the volume comes.
    shares = np.full(2, _ON_THE_LINE / 2)
    if scene.volume:
        clearances = abs(scene.volume.bounds[::-1, 2] - scene.gap)
        shares = np.minimum(_ON_THE_LINE, clearances / (clearances + spans) / 2)
    verdicts = np.zeros(fit.lines.shape[-1], np.uint8)
    _judge(
        fit.lines,
        fit.counts,
        np.concatenate(depths),
        len(depths[IN]),
        widest_miss,
        shares,
        gates,
        verdicts,
    )
    return verdicts


def _kinks(fit: Fit, scene: Scene) -> np.ndarray | None:
    if max(map(len, scene.sides)) < 3:
        return None
    whole = fit.counts.sum(axis=(0, 1), dtype=np.int32) == 2 * len(scene.detector.planes)
    return np.where(whole, fit.misfit[IN] + fit.misfit[OUT], np.float32(np.nan))


def _arrived(hits: Hits, fit: Fit, scene: Scene) -> np.ndarray:
    arrived = fit.counts[OUT].any(axis=0)
    if hits.crowd:
        arrived[hits.crowd.muon[np.isin(hits.crowd.plane, scene.sides[OUT])]] = True
    return arrived


def _short_of_last_plane(tracks: Tracks, scene: Scene) -> np.ndarray:
    """Of muons with no hit on the last plane: whether they may never have reached it."""
    low, high = scene.detector.bounds[..., None]
    place = tracks.at(OUT, min(scene.detector.planes))
    return ((place < low) | (place > high)).any(axis=0) | bool(scene.slabs(OUT))


def _mark_bad_momenta(verdicts: np.ndarray, hits: Hits, scene: Scene, slowest: float) -> None:
    """A spectrometer below the volume measures nothing of a muon that does not reach it."""
    measured = verdicts == _GOOD
    if scene.detector.momentum_measured == "above":
        measured |= verdicts == _ONE_SIDED
    if hits.momentum is not None:
        verdicts[measured & (hits.momentum < slowest)] = _ELECTRON
        verdicts[measured & ~(np.isfinite(hits.momentum) & (hits.momentum > 0))] = _NO_MOMENTUM
    if hits.momentum_bin is not None:
        valid = np.isin(hits.momentum_bin, np.arange(len(scene.detector.momentum_edges) + 1))
        verdicts[measured & ~valid] = _NO_BIN


def clean_tracks(
    hits: Hits, scene: Scene, gates: np.ndarray, slowest: float = 0.0, one_sided: bool = False
) -> tuple[Tracks, Tally]:
    """Both tracks of each muon that has them. `gates` are as for `choose_hits`.

    A measured momentum below `slowest` marks an electron. Fits take momentum as given, so that cut
    biases nothing.

    Where the upper planes alone trigger, a muon that does not cross the lower ones is no fault. It
    counts as used, and its incoming track is among those returned if `one_sided` is set.
    """
    fit, top_triggers = fit_lines(hits, scene), scene.detector.trigger == "top"
    arrived = _arrived(hits, fit, scene) if top_triggers and one_sided else None
    incomplete = np.flatnonzero(
        fit.counts.sum(axis=(0, 1), dtype=np.int32) < 2 * len(scene.detector.planes)
    )
    partial = hits[incomplete]
    faults = faulty_hits(partial, scene)
    if partial.crowd:
        faults["missing"][partial.crowd.plane, partial.crowd.muon] = False

    off_track = 0
    kinks = _kinks(fit, scene)  # before a slow muon loses a hit for not being straight
    doubtful = (fit.misfit > (gates**2).astype(np.float32)[:, None]).any(axis=0)
    if hits.crowd:
        doubtful[hits.crowd.muon] = True
    if len(muons := np.flatnonzero(doubtful)):
        chosen, off_track = choose_hits(hits[muons], scene, gates)
        for values, better in zip(fit, fit_lines(chosen, scene), strict=True):
            values[..., muons] = better
    if hits.crowd and kinks is not None and (chosen_kinks := _kinks(fit, scene)) is not None:
        kinks[hits.crowd.muon] = chosen_kinks[hits.crowd.muon]

    momenta = hits.momentum, hits.momentum_bin
    tracks = Tracks(*scene.gap, fit.lines, fit.errors, hits.rows, *momenta, kinks, arrived)
    verdicts = _verdicts(fit, scene, gates)
    misplaced = incomplete[faults[OFF_HEIGHT].any(axis=0)]
    verdicts[misplaced[verdicts[misplaced] != _GOOD]] = _MISPLACED
    if top_triggers:
        # The likelihood of a deflection is that of a muon which reached the last plane.
        short = incomplete[faults["missing"][scene.sides[OUT][-1]]]
        short = short[(verdicts[short] == _GOOD) & _short_of_last_plane(tracks[short], scene)]
        verdicts[short] = verdicts[verdicts == _NONE_BELOW] = _ONE_SIDED
        fit.lines[OUT][..., verdicts == _ONE_SIDED] = np.nan
        faults["missing"][np.ix_(scene.sides[OUT], verdicts[incomplete] == _ONE_SIDED)] = False
    _mark_bad_momenta(verdicts, hits, scene, slowest)

    whole, halves = verdicts == _GOOD, verdicts == _ONE_SIDED
    causes = _CAUSES_WITH_DIRECTIONS if scene.detector.gives_directions else _CAUSES
    dropped = Counter(causes[verdict] for verdict in verdicts[~(whole | halves)].tolist())
    ignored = Counter({cause: int(np.count_nonzero(mask)) for cause, mask in faults.items()})
    ignored[OFF_TRACK] = off_track
    tally = Tally(len(hits) - dropped.total(), dropped, +ignored, int(np.count_nonzero(halves)))
    tally.add(hits.unread)
    kept = whole | halves if one_sided else whole
    return (tracks if kept.all() else tracks[np.flatnonzero(kept)]), tally
