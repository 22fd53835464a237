"""How well `analyze` finds and measures objects, on hits from Geant4.

    python benchmarks/objects.py REFERENCE FOLDER [PATTERN ...]

REFERENCE is a folder whose score.py pairs findings with the truth, in code that is not ours. FOLDER
holds a NAME.toml for each scene and its hits as NAME.parquet. Each PATTERN, such as 'bricks*',
picks scenes whose figures are pooled. Where the truth is more than the scene tells, it is in
NAME.true.toml. Momentum is used only if the scene gives its resolution.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl

import muonsight


def judged(path, score):
    scene = tomllib.loads(path.read_text())
    truth = path.with_suffix(".true.toml")
    hits = pl.read_parquet(path.with_suffix(".parquet"))
    if "momentum_resolution" not in scene["detector"]:
        hits = hits.drop("p", strict=False)
    results = muonsight.analyze(hits, scene).results
    verdict = score.judge_objects(
        tomllib.loads(truth.read_text()) if truth.exists() else scene, results
    )
    verdict["warnings"] = results["check"]["warnings"]
    print(f"  {path.stem}, {len(hits):,} muons: {verdict}", flush=True)
    return verdict


def summary(verdicts):
    errors = [row for verdict in verdicts for row in verdict["errors"].values()]
    missed = sum(len(verdict["missed"]) for verdict in verdicts)
    invented = sum(verdict["invented"] for verdict in verdicts)
    warned = sum(bool(verdict["warnings"]) for verdict in verdicts)
    lines = [f"{len(errors)} found, {missed} missed, {invented} invented; {warned} runs warned"]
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
        paths = [
            hits.with_suffix(".toml") for hits in sorted(Path(folder).glob(f"{pattern}.parquet"))
        ]
        print(f"{pattern}: {summary([judged(path, score) for path in paths])}", flush=True)
