"""`train`, `adapt` and `identify`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from muonsight.hits.reading import HitsLike, input_files
from muonsight.identification.extras import network_module
from muonsight.identification.likelihood_model import LikelihoodModel
from muonsight.identification.model import Model, Verdict
from muonsight.identification.model_files import load_model, save_model
from muonsight.identification.momentum_use import check_bins
from muonsight.identification.specimen import Specimen
from muonsight.identification.surroundings import as_found
from muonsight.physics.candidates import checked_names
from muonsight.rig.run import Run
from muonsight.rig.scans import Scan, check_size, in_pairs, runs_of
from muonsight.runtime.errors import InputError, suggestion
from muonsight.runtime.feedback import log
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene

Candidates = str | Iterable[str]

TRAINING_METHODS = ("likelihood", "network")
ADAPTATION_METHODS = {"shield": "likelihood", "cmada": "network", "dann": "network"}


def train(
    scene: SceneLike,
    object: str,
    *,
    candidates: Candidates | None = None,
    hits: Mapping[str, HitsLike] | None = None,
    momentum_bins: int | None = None,
    method: str = "likelihood",
    scan: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> Model:
    """Learn to name the material of an object of known shape. Give `candidates` or `hits`.

    Args:
        scene: The rig and the object.
        object: That object's name.
        candidates: Materials to learn from the simulator.
        hits: A table or files for each label, to learn from those.
        momentum_bins: Coarsen momentum into so many equally likely bins; 0 ignores it. By default
            the model uses what the hits have, or what `simulate` would write for the scene.
        method: "likelihood" is the more accurate, and takes scans of any length. "network" is the
            CMADA paper's.
        scan: The muons in each of a network's scans; 500 by default.
        seed: For the simulation and the training.
        output: A file to save the model in.
    """
    # Imported here so that `identify --model` does not wait for the simulator and SciPy.
    from muonsight.identification import examples, likelihood_training

    scene = load_scene(scene)
    _check_choice(method, TRAINING_METHODS, seed)
    check_size(scan)
    check_bins(momentum_bins)
    if (candidates is None) == (hits is None):
        raise InputError("give either candidates (--candidates) or labelled hits (--hits).")
    files = [file for source in (hits or {}).values() for file in input_files(source)]
    inputs = [scene.path, *files]
    model_file = None if output is None else Output(output, (), inputs, kind="a model")
    # The two methods' modules have the same two functions.
    if method == "network":
        trainer, options = network_module("training"), {"length": scan}
    else:
        trainer, options = likelihood_training, {}

    model: Model
    if hits is None:
        specimen, names = Specimen.of(scene, object), checked_names(candidates or ())
        momentum = examples.momentum_use_for_scene(specimen, names, momentum_bins)
        model = trainer.from_scene(specimen, names, momentum, seed, **options)
    else:
        labels = checked_names(hits)
        runs = {label: runs_of(hits[key], scene) for label, key in zip(labels, hits, strict=True)}
        firsts = [files[0] for files in runs.values()]
        specimen = Specimen.of(firsts[0].scene, object)
        momentum = examples.momentum_use_for_runs(firsts, specimen, momentum_bins)
        model = trainer.from_labelled(specimen, runs, momentum, seed, **options)
    if model_file:
        save_model(model, model_file)
    return model


def adapt(
    model: Model | PathLike,
    hits: HitsLike,
    scene: SceneLike,
    *,
    scan: int | None = None,
    method: str | None = None,
    seed: int = 0,
    output: PathLike | None = None,
) -> Model:
    """Adapt a model to an unknown coat around the object, from scans without labels.

    Args:
        model: A model from `train`, or its file.
        hits: Files, or a table in memory. Each scan must be of one material.
        scene: The rig and the object, without the coat.
        scan: The consecutive rows in each scan. By default each file is one.
        method: "shield", the default for a likelihood model, fits the coat itself and takes any mix
            of materials. "cmada", the default for a network, and "dann" align features, and need
            all the materials in like shares.
        seed: For the training.
        output: A file to save the new model in.
    """
    scene = load_scene(scene)
    check_size(scan)
    inputs = [model, scene.path, *input_files(hits)]
    model_file = None if output is None else Output(output, (), inputs, kind="a model")
    label, source = _label(model), load_model(model)
    suitable = [name for name, needs in ADAPTATION_METHODS.items() if needs == source.method]
    method = suitable[0] if method is None else method
    _check_choice(method, list(ADAPTATION_METHODS), seed)
    if method not in suitable:
        raise InputError(
            f"{label} is a {source.method} model, which --method {method} cannot adapt. Use "
            f"{' or '.join(suitable)}, or train with --method {ADAPTATION_METHODS[method]}."
        )

    adapted: Model = source.placed(scene)
    runs = runs_of(hits, adapted.specimen.scene)
    if isinstance(adapted, LikelihoodModel):
        from muonsight.identification.shield import shield

        adapted = shield(adapted, runs, scan, seed)
    else:
        adapted = network_module("adaptation").align(
            adapted, _scans(adapted, runs, scan), method, seed
        )
    if model_file:
        save_model(adapted, model_file)
    return adapted


def identify(
    hits: HitsLike,
    scene: SceneLike,
    object: str | None = None,
    *,
    candidates: Candidates | None = None,
    model: Model | PathLike | None = None,
    momentum_bins: int | None = None,
    scan: int | None = None,
    review: bool = False,
    confidence: float | None = None,
) -> list[Verdict]:
    """Name the material of an object of known shape and place. Give `candidates` or a `model`.

    Args:
        hits: Files, each a scan, or a table in memory.
        scene: The rig and the object, whose material is never read.
        object: That object's name. A model knows its own.
        candidates: Materials to choose from, which are learnt from the simulator in seconds.
        model: A model from `train` or `adapt`, or its file.
        momentum_bins: Coarsen momentum into so many equally likely bins; 0 ignores it.
        scan: Judge each so many consecutive rows apart. By default each file or table is one scan.
        review: Judge scans in pairs.
        confidence: End a scan as soon as some candidate is this probable.

    Returns:
        A verdict for each scan.
    """
    scene = load_scene(scene)
    check_size(scan)
    check_bins(momentum_bins)
    if (candidates is None) == (model is None):
        raise InputError("give either candidates (--candidates) or a trained model (--model).")
    if confidence is not None and not 0.5 <= confidence < 1:
        raise InputError(f"--confidence must be from 0.5 to just under 1, not {confidence}.")

    if model is None:
        runs = runs_of(hits, scene)
        judge: Model = _from_candidates(runs[0], object, candidates or (), momentum_bins)
    else:
        judge = load_model(model).placed(scene, object)
        runs = runs_of(hits, judge.specimen.scene)
        if momentum_bins not in (None, judge.momentum.bins, judge.momentum.bins or 1):
            raise InputError(
                f"{_label(model)} uses {judge.momentum}. Leave out --momentum-bins, or train "
                "another model."
            )
        judge = _for_site(judge, runs[0], scene)
    log.info(f"Using {judge.momentum}.")
    if isinstance(judge, LikelihoodModel) and scene.detector.trigger == "top":
        judge = judge.counting_lost(runs, scene)

    singles = _scans(judge, runs, scan)
    groups = in_pairs(singles) if review else ((single,) for single in singles)
    verdicts = [judge.judge(group, confidence) for group in groups]
    if empty := sum(not verdict.muons for verdict in verdicts):
        log.warning(
            f"in {empty:,} of {len(verdicts):,} scans no muon crosses {judge.specimen.name!r}. "
            "Check its place in the scene, or take longer scans."
        )
    return verdicts


def _from_candidates(run: Run, name: str | None, candidates: Candidates, bins: int | None) -> Model:
    from muonsight.identification import examples, likelihood_training

    if name is None:
        raise InputError("name the object whose material is wanted (--object).")
    specimen, names = Specimen.of(run.scene, name), checked_names(candidates)
    if found := as_found(run, run.scene, name):
        specimen = Specimen.of(found, name)
    momentum = examples.momentum_use_for_scene(specimen, names, bins, run)
    return likelihood_training.from_scene(specimen, names, momentum)


def _for_site(model: Model, run: Run, scene: Scene) -> Model:
    """A model from the simulator is learnt again if the run shows what its scene left out."""
    from muonsight.identification import likelihood_training

    if not isinstance(model, LikelihoodModel) or model.labelled or model.coat:
        return model
    name, whole = model.specimen.name, run.scene.model_copy(update={"objects": scene.objects})
    if not (found := as_found(run, whole, name)):
        return model
    return likelihood_training.from_scene(
        Specimen.of(found, name), model.candidates, model.momentum
    )


def _scans(model: Model, runs: Sequence[Run], size: int | None) -> Iterator[Scan]:
    for run in runs:
        yield from model.scans_of(run, size)


def _label(model: Model | PathLike) -> str:
    return "the model" if isinstance(model, Model) else str(model)


def _check_choice(method: str, methods: Sequence[str], seed: int) -> None:
    if method not in methods:
        hint = suggestion(method, methods) or f" The methods are {', '.join(methods)}."
        raise InputError(f"there is no method {method!r} here.{hint}")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}.")
