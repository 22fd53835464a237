"""How often `screen` is right about pallets.

    python benchmarks/screening.py geant4 FOLDER FIRST LAST
    python benchmarks/screening.py rates REFERENCE FIRST LAST
    python benchmarks/screening.py looks REFERENCE FIRST LAST

`geant4` takes five minutes of hits from FOLDER: palletSEED.parquet with a threat and
palletSEEDc.parquet without, each with its scene. The other two draw clean pallets with REFERENCE's
draw.py and simulate them. `rates` screens each once, after one minute or, for one in ten, five.
`looks` screens each every 15 seconds at first, and stops at the first verdict.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import muonsight

RATES = (0.05, 0.01, 0.001)
LOOKS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)  # minutes


def geant4(folder, seeds):
    for minutes in (5, 1):
        for sort, ending in (("threats", ""), ("clean", "c")):
            verdicts = Counter()
            for path in (Path(folder, f"pallet{seed}{ending}.parquet") for seed in seeds):
                hits = pl.read_parquet(path).drop("p", strict=False)
                hits = hits[: len(hits) * minutes // 5]
                (decision,) = muonsight.screen(hits, path.with_suffix(".toml"), false_alarm=0.05)
                verdicts[decision.verdict] += 1
            print(f"{minutes} min, {sort}: {dict(verdicts)}", flush=True)


def clean_pallet(seed, minutes):
    from draw import draw

    scene = draw("pallet", seed, clean=True)
    scene["detector"]["self_check"] = False
    return muonsight.simulate(scene, hours=minutes / 60, seed=seed).drop("p"), scene


def once(seed):
    return muonsight.screen(*clean_pallet(seed, 1 if seed % 10 else 5))[0].p_value


def looking(seed):
    """The least p-value before the pallet is cleared."""
    (hits, scene), least = clean_pallet(seed, LOOKS[-1]), 1.0
    for minutes in LOOKS:
        (decision,) = muonsight.screen(hits[: int(len(hits) * minutes / LOOKS[-1])], scene)
        least = min(least, decision.p_value)
        if decision.verdict == "clear":
            break
    return least


if __name__ == "__main__":
    job, folder, first, last = sys.argv[1:]
    seeds = range(int(first), int(last) + 1)
    if job == "geant4":
        geant4(folder, seeds)
    else:
        sys.path.insert(0, folder)
        values = np.array([{"rates": once, "looks": looking}[job](seed) for seed in seeds])
        counts = ", ".join(f"{(values <= rate).sum()} at {rate:g}" for rate in RATES)
        print(f"alarms in {len(values)} scans: {counts}")
