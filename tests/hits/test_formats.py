"""Every format, and every way of saving text, gives the numbers that were written."""

import gzip
import io
import pickle
import re
import zipfile
from itertools import permutations

import awkward as ak
import h5py
import hdf5plugin
import numpy as np
import polars as pl
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from straight_tracks import long, scene_of, text, tracks, wide

from muonsight import InputError, inspect, read_hits
from muonsight.hits.formats import archives
from muonsight.hits.formats import text as text_module

POINTS = tracks()
TABLE = wide(POINTS)
CSV = text(TABLE)
HEADER, BODY = CSV.split("\n", 1)


def positions(hits, **stated):
    return np.concatenate([b.positions for b in read_hits(hits, scene_of(hits=stated))], axis=-1)


def assert_read(hits, **stated):
    np.testing.assert_allclose(positions(hits, **stated), POINTS[:, :2], atol=1e-4)


def records(table):
    return np.rec.fromarrays(list(table.values()), names=list(table))


def save_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Run 7, with the door shut.")
        archive.writestr("run/hits.csv", CSV)


def save_tree(path, table, name="ntuple/hits"):
    with uproot.recreate(path) as file:
        file["angles"] = np.histogram([1, 2, 3])
        file.mktree("settings", {"voltage": np.ones(3)})
        file.mktree(name, table)


def save_rntuple(path, table=TABLE):
    with uproot.recreate(path) as file:
        file.mkrntuple("hits", table)


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_pandas_hdf5(path):
    values = np.array(list(TABLE.values())).T
    save_hdf5(path, {"df/block0_items": np.array(list(TABLE), "S"), "df/block0_values": values})


def save_pandas_table(path):
    blocks = [("index", int), ("values_block_0", float, 17), ("z5", float)]
    rows = np.zeros(300, blocks)
    rows["values_block_0"], rows["z5"] = np.array(list(TABLE.values()))[:17].T, TABLE["z5"]
    save_hdf5(path, {"df/table": rows})
    with h5py.File(path, "a") as file:
        file["df"].attrs["pandas_type"] = np.bytes_("frame_table")
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps([*TABLE][:17], 0))


def save_geant4_hdf5(path, table):
    with h5py.File(path, "w") as file:
        for name, values in table.items():
            column = file.create_group(f"default_ntuples/Hits/{name}")
            column["entries"] = len(values)
            kind = h5py.vlen_dtype(float) if values.ndim > 1 else values.dtype
            column.create_dataset("pages", len(values), kind)[:] = values


def geant4_csv(table, separator=",", inner=";"):
    lines = ["#class tools::wcsv::ntuple", "#title Hits", f"#separator {ord(separator)}"]
    lines += [f"#vector_separator {ord(inner)}"]
    lines += [f"#column double{'[]' * (v.ndim - 1)} {name}" for name, v in table.items()]
    for row in zip(*table.values(), strict=True):
        lines.append(separator.join(inner.join(map(str, np.ravel(cell))) for cell in row))
    return "\n".join(lines) + "\n"


def lists_of(values):
    return ak.from_regular(ak.Array(values))


