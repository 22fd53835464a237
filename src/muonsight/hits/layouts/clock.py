"""When a run began and ended, if its table says."""

import re

import numpy as np

from muonsight.hits.formats.source import Source
from muonsight.hits.layouts.spelling import matching, split_unit

_TIME = re.compile(r"t|(event|unix|date)?time(stamp)?")
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNIX_TIMES = (1e9, 1e10)  # seconds since 1970, from 2001 on
_ROWS_JUDGED = 1000


def span(source: Source) -> tuple[float, float] | None:
    """The first and last row's time in seconds, by a column of rising times whose unit is plain."""
    for name in matching(source, _TIME):
        head = source.head([name], _ROWS_JUDGED)[name]
        unit = "s" if UNIX_TIMES[0] < head[0] < UNIX_TIMES[1] else split_unit(name)[1]
        if unit in _SECONDS_PER_UNIT and head[-1] > head[0] and np.mean(np.diff(head) < 0) < 0.01:
            last = np.fmax.reduce(
                [np.fmax.reduce(b[name], initial=0) for b in source.batches([name])]
            )
            return float(head[0]) * _SECONDS_PER_UNIT[unit], float(last) * _SECONDS_PER_UNIT[unit]
    return None
