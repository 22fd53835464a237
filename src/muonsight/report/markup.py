"""HTML that needs no network, built so that plain strings are always escaped."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_EMPTY_TAGS = {"img", "input", "link", "meta"}


class Html(str):
    """Text that is markup already."""


def tag(name: str, /, *children: str, **attributes: object) -> Html:
    """An element. "div.wide" gives it a class, and `data_at=` the attribute data-at."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    opening = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{opening}>" + ("" if name in _EMPTY_TAGS else f"{inner}</{name}>"))


def facts(pairs: Iterable[tuple[str, str]]) -> Html:
    """Names beside their values. A pair with an empty value is left out."""
    return tag(
        "dl", *(Html(tag("dt", name) + tag("dd", value)) for name, value in pairs if value != "")
    )


def section(title: str, *content: str) -> Html:
    return tag("section", tag("h2", title), *content, id=title.split()[0].lower())


def picture(figure: Figure, words: str) -> Html:
    """A figure as an image within the page, and `words` for a reader who cannot see it."""
    figure.savefig(file := io.BytesIO(), format="png", metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return tag("img", src=source, alt=words)


def json_script(data: object) -> Html:
    """Data for the page's scripts. With every "<" escaped, no name can end the element."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return tag("script", Html(text), type="application/json")


def document(title: str, body: Sequence[str]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", _assets("page.css")),
    )
    script = tag(
        "script", _assets("drawing.js", "camera.js", "space.js", "slices.js"), type="module"
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", *body, script), lang="en")


def save_page(page: str, path: Path) -> None:
    # A file's name may hold bytes that are not text.
    path.write_text(page, encoding="utf-8", errors="replace")


def _assets(*names: str) -> Html:
    folder = files("muonsight.report") / "assets"
    return Html("\n".join((folder / name).read_text(encoding="utf-8") for name in names))