BY_AXIS = {axis: POINTS[:, index].T.copy() for index, axis in enumerate("xyz")}
LISTS = {f"hit_{axis}": lists_of(values) for axis, values in BY_AXIS.items()}
OTHERS = {"edep": lists_of(np.ones((300, 4))), "p": lists_of(np.full((300, 1), 3000.0))}
VERTEX = {"event": np.arange(300), "x": np.ones(300), "y": np.ones(300)}
WRITERS = {
    "plain.csv": lambda path: path.write_text(CSV),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "archive.zip": save_zip,
    "table.parquet": lambda path: pl.DataFrame(TABLE).write_parquet(path, row_group_size=70),
    "misnamed.dat": lambda path: pl.DataFrame(TABLE).write_parquet(path),
    "tree:1.root": lambda path: save_tree(path, TABLE),
    "arrays.root": lambda path: save_tree(path, BY_AXIS),
    "lists.root": lambda path: save_tree(path, LISTS),
    "long.root": lambda path: save_tree(path, long(POINTS)),
    "plane-lists.root": lambda path: save_tree(
        path, {name: lists_of(v[:, None]) for name, v in TABLE.items()}
    ),
    "rntuple.root": save_rntuple,
    "rntuple-arrays.root": lambda path: save_rntuple(path, BY_AXIS),
    "rntuple-lists.root": lambda path: save_rntuple(path, LISTS),
    "wide-and-lists.root": lambda path: save_tree(path, TABLE | OTHERS),
    "lists-and-more.root": lambda path: save_tree(path, VERTEX | OTHERS | LISTS),
    "lists.parquet": lambda path: pl.DataFrame(BY_AXIS).write_parquet(path),
    "geant4-wide.h5": lambda path: save_geant4_hdf5(path, TABLE),
    "geant4-long.h5": lambda path: save_geant4_hdf5(path, long(POINTS)),
    "geant4-lists.h5": lambda path: save_geant4_hdf5(path, BY_AXIS),
    "pandas-table.h5": save_pandas_table,
    "planes-first.npz": lambda path: np.savez(path, **{a: v.T for a, v in BY_AXIS.items()}),
    "axes-first.h5": lambda path: save_hdf5(path, {"hits": POINTS.transpose(1, 0, 2)}),
    "blosc.h5": lambda path: save_hdf5(path, {"run/hits": records(TABLE)}, **hdf5plugin.Blosc()),
    "columns.h5": lambda path: save_hdf5(path, {f"run/{n}": v for n, v in TABLE.items()}),
    "axes.h5": lambda path: save_hdf5(path, BY_AXIS),
    "points.h5": lambda path: save_hdf5(path, {"hits": POINTS.transpose(2, 0, 1)}),
    "pandas.h5": save_pandas_hdf5,
    "records.npy": lambda path: np.save(path, records(TABLE)),
    "matrix.npy": lambda path: np.save(path, np.array(list(TABLE.values())).T),
    "points.npy": lambda path: np.save(path, POINTS.transpose(2, 0, 1)),
    "columns.npz": lambda path: np.savez(path, **TABLE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_read(tmp_path / name)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "plain.csv"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        positions(path)


def test_tables_in_memory():
    frame = pl.DataFrame(TABLE)
    for table in (TABLE, frame, frame.to_pandas(), frame.to_numpy(), records(TABLE), BY_AXIS):
        assert_read(table)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_an_array_s_dimensions_in_any_order(tmp_path, order):
    np.save(tmp_path / "hits.npy", POINTS.transpose(order))
    assert_read(tmp_path / "hits.npy")
    assert_read(POINTS[:, :2].transpose(order))
    assert_read(POINTS.reshape(18, -1))


def test_a_list_of_one_momentum_serves_all_the_event_s_hits(tmp_path):
    for table in (TABLE, LISTS):
        save_tree(tmp_path / "hits.root", table | OTHERS)
        assert (next(read_hits(tmp_path / "hits.root", scene_of())).momentum == 3000).all()


def each_line(change):
    return "".join(change(line) + "\n" for line in CSV.splitlines())


def with_decimal_commas(separator):
    return CSV.replace(",", separator).replace(".", ",")


AS_SAVED = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "tabs, and spaces in names": re.sub(r"(\d)", r" \1", HEADER).replace(",", "\t")
    + "\n"
    + BODY.replace(",", "\t"),
    "spaces": each_line(lambda line: line.replace(",", " ") + " "),
    "aligned": each_line(lambda line: "".join(f"{cell:>18}" for cell in line.split(","))),
    "space after comma": CSV.replace(",", ", "),
    "decimal commas": with_decimal_commas(";"),
    "decimal commas and spaces": with_decimal_commas(" "),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', with_decimal_commas(";")).replace(
        ";", ","
    ),
    "CRLF": CSV.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CSV,
    "blank rows": CSV.replace("\n", "\n\n"),
    "rows of separators": CSV.replace("\n", "\n" + "," * 17 + "\n", 5),
    "title": "Run 12, 3 May 2024\n\n" + CSV,
    "padded title": "Run 12" + "," * 17 + "\n" + CSV,
    "upper case": CSV.upper(),
    "savetxt header": "# " + HEADER.replace(",", " ") + "\n" + BODY.replace(",", " "),
    "row of units": HEADER + "\n" + ",".join(["mm"] * 18) + "\n" + BODY,
    "row of dashes": HEADER + "\n" + ",".join("-" * 18) + "\n" + BODY,
    "names repeated for each plane": ",".join("xyz" * 6) + "\n" + BODY,
    "numbers for names": ",".join(map(str, range(18))) + "\n" + BODY,
    "a row commented out": "#" + CSV.splitlines()[5] + "\n" + CSV + "#" + CSV.splitlines()[5],
    "closing words": CSV + "End of run\n",
    "trailing separator": each_line(lambda line: line + ","),
    "unnamed row names": HEADER + "\n" + "".join(f"7,{line}\n" for line in BODY.splitlines()),
    "text column": each_line(lambda line: '"mu, minus",' + line),
    "no last line feed": CSV.rstrip(),
    "minus sign": CSV.replace("-", "−").replace("e−", "e-"),
    "header repeated": CSV.replace("\n", f"\n{HEADER}\n", 9),
    "no header": BODY,
    "old Mac line ends": CSV.replace("\n", "\r"),
    "Geant4 ntuple": geant4_csv(TABLE),
    "Geant4 names with spaces": geant4_csv(
        {f"Hit {n} [mm]": v for n, v in TABLE.items()}, ";", ","
    ),
    "Geant4 vectors": geant4_csv({"Event ID": np.arange(300)} | BY_AXIS),
    "Geant4 vectors, other marks": geant4_csv(BY_AXIS, "\t", ","),
}


