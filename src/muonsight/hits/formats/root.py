"""The trees of a ROOT file, as tables."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.lists import Fields, Lists, entry_tables
from muonsight.hits.formats.source import BATCH, Source, as_numbers

_STEP = 4 * BATCH  # entries a read: much of uproot's cost is per call
_TREES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import uproot

    # An open file, since uproot would read a name as an address, or its colon as a tree's name.
    with path.open("rb") as file, uproot.open(file, array_cache=None) as folder:
        if folder.file.fEND > path.stat().st_size:
            raise EOFError(f"{path.stat().st_size:,} of its {folder.file.fEND:,} bytes are there")
        yield folder


def root_tables(path: Path) -> list[Source]:
    with _opened(path) as folder:
        names = folder.keys(filter_classname=_TREES, cycle=False)
        return [table for name in names for table in _tree_tables(path, name, folder[name])]


def _tree_tables(path: Path, name: str, tree: Any) -> list[Source]:
    shapes, entries = dict(_branch_shapes(tree)), int(tree.num_entries)

    def steps(branches: Collection[str]) -> Iterator[Fields]:
        with _opened(path) as folder:
            for start in range(0, entries, _STEP):
                span = {"entry_start": start, "entry_stop": start + _STEP}
                arrays = {branch: folder[name][branch].array(**span) for branch in branches}
                yield {
                    b: _lists(a) if shapes[b] is None else np.asarray(a) for b, a in arrays.items()
                }

    return entry_tables(f"{path} ({name})", name, shapes, steps, entries)


def _branch_shapes(tree: Any) -> Iterator[tuple[str, tuple[int, ...] | None]]:
    """The branches that hold numbers, with the shape of one entry; None for a list."""
    import uproot

    if not isinstance(tree, uproot.TTree):
        for field, kind in tree.typenames(recursive=False).items():
            sizes = re.findall(r", *(\d+) *>", kind)[::-1] + re.findall(r"\[(\d+)]", kind)
            yield field, None if "vector" in kind or "RVec" in kind else tuple(map(int, sizes))
        return
    counters = {
        branch.count_branch.name for branch in tree.itervalues() if branch.count_branch is not None
    }
    for name, branch in tree.iteritems(
        full_paths=False, filter_branch=lambda b: b.name not in counters
    ):
        kind = branch.interpretation
        if isinstance(kind, uproot.AsJagged):
            yield name, None
        elif isinstance(kind, uproot.AsDtype) and not kind.to_dtype.names:
            yield name, kind.to_dtype.shape


def _lists(array: Any) -> Lists:
    import awkward as ak

    return Lists(as_numbers(np.asarray(ak.flatten(array))), np.asarray(ak.num(array)))
