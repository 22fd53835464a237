"""Taking column names apart: their unit, their axis, and their plane."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase

from muonsight.hits.formats.source import Source
from muonsight.hits.remarks import listed
from muonsight.runtime.errors import InputError, suggestion
from muonsight.scene.detector import MIN_PLANES

Place = tuple[int, ...]  # what sorts one plane's column among the others'
Family = dict[str, dict[Place, str]]  # columns by axis, then by plane

_UNIT = re.compile(
    r"[\s_/\[(]+(?:in )?(um|mm|cm|m|[kmg]ev|[num]?s|m?rad|deg)(?:[/_]?c)?[\])]?$", re.IGNORECASE
)
_NEW_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_ABOVE, _BELOW = "top|upper|up|above|in", "bottom|bot|lower|low|down|below|out"
_FIRST, _LAST = "incoming|entry|before|initial|start|i", "outgoing|exit|after|final|end|f"
# What tells one plane's columns from the next: a number, or a word for the side.
_COUNTER = re.compile(rf"(\d+)|(?<![a-z])(?:({_ABOVE})|({_BELOW}))(?![a-z])")
_END = re.compile(rf"(?<![a-z])(?:{_FIRST}|({_LAST}))(?![a-z])")
_LETTER = re.compile(r"(?<![a-z])[a-w](?![a-z])")


@lru_cache(maxsize=4096)  # each name is asked about many times, in each of a run's files
def split_unit(name: str) -> tuple[str, str | None]:
    """A name in plain lower case, and the unit that it ends in: `X 0 [cm]` gives `x_0`, `cm`."""
    text = unicodedata.normalize("NFKC", name).replace("μ", "u").replace("Μ", "u").strip()
    unit = _UNIT.search(text)
    text = text[: unit.start()] if unit else text
    return _NEW_WORD.sub("_", text).lower().strip("_"), unit[1].lower() if unit else None


def letters_of(name: str) -> str:
    """A name without its unit, case or punctuation."""
    return split_unit(name)[0].replace("_", "")


def matching(source: Source, pattern: re.Pattern[str]) -> list[str]:
    return [name for name in source.names if pattern.fullmatch(letters_of(name))]


def column(source: Source, name: str, key: str) -> str:
    """The column that the scene names under `key`, in any letter case."""
    found = [n for n in source.names if n == name]
    found = found or [n for n in source.names if letters_of(n) == letters_of(name)]
    if not found:
        hint = suggestion(name, source.names) or f" It has {listed(source.names)}."
        raise InputError(
            f"{source.label} has no column {name!r}, which `{key}` under [hits] asks for.{hint}"
        )
    return found[0]


def split_place(plain: str) -> tuple[str, Place]:
    """A plain name with # where it tells its plane, and that plane's place."""
    if found := _COUNTER.findall(plain):
        return _COUNTER.sub("#", plain), tuple(int(n or bool(low)) for n, _, low in found)
    return _END.sub("#", plain), tuple(int(bool(last)) for last in _END.findall(plain))


def families_of(names: Sequence[str]) -> dict[str, Family]:
    """Columns grouped by what is left of a name with @ for its axis and # for its plane."""
    numbered: dict[str, Family] = defaultdict(lambda: defaultdict(dict))
    lettered: dict[str, Family] = defaultdict(lambda: defaultdict(dict))
    for name in names:
        plain = split_unit(name)[0]
        for axis in re.finditer("[xyz]", plain):
            rest = f"{plain[: axis.start()]}@{plain[axis.end() :]}"
            stem, place = split_place(rest)
            numbered[stem][axis[0]].setdefault(place, name)
            for letter in _LETTER.finditer(rest):
                stem = f"{rest[: letter.start()]}#{rest[letter.end() :]}"
                lettered[stem][axis[0]].setdefault((ascii_lowercase.index(letter[0]),), name)
    runs = {stem: run for stem, family in lettered.items() if (run := _from_a_on(family))}
    return numbered | runs


def _from_a_on(family: Family) -> Family | None:
    """Letters count planes only as a, b, c, d and so on: px and tx are no planes."""
    used = {letter for columns in family.values() for (letter,) in columns}
    count = min(set(range(len(used) + 1)) - used)
    run = {a: {p: n for p, n in columns.items() if p < (count,)} for a, columns in family.items()}
    return defaultdict(dict, run) if count >= MIN_PLANES else None


def bare(stem: str) -> str:
    return re.sub("[_#]", "", stem)
