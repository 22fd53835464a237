import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import muonsight

PACKAGE = Path(muonsight.__file__).parent
STAGES = [
    "runtime",
    "physics",
    "geometry",
    "scene",
    "hits",
    "simulation",
    "tracking",
    "rig",
    "forward",
    "imaging",
    "objects",
    "screening",
    "identification",
    "report",
    "workflows",
    "papers",
    "cli",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_one_way():
    for rank, stage in enumerate(STAGES):
        for path in (PACKAGE / stage).rglob("*.py"):
            used = {name[1] for name in imports(path) if name[0] == "muonsight" and name[1:]}
            assert not used & set(STAGES[rank + 1 :]), path


def test_only_the_network_imports_torch():
    users = {
        path.parent.name
        for path in PACKAGE.rglob("*.py")
        if any(name[0] == "torch" for name in imports(path))
    }
    assert users == {"network"}


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(muonsight, name).__doc__ for name in muonsight.__all__)


def test_public_functions_list_their_parameters():
    for name in muonsight.__all__:
        if inspect.isfunction(function := getattr(muonsight, name)):
            section = inspect.getdoc(function).partition("Args:")[2].partition("\n\n")[0]
            listed = re.findall(r"^    \**(\w+): ", section, re.M)
            assert listed == list(inspect.signature(function).parameters), name


def test_the_command_line_starts_without_numpy():
    code = "import sys, muonsight.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
