"""How long a scan took and when, and how that is known."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from muonsight.hits.layouts.clock import UNIX_TIMES, span
from muonsight.hits.layouts.layout import Layout
from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.rig.performance import recorded_rate
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError


def check_hours(hours: float | None) -> None:
    if hours is not None and not 0 < hours < math.inf:
        raise InputError(f"hours must be above 0, not {hours}.")


def clocked(layouts: Iterable[Layout]) -> tuple[float | None, float | None]:
    """The hours by the hits' own times, and the first of those if they count from 1970."""
    spans = [span(layout.contents.source) for layout in layouts]
    if not all(spans):
        return None, None
    firsts, lasts = zip(*filter(None, spans), strict=True)
    is_dated = UNIX_TIMES[0] < min(firsts) < UNIX_TIMES[1]
    return (sum(lasts) - sum(firsts)) / SECONDS_PER_HOUR, min(firsts) if is_dated else None


def exposure_table(views: Views, given: float | None) -> dict[str, Any]:
    """Of a scan that has been read. The hours that were `given` overrule the hits' times."""
    timed, start = clocked(views.layouts)
    if hours := given or timed:
        hours_from = "given" if given else "hits"
    else:
        rate = recorded_rate(views.scene)
        hours, hours_from = views.tally.whole / rate if rate else None, "estimate"
    written = max((file.stat().st_mtime for file in views.files), default=None)
    moment = start or written
    return {
        "hours": hours and float(f"{hours:.4g}"),
        "hours_from": hours and hours_from,
        "date": moment and datetime.fromtimestamp(moment, UTC).date().isoformat(),
        "date_from": moment and ("hits" if start else "file"),
    }
