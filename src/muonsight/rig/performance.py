"""How well a rig works: its planes' efficiencies, where its hits fall, and its rate."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from muonsight.hits.table import Hits
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.physics.spectra import Spectrum, cry
from muonsight.rig.samples import usable_hits, working_planes
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import Detector
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks

MAP_BINS = 48
ZENITH_EDGES = np.linspace(0, 90, 181)  # degrees
KINK_EDGES = np.geomspace(1e-3, 2e3, 127)  # mrad
_MARGIN = 0.05  # of a plane's hits on each edge: a muon aimed there may simply have missed
_UNSEEN = 0.1  # of the muons: planes that work do not all miss so many


def recorded_rate(scene: Scene) -> float:
    """The muons an hour that its source sends through all the planes of an empty rig.

    For planes that are placed one by one it is simulated, with the known objects.
    """
    if scene.detector.plane:
        from muonsight.simulation.run import recorded_rate as simulated

        try:
            return simulated(scene.model_copy(update={"objects": tuple(scene.known_objects)}), 2000)
        except InputError:  # the source sends none that way
            return 0.0
    return _rate_through(scene.detector, scene.source.spectrum()) * SECONDS_PER_HOUR


def sea_level_rate(detector: Detector) -> float:
    return _rate_through(detector, cry())


def _rate_through(detector: Detector, spectrum: Spectrum) -> float:
    """The muons a second whose straight path crosses the first and the last plane."""
    spans = np.ptp(detector.planes) * np.sqrt(spectrum.cos_zeniths**-2 - 1)
    turns = (np.arange(16) + 0.5) * np.pi / 32 if spectrum.azimuth is None else [spectrum.azimuth]
    lost = np.multiply.outer(abs(np.array([np.cos(turns), np.sin(turns)])), spans)
    areas = (np.array(detector.size)[:, None, None] - lost).clip(0).prod(axis=0).mean(axis=0)
    return float(spectrum.rates.sum(axis=0) @ areas)


def efficiencies(raw: Hits, scene: Scene) -> np.ndarray:
    """Each plane's share of hits and its error, for muons that all the others saw head for it."""
    positions = usable_hits(raw, scene).positions
    there, heights = np.isfinite(positions[:, 0]), np.array(scene.detector.planes)
    working = np.flatnonzero(working_planes(there, scene))
    result = np.full((2, len(heights)), np.nan)
    for plane, height in enumerate(heights):
        others = working[working != plane]
        if len(others) < 2:
            continue
        a, b = others[np.argsort(abs(heights[others] - height))[:2]]
        share = (height - heights[a]) / (heights[b] - heights[a])
        aim = positions[a] + share * (positions[b] - positions[a])
        lit = positions[plane if plane in working else a]
        low, high = np.nanquantile(lit, [_MARGIN, 1 - _MARGIN], axis=1)[..., None]
        probes = there[others].all(axis=0) & ((aim >= low) & (aim <= high)).all(axis=0)
        if probes.any():
            seen = there[plane, probes].mean()
            result[:, plane] = seen, np.sqrt(seen * (1 - seen) / probes.sum())
    return result


def triggers_above(raw: Hits, scene: Scene) -> bool:
    """Whether many of the events with a hit on every upper plane have none on any lower one."""
    there, (upper, lower) = np.isfinite(usable_hits(raw, scene).positions[:, 0]), scene.sides
    unseen = ~there[lower][:, there[upper].all(axis=0)].any(axis=0)
    return bool(unseen.sum() > _UNSEEN * len(unseen))


def hit_maps(batches: Iterable[Hits], limits: np.ndarray) -> np.ndarray:
    """Counts as (plane, x, y), between the lowest and the highest x and y."""
    low, high = limits[..., None]
    maps: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(MAP_BINS**2, int))
    for hits in batches:
        for plane, points in enumerate(hits.positions):
            if hits.crowd:
                points = np.c_[points, hits.crowd.points[:2, hits.crowd.plane == plane]]
            cells = (points - low) * (MAP_BINS / (high - low))
            x, y = cells[:, ((cells >= 0) & (cells < MAP_BINS)).all(axis=0)].astype(int)
            maps[plane] += np.bincount(x * MAP_BINS + y, minlength=MAP_BINS**2)
    return np.reshape([*maps.values()], (-1, MAP_BINS, MAP_BINS))


def angle_counts(tracks: Tracks, up: np.ndarray) -> np.ndarray:
    """Histograms of the incoming zenith angle and then of the kink, end to end."""
    slopes = tracks.lines[:, :, SLOPE].astype(float)
    ways = np.concatenate([slopes, np.ones((2, 1, len(tracks)))], axis=1)
    sine = np.linalg.norm(np.cross(ways[IN], ways[OUT], axis=0), axis=0)
    kinks = 1e3 * np.arctan2(sine, (ways[IN] * ways[OUT]).sum(axis=0))
    zeniths = np.degrees(
        np.arccos((abs(up[2] - up[:2] @ slopes[IN]) / np.linalg.norm(ways[IN], axis=0)).clip(max=1))
    )
    return np.r_[
        np.histogram(zeniths, ZENITH_EDGES)[0],
        np.histogram(kinks.clip(*KINK_EDGES[[0, -1]]), KINK_EDGES)[0],
    ]