@pytest.mark.parametrize("way", AS_SAVED)
def test_text_as_people_save_it(tmp_path, way):
    (tmp_path / "hits.txt").write_bytes(AS_SAVED[way].encode())
    assert_read(tmp_path / "hits.txt")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(size=st.integers(3000, 30000), way=st.sampled_from(list(AS_SAVED)))
def test_blocks_may_end_anywhere(tmp_path_factory, size, way):
    path = tmp_path_factory.mktemp("blocks") / "hits.txt"
    path.write_bytes(AS_SAVED[way].encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "_HEAD_BYTES", size)
        assert_read(path)


@pytest.mark.parametrize("separator", [",", " "])
def test_rows_of_the_wrong_width_are_counted_and_keep_their_place(tmp_path, caplog, separator):
    lines = CSV.replace(",", separator).splitlines()
    lines[5] = lines[5].split(separator, 3)[3]
    lines[9] += f"{separator}1{separator}2{separator}3"
    lines[-1] = lines[-1][:60]
    (tmp_path / "hits.txt").write_text("\n".join(lines))
    (hits,) = read_hits(tmp_path / "hits.txt", scene_of())
    assert sorted(set(range(300)) - set(hits.rows)) == [4, 8, 299]
    assert hits.unread.dropped == {"with the wrong number of cells": 3}
    np.testing.assert_allclose(hits.positions, POINTS[:, :2, hits.rows], atol=1e-4)
    assert "may be truncated" in caplog.text


def test_a_long_row_does_not_hide_a_short_one(tmp_path):
    lines = text(TABLE | {"deposit": np.ones(300)}).splitlines()
    lines[5], lines[9] = lines[5].partition(",")[2], "1," + lines[9]
    (tmp_path / "hits.csv").write_text("\n".join(lines))
    np.testing.assert_allclose(
        positions(tmp_path / "hits.csv"), np.delete(POINTS[:, :2], [4, 8], -1), atol=1e-4
    )


