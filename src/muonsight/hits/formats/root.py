"""The trees of a ROOT file, as tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.arrays import picked, spread_out
from muonsight.hits.formats.source import BATCH, Source
from muonsight.runtime.table_files import Columns

_STEP = 4 * BATCH  # entries a read: much of uproot's cost is per call
_ENTRY = "entry"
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


def _tree_tables(path: Path, name: str, tree: Any) -> Iterator[Source]:
    """One table with a row for each entry and, if the tree has lists, one with a row an item."""
    label, entries = f"{path} ({name})", int(tree.num_entries)
    shapes = dict(_branch_shapes(tree))
    lists = {branch for branch, shape in shapes.items() if shape is None}
    # A list for each plane has a number in its name; lists of all an event's hits have none.
    hit_lists = {branch for branch in lists if not any(map(str.isdigit, branch))}
    places = {
        column: (branch, index)
        for branch, shape in shapes.items()
        if branch not in hit_lists
        for column, index in spread_out(branch, shape or ()).items()
    }

    def steps(branches: set[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        with _opened(path) as folder:
            for start in range(0, entries, _STEP):
                span = {"entry_start": start, "entry_stop": start + _STEP}
                yield start, {branch: folder[name][branch].array(**span) for branch in branches}

    def read_entries(names: Sequence[str]) -> Iterator[Columns]:
        for _, arrays in steps({places[name][0] for name in names}):
            flat = {b: _only_item(a) if b in lists else np.asarray(a) for b, a in arrays.items()}
            yield picked(flat, places, names)

    def read_items(names: Sequence[str]) -> Iterator[Columns]:
        import awkward as ak

        for start, arrays in steps(set(names) - {_ENTRY}):
            arrays[_ENTRY] = start + np.arange(len(next(iter(arrays.values()))))
            spread = zip(arrays, ak.broadcast_arrays(*arrays.values()), strict=True)
            yield {branch: np.asarray(ak.ravel(values)) for branch, values in spread}

    yield Source(label, tuple(places), read_entries, entries, name)
    if hit_lists:
        names = [branch for branch, shape in shapes.items() if branch in hit_lists or shape == ()]
        yield Source(label, tuple(dict.fromkeys([_ENTRY, *names])), read_items, None, name)


def _branch_shapes(tree: Any) -> Iterator[tuple[str, tuple[int, ...] | None]]:
    """The branches that hold numbers, with the shape of one entry; None for a list."""
    import uproot

    if not isinstance(tree, uproot.TTree):
        for field, kind in tree.typenames(recursive=False).items():
            yield field, None if "vector" in kind or "RVec" in kind else ()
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


def _only_item(lists: Any) -> np.ndarray:
    """Each list's item if it has just one, and otherwise NaN."""
    import awkward as ak

    single = np.asarray(ak.num(lists) == 1)
    values = np.full(len(single), np.nan)
    values[single] = np.asarray(ak.ravel(lists[single]))
    return values
