"""The accuracy of `map` beside the best that PoCA can do, and what `analyze` says of the same hits.

    python benchmarks/accuracy.py [NAME ...] [--hours H] [--engine fast] [--folder FOLDER]

A NAME is a built-in scene, or a kind of random scene and its seed, as in blocks-3. Hits come from
Geant4 (see docs/geant4.md), since the fast engine shares its physics with the fits that it would
judge. FOLDER keeps each scene as NAME.toml and its hits as NAME.parquet. Those that it holds
already are used as they are, so they may come from any other program.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

import muonsight

HOURS = {"canister": 40, "zhong": 40, "sand": 64, "drum": 40}
HOURS |= {f"blocks-{seed}": 12 for seed in range(4)}
LEAST_ANGLES, CAPS = (0, 0.01, 0.03), (0.02, 0.05, 0.1, 0.3)  # rad
POWERS, BLURS = (0, 1, 2), (0, 0.7, 1.2, 2)  # of the angle; in voxels


def scene_named(name):
    kind, _, seed = name.partition("-")
    return muonsight.random_scene(kind, int(seed)) if seed else muonsight.builtin_scene(name)


def best_poca(hits, scene):
    """Its least error, with the cut, weight and blur chosen knowing the truth."""
    tracks, volume = muonsight.tracks(hits, scene), scene.region
    points, angles = (
        tracks.select("poca_x", "poca_y", "poca_z").to_numpy(),
        tracks["angle"].to_numpy(),
    )
    cells = np.floor((points - volume.bounds[0]) / volume.voxel)
    inside = ((cells >= 0) & (cells < volume.shape)).all(axis=1)
    voxels, angles = np.ravel_multi_index(cells[inside].astype(int).T, volume.shape), angles[inside]
    crossing = muonsight.image(hits, scene, method="poca")["muons"].values.clip(1)
    errors = []
    for least, cap, power in itertools.product(LEAST_ANGLES, CAPS, POWERS):
        weights = (angles > least) * np.minimum(angles, cap) ** power
        image = np.bincount(voxels, weights, crossing.size).reshape(volume.shape) / crossing
        errors += [muonsight.score(gaussian_filter(image, blur), scene).error for blur in BLURS]
    return min(errors)


def in_words(score):
    ratios = ", ".join(f"{name} {ratio:.2f}" for name, ratio in score.ratios.items())
    coverage = " and ".join(f"{share:.0%}" for share in score.coverage)
    return f"error {score.error:.3f}; {coverage} within one and two errors; ratios {ratios}"


def report(scene, with_momentum):
    hits, quarter = with_momentum.drop("p"), len(with_momentum) // 4
    print(f"  {len(hits):,} muons; best PoCA: error {best_poca(hits, scene):.3f}", flush=True)

    analysis = muonsight.analyze(hits, scene)
    images = {
        "all": analysis.image,
        "a quarter": muonsight.image(hits.tail(quarter), scene),
        "a quarter, with momentum": muonsight.image(with_momentum.tail(quarter), scene),
    }
    if scene.known_objects:
        bare = scene.model_copy(update={"objects": ()})
        images["a quarter, nothing known"] = muonsight.image(hits.tail(quarter), bare)
    for label, image in images.items():
        print(f"  {label}: {in_words(muonsight.score(image, scene))}")
    print(analysis, flush=True)


def main(names, hours, engine, folder):
    for name in names or sorted(path.stem for path in folder.glob("*.toml")) or HOURS:
        scene, hits = folder / f"{name}.toml", folder / f"{name}.parquet"
        if not scene.exists():
            muonsight.save_scene(scene_named(name), scene)
        if not hits.exists():
            muonsight.simulate(
                scene, hours=hours or HOURS.get(name, 12), engine=engine, output=hits
            )
        print(f"\n{name}")
        report(muonsight.load_scene(scene), pl.read_parquet(hits))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--hours", type=float)
    parser.add_argument("--engine", default="geant4")
    parser.add_argument("--folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        parser.set_defaults(folder=Path(scratch))
        main(**vars(parser.parse_args()))