@pytest.mark.parametrize("cell", ["", "n/a", "NaN", "#DIV/0!", "about 3"])
def test_a_cell_with_no_number_is_a_missing_hit(tmp_path, cell):
    (tmp_path / "hits.csv").write_text(f"{HEADER}\n{cell},{BODY.partition(',')[2]}")
    expected = POINTS[:, :2].copy()
    expected[0, 0, 0] = np.nan
    np.testing.assert_allclose(positions(tmp_path / "hits.csv"), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "no rows"),
        (b"Dear reader,\nthese are not hits.\n", "no rows of numbers"),
        (CSV.encode("utf-16"), "not UTF-8 text"),
        (re.sub(r"(?m)^(-?\d[^,]*)", r"\1 mm", CSV).encode(), "mm', which is not a plain number"),
        (CSV.replace("z0", "x0").encode(), "two columns named 'x0'"),
        (with_decimal_commas(";").replace(";450;", ";1.450;").encode(), "'1.450' may or may not"),
        (b"1.5," * 2**20, "a line past the limit"),
        (CSV.encode() + b"7" * 2**23, "a line past the limit"),
        (gzip.compress(HEADER.encode() + b"\n" * 2**24, 1), "no rows"),
    ],
    ids=range(10),
)
def test_text_that_holds_no_hits(tmp_path, content, message):
    (tmp_path / "hits.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"hits.csv.*{message}"):
        positions(tmp_path / "hits.csv")


def test_a_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "hits.npy", np.array([TABLE], object))
    with pytest.raises(InputError, match="cannot be read"):
        positions(tmp_path / "hits.npy")


def test_raw_channels_are_refused(tmp_path):
    times = ak.Array([[1, 2], [], [3]])
    save_tree(tmp_path / "raw.root", {f"Module2_CH{strip}": times for strip in range(40)})
    with pytest.raises(InputError, match=r"no image can be made.*channel map"):
        positions(tmp_path / "raw.root")


def test_two_tables_need_a_choice(tmp_path):
    save_hdf5(
        tmp_path / "runs.h5", {"empty": records(wide(tracks(seed=1))), "lead": records(TABLE)}
    )
    with pytest.raises(InputError, match='table = "/empty"'):
        positions(tmp_path / "runs.h5")
    assert_read(tmp_path / "runs.h5", table="lead")


def test_several_files_are_one_run(tmp_path):
    (tmp_path / "a.csv").write_text(text(wide(POINTS[..., :100] / 10)))
    pl.DataFrame(long(POINTS[..., 100:])).write_parquet(tmp_path / "b.parquet")
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    assert_read(files)
    assert [row for batch in read_hits(files, scene_of()) for row in batch.rows] == [*range(300)]


def test_millions_of_blank_lines_are_not_parsed_one_by_one(tmp_path, monkeypatch):
    monkeypatch.delattr(text_module, "_parse")
    (tmp_path / "hits.gz").write_bytes(gzip.compress(CSV.encode() + b"\n,,\n#\n" * 2**20, 1))
    assert_read(tmp_path / "hits.gz")


def test_an_npz_is_not_believed(tmp_path, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 18)}
    )
    with zipfile.ZipFile(tmp_path / "hits.npz", "w") as archive:
        archive.writestr("hits.npy", header.getvalue() + bytes(1000))
    with pytest.raises(InputError, match=r"truncated.*claims the shape \(1000000000, 18\)"):
        positions(tmp_path / "hits.npz")
    monkeypatch.setattr(archives, "MAX_NPZ_BYTES", 10_000)
    np.savez_compressed(tmp_path / "hits.npz", **TABLE)
    with pytest.raises(InputError, match="past the limit"):
        positions(tmp_path / "hits.npz")


def test_files_with_no_rows_are_skipped(tmp_path):
    (tmp_path / "t0.csv").write_text(geant4_csv({name: v[:0] for name, v in TABLE.items()}))
    (tmp_path / "t1.csv").write_text(HEADER + "\n")
    (tmp_path / "t2.csv").touch()
    save_tree(tmp_path / "t3.root", {name: v[:0] for name, v in TABLE.items()})
    (tmp_path / "t4.csv").write_text(CSV)
    files = sorted(tmp_path.iterdir())
    assert_read(files)
    assert re.search("Skipped.*t0.csv.*t1.csv.*t2.csv.*t3.root", inspect(files).notes[0])
    with pytest.raises(InputError, match="no rows"):
        positions(files[:-1])


@pytest.mark.parametrize("second", ["plain.csv", "packed.csv.gz", "records.npy"])
def test_the_same_hits_twice_are_refused(tmp_path, second):
    for name in ("plain.csv", second):
        WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=f"plain.csv and .*{second} begin with the same hits"):
        positions([tmp_path / "plain.csv", tmp_path / second])
