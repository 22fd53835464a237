"""`tracks`: a row for each muon, with its two lines and what follows from them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from muonsight.forward.lattice import lattice_for
from muonsight.forward.momentum_estimate import estimate_momentum
from muonsight.forward.site import Site
from muonsight.geometry.poses import Motion
from muonsight.hits.reading import HitsLike, input_files, read_layouts
from muonsight.hits.table import Hits
from muonsight.imaging.classic.vertices import mutea_vertices, poca_vertices, vertex_columns
from muonsight.rig.run import Run
from muonsight.rig.views import Views
from muonsight.runtime.outputs import Output, PathLike
from muonsight.runtime.table_files import SUFFIXES, Columns, collect, write_table
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import curve_columns, to_blocks
from muonsight.tracking.deflection import deflections
from muonsight.tracking.own_hits import chi_squares, lines_in_space, own_hits
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks

if TYPE_CHECKING:
    import polars as pl

_SIDES = {"in": IN, "out": OUT}


@overload
def tracks(hits: HitsLike, scene: SceneLike, *, output: None = ...) -> "pl.DataFrame": ...


@overload
def tracks(hits: HitsLike, scene: SceneLike, *, output: PathLike) -> None: ...


def tracks(
    hits: HitsLike, scene: SceneLike, *, output: PathLike | None = None
) -> "pl.DataFrame | None":
    """Fit each muon's two lines, and give its angle, offset, vertices and estimated momentum.

    The table also holds the muon's hits, so any of its rows can be given wherever hits can.

    Args:
        hits: Files, or a table in memory.
        scene: The rig. Its objects do not matter.
        output: A .parquet, .csv or .csv.gz file to write batch by batch, in constant memory.

    Returns:
        A row for each muon, or None if there is an `output`.
    """
    scene = load_scene(scene)
    inputs = [*input_files(hits), scene.path]
    file = None if output is None else Output(output, SUFFIXES, inputs, kind="tracks")
    tables = _tables(Views(hits, scene))
    if file is None:
        return collect(tables)
    write_table(tables, file)
    return None


def _tables(scan: Views) -> Iterator[Columns]:
    """One for each batch of hits, with the muons of all views in the order of the input."""
    # Without the muons that stop, a table that goes back in would say that none did.
    scan.runs = [run.with_one_sided() for run in scan.runs]
    views = [_parts(run, scan.scene) for run in scan.runs]
    waiting, has_y_heights = [next(parts) for parts in views], None
    for read in filter(len, read_layouts(scan.main.layouts, scan.scene)):
        found = []
        for number, part in enumerate(waiting):
            if part and part.columns["muon"][0] <= read.rows[-1]:
                hits = own_hits(read, part.columns["muon"], part.lines, scan.scene.detector)
                if has_y_heights is None:
                    has_y_heights = bool((np.diff(hits.heights, axis=1) ** 2 > 0).any())
                found.append(part.columns | _hit_columns(hits, has_y_heights))
                waiting[number] = next(views[number])
        if found:
            joined = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
            order = np.argsort(joined["muon"], kind="stable")
            yield {name: _stored(name, values[order]) for name, values in joined.items()}
    scan.tell_tally()


class _Part(NamedTuple):
    columns: Columns
    lines: np.ndarray  # as from `lines_in_space`, in the scene's axes


def _parts(run: Run, scene: Scene) -> Iterator[_Part | None]:
    """What one view makes of each batch, and then None."""
    site, batches = Site.of_run(run), filter(len, run.batches())
    to_scene = run.motion.then(Motion(shift=np.array(scene.region.center)))
    for fitted in run:
        read = next(each for each in batches if each.rows[-1] >= fitted.rows[0])
        lines = lines_in_space(fitted)
        hits = own_hits(read, fitted.rows, lines, run.scene.detector)
        lines[:, POSITION] = to_scene(lines[:, POSITION] - run.scene.region.center)
        lines[:, SLOPE] = lines[:, SLOPE] @ to_scene.turn
        estimate, error = estimate_momentum(fitted, site)
        columns = {"muon": fitted.rows} | _scattering(fitted, lines, run.scene.region)
        columns |= _vertices(fitted, run.scene.region, to_scene)
        columns |= _lines(fitted, lines, *chi_squares(hits, fitted, run.scene))
        yield _Part(columns | {"p_estimate": estimate, "p_estimate_error": error}, lines)
    yield None


def _stored(name: str, values: np.ndarray) -> np.ndarray:
    if name == "muon":
        return values
    return values.astype(np.float32 if values.dtype.kind == "f" else np.int16)


def _vector(stem: str, values: np.ndarray, ending: object = "") -> Columns:
    """From an array of (muon, axis)."""
    return {f"{stem}{axis}{ending}": part for axis, part in zip("xyz", values.T, strict=True)}


def _scattering(fitted: Tracks, lines: np.ndarray, volume: Volume) -> Columns:
    (entering, before), (leaving, after) = lines
    normal, seen = np.cross(before, after), deflections(fitted, volume.center[2])
    sine = np.linalg.norm(normal, axis=1)
    return {
        "angle": np.arctan2(sine, np.vecdot(before, after)),
        "angle_error": np.sqrt(seen.noise[0]),
        "offset": np.hypot(*seen.offset),
        "offset_error": np.sqrt(seen.noise[2]),
        "zenith": np.arctan2(np.hypot(before[:, 0], before[:, 1]), -before[:, 2]),
        "distance": abs(np.vecdot(leaving - entering, normal)) / np.where(sine > 0, sine, np.nan),
    }


def _vertices(fitted: Tracks, volume: Volume, to_scene: Motion) -> Columns:
    curves, columns = curve_columns(fitted, volume.center, volume.size[2]), Columns()
    for name, find in (("poca_", poca_vertices), ("mutea_", mutea_vertices)):
        found = vertex_columns(find(to_blocks(curves), lattice_for(volume)), len(fitted))
        points = np.transpose([found[axis] for axis in "xyz"])
        columns |= _vector(
            name, to_scene(np.where(np.isfinite(points).all(1)[:, None], points, np.nan))
        )
    return columns


def _lines(fitted: Tracks, lines: np.ndarray, chi2: np.ndarray, freedom: np.ndarray) -> Columns:
    columns = Columns()
    for name, side in _SIDES.items():
        columns |= _vector(f"{name}_", lines[side, POSITION])
        columns |= _vector(f"{name}_dir_", lines[side, SLOPE])
        for axis, (slope, _, position) in zip("xy", fitted.errors[side], strict=True):
            columns[f"{name}_sigma_{axis}"] = np.sqrt(position)
            columns[f"{name}_sigma_d{axis}_dz"] = np.sqrt(slope)
        columns |= {f"{name}_chi2": chi2[side], f"{name}_ndf": freedom[side]}
    return columns


def _hit_columns(hits: Hits, has_y_heights: bool) -> Columns:
    """As `hits.layouts.track_table` reads them."""
    measured = {"p": hits.momentum, "momentum_bin": hits.momentum_bin}
    columns = {name: values for name, values in measured.items() if values is not None}
    for plane, heights in enumerate(np.broadcast_to(hits.heights, hits.positions.shape)):
        columns |= _vector("", np.c_[hits.positions[plane].T, heights[0]], plane)
        if has_y_heights:
            columns[f"zy{plane}"] = heights[1]
        if hits.slopes is not None:
            way = np.c_[hits.slopes[plane].T, -np.ones(len(hits))]
            columns |= _vector("dir_", way / np.linalg.norm(way, axis=1, keepdims=True), plane)
    return columns
