"""The code in the README and the docs: all Python parses, and whole programs run."""

import ast
import re
import runpy
import subprocess
from pathlib import Path

import pytest

import weft as wp

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(wp._core.__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def programs(language, mark):
    found = [(page, text) for page in PAGES for text in blocks(page, language) if mark in text]
    assert found
    return [pytest.param(page, text, id=page.stem) for page, text in found]


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    """The current folder. It has the page's files: the blocks whose first line is a comment with a name."""
    for text in blocks(page, "python"):
        if named := re.match(r"# (\w+\.py)\n", text):
            (tmp_path / named[1]).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_python_names_what_weft_has(page):
    nodes = [node for text in blocks(page, "python") for node in ast.walk(ast.parse(text))]
    names = {n.attr for n in nodes if isinstance(n, ast.Attribute) and getattr(n.value, "id", "") == "wp"}
    assert [name for name in names if not hasattr(wp, name)] == []


@pytest.mark.parametrize(("page", "text"), programs("python", "import weft as wp"))
def test_a_python_program_runs(folder, text):
    if "UsdRenderer" in text:
        pytest.importorskip("pxr")
    (folder / "program.py").write_text(text)
    runpy.run_path(str(folder / "program.py"), run_name="__main__")


@pytest.mark.skipif(not (BUILD / "libweft.so").exists(), reason="needs the build folder")
@pytest.mark.parametrize(("page", "text"), programs("c", "int main("))
def test_a_c_program_runs(folder, text):
    (folder / "program.c").write_text(text)
    library = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lweft"]
    subprocess.run(["cc", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "program.c", *library], check=True)
    subprocess.run(["./a.out"], check=True)
