"""How well `analyze` finds and measures objects, on hits from Geant4.

    python benchmarks/objects.py REFERENCE FOLDER [PATTERN ...]

REFERENCE is a folder whose score.py pairs findings with the truth, in code that is not ours. FOLDER
holds a NAME.toml for each scene and its hits as NAME.parquet. Each PATTERN, such as 'bricks*',
picks scenes whose figures are pooled. Momentum is not used.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl

import muonsight


def judged(path, score):
    scene = tomllib.loads(path.read_text())
    hits = pl.read_parquet(path.with_suffix(".parquet")).drop("p", strict=False)
    verdict = score.judge_objects(scene, muonsight.analyze(hits, scene).results)
    print(f"  {path.stem}, {len(hits):,} muons: {verdict}", flush=True)
    return verdict


def summary(verdicts):
    errors = [row for verdict in verdicts for row in verdict["errors"].values()]
    missed = sum(len(verdict["missed"]) for verdict in verdicts)
    invented = sum(verdict["invented"] for verdict in verdicts)
    lines = [f"{len(errors)} found, {missed} missed, {invented} invented"]
    for key in ("radiation_length", "mass", "volume"):
        rows = [(row[key], row[f"{key}_pull"]) for row in errors if key in row]
        sizes, pulls = np.abs(rows).reshape(-1, 2).T
        lines.append(
            f"{key}: median error {np.median(sizes):.1%}; "
            f"{np.mean(pulls < 1):.0%} within one stated error, {np.mean(pulls < 2):.0%} within two"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    reference, folder, *patterns = sys.argv[1:]
    sys.path.insert(0, reference)
    import score

    for pattern in patterns or ["*"]:
        paths = sorted(Path(folder).glob(f"{pattern}.toml"))
        print(f"{pattern}: {summary([judged(path, score) for path in paths])}", flush=True)
