"""`simulate`: from a scene to a table of hits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, overload

import numpy as np

from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.runtime.cluster import ClientLike, Cluster, connected
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log, quietly, report_progress
from muonsight.runtime.outputs import Output, PathLike
from muonsight.runtime.table_files import SUFFIXES, Columns, collect, write_table
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.motions import as_recorded, in_scene, slopes_as_recorded
from muonsight.scene.poses import PoseLike, pose_of, posed
from muonsight.simulation.fast import Batch, FastEngine
from muonsight.simulation.readout import FIRST_SLOPES

if TYPE_CHECKING:
    import polars as pl

    from muonsight.simulation.geant4 import Geant4Engine

MAX_MUONS = 10**10
ENGINES = ("fast", "geant4")
_SMALLEST_BATCH = 2**12
_LEAST_BYTES = 2 * 4 * 4  # of a row: the x and y of two hits, and of two more or their slopes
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
    pose: PoseLike | None = ...,
    engine: str = ...,
    output: None = ...,
    client: ClientLike = ...,
) -> "pl.DataFrame": ...


@overload
def simulate(
    scene: SceneLike,
    *,
    muons: int | None = ...,
    hours: float | None = ...,
    seed: int = ...,
    through: str | None = ...,
    pose: PoseLike | None = ...,
    engine: str = ...,
    output: PathLike,
    client: ClientLike = ...,
) -> Exposure: ...


def simulate(
    scene: SceneLike,
    *,
    muons: int | None = None,
    hours: float | None = None,
    seed: int = 0,
    through: str | None = None,
    pose: PoseLike | None = None,
    engine: str = "fast",
    output: PathLike | None = None,
    client: ClientLike = None,
) -> "pl.DataFrame | Exposure":
    """Simulate the hits that a scene's detector records. Give either `muons` or `hours`.

    Args:
        scene: A TOML file, a dict or a `Scene`.
        muons: The number of rows.
        hours: The real exposure.
        seed: The same seed gives the same hits, on any number of threads.
        through: The name of an object. Only muons aimed through its top and bottom are sent.
        pose: Degrees about x, y and z by which the contents turn about the volume's centre, and
            perhaps the mm by which they then move.
        engine: "fast", or "geant4" for Geant4's transport of the same muons.
        output: A .parquet, .csv or .csv.gz file to write batch by batch, in constant memory.
        client: A Dask client, or a scheduler's address, whose workers then do the work.

    Returns:
        The hits as a polars frame or, with `output`, the exposure: its `muons` and `hours`.
    """
    scene, exposure = load_scene(scene), Exposure()
    if pose is not None:
        scene = posed(scene, pose_of(pose))
    file = None if output is None else _hits_file(output, scene, muons)
    with connected(client) as cluster:
        recorded = batches(scene, muons, hours, seed, through, exposure, engine, cluster)
        tables = (_table(scene, batch) for batch in recorded)
        if file:
            write_table(tables, file)
            return exposure
        hits = collect(tables)
    log.info(f"Simulated {exposure.muons:,} muons, an exposure of {exposure.hours:.4g} hours.")
    return hits


def recorded_rate(scene: SceneLike, muons: int = 20_000) -> float:
    """The rows an hour that a rig records, with its trigger and its objects of stated material.

    It comes from simulating so many `muons`, so its relative error is 1/√muons.
    """
    scene, exposure = load_scene(scene), Exposure()
    stated = tuple(solid for solid in scene.objects if solid.has_material)
    with quietly():
        for _ in batches(
            scene.model_copy(update={"objects": stated}), muons, None, 0, None, exposure
        ):
            pass
    return exposure.muons / exposure.hours


def _hits_file(output: PathLike, scene: Scene, muons: int | None) -> Output:
    is_zipped = str(output).lower().endswith(".gz")
    rows = 0 if is_zipped or not muons or muons > MAX_MUONS else muons
    least_bytes = rows * _LEAST_BYTES
    inputs = [scene.path, scene.source.file]
    return Output(output, SUFFIXES, inputs, kind="hits", least_bytes=least_bytes)


def batches(
    scene: Scene,
    muons: int | None,
    hours: float | None,
    seed: int,
    through: str | None,
    exposure: Exposure,
    engine_name: str = "fast",
    cluster: Cluster | None = None,
) -> Iterator[Batch]:
    """Yield at least one batch, and keep `exposure` up to date."""
    _check_request(muons, hours, seed)
    engine = _engine(engine_name, scene, seed, through, cluster)
    per_hour = engine.source.draws_per_second * SECONDS_PER_HOUR
    if per_hour == 0:
        raise _nothing_recorded(scene)
    if hours and hours * per_hour > MAX_MUONS:
        raise InputError(f"{hours:g} hours is past the limit of {MAX_MUONS:,} muons. Ask for less.")
    total = int(np.random.default_rng(seed).poisson(hours * per_hour)) if hours else None

    for draws, batch in engine.run_all(_ranges(total, engine.largest_batch)):
        batch, drawn = batch.head(muons - exposure.muons) if muons else batch, draws.stop
        exposure.muons += len(batch)
        exposure.hours = hours or (int(batch.draws[-1]) + 1 if len(batch) else drawn) / per_hour
        if not exposure.muons and drawn > _PATIENCE:
            raise _nothing_recorded(scene)
        report_progress("Simulating", *((exposure.muons, muons) if muons else (drawn, total)))
        yield batch
        if exposure.muons == muons:
            return


def _engine(
    name: str, scene: Scene, seed: int, through: str | None, cluster: Cluster | None
) -> "FastEngine | Geant4Engine":
    if name not in ENGINES:
        raise InputError(f"the engine must be {' or '.join(ENGINES)}, not {name!r}.")
    fast = FastEngine.build(scene, seed, through)
    if name == "fast":
        return replace(fast, cluster=cluster)
    if cluster:
        raise InputError("Geant4 runs on one machine. Leave out the scheduler, or the engine.")
    from muonsight.simulation.geant4 import Geant4Engine

    return Geant4Engine(scene, fast)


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
    needed = "two planes on each side of the volume" if scene.detector.plane else "all the planes"
    return InputError(
        f"{scene.label}: no muon crosses {needed}. Check that the source points through "
        "them (and through the chosen object), and that the objects do not stop every muon."
    )


def _ranges(total: int | None, largest: int) -> Iterator[range]:
    """Ranges of draws that start small, so that a small job wastes little, and then grow."""
    start, size = 0, min(_SMALLEST_BATCH, largest)
    while total is None or start + size < total:
        yield range(start, start + size)
        start, size = start + size, min(size + size // 2, largest)
    yield range(start, total)


def _table(scene: Scene, batch: Batch) -> Columns:
    detector, columns = scene.detector, Columns()
    recorded = as_recorded(batch.positions[: detector.count], detector)
    for number, (plane, hits) in enumerate(zip(detector.layout, recorded, strict=True)):
        if detector.plane or detector.trigger == "top":
            x, y, z = in_scene(hits, plane)
        else:
            (x, y), z = hits, np.full(len(batch), plane.center[2], np.float32)
        columns |= {f"x{number}": x, f"y{number}": y, f"z{number}": z}
    if detector.gives_directions:
        slopes = slopes_as_recorded(batch.positions[FIRST_SLOPES:], detector)
        for side, (x, y) in enumerate(slopes):
            cos = 1 / np.sqrt(1 + x**2 + y**2)
            columns |= {f"dir_x{side}": x * cos, f"dir_y{side}": y * cos, f"dir_z{side}": -cos}
    if detector.momentum_edges:
        bins = np.digitize(batch.momenta, detector.momentum_edges).astype(np.int8)
        may_lack = detector.trigger == "top" and detector.momentum_measured == "below"
        columns["momentum_bin"] = (
            np.where(np.isnan(batch.momenta), np.nan, bins) if may_lack else bins
        )
    else:
        columns["p"] = batch.momenta / detector.momentum_gain
    for probe, (x, y) in enumerate(batch.positions[detector.count :][: len(scene.probes)]):
        columns[f"true_x{probe}"], columns[f"true_y{probe}"] = x, y
    return columns
