"""`simulate`: from a scene to a table of hits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

import numpy as np

from muonsight.errors import InputError
from muonsight.feedback import log, report_progress
from muonsight.outputs import PathLike, checked_output
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.simulation.fast import Batch, FastEngine
from muonsight.table_files import SUFFIXES, Columns, collect, write_table
from muonsight.threads import ordered_map

if TYPE_CHECKING:
    import polars as pl

MAX_MUONS = 10**10
_SMALLEST_BATCH, _BATCH_VALUES = 2**12, 2**21
_PATIENCE = 2**22  # draws without one recorded muon, after which none is expected


@dataclass
class Exposure:
    """How many muons were recorded, and how long a real detector would have waited for them."""

    muons: int = 0
    hours: float = 0.0


@overload
def simulate(
    scene: SceneLike,
    *,
    muons: int | None = ...,
    hours: float | None = ...,
    seed: int = ...,
    through: str | None = ...,
    output: None = ...,
) -> "pl.DataFrame": ...


@overload
def simulate(
    scene: SceneLike,
    *,
    muons: int | None = ...,
    hours: float | None = ...,
    seed: int = ...,
    through: str | None = ...,
    output: PathLike,
) -> Exposure: ...


def simulate(
    scene: SceneLike,
    *,
    muons: int | None = None,
    hours: float | None = None,
    seed: int = 0,
    through: str | None = None,
    output: PathLike | None = None,
) -> "pl.DataFrame | Exposure":
    """Simulate the hits that a scene's detector records.

    Give either `muons`, the number of rows, or `hours` of real exposure. `through` names an
    object, and sends only the muons aimed through its top and its bottom.

    Returns the hits as a data frame. With `output`, a Parquet or CSV file, it writes them batch by
    batch in constant memory and returns the exposure.
    """
    scene, exposure = load_scene(scene), Exposure()
    tables = (
        _table(scene, batch) for batch in batches(scene, muons, hours, seed, through, exposure)
    )
    if output is not None:
        write_table(tables, checked_output(output, SUFFIXES, [scene.path, scene.source.file]))
        return exposure
    hits = collect(tables)
    log.info(f"Simulated {exposure.muons:,} muons, an exposure of {exposure.hours:.4g} hours.")
    return hits


def batches(
    scene: Scene,
    muons: int | None,
    hours: float | None,
    seed: int,
    through: str | None,
    exposure: Exposure,
) -> Iterator[Batch]:
    """Yield at least one batch, and keep `exposure` up to date."""
    _check_request(muons, hours, seed)
    engine = FastEngine.build(scene, seed, through)
    per_hour = engine.source.draws_per_second * SECONDS_PER_HOUR
    if per_hour == 0:
        raise _nothing_recorded(scene)
    if hours and hours * per_hour > MAX_MUONS:
        raise InputError(f"{hours:g} hours is past the limit of {MAX_MUONS:,} muons. Ask for less.")
    total = int(np.random.default_rng(seed).poisson(hours * per_hour)) if hours else None

    drawn = 0
    for size, batch in ordered_map(
        lambda draws: (len(draws), engine.run(draws)), _ranges(total, engine.records)
    ):
        batch, drawn = batch.head(muons - exposure.muons) if muons else batch, drawn + size
        exposure.muons += len(batch)
        exposure.hours = hours or (int(batch.draws[-1]) + 1 if len(batch) else drawn) / per_hour
        if not exposure.muons and drawn > _PATIENCE:
            raise _nothing_recorded(scene)
        report_progress("Simulating", *((exposure.muons, muons) if muons else (drawn, total)))
        yield batch
        if exposure.muons == muons:
            return


def _check_request(muons: int | None, hours: float | None, seed: int) -> None:
    if (muons is None) == (hours is None):
        raise InputError("give either a number of muons (--muons) or an exposure (--hours).")
    if muons is not None and not (isinstance(muons, int | np.integer) and 0 < muons <= MAX_MUONS):
        raise InputError(f"muons must be a whole number from 1 to {MAX_MUONS:,}, not {muons}.")
    if hours is not None and not 0 < hours < math.inf:
        raise InputError(f"hours must be above 0, not {hours}.")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")


def _nothing_recorded(scene: Scene) -> InputError:
    return InputError(
        f"{scene.label}: no muon crosses all the planes. Check that the source points through "
        "them (and through the chosen object), and that the objects do not stop every muon."
    )


def _ranges(total: int | None, records: int) -> Iterator[range]:
    """Ranges of draws that start small, so that a small job wastes little, and then grow."""
    start, size, largest = 0, _SMALLEST_BATCH, max(_BATCH_VALUES // (2 * records), _SMALLEST_BATCH)
    while total is None or start + size < total:
        yield range(start, start + size)
        start, size = start + size, min(size + size // 2, largest)
    yield range(start, total)


def _table(scene: Scene, batch: Batch) -> Columns:
    detector, columns = scene.detector, {}
    for plane, height in enumerate(detector.planes):
        columns[f"x{plane}"], columns[f"y{plane}"] = batch.positions[plane]
        columns[f"z{plane}"] = np.full(len(batch), height, np.float32)
    if detector.momentum_edges:
        columns["momentum_bin"] = np.digitize(batch.momenta, detector.momentum_edges).astype(
            np.int8
        )
    else:
        columns["p"] = batch.momenta
    for probe, (x, y) in enumerate(batch.positions[len(detector.planes) :]):
        columns[f"true_x{probe}"], columns[f"true_y{probe}"] = x, y
    return columns
