"""The record of a watch: what each look said, as a table and a figure."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from muonsight.report.settling import draw_settling
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.screening.verdicts import Decision

TABLE, PICTURE = "settling.csv", "settling.png"
_OF_OBJECT = ("claim", "mass", "mass_error", "radiation_length", "radiation_length_error")
_OF_SCAN = ("source", "first_row", "muons", "hours", "verdict", "p_value", "limit_kg")


def settling_outputs(folder: PathLike) -> Outputs:
    return Outputs(folder, [TABLE, PICTURE])


def object_history(looks: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """From the `results` of analyses. Letters change, so objects go by those of the last look."""

    def rows() -> Iterator[dict[str, Any]]:
        for number, results in enumerate(looks, 1):
            data, names = results["data"], _paired(results["objects"], looks[-1]["objects"])
            shared = {"look": number, "muons": data["rows_used"], "hours": data["hours"]}
            for index, found in enumerate(results["objects"] or [{}]):
                place = dict(zip("xyz", found.get("center", [None] * 3), strict=True))
                own = {"object": names.get(index)} | {key: found.get(key) for key in _OF_OBJECT}
                yield shared | own | place | {"limit_kg": results["limit_kg"]}

    return pl.DataFrame(rows(), infer_schema_length=None)


def _paired(earlier: list[dict[str, Any]], last: list[dict[str, Any]]) -> dict[int, str]:
    """For earlier objects, the name of the last one whose box is nearest, if the two are alike."""
    from scipy.optimize import linear_sum_assignment

    def apart(first: dict[str, Any], second: dict[str, Any]) -> float:
        moved, grown = (np.subtract(first[key], second[key]) for key in ("center", "size"))
        return float((2 * np.linalg.norm(moved) + np.linalg.norm(grown)) / max(second["size"]))

    costs = np.reshape([apart(a, b) for a in earlier for b in last], (len(earlier), len(last)))
    pairs = zip(*linear_sum_assignment(costs.clip(max=1)), strict=True)
    return {int(a): last[b]["name"] for a, b in pairs if costs[a, b] < 1}


def scan_history(decisions: Sequence[Decision]) -> pl.DataFrame:
    rows = [{key: getattr(decision, key) for key in _OF_SCAN} for decision in decisions]
    return pl.DataFrame(rows, infer_schema_length=None)


def save_history(history: pl.DataFrame, outputs: Outputs) -> None:
    with outputs.writing() as scratch:
        history.write_csv(scratch / TABLE)
        draw_settling(history).savefig(scratch / PICTURE)
