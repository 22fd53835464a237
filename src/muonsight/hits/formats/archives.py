"""Compressed text, and the arrays of an npz file."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from muonsight.hits.formats.arrays import array_tables
from muonsight.hits.formats.source import Source
from muonsight.hits.formats.text import text_tables
from muonsight.runtime.errors import InputError

MAX_NPZ_BYTES = 4 * 10**9


def gzip_tables(path: Path) -> list[Source]:
    from isal import igzip  # thrice as fast as the standard library's

    return text_tables(str(path), partial(igzip.open, path))


def zip_tables(path: Path) -> list[Source]:
    """Text files in an archive, or the arrays of an .npz file."""

    def member(name: str) -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(name)  # it keeps the file open until it is closed itself

    with zipfile.ZipFile(path) as archive:
        members = [
            n
            for n in archive.namelist()
            if not n.endswith("/") and not n.startswith(("__MACOSX", "."))
        ]
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{path} is a spreadsheet or a document. Export the hits as CSV.")
    if not members:
        return []
    if all(name.endswith(".npy") for name in members):
        return _npz_tables(path, members)
    tables, complaints = [], []
    for name in members:
        try:
            tables += text_tables(f"{path} ({name})", partial(member, name), name)
        except InputError as error:
            complaints.append(error)
    if not tables:
        raise complaints[0]
    return tables


def _npz_tables(path: Path, members: list[str]) -> list[Source]:
    """NumPy sets memory aside for whatever a header claims, so the claims are checked first."""
    total = 0
    with zipfile.ZipFile(path) as archive:
        for name in members:
            with archive.open(name) as file:
                is_first = npy.read_magic(file) == (1, 0)
                read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                shape, _, dtype = read(file)
            claimed, stored = math.prod(shape) * dtype.itemsize, archive.getinfo(name).file_size
            if claimed > stored:
                raise EOFError(f"{name} claims the shape {shape}, but holds {stored:,} bytes")
            total += claimed
    if total > MAX_NPZ_BYTES:
        raise InputError(
            f"{path} unpacks to {total / 1e9:.3g} GB, past the limit of {MAX_NPZ_BYTES / 1e9:g} GB "
            "for npz. Save it as npy, HDF5 or Parquet, which are read in batches."
        )
    with np.load(path, allow_pickle=False) as arrays:
        return array_tables(str(path), "", dict(arrays))
