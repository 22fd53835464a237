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
    """Rebuild "mutea" or "cmada" in the folder `output`, and return the path of its summary.

    The published values stand beside ours, and our own method beside the paper's. `quick` uses
    fewer muons, for a first look.
    """
    if paper not in PAPERS:
        raise InputError(f"the paper must be {' or '.join(PAPERS)}, not {paper!r}.")
    folder = Outputs(output, [SUMMARY]).folder
    rebuild = getattr(import_module(f".{paper}.results", __package__), f"reproduce_{paper}")
    return rebuild(folder, quick=quick, simulate=partial(simulate, engine=engine))
