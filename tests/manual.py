"""Running the examples on a page of the manual.

    python tests/manual.py PAGE...

rewrites what the pages show of their results: each block after `<!-- printed -->`, and each picture
whose title names the file that an example wrote, as in `![...](drum.png "results/image.png")`.
"""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from muonsight.cli import main

_BLOCK = re.compile(r"^(<!-- printed -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)
_PICTURE = re.compile(r'\]\((\S+\.png) "([^"]+)"\)')
_DATA = re.compile(r"\]\((\S+\.csv\.gz)\)")


def has_examples(page):
    return any(kind in ("python", "sh") for _, kind, _ in _BLOCK.findall(page.read_text("utf-8")))


def run(page):
    """In the current folder. Returns the page's text with what its examples printed."""
    text, names, printed = page.read_text("utf-8"), {}, io.StringIO()
    for name in _DATA.findall(text):
        shutil.copy(page.parent / name, ".")

    def run_block(block):
        nonlocal printed
        mark, kind, code = block.groups()
        if mark:
            return f"{mark}```{kind}\n{printed.getvalue()}```"
        if kind == "toml" and (name := re.match(r"# (\S+\.toml)", code)):
            Path(name[1]).write_text(code, "utf-8")
        with contextlib.redirect_stdout(printed := io.StringIO()):
            if kind == "python":
                exec(compile(code, page.name, "exec"), names)
            for line in code.replace("\\\n", " ").splitlines() if kind == "sh" else ():
                _run_line(line)
        return block[0]

    return _BLOCK.sub(run_block, text)


def _run_line(line):
    words, stated = shlex.split(line, comments=True), re.search(r"# exits with (\d)", line)
    if words[:1] == ["muonsight"]:
        assert main(words[1:]) == (int(stated[1]) if stated else 0), line
    else:
        subprocess.run(line, shell=True, check=True)


def pictures(page):
    """Each one beside the page, and the file in the current folder that it is a copy of."""
    found = _PICTURE.findall(page.read_text("utf-8"))
    return {page.parent / shown: Path(made) for shown, made in found}


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(run(page), "utf-8")
            for shown, made in pictures(page).items():
                shutil.copy(made, shown)
