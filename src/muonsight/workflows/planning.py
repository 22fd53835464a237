"""`plan`: how long to wait, and which detector to build."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.geometry import packed
from muonsight.identification import examples, likelihood_training
from muonsight.identification.specimen import Specimen
from muonsight.physics.candidates import candidate, checked_names
from muonsight.report.plans import SEARCHED, describe_plan, draw_plan
from muonsight.runtime.cluster import ClientLike, connected
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import quietly, report_progress
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.workflows import planning_trials as trials
from muonsight.workflows.planning_designs import Design, designs
from muonsight.workflows.planning_searches import times_to_clear
from muonsight.workflows.planning_views import sample_in_views

_FILES = ("plan.png", "times.csv", "accuracy.csv", "roc.csv", "masses.csv")
_ERROR_RATES = 1e-3, 0.25
_MUONS = 10_000, 2_000_000
_MOST_RIVALS = 12
_TRIALS_A_PLACE = 30  # a search also tries sizes, and places that overlap
_ALIKE = 3  # materials within so many of the model's own errors in ln λ cannot be parted


@dataclass(frozen=True)
class Plan:
    """Each table has the columns `design` and `question`, and those named here."""

    title: str
    error_rate: float
    times: pl.DataFrame  # hours, muons (through the object), remark (why hours is null)
    accuracy: pl.DataFrame  # hours, accuracy
    roc: pl.DataFrame  # hours, false_alarms, detections
    masses: pl.DataFrame  # no question; mass (kg), hours for `screen` to rule out such a lump

    def __str__(self) -> str:
        return describe_plan(self.title, self.error_rate, self.times, self.masses)


def plan(
    scene: SceneLike,
    object: str,
    *,
    candidates: str | Iterable[str] | None = None,
    error_rate: float = 0.05,
    resolutions: Sequence[float] = (),
    spacings: Sequence[float] = (),
    momentum_bins: Sequence[int | str] = (),
    spectrometers: Sequence[float] = (),
    muons: int = 100_000,
    seed: int = 0,
    output: PathLike | None = None,
    client: ClientLike = None,
) -> Plan:
    """The exposure at which `identify` detects an object, and tells it from other materials.

    The object's place and shape, and the rest of the scene, are taken as known. The plan also gives
    the time that `verify` needs to find the object anywhere, and `screen` to rule out lumps. Each
    combination of `resolutions`, `spacings`, `momentum_bins` and `spectrometers` is a design.

    Args:
        scene: A TOML file, a dict or a `Scene`.
        object: The name of the object in it.
        candidates: The materials to tell it from.
        error_rate: The share of answers that may be wrong, each material being as often true.
        resolutions: Of the planes, in mm.
        spacings: The mm between the planes of one side.
        momentum_bins: Each 0, a number of bins or "exact". By default momentum is unmeasured,
            unless the scene has `momentum_edges`.
        spectrometers: The mm of iron under the rig, with two more planes below it.
        muons: Those to simulate for each material. Answers that need over a quarter as many may be
            out of reach.
        seed: For the simulation.
        output: A folder for the tables and their figure.
        client: A Dask client, or a scheduler's address, whose workers then share the designs.
    """
    scene = load_scene(scene)
    _check_request(error_rate, muons, seed)
    outputs = None if output is None else Outputs(output, _FILES, [scene.path])
    solid = scene.find(object)
    materials, questions = _questions(scene, solid, candidates)
    compared = designs(scene, resolutions, spacings, momentum_bins, spectrometers)
    study, studies = partial(_study, object, materials, questions, error_rate, muons, seed), []
    with connected(client) as cluster:
        for tables in (cluster.map if cluster else map)(study, compared):
            studies.append(tables)
            report_progress("Trying the designs", len(studies), len(compared))
    times, accuracy, roc, masses = (pl.concat(tables) for tables in zip(*studies, strict=True))
    result = Plan(f"{object!r}, of {materials[0]}", error_rate, times, accuracy, roc, masses)
    if outputs:
        _save(result, outputs)
    return result


def _check_request(error_rate: float, muons: int, seed: int) -> None:
    for name, value, (low, high) in (
        ("the error rate", error_rate, _ERROR_RATES),
        ("muons", muons, _MUONS),
        ("the seed", seed, (0, 2**32 - 1)),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def _questions(
    scene: Scene, solid: Solid, candidates: str | Iterable[str] | None
) -> tuple[list[str], dict[str, list[int]]]:
    """The materials to try, the object's own first, and those that each question is between."""
    if blank := next((each for each in scene.objects if not each.has_material), None):
        raise InputError(
            f"{scene.label}: object {blank.name!r} is of unknown material. Give it the material "
            "to plan for."
        )
    # Without the object, its place would be filled by whatever it replaced.
    earlier = scene.objects[: scene.objects.index(solid)]
    host = int(packed.owners(earlier, np.array(solid.center)))
    own, absent = _name(solid), "air" if host == packed.AIR else _name(earlier[host])
    if candidate(own) == candidate(absent):
        raise InputError(
            f"{scene.label}: object {solid.name!r} is of {own}, as is what surrounds it, so it "
            "cannot be detected. Check its material."
        )
    listed = () if candidates is None else checked_names(candidates)
    rivals = [name for name in listed if candidate(name) != candidate(own)]
    if len(rivals) > _MOST_RIVALS:
        raise InputError(f"a plan takes up to {_MOST_RIVALS} candidates, not {len(rivals)}.")

    names = {candidate(name): name for name in (own, absent, *rivals)}
    place = {name: list(names).index(candidate(name)) for name in rivals}
    questions = {"detected": [0, 1]} | {f"told from {name}": [0, place[name]] for name in rivals}
    if len(rivals) > 1:
        questions[f"named among all {len(rivals) + 1}"] = [0, *place.values()]
    return list(names.values()), questions


