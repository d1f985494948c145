"""The generated stubs and reference page say what the compiler has."""

import ast
from pathlib import Path

import typed_kernels

import weft as wp

ROOT = Path(__file__).resolve().parents[2]


def test_the_generated_files_are_current(run_python, tmp_path):
    run_python(ROOT / "tools/describe_builtins.py", tmp_path)
    for name in ("python/weft/_builtins.pyi", "docs/builtins-reference.md"):
        assert (ROOT / name).read_text() == (tmp_path / name).read_text(), f"{name}: run `make builtins`"


def test_each_stub_names_something():
    body = ast.parse((ROOT / "python/weft/_builtins.pyi").read_text()).body
    names = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    names |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    assert {"tid", "sin", "mesh_query_ray", "vec3", "mat33d", "PI", "MeshQueryRay"} <= names
    assert [name for name in names if not hasattr(wp, name)] == []


def test_what_the_type_checker_accepts_compiles():
    typed_kernels.typical.listing("lowered")


def test_completion_offers_builtins_and_only_what_exists():
    assert {"svd3", "vec3", "sparse", "launch"} <= set(dir(wp))
    assert all(hasattr(wp, name) for name in dir(wp))
