"""What the muons that stop add, on Geant4 hits from rigs with `trigger = "top"`.

    python benchmarks/stopping.py FOLDER [twins] [cubes] [densities]

twins      FOLDER/twins.toml, with twin_Al.parquet and twin_Fe.parquet: muons aimed through its
           object `sample`, made of aluminium and of iron at 1.555 g/cm³.
cubes      FOLDER/cube_<material>.parquet: muons aimed through the CMADA paper's nine cubes.
densities  each FOLDER/scan_*.parquet, with the true scene beside it as .toml.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import muonsight
from muonsight.identification.model import Model
from muonsight.papers.cmada.setup import MATERIALS, SAMPLE, paper_scene
from muonsight.scene.files import load_scene, with_detector, with_source
from muonsight.scene.model import Scene


def named(model: Model, scene: Scene, files: dict[str, Path], scan: int) -> None:
    for trigger in ("all", "top"):
        rig = with_detector(scene, trigger=trigger)
        right, stated = np.transpose(
            [
                (verdict.material == name, verdict.probabilities[verdict.closest])
                for name, file in files.items()
                for verdict in muonsight.identify(file, rig, model=model, scan=scan)
            ]
        )
        print(
            f"{model.momentum.kind:>5} momentum, trigger {trigger}: {right.mean():.1%} of "
            f"{len(right):,} scans of {scan:,} are right; {stated.mean():.1%} was stated"
        )


def twins(folder: Path) -> None:
    scene = load_scene(folder / "twins.toml")
    files = {"Al": folder / "twin_Al.parquet", "Fe@1.555": folder / "twin_Fe.parquet"}
    for bins in (0, None):
        model = muonsight.train(scene, SAMPLE, candidates=files, momentum_bins=bins)
        named(model, scene, files, 4000)


def cubes(folder: Path) -> None:
    model = muonsight.train(paper_scene(), SAMPLE, candidates=MATERIALS, momentum_bins=0)
    files = {name: folder / f"cube_{name}.parquet" for name in MATERIALS}
    # The paper's scans have 500 muons that cross all the planes. More than those trigger above.
    whole = np.mean([pl.read_parquet(file)["x3"].is_not_null().mean() for file in files.values()])
    for scan in (500, round(500 / whole)):
        named(model, paper_scene(), files, scan)


def densities(folder: Path) -> None:
    for has_momentum in (False, True):
        misses = [
            miss
            for file in sorted(folder.glob("scan_*.parquet"))
            for miss in _misses(file, has_momentum)
        ]
        for name, (errors, pulls) in zip(("density", "Z"), np.transpose(misses), strict=True):
            print(
                f"{'with' if has_momentum else 'no'} momentum, {name} of {len(pulls)} objects: "
                f"median error {np.median(abs(errors)):.1%}, mean {errors.mean():+.1%}; pulls "
                f"{np.sqrt(np.mean(pulls**2)):.2f} rms, {abs(pulls).max():.1f} at most"
            )


def _misses(file: Path, has_momentum: bool) -> list[np.ndarray]:
    """For each object that is measured: (error or pull, density or Z)."""
    truth, hits, misses = load_scene(file.with_suffix(".toml")), pl.read_parquet(file), []
    scene = with_source(truth, momentum_scale=1.0)
    found = muonsight.analyze(hits if has_momentum else hits.drop("p"), scene).objects
    for solid in truth.objects:
        place, matter = np.r_[solid.center, np.ptp(solid.bounds, axis=0)], solid.matter
        own = min(found, key=lambda each: abs(np.r_[each["center"], each["size"]] - place).sum())
        print(f"  {file.stem}, {matter.name} at {matter.density:g}: {own['summary']}")
        if own.get("density"):
            true = np.array([matter.density, matter.effective_z])
            off = np.array([own["density"], own["effective_z"]]) - true
            misses.append(off / [true, [own["density_error"], own["effective_z_error"]]])
    return misses


if __name__ == "__main__":
    parts = {part.__name__: part for part in (twins, cubes, densities)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
