"""The generated stubs and reference page say what the compiler has."""

import ast
import runpy
from pathlib import Path

import weft as wp

ROOT = Path(__file__).resolve().parents[2]


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "tools/describe_builtins.py"))["files"]().items():
        assert path.read_text() == text, f"{path.name} is out of date: run `make builtins`"


def test_each_stub_names_something():
    body = ast.parse((ROOT / "python/weft/_builtins.pyi").read_text()).body
    names = {node.name for node in body if isinstance(node, ast.FunctionDef)}
    names |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    assert {"tid", "sin", "mesh_query_ray", "vec3", "mat33d", "PI", "MeshQueryRay"} <= names
    assert [name for name in names if not hasattr(wp, name)] == []
