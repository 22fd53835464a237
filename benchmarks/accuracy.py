"""The accuracy of `map` on hits from Geant4, and what `analyze` says of the same hits.

    python benchmarks/accuracy.py REFERENCE FOLDER [NAME ...]

REFERENCE is a folder whose score.py judges an image with code that is not ours. FOLDER holds a
NAME.toml for each scene, and its Geant4 hits with momentum as NAME.parquet.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
from scipy.ndimage import maximum_filter

import muonsight
from muonsight.forward.known import known_image


def coverage(image, truth, scene):
    """The shares of the voxels in and beside objects that are within 1 and 2 standard errors."""
    near = maximum_filter(truth - known_image(muonsight.load_scene(scene)) > 1, 3)
    pulls = (abs(image["density"].values - truth) / image["uncertainty"].values)[near]
    return f"{np.mean(pulls < 1):.0%}, {np.mean(pulls < 2):.0%}"


def report(name, folder, score):
    scene = tomllib.loads((folder / f"{name}.toml").read_text())
    with_momentum = pl.read_parquet(folder / f"{name}.parquet")
    hits, truth = with_momentum.drop("p"), score.truth(scene)[0]
    quarter = len(hits) // 4
    print(f"\n{name}: {len(hits):,} muons; best PoCA {score.poca_error(scene, hits)}")

    analysis = muonsight.analyze(hits, scene)
    images = {
        "all": analysis.image,
        "a quarter": muonsight.image(hits.tail(quarter), scene),
        "a quarter, with momentum": muonsight.image(with_momentum.tail(quarter), scene),
    }
    unknown = [solid for solid in scene["object"] if not solid.get("known")]
    if len(unknown) < len(scene["object"]):
        images["a quarter, nothing known"] = muonsight.image(
            hits.tail(quarter), scene | {"object": unknown}
        )
    for label, image in images.items():
        judged = score.judge(scene, image["density"].values)
        print(f"  {label}: {judged}; coverage {coverage(image, truth, scene)}", flush=True)

    print(analysis, flush=True)


if __name__ == "__main__":
    reference, folder, *names = sys.argv[1:]
    sys.path.insert(0, reference)
    import score

    for name in names or sorted(path.stem for path in Path(folder).glob("*.toml")):
        report(name, Path(folder), score)
