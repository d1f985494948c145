"""Source as people save it."""

import linecache
import runpy

import pytest
from support import results

import weft as wp

TEXT = '''import weft as wp
größe = 4.0
µ = 0.5
@wp.struct
class Stoff:
    µ: float
def make():
    @wp.kernel
    def fläche(out: wp.array[float]):
        """Über
at column 0"""
        register = größe * \\
  µ
# at column 0
        if register > 0.0:
            __global__ = Stoff(µ=register)
            out[0] = __global__.µ + wp.static(len("µ²"))
    return fläche
k = make()
'''

SAVED = {
    "plain": TEXT.encode(),
    "CRLF and a mark": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": TEXT.replace("\n", "\r").encode(),
    "tabs and a form feed": TEXT.replace("    ", "\t").replace("def make", "\f\ndef make").encode(),
    "latin-1": ("#!/usr/bin/python\n# -*- coding: latin-1 -*-\n" + TEXT).encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(device, tmp_path, form):
    path = tmp_path / 'my "kernels" ü%s.py'
    path.write_bytes(SAVED[form])
    assert results(runpy.run_path(str(path))["k"], 1) == [4]


def test_notebook_cells(device, monkeypatch):
    names = {"__name__": "notebook", "wp": wp}

    def run_cell(number, text):
        name = f"<cell {number}>"
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        exec(compile(text, name, "exec"), names)

    run_cell(1, "@wp.func\ndef f():\n    return 1.0")
    run_cell(2, "@wp.kernel\ndef k(out: wp.array[float]):\n    out[0] = f()")
    assert results(names["k"], 1) == [1]
    run_cell(1, "\n@wp.func\ndef f():\n    return 2.0")
    assert results(names["k"], 1) == [2]


def test_python_dash_c(run_python):
    program = (
        "# \f\u2028\n" + TEXT + "out = wp.zeros(1); wp.launch(k, 1, [out]); print(out.numpy()[0])\n"
        "try: exec('@wp.kernel\\ndef other(out: wp.array[float]): pass')\n"
        "except RuntimeError as error: print(error)"
    )
    for arguments in (["-c", program, "-c", "x"], ["-Bc" + program]):
        assert run_python(*arguments).startswith("4.0\nPython has kept no source for 'other'")


def test_a_file_that_has_changed_since_its_import(load, tmp_path):
    text = "def make():\n    @wp.kernel\n    def {}(): pass\n"
    made = load(text.format("first"))
    (tmp_path / "made0.py").write_text("import weft as wp\n" + text.format("another"))
    with pytest.raises(RuntimeError, match=r"made0.py:3: 'first' is not defined here"):
        made.make()


def test_nesting_past_the_limits(load):
    calls = "".join(f"@wp.func\ndef f{i}(): return f{i + 1}()\n" for i in range(120))
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:\d+:\d+: calls nest more than 100 deep"):
        load(calls + "@wp.kernel\ndef k(): f0()\n").k.build()
    with pytest.raises(wp.WarpCodegenError, match=r"made1.py:5:\d+: 'f' calls itself"):
        load("@wp.func\ndef f(): g()\n@wp.func\ndef g(): f()\n@wp.kernel\ndef k(): f()\n").k.build()


@pytest.mark.parametrize(
    "before",
    ["# it's m²", "'#'", '"\\""', "'''\n\"\"\" ' ²'''", '"""a""\\""""', "r'\\\\'", "'a\\\n#'", "''"],
)
def test_names_are_normalized_after_any_comment_or_string(load, cpu, before):
    separator = "\n" if before.startswith("#") else "; "
    made = load(f"""
@wp.kernel
def k(out: wp.array[float]):
    \u03bc = 1.0
    {before}{separator.replace(chr(10), chr(10) + "    ")}\u00b5 = 2.0  # the micro sign is the letter mu
    out[0] = \u03bc  # ''' \"\"\"
""")
    assert results(made.k, 1) == [2]


def test_a_body_is_read_from_the_text_that_defined_it(load, cpu):
    """Though it is parsed only when a kernel needs it, unless it has a `wp.static` to evaluate."""
    made = load("""
        N = 1.0
        @wp.func
        def \\
        late():
            return 10.0
        @wp.func
        def early():
            if True:
                pass
            return (
        wp.static(N))
        @wp.kernel
        def k(out: wp.array[float]): out[0] = late() + early()
        N = 2.0
    """)
    with open(made.__file__, "w"):
        linecache.checkcache()
    assert results(made.k, 1) == [11]
