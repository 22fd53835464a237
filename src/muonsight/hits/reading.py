"""Reading wide tables of hits in batches."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from muonsight.errors import InputError
from muonsight.feedback import report_progress
from muonsight.hits.table import Hits
from muonsight.outputs import PathLike
from muonsight.physics.kinematics import momentum_of
from muonsight.scene.files import SceneLike, load_scene

HitsLike = PathLike | Sequence[PathLike] | pl.DataFrame | Mapping[str, Any] | np.ndarray
BATCH = 2**17


def input_files(hits: HitsLike) -> list[Path]:
    """The files that `hits` names; none if it is a table in memory."""
    if isinstance(hits, str | os.PathLike):
        return [Path(hits)]
    return [Path(file) for file in hits] if isinstance(hits, Sequence) else []


def read_hits(hits: HitsLike, scene: SceneLike) -> Iterator[Hits]:
    """Yield the hits of one or more files, or of a table in memory, in batches."""
    scene, first_row = load_scene(scene), 0
    planes = scene.detector.planes
    scans = {
        str(path): pl.scan_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path).lazy()
        for path in input_files(hits)
    } or {"the hit table": pl.DataFrame(hits).lazy()}  # type: ignore[arg-type]
    for label, scan in scans.items():
        names = {name.lower(): name for name in scan.collect_schema()}
        wanted = [f"{axis}{plane}" for plane in range(len(planes)) for axis in "xy"]
        extra = [scene.hits.energy.lower()] if scene.hits.energy else []
        if missing := [name for name in wanted + extra if name not in names]:
            raise InputError(f"{label} has no column {missing[0]}.")
        extra = extra or [str(name) for name in ("p", "momentum_bin") if name in names][:1]
        total = scan.select(pl.len()).collect().item()
        scan = scan.select(pl.col(names[name]).cast(pl.Float32) for name in wanted + extra)
        for start in range(0, total, BATCH):
            values = scan.slice(start, BATCH).collect().to_numpy().T
            positions = np.array(values[: len(wanted)], order="C").reshape(len(planes), 2, -1)
            measured = np.array(values[-1])
            yield Hits(
                positions,
                np.repeat(np.array(planes, np.float32), 2).reshape(-1, 2, 1),
                first_row + start + np.arange(len(measured)),
                momentum_of(measured) if scene.hits.energy else measured if "p" in extra else None,
                measured if "momentum_bin" in extra else None,
            )
            report_progress("Reading", start + len(measured), total)
        first_row += total
