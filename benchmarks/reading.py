"""The cost of reading each format, beside that of its library alone on the same columns.

    python benchmarks/reading.py [MUONS]

Times are CPU time on one thread, the best of three. The last column includes cleaning and fitting.
"""

import gzip
import os
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

os.environ.update(POLARS_MAX_THREADS="1", NUMBA_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import h5py
import hdf5plugin
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import uproot

import muonsight
from muonsight.rig.run import Run

SCENE = {
    "detector": {"planes": [450, 350, 250, -250, -350, -450], "size": [600, 600], "resolution": 0.1}
}


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def write_all(hits: pl.DataFrame) -> dict[str, Callable[[str], object]]:
    """Write the hits in each format, and return how its library reads them."""
    records = hits.to_numpy(structured=True)
    hits.write_parquet("hits.parquet")
    hits.write_csv("hits.csv")
    hits.write_csv("spaces.txt", separator=" ")
    Path("hits.csv.gz").write_bytes(gzip.compress(Path("hits.csv").read_bytes(), 1))
    with zipfile.ZipFile("hits.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write("hits.csv")
    with uproot.recreate("hits.root") as file:
        tree = file.mktree("hits", {name: records.dtype[name] for name in hits.columns})
        for part in hits.iter_slices(8000):  # baskets of 32 kB, as ROOT writes them
            tree.extend({column.name: column.to_numpy() for column in part})
    with h5py.File("hits.h5", "w") as file:
        file.create_dataset("hits", data=records, **hdf5plugin.Blosc())
    np.save("hits.npy", records)

    def columns(table: np.ndarray) -> list[np.ndarray]:
        return [np.ascontiguousarray(table[name]) for name in hits.columns]

    return {
        "hits.parquet": lambda name: pq.read_table(name, use_threads=False),
        "hits.csv": pl.read_csv,
        "spaces.txt": lambda name: pl.read_csv(name, separator=" "),
        "hits.csv.gz": pl.read_csv,
        "hits.zip": lambda name: pl.read_csv(zipfile.ZipFile(name).read("hits.csv")),
        "hits.root": lambda name: uproot.open(name)["hits"].arrays(library="np"),
        "hits.h5": lambda name: columns(h5py.File(name)["hits"][:]),
        "hits.npy": lambda name: columns(np.load(name)),
    }


def report(name: str, read: Callable[[str], object], muons: int) -> None:
    library, ours, fitted = (
        cpu_seconds(work) / muons * 1e9
        for work in (
            lambda: read(name),
            lambda: sum(map(len, muonsight.read_hits(name, SCENE))),
            lambda: sum(Run(name, SCENE).map(len)),
        )
    )
    print(f"{name:14}{library:10.0f}{ours:10.0f}{ours / library:8.2f}{fitted:10.0f}", flush=True)


def main(muons: int = 2_000_000) -> None:
    hits = muonsight.simulate(SCENE, muons=muons)
    print(f"{'ns a muon':14}{'library':>10}{'read_hits':>10}{'ratio':>8}{'tracks':>10}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, read in write_all(hits).items():
            report(name, read, muons)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
