"""Accuracy of identification on Geant4 hits of the CMADA paper's cubes.

    python benchmarks/identification.py FOLDER [bare] [honesty] [coats] [network] [adaptation]

FOLDER holds cube_<material>.parquet and coat_<Al or polyethylene>_<material>.parquet for the nine
materials: muons aimed through the cube, each file from its own seed, 230,000 rows or more. Scans
that are judged share no row with those that were trained on or adapted to.
"""

import sys
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import muonsight
from muonsight.identification.model import Model, Verdict
from muonsight.papers.cmada.setup import COATS, MATERIALS, SAMPLE, paper_scene

SCENE = paper_scene()
JUDGED_BARE, JUDGED_COATED = 150_000, 170_000  # rows at the head of each file
SEEDS = range(5)
SHARES = (60, 30, 10)  # scans in an unbalanced pool
TRIOS = [
    ("Mg", "Cu", "U"), ("Cr", "W", "Al"), ("Pb", "Ti", "Ag"), ("Al", "Ag", "W"), ("Cu", "Pb", "Mg"),
    ("U", "Al", "Cr"), ("Ti", "Cr", "Pb"), ("Ag", "U", "Ti"), ("W", "Mg", "Cu"),
]  # fmt: skip

Hits = dict[str, pl.DataFrame]


@cache
def halves(folder: Path, coat: str | None) -> tuple[Hits, Hits]:
    """The hits to judge, and those to learn from."""
    prefix, rows = (f"coat_{coat}", JUDGED_COATED) if coat else ("cube", JUDGED_BARE)
    files = {name: pl.read_parquet(folder / f"{prefix}_{name}.parquet") for name in MATERIALS}
    return {k: v[:rows] for k, v in files.items()}, {k: v[rows:] for k, v in files.items()}


@cache
def trained(
    folder: Path | None, bins: int | None, method: str = "likelihood", seed: int = 0
) -> Model:
    source = {"hits": halves(folder, None)[1]} if folder else {"candidates": MATERIALS}
    return muonsight.train(SCENE, SAMPLE, momentum_bins=bins, method=method, seed=seed, **source)


def judged(model: Model, hits: Hits, scan: int, **options: object) -> dict[str, list[Verdict]]:
    return {
        name: muonsight.identify(table, SCENE, model=model, scan=scan, **options)
        for name, table in hits.items()
    }


def accuracies(verdicts: Mapping[str, list[Verdict]]) -> dict[str, float]:
    return {
        name: 100 * np.mean([v.material == name for v in own]) for name, own in verdicts.items()
    }


def accuracy(model: Model, hits: Hits, scan: int, review: bool = False) -> float:
    return float(np.mean(list(accuracies(judged(model, hits, scan, review=review)).values())))


def pool_of(hits: Hits, scans: Mapping[str, int]) -> pl.DataFrame:
    return pl.concat([hits[name][: 1000 * count] for name, count in scans.items()])


def bare(folder: Path) -> None:
    test = halves(folder, None)[0]
    for label, source in (("labelled hits", folder), ("the scene alone", None)):
        for bins in (0, 3, 5, None):
            start, model = time.process_time(), trained(source, bins)
            seconds = time.process_time() - start
            print(
                f"likelihood from {label}, bins {bins}: {accuracy(model, test, 500):.2f}% at 500, "
                f"{accuracy(model, test, 1000):.2f}% at 1,000; trained in {seconds:.1f} s"
            )


def honesty(folder: Path) -> None:
    test = halves(folder, None)[0]
    for label, source in (("labelled hits", folder), ("the scene alone", None)):
        for bins in (0, 5, None):
            verdicts = judged(trained(source, bins), test, 100)
            stated, right, unknown = np.array(
                [
                    (v.probabilities[v.closest], v.material == name, not v.fits)
                    for name, own in verdicts.items()
                    for v in own
                ]
            ).T
            near = abs(stated - 0.9) < 0.05
            print(
                f"from {label}, bins {bins}: {near.sum()} answers at 85 to 95% (mean "
                f"{stated[near].mean():.1%}) are {right[near].mean():.1%} right; all: "
                f"{stated.mean():.1%} and {right.mean():.1%}; {unknown.mean():.2%} unknown"
            )
    stopped = judged(trained(None, 5), test, 2000, confidence=0.99)
    for name, right in accuracies(stopped).items():
        muons = np.median([verdict.muons for verdict in stopped[name]])
        print(f"stopping at 99%, {name}: {right:.1f}% right after a median of {muons:.0f} muons")


def coats(folder: Path) -> None:
    for label, source in (("labelled hits", folder), ("the scene alone", None)):
        model = trained(source, 5)
        for coat in COATS:
            test, spare = halves(folder, coat)
            pool = pool_of(spare, dict.fromkeys(MATERIALS, 60))
            adapted = muonsight.adapt(model, pool, SCENE, scan=1000)
            print(
                f"shield from {label}, {coat}: {accuracy(model, test, 1000):.2f}% before, "
                f"{accuracy(adapted, test, 1000):.2f}% after; {adapted.coat}"
            )
            if source:
                unbalanced(model, test, spare, TRIOS, 1000, review=False)


def unbalanced(
    model: Model, test: Hits, spare: Hits, trios: list[tuple[str, ...]], scan: int, review: bool
) -> None:
    for trio in trios:
        pool = pool_of(spare, dict(zip(trio, SHARES, strict=True)))
        adapted = muonsight.adapt(model, pool, SCENE, scan=scan)
        right = accuracies(judged(adapted, test, scan, review=review))
        print(
            f"  pool of {', '.join(trio)}: {np.mean(list(right.values())):.2f}% on all nine, "
            f"{np.average([right[name] for name in trio], weights=SHARES):.2f}% on its own mix"
        )


def network(folder: Path) -> None:
    test = halves(folder, None)[0]
    for bins in (0, 3, 5, None):
        model = trained(folder, bins, "network")
        print(
            f"network, bins {bins}: {accuracy(model, test, 500):.2f}%, "
            f"{accuracy(model, test, 500, review=True):.2f}% in review"
        )


def adaptation(folder: Path) -> None:
    networks = [trained(folder, 5, "network", seed) for seed in SEEDS]
    for coat in COATS:
        test, spare = halves(folder, coat)
        pool = pool_of(spare, dict.fromkeys(MATERIALS, 60))
        for method in (None, "dann", "cmada"):
            models = [
                muonsight.adapt(model, pool, SCENE, scan=500, method=method, seed=seed)
                if method
                else model
                for seed, model in enumerate(networks)
            ]
            right = [accuracy(model, test, 500, review=True) for model in models]
            print(
                f"{method or 'source only'}, {coat}: {np.mean(right):.1f} ± "
                f"{np.std(right, ddof=1):.1f}% in review, by seed {np.round(right, 1)}"
            )
        unbalanced(networks[0], test, spare, TRIOS[:3], 500, review=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bare, honesty, coats, network, adaptation)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
