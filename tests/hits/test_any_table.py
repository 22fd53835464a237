"""Fuzzing the recognition: any table gives the hits that were put into it, or one InputError."""

from contextlib import suppress

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st
from straight_tracks import ENDS, PLANES, directed, long, scene_of, text, tracks, wide

from muonsight import InputError, read_hits
from muonsight.hits.layouts.starting_scene import starting_scene
from muonsight.hits.table import Hits

MUONS = 60
FOUR = [400.0, 250.0, -250.0, -400.0]
PATTERNS = [
    "{axis}{plane}", "{AXIS}_{plane}", "det{plane}{AXIS}", "pos{AXIS}{plane}", "{axis}[{plane}]",
    "hit.{axis}.{plane}", "Layer {plane} {axis}",
]  # fmt: skip
RENAMED = {
    "event": ["event", "EventID", "evt", "Event ID", "fEvent", "trigger_number"],
    "plane": ["plane", "Layer", "detID", "copyNo"],
}
STRANGERS = [
    "", "index", "time", "E", "Edep", "P", "T", "weight", "pdg", "theta", "phi", "chi2", "nHits",
    "poca_x", "poca_y", "poca_z", "px", "py", "pz", "dx", "dy", "size_x", "size_y", "run", "max",
    "xerr0", "yerr0", "Unnamed: 0", "température", "x", "a", "u", "v",
]  # fmt: skip
FILLINGS = {
    "count": lambda rng, rows: np.arange(rows),
    "constant": lambda rng, rows: np.full(rows, 7),
    "noise": lambda rng, rows: rng.normal(0, 100, rows),
    "empty": lambda rng, rows: np.full(rows, np.nan),
    "endless": lambda rng, rows: np.full(rows, np.inf),
    "pressure": lambda rng, rows: rng.normal(1013, 3, rows),
}
QUICK = settings(max_examples=250, derandomize=True, deadline=None)


@st.composite
def tables(draw):
    """A table of known hits among strangers, with the scene that it is for."""
    planes = draw(st.sampled_from([PLANES, FOUR, ENDS]))
    points, slopes = directed(MUONS, 0.01) if planes == ENDS else (tracks(MUONS, planes), None)
    unit, mm = draw(st.sampled_from([("mm", 1), ("cm", 10), ("m", 1000), ("um", 0.001)]))
    ending = draw(st.sampled_from(["", f" [{unit}]", f"_{unit}"]))
    if draw(st.booleans()):
        pattern, first = draw(st.sampled_from(PATTERNS)), draw(st.integers(0, 1))
        table = wide(points / mm, pattern + ending, first, draw(st.sampled_from(["xy", "xyz"])))
        if slopes is not None:
            table |= wide(slopes, "slope_{axis}{plane}", first, "xy")
    else:
        table = long(points / mm)
        table.pop(draw(st.sampled_from(["", "plane", "z"])), None)
        names = {n: draw(st.sampled_from(RENAMED.get(n, [n + ending]))) for n in table}
        table = {names[name]: values for name, values in table.items()}
        if slopes is not None:
            table |= {"tx": slopes[:, 0].T.ravel(), "ty": slopes[:, 1].T.ravel()}
    rng, rows = np.random.default_rng(0), len(next(iter(table.values())))
    taken = {name.removesuffix(ending) for name in table}
    for name in draw(st.lists(st.sampled_from(STRANGERS), max_size=6, unique=True)):
        if name not in taken:
            table[name] = FILLINGS[draw(st.sampled_from(list(FILLINGS)))](rng, rows)
    return {name: table[name] for name in draw(st.permutations(list(table)))}, planes, points


def read_or_refused(hits, planes):
    """The hits, or None after a refusal. `inspect`'s first look may only refuse in the same way."""
    with suppress(InputError):
        starting_scene(hits, {}, "the scene")
    try:
        return Hits.join(list(read_hits(hits, scene_of(planes))))
    except InputError as refusal:
        message = str(refusal)
    assert len(message) < 2000
    assert "corrupt" not in message  # which would hide a fault of ours
    note(message)
    return None


def saved(folder, content):
    (path := folder.getbasetemp() / "fuzzed.txt").write_text(content, encoding="utf-8")
    return path


@QUICK
@given(made=tables(), separator=st.sampled_from([None, ",", ";", "\t"]))
def test_known_hits_among_strangers(tmp_path_factory, made, separator):
    table, planes, points = made
    hits = saved(tmp_path_factory, text(table, separator)) if separator else table
    found = read_or_refused(hits, planes)
    if found is None:
        assert {"P", "run", "px"} & set(table)  # which may make a table ambiguous
    else:
        np.testing.assert_allclose(found.positions, points[:, :2], atol=1e-3)


@QUICK
@given(made=tables(), data=st.data())
def test_a_table_that_has_lost_columns_or_its_header(tmp_path_factory, made, data):
    table, planes, points = made
    lost = data.draw(st.lists(st.sampled_from(list(table)), max_size=2))
    kept = {name: values for name, values in table.items() if name not in lost}
    content = text(kept, header=data.draw(st.booleans()))
    found = read_or_refused(saved(tmp_path_factory, content), planes)
    if found is not None and "x" not in table:
        # Nothing in a table without names says which of its two level axes is x.
        assert any(
            np.allclose(found.positions, points[:, axes], atol=1e-3) for axes in ([0, 1], [1, 0])
        )


WORDS = st.sampled_from(
    [*"xyzXYZ0123abcdp_ []()", "event", "plane", "in", "out", "top", "dir", "theta", "phi", "mm"]
)
CELLS = st.sampled_from(["0", "1", "2", "-1", "3.5", "-999", "1e308", "nan", "inf", "", "a", "1,5"])


@QUICK
@given(
    names=st.lists(st.lists(WORDS, max_size=3).map("".join), max_size=8),
    known=st.sampled_from([[], [*wide(tracks(1, FOUR))], [*long(tracks(1))], [*"xyzuvw", "event"]]),
    planes=st.sampled_from([FOUR, ENDS]),
    data=st.data(),
)
def test_nonsense_never_crashes(tmp_path_factory, names, known, planes, data):
    row = st.lists(CELLS, min_size=len(names + known), max_size=len(names + known))
    lines = [names + known, *data.draw(st.lists(row, max_size=6))]
    found = read_or_refused(saved(tmp_path_factory, "\n".join(map(";".join, lines))), planes)
    assert found is None or found.positions.shape[:2] == (len(planes), 2)
