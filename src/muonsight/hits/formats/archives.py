"""Compressed text, and the arrays of an npz file."""

import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from muonsight.hits.formats.arrays import array_tables
from muonsight.hits.formats.source import Source
from muonsight.hits.formats.text import text_table
from muonsight.runtime.errors import InputError


def gzip_tables(path: Path) -> list[Source]:
    from isal import igzip  # thrice as fast as the standard library's

    return [text_table(str(path), partial(igzip.open, path))]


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
        with np.load(path, allow_pickle=False) as arrays:
            return array_tables(str(path), "", dict(arrays))
    tables, complaints = [], []
    for name in members:
        try:
            tables.append(text_table(f"{path} ({name})", partial(member, name), name))
        except InputError as error:
            complaints.append(error)
    if not tables:
        raise complaints[0]
    return tables