def _name(solid: Solid) -> str:
    return solid.material + (f"@{solid.density:g}" if solid.density else "")


def _study(
    name: str,
    materials: list[str],
    questions: dict[str, list[int]],
    error_rate: float,
    muons: int,
    seed: int,
    design: Design,
) -> tuple[pl.DataFrame, ...]:
    """One design's part of each of a plan's tables."""
    scene = design.scene
    if scene.detector.is_level:
        known = tuple(solid.model_copy(update={"known": True}) for solid in scene.objects)
        specimen = Specimen.of(scene.model_copy(update={"objects": known}), name)
        with quietly():
            momentum = examples.momentum_use_for_scene(specimen, materials, design.bins)
            model = likelihood_training.from_scene(specimen, materials, momentum)
        sample, tolerance = trials.simulate_sample(model, muons, seed), model.tolerance
    else:
        sample = sample_in_views(scene, name, materials, design.bins, muons, seed)
        tolerance = MODEL_ERROR

    places = math.prod(scene.region.size) / scene.find(name).volume
    points, curves, searched = [], [], []
    for hours, scans in trials.doubling_scans(sample, seed):
        searched.append((hours, trials.search_rate(scans, _TRIALS_A_PLACE * places, error_rate)))
        for question, among in questions.items():
            point = {"design": design.name, "question": question, "hours": hours}
            points.append(point | {"accuracy": trials.accuracy(scans, among)})
            if len(among) == 2:
                found = trials.detection_rates(scans, among[1])
                curve = {"false_alarms": trials.FALSE_ALARMS, "detections": found}
                curves.append(pl.DataFrame(point | curve))
    accuracy = pl.DataFrame(points)

    log_lengths = np.log([candidate(each).radiation_length for each in materials])
    rate, times = sample.evidence[0].shape[1] / sample.hours, []
    for question, among in questions.items():
        tried, reached = accuracy.filter(question=question)["hours", "accuracy"].to_numpy().T
        needed, remark = trials.hours_to_reach(1 - error_rate, tried, reached), None
        if np.diff(np.sort(log_lengths[among])).min() < _ALIKE * tolerance:
            needed, remark = None, "too alike"
        elif needed is None:
            remark = f"over {math.floor(tried[-1] * rate):,} muons"
        times.append((design.name, question, needed, needed and needed * rate, remark))
    tried, reached = np.transpose(searched)
    needed = trials.hours_to_reach(1 - error_rate, tried, reached)
    remark = None if needed else f"over {math.floor(tried[-1] * rate):,} muons"
    times.insert(1, (design.name, SEARCHED, needed, needed and needed * rate, remark))
    without = tuple(solid for solid in design.scene.objects if solid.name != name)
    lumps = times_to_clear(design.scene.model_copy(update={"objects": without}), design.bins, seed)
    masses = pl.DataFrame(lumps, {"mass": float, "hours": float}, orient="row")
    columns = {"design": str, "question": str, "hours": float, "muons": float, "remark": str}
    return (
        pl.DataFrame(times, columns, orient="row"),
        accuracy,
        pl.concat(curves),
        masses.select(pl.lit(design.name).alias("design"), pl.all()),
    )


def _save(result: Plan, outputs: Outputs) -> None:
    tables = {"times": result.times, "accuracy": result.accuracy, "roc": result.roc}
    tables["masses"] = result.masses
    with outputs.writing() as scratch:
        draw_plan(result.title, result.error_rate, **tables).savefig(scratch / "plan.png")
        for name, table in tables.items():
            table.write_csv(scratch / f"{name}.csv")
