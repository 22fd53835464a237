"""Knowing an output that has no receipt: one of release 0.2.0 or earlier, or one that was moved.

Its marks show that muonsight wrote it, but not that nobody has edited it, so it is only set aside.
Simulated hits in CSV have no mark that measured ones could not have too.
"""

import gzip
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

_HEAD_BYTES = 2**16
_FIRST_COLUMNS = {
    "hits": b"x0,y0,z0,",
    "paths": b"muon,z,x,y,sigma_x,sigma_y,dx_dz,",
    "tracks": b"muon,angle,angle_error,offset,",
}
_RESULT_MARKS = {
    ".json": rb'"muonsight_version"',
    ".html": rb"<title>muonsight: ",
    ".vti": rb'Name="density".*Name="muons"',
    ".nrrd": rb"pynrrd.*space: right-anterior-superior.*kinds: domain domain domain",
    ".tif": rb"ImageJ=.*unit=mm\nxorigin=.*tifffile",
    ".tiff": rb"ImageJ=.*unit=mm\nxorigin=.*tifffile",
    ".csv": rb"\Adesign,question,hours,",
    ".md": rb"\A# (MuTEA|CMADA), reproduced",
    # What `align` and `calibrate` add, in a file with no comment, and with heights such as 450.0.
    ".toml": rb"\A(?=[^#]*\Z)(?=.*\nplanes = \[\d+\.\d).*\n(shifts|momentum_(scale|gain)) = ",
}
_DEMO_SCENE_CRC = 0x9482E2B8
_INSPECTION_DPI = b"pHYs" + round(90 / 0.0254).to_bytes(4)


def recognised(paths: Sequence[Path], kind: str) -> list[Path]:
    """Those of one command's files that an earlier run of it wrote."""
    heads = {path: _head(path) for path in paths}
    marked = [path for path, head in heads.items() if _has_mark(path, head, kind)]
    has_scene = any(path.suffix == ".toml" for path in paths)
    has_summary = any(path.suffix == ".md" for path in marked)

    def goes_with_them(path: Path, head: bytes) -> bool:
        if path.suffix == ".png" and b"Matplotlib" in head:
            return bool(marked) or (has_scene and _INSPECTION_DPI in head)
        return path.suffix == ".csv" and has_summary

    return [path for path, head in heads.items() if path in marked or goes_with_them(path, head)]


def _has_mark(path: Path, head: bytes, kind: str) -> bool:
    suffix = path.suffix.lower()
    if kind == "a model":
        return _is_model(path)
    if kind == "results" and suffix == ".nc":
        return _is_image(path)
    if kind == "results":
        mark = _RESULT_MARKS.get(suffix)
        return bool(mark and re.search(mark, head, re.S)) or zlib.crc32(head) == _DEMO_SCENE_CRC
    if suffix == ".parquet":
        return _is_our_parquet(path, _FIRST_COLUMNS[kind])
    return kind != "hits" and head.startswith(_FIRST_COLUMNS[kind])


def _head(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""


def _is_image(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path) as file:
            return "muonsight_version" in file.attrs
    except OSError:
        return False


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("header.npy") as header:
            return "muonsight model".encode("utf-32-le") in header.read(_HEAD_BYTES)
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def _is_our_parquet(path: Path, first_columns: bytes) -> bool:
    """Our columns, stored as no library does by default: with no statistics or dictionary."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(path)
    except (OSError, pa.ArrowException):
        return False
    if not ",".join(metadata.schema.names).encode().startswith(first_columns):
        return False
    first = metadata.row_group(0).column(0) if metadata.num_row_groups else None
    return first is not None and not (first.is_stats_set or first.has_dictionary_page)
