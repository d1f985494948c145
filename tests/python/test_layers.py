"""The package's imports point downward and form no cycle, wherever in a module they stand."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "python/weft"

# The parts of the package, from the bottom up. Each may import those before it.
LAYERS = [
    "_core", "_errors", "_naming", "_shims", "config",
    "_runtime", "_types", "_language", "_arrays", "_interop", "_recording", "_geometry",
    "_torch_op", "_pickles", "types", "utils", "_overrides",
    "sparse", "optim", "autograd", "fem", "geometry", "render", "compat",
    "_shapes", "_builtins", "__init__", "_command", "__main__",
]  # fmt: skip


def module_name(package, path):
    return ".".join([package.name, *path.relative_to(package).with_suffix("").parts]).removesuffix(
        ".__init__"
    )


def imported_names(path, name):
    """The dotted name of all that a file imports, also inside functions and under TYPE_CHECKING."""
    package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            source = ".".join([*start, *filter(None, [node.module])])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def import_graph(package):
    """For each module, the modules of the package that it imports. Stubs import nothing at run time."""
    paths = {module_name(package, path): path for path in package.rglob("*.py")}
    graph = {name: set() for name in (*paths, *(module_name(package, p) for p in package.rglob("*.pyi")))}
    for name, path in paths.items():
        for target in imported_names(path, name):
            while target and target not in graph:
                target = target.rpartition(".")[0]
            if target:
                graph[name].add(target)
    return graph


def cycle_in(graph):
    """The modules on one cycle, or an empty set."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


def layer_of(module):
    return module.split(".")[1] if "." in module else "__init__"


def upward_imports(graph, layers):
    return [
        (module, target)
        for module, targets in graph.items()
        for target in targets
        if layers.index(layer_of(target)) > layers.index(layer_of(module))
    ]


def test_there_is_no_cycle():
    graph = import_graph(PACKAGE)
    assert "weft._arrays.elements" in graph["weft._arrays.array"]
    assert cycle_in(graph) == set()


def test_imports_point_downward():
    graph = import_graph(PACKAGE)
    assert set(map(layer_of, graph)) == set(LAYERS)
    assert upward_imports(graph, LAYERS) == []


def test_only_the_generated_builtins_are_imported_with_a_star():
    names = [
        name for path in PACKAGE.rglob("*.py") for name in imported_names(path, module_name(PACKAGE, path))
    ]
    assert [name for name in names if name.endswith("*")] == ["weft._builtins.*"]


def plant(folder, files):
    for name, text in {"__init__.py": "", "low/__init__.py": "", "high/__init__.py": "", **files}.items():
        (folder / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "tree" / name).write_text(text)
    return import_graph(folder / "tree")


@pytest.mark.parametrize(
    "way_back",
    [
        "import tree.low.a",
        "from tree.low import a",
        "from tree.low.a import *",
        "from . import a",
        "from ..low.a import thing",
        "def late():\n    from tree.low.a import thing",
        "if TYPE_CHECKING:\n    from tree.low.a import thing",
    ],
)
def test_a_planted_cycle_is_found(tmp_path, way_back):
    files = {"low/a.py": "from tree.low.b import thing", "low/b.py": "import os, tree.low.c", "low/c.py": ""}
    assert cycle_in(plant(tmp_path, files)) == set()
    graph = plant(tmp_path, files | {"low/c.py": way_back})
    assert cycle_in(graph) == {"tree.low.a", "tree.low.b", "tree.low.c"}


def test_a_planted_upward_import_is_found(tmp_path):
    files = {
        "low/a.py": "",
        "low/b.py": "from tree.high import d",
        "high/c.py": "import tree.low.a",
        "high/d.py": "",
    }
    graph = plant(tmp_path, files)
    assert cycle_in(graph) == set()
    assert upward_imports(graph, ["low", "high", "__init__"]) == [("tree.low.b", "tree.high.d")]
