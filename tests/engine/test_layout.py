"""The shape of the engine: few modules at the top, no import cycle, and imports at the top."""

import ast
import fnmatch
import importlib.util
import tomllib
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import pytest

ROOT = Path(__file__).parents[2]
ENGINE = ROOT / "engine/downselect"
# Each takes over a twentieth of a second to import, which a quick command would notice.
HEAVY = {
    "bs4",
    "distributed",
    "flax",
    "igraph",
    "jax",
    "jraph",
    "loky",
    "matplotlib",
    "networkx",
    "numba",
    "numpy",
    "optax",
    "pandas",
    "rich",
    "scipy",
}


class Import(NamedTuple):
    importer: str
    imported: str
    in_function: bool

    def __str__(self):
        return f"{self.importer} -> {self.imported}"


def imports_of(package):
    """The imports that can run. Those under `if TYPE_CHECKING:` never do."""
    files = {}
    for file in package.rglob("*.py"):
        name = ".".join(file.relative_to(package.parent).with_suffix("").parts)
        files[name.removesuffix(".__init__")] = file

    def walk(node, module, in_function):
        if isinstance(node, ast.Import):
            yield from (Import(module, alias.name, in_function) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = ".".join(files[module].parent.relative_to(package.parent).parts)
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
            for alias in node.names:
                member = f"{source}.{alias.name}"
                yield Import(module, member if member in files else source, in_function)
        only_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
        in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for child in node.orelse if only_types else ast.iter_child_nodes(node):
            yield from walk(child, module, in_function)

    trees = {module: ast.parse(file.read_bytes()) for module, file in files.items()}
    return {found for module, tree in trees.items() for found in walk(tree, module, False)}


def undeclared_imports():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    declared = [line for each in settings["contracts"] for line in each.get("ignored_imports", [])]
    return {
        found
        for found in imports_of(ENGINE)
        if not (found.in_function and any(fnmatch.fnmatch(str(found), d) for d in declared))
    }


def cycles(imports):
    graph = nx.DiGraph((found.importer, found.imported) for found in imports)
    return [sorted(group) for group in nx.strongly_connected_components(graph) if len(group) > 1]


def needlessly_late(imports):
    """The imports in functions that load no heavy library beyond what their module has loaded."""
    at_top = nx.DiGraph((each.importer, each.imported) for each in imports if not each.in_function)

    def heavy(module):
        loaded = {module} | (nx.descendants(at_top, module) if module in at_top else set())
        return {name for name in loaded if name.partition(".")[0] in HEAVY}

    late = [found for found in imports if found.in_function]
    return sorted(str(found) for found in late if heavy(found.imported) <= heavy(found.importer))


def test_there_are_at_most_ten_modules_at_the_top():
    assert 0 < len(list(ENGINE.glob("*.py"))) <= 10


def test_there_is_no_import_cycle():
    assert cycles(undeclared_imports()) == []


def test_an_import_in_a_function_keeps_a_heavy_library_out():
    assert needlessly_late(undeclared_imports()) == []


@pytest.fixture
def tangle(tmp_path):
    sources = {
        "a": "from tangle import b\ndef f():\n    import json, jax\n    from . import c",
        "b": "if TYPE_CHECKING:\n    import tangle.c\ndef f():\n    from tangle.a import f",
        "c": "import jax\nimport tangle.b\ndef f():\n    import jax",
        "d": "if TYPE_CHECKING:\n    import tangle.e",
        "e": "import tangle.d",
    }
    (tmp_path / "tangle").mkdir()
    for name, source in sources.items():
        (tmp_path / "tangle" / f"{name}.py").write_text(source)
    return imports_of(tmp_path / "tangle")


def test_a_tangled_package_is_caught(tangle):
    assert cycles(tangle) == [["tangle.a", "tangle.b", "tangle.c"]]
    assert needlessly_late(tangle) == [
        "tangle.a -> json",
        "tangle.b -> tangle.a",
        "tangle.c -> jax",
    ]
