"""`reproduce`: a paper's figures and tables, rebuilt from simulated hits."""

from functools import partial
from importlib import import_module
from pathlib import Path

from muonsight.papers.write_up import SUMMARY
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.simulation.run import simulate

PAPERS = ("mutea", "cmada")


def reproduce(paper: str, output: PathLike, *, quick: bool = False, engine: str = "fast") -> Path:
    """Rebuild a paper's tables and figures, with the published values beside ours.

    Args:
        paper: "mutea" or "cmada".
        output: A folder for them.
        quick: Use fewer muons, for a first look.
        engine: "fast", or "geant4" for Geant4's transport of the same muons.

    Returns:
        The path of the summary.
    """
    if paper not in PAPERS:
        raise InputError(f"the paper must be {' or '.join(PAPERS)}, not {paper!r}.")
    folder = Outputs(output, [SUMMARY]).folder
    rebuild = getattr(import_module(f".{paper}.results", __package__), f"reproduce_{paper}")
    return rebuild(folder, quick=quick, simulate=partial(simulate, engine=engine))
