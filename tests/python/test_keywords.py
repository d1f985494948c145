"""The extension's tables of keywords, which `_core.pyi` has to match."""

import ast
import re
from pathlib import Path

import pytest

import weft as wp
from weft import _core

PYTHON = Path(__file__).resolve().parents[2] / "python"


def tables_in_c():
    """Each as a set of names."""
    text = "".join(path.read_text() for path in (PYTHON / "ext").glob("*.c"))
    tables = re.findall(r"const keyword table\[\] = \{(.*?)\{0\}", text, re.DOTALL)
    return {frozenset(re.findall(r'KEYWORD(?:_AS)?\("(\w+)"', table)) for table in tables}


def test_the_stub_has_the_keywords_of_the_tables():
    signatures, dicts = set(), set()
    for node in ast.walk(ast.parse((PYTHON / "weft/_core.pyi").read_text())):
        if isinstance(node, ast.FunctionDef) and node.args.kwonlyargs:
            signatures.add(frozenset(parameter.arg for parameter in node.args.kwonlyargs))
        elif isinstance(node, ast.ClassDef) and "TypedDict" in map(ast.unparse, node.bases):
            dicts.add(frozenset(item.target.id for item in node.body if isinstance(item, ast.AnnAssign)))
    tables = tables_in_c()
    assert frozenset({"a", "b", "c", "d", "alpha", "beta", "allow_tf32x3"}) in tables
    assert tables - dicts - signatures == set()
    assert signatures - tables == set()


def test_keywords_are_taken_in_any_order_and_checked(cpu):
    a, d = wp.array([[2.0]], dtype=float), wp.zeros((1, 1))
    wp.matmul(a, a, None, d)  # which also finds the wheels' BLAS, before the library first looks for one
    assert d.list() == [4]
    given = {"allow_tf32x3": False, "d": d, "beta": 0.0, "b": a, "c": None, "a": a}
    _core.matmul(alpha=3.0, **given)
    assert d.list() == [12]
    with pytest.raises(TypeError, match="matmul needs the keyword 'alpha'"):
        _core.matmul(**given)
    with pytest.raises(TypeError, match="matmul has no keyword 'gamma'"):
        _core.matmul(alpha=1.0, gamma=1.0, **given)
    with pytest.raises(TypeError, match="matmul takes only keywords"):
        _core.matmul(3.0, **given)
    with pytest.raises(TypeError, match="expected a dict for a matrix, but found tuple"):
        _core.bsr_sync_nnz(matrix=(1, 1))
    with pytest.raises(OverflowError, match="32 bits"):
        wp.sparse.bsr_zeros(2**32 + 1, 1, float)
