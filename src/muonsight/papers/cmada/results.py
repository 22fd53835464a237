"""`reproduce cmada`: the paper's tables and figures, with its published values beside ours."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from muonsight.papers.cmada.setup import (
    BARE,
    COATS,
    EXACT,
    MATERIALS,
    PUBLISHED_ACCURACY,
    PUBLISHED_BY_MATERIAL,
    PUBLISHED_SILHOUETTE,
    RAPID,
    REVIEW,
    Trial,
)
from muonsight.papers.cmada.trials import (
    BASELINE_BINS,
    FULL,
    QUICK,
    SCAN,
    Effort,
    Experiment,
    Results,
)
from muonsight.papers.write_up import save_write_up
from muonsight.physics.candidates import Z_GROUPS
from muonsight.report.classes import Series, draw_clouds, draw_comparisons, draw_confusions

_TITLE = (
    "Improving Muon-Scattering Material Identification via Coarse Momentum Encoding and "
    "Unsupervised Domain Adaptation"
)
_KEYS = ("method", "coat", "bins", "mode")
_ON_A_COAT = ("network", "dann", "cmada", "likelihood", "shield")


def reproduce_cmada(output: Path, *, quick: bool, simulate: Callable[..., pl.DataFrame]) -> Path:
    """Write the tables and figures into the folder `output`, and return the path of its summary.

    `simulate` makes the hits. `quick` uses fewer muons, bins and seeds.
    """
    effort = QUICK if quick else FULL
    experiment = Experiment(effort, simulate)
    results = experiment.run()

    tables = {
        "accuracy": _accuracy(results),
        "accuracy_by_material": _by_material(results),
        "silhouette": _silhouette(results),
    }
    return save_write_up(output, _introduction(effort), tables, dict(_figures(results)), decimals=2)


def _mean_and_spread(by_seed: np.ndarray) -> tuple[float, float]:
    return float(by_seed.mean()), float(by_seed.std(ddof=1)) if len(by_seed) > 1 else math.nan


def _accuracy(results: Results) -> pl.DataFrame:
    rows = [
        (
            *trial,
            PUBLISHED_ACCURACY.get(trial),
            *_mean_and_spread(results.accuracies(trial).mean(axis=1)),
            int(counts[0].sum()),
        )
        for trial, counts in results.confusions.items()
    ]
    columns = [*_KEYS, "published", "accuracy", "spread", "scans"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None).fill_nan(None)


def _by_material(results: Results) -> pl.DataFrame:
    rows = []
    for trial in results.confusions:
        if trial in PUBLISHED_BY_MATERIAL:
            rows.append((*trial, "published", *map(float, PUBLISHED_BY_MATERIAL[trial])))
        rows.append((*trial, "here", *results.accuracies(trial).mean(axis=0).tolist()))
    return pl.DataFrame(rows, [*_KEYS, "from", *MATERIALS], orient="row")


def _silhouette(results: Results) -> pl.DataFrame:
    rows = [
        (bins, PUBLISHED_SILHOUETTE.get(bins), inputs.mean(), *_by_group(inputs), learnt.mean())
        for bins, (inputs, learnt) in results.silhouettes.items()
    ]
    groups = [f"{group} Z" for group in Z_GROUPS]
    columns = ["bins", "published", "input vectors", *groups, "learnt features"]
    return pl.DataFrame(rows, columns, orient="row")


def _by_group(values: np.ndarray) -> np.ndarray:
    """The paper lists three materials of each Z group in turn."""
    return values.reshape(*values.shape[:-1], len(Z_GROUPS), -1).mean(axis=-1)


def _ours(results: Results, trials: Sequence[Trial], group: int | None = None) -> Series:
    """Accuracy in each trial, over all materials or those of one Z group."""
    by_group = [_by_group(results.accuracies(trial)) for trial in trials]
    values, spreads = zip(
        *(_mean_and_spread(a.mean(axis=1) if group is None else a[:, group]) for a in by_group),
        strict=True,
    )
    return values, spreads


def _bare_values(values: Sequence[float | None]) -> Series:
    return [math.nan if value is None else value for value in values], [math.nan] * len(values)


def _against_published(results: Results, trials: Sequence[Trial], name: str) -> dict[str, Series]:
    published = _bare_values([PUBLISHED_ACCURACY.get(trial) for trial in trials])
    return {name: _ours(results, trials), "published": published}


def _on_bare_cubes(
    results: Results, settings: Sequence[tuple[str, str]]
) -> dict[str, dict[str, Series]]:
    """Two panels of accuracy, at each setting of the bins and the mode."""
    network, ours = (
        [(method, BARE, *setting) for setting in settings] for method in ("network", "likelihood")
    )
    return {
        "Accuracy (%)": _against_published(results, network, "network")
        | {"likelihood": _ours(results, ours)},
        "The network's accuracy by group (%)": {
            f"{name} Z": _ours(results, network, group) for group, name in enumerate(Z_GROUPS)
        },
    }


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure, named after its number in the paper."""
    inputs = {"No momentum": "0", "Exact momentum": EXACT}
    clouds = {title: results.input_clouds[bins] for title, bins in inputs.items()}
    yield "fig5_input_pca", draw_clouds(clouds, MATERIALS)

    table = _silhouette(results)
    all_bins = table["bins"].to_list()
    panels = _on_bare_cubes(results, [(bins, RAPID) for bins in all_bins])
    panels["Silhouette"] = {c.name: _bare_values(c.to_list()) for c in table.drop("bins")}
    yield "fig6_momentum_bins", draw_comparisons(panels, all_bins, "momentum bins", joined=True)

    modes = [(BASELINE_BINS, RAPID), (BASELINE_BINS, REVIEW), (EXACT, RAPID)]
    places = ["5 bins, rapid", "5 bins, review", "exact, rapid"]
    yield (
        "fig7_review",
        draw_comparisons(_on_bare_cubes(results, modes), places, "mode", joined=False),
    )

    panels = {}
    for coat in COATS:
        trials = {method: (method, coat, BASELINE_BINS, REVIEW) for method in _ON_A_COAT}
        panels[f"Accuracy under {coat} (%)"] = _against_published(
            results, [*trials.values()], "here"
        )
        counts = {
            f"{method}, under {coat}": np.sum(results.confusions[trials[method]], axis=0)
            for method in ("network", "cmada", "shield")
        }
        yield f"fig8_confusion_{coat}", draw_confusions(counts, MATERIALS)
        clouds = {
            f"{method}: bare (dots), under {coat} (crosses)": results.feature_clouds[method, coat]
            for method in ("network", "cmada")
        }
        yield f"fig9_feature_pca_{coat}", draw_clouds(clouds, MATERIALS)
    yield "table3_adaptation", draw_comparisons(panels, _ON_A_COAT, "method", joined=False)


def _introduction(effort: Effort) -> list[str]:
    return [
        "# CMADA, reproduced",
        f'"{_TITLE}", on {effort.muons:,} simulated muons for each material and coat: 70% to learn '
        f"from and 30% to test on. A rapid scan is {SCAN} muons, and a review is two scans.",
        "`network` is the paper's, trained on bare cubes; under a coat it is the source-only "
        "baseline, which `dann` and `cmada` adapt. `likelihood` is our own method, which `shield` "
        f"adapts. Accuracy is in percent. `spread` is its standard deviation over {effort.seeds} "
        f"seeds of the network, each trained for up to {effort.epochs} epochs on the same hits.",
    ]
