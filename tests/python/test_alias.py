"""Programs that say `import warp`."""

import os
import pty
import subprocess
import sys
import textwrap
import zipfile

import pytest

WARP_PROGRAM = """
import sys
import warp as wp
from warp.types import vector
import beside

@wp.kernel
def k(out: wp.array[vector(2, int)]):
    out[0][1] = beside.ANSWER

out = wp.zeros(1, dtype=wp.vec2i)
wp.launch(k, 1, [out])
print(__name__, wp.__name__, sys.argv[1:], out.numpy()[0])
try:
    import warp.nothing
except ImportError as error:
    print(error)
sys.exit(3)
"""


def test_running_a_warp_program(run_python, tmp_path):
    folder = tmp_path / "my programs"
    folder.mkdir()
    (folder / "beside.py").write_text("ANSWER = 42")
    (folder / "main.py").write_text(WARP_PROGRAM)
    printed = run_python("-m", "weft", folder / "main.py", "--help", "a b", status=3)
    assert printed == "__main__ weft ['--help', 'a b'] [ 0 42]\nNo module named 'warp.nothing'\n"
    assert "no file" in run_python("-m", "weft", "absent.py", status=2)


@pytest.fixture
def run(run_python, tmp_path):
    """Runs Python beside an installed Warp that must never be imported."""
    (tmp_path / "installed/warp").mkdir(parents=True)
    (tmp_path / "installed/warp/__init__.py").write_text("print('the real Warp')")
    path = os.pathsep.join([*sys.path, str(tmp_path / "installed")][::-1])
    return lambda *arguments, **options: run_python(*arguments, PYTHONPATH=path, **options)


REPORT = "import sys, warp; print(warp.__name__, __name__, __spec__ and __spec__.name, *sys.argv[1:])"


def test_the_ways_to_name_a_program(run, tmp_path):
    (tmp_path / "tides").mkdir()
    (tmp_path / "tides/__init__.py").touch()
    (tmp_path / "tides/__main__.py").write_text(REPORT)
    with zipfile.ZipFile(tmp_path / "tides.zip", "w") as archive:
        archive.writestr("__main__.py", REPORT)
    assert run("-m", "weft", "-m", "tides", "-i") == "weft __main__ tides.__main__ -i\n"
    assert run("-m", "weft", "-mtides.__main__") == "weft __main__ tides.__main__\n"
    assert run("-m", "weft", "-c", REPORT, "x") == "weft __main__ None x\n"
    for packed in ("tides", "tides.zip"):
        assert run("-m", "weft", packed, "x") == "weft __main__ __main__ x\n"
    assert "no module 'ebb.flow'" in run("-m", "weft", "-m", "ebb.flow", status=2)
    assert "no file 'installed/__main__.py'" in run("-m", "weft", "installed", status=2)
    assert "usage" in run("-m", "weft", "-m", status=2)


def test_a_prompt_after_a_failure():
    command = [sys.executable, "-m", "weft", "-i", "-c", "import warp as wp; x = 6; 1 / 0"]
    done = subprocess.run(
        command, input="print(x * 7, wp.__name__)", capture_output=True, text=True, check=True
    )
    assert "42 weft" in done.stdout and "ZeroDivisionError" in done.stderr


def test_other_processes_keep_the_alias(run, tmp_path):
    (tmp_path / "main.py").write_text(
        textwrap.dedent("""
        import multiprocessing, subprocess, sys
        import warp as wp

        @wp.kernel
        def double(x: wp.array[int]):
            x[0] *= 2

        def work(kernel, device):
            x = wp.full(1, 4, device=device)
            wp.launch(kernel, 1, [x], device=device)
            return wp.__name__, int(x.numpy()[0])

        if __name__ == "__main__":
            for method in ("spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.apply(work, (double, wp.get_device("cpu"))), flush=True)
            line = "from warp.sparse import bsr_mv as f; print(f.__module__[:4])"
            subprocess.run([sys.executable, "-c", line])
        """)
    )
    assert run("-m", "weft", "main.py") == "weft 8\nweft 8\nweft\n"


def test_turning_it_on_in_a_script(run):
    assert (
        run("-c", "import weft; weft.compat.enable(); weft.compat.enable();" + REPORT)
        == "weft __main__ None\n"
    )
    assert "already been imported" in run("-c", "import warp, weft; weft.compat.enable()", status=1)


def test_what_a_library_finds(run):
    program = """
        import ctypes, importlib.metadata, importlib.util
        import warp as wp, warp.torch, weft
        from warp._src import context, types
        from warp._src.thirdparty.appdirs import user_cache_dir
        from warp.types import array, vector
        from warp.utils import ScopedTimer, array_scan

        assert wp.__version__ == wp.config.version == importlib.metadata.version("warp-lang") == "1.20.1"
        assert weft.__version__ != "1.20.1" and not hasattr(weft, "_src") and not hasattr(weft.types, "array")
        assert importlib.util.find_spec("warp.sim") is None
        assert importlib.util.find_spec("warp._src.build") is None
        assert importlib.util.find_spec("warp.optim.linear") and not hasattr(wp, "sim")
        assert (wp.context.Device, wp.torch.from_torch, array) == (weft.Device, weft.from_torch, weft.array)
        assert user_cache_dir("tides", "moon") == "/caches/tides"
        assert (types.type_length(wp.mat33), types.type_scalar_type(wp.vec2i)) == (3, wp.int32)

        wp.array(dtype=float)
        assert context.runtime is None
        wp.init()
        moved = wp.vec3()
        point = context.runtime.core.wp_builtin_transform_point_transformf_vec3f
        point(wp.transform((1, 2, 3), (0, 0, 1, 0)), wp.vec3(1, 1, 1), ctypes.byref(moved))
        print(moved)
    """
    assert run("-m", "weft", "-c", textwrap.dedent(program), XDG_CACHE_HOME="/caches") == "[0.0, 1.0, 4.0]\n"


def test_slow_builds_show_on_a_terminal_alone(tmp_path):
    (tmp_path / "slow-cc").write_text('#!/bin/sh\ntest -e slept || sleep 2.1; touch slept; exec cc "$@"')
    (tmp_path / "slow-cc").chmod(0o755)
    kernels = (
        f"@wp.kernel\ndef {name}():\n    print({name!r})\n{name}.build()\n" for name in ("first", "second")
    )
    (tmp_path / "main.py").write_text("import weft as wp\n" + "".join(kernels))
    printed = []
    for number, (reader, writer) in enumerate([pty.openpty(), os.pipe()]):
        variables = {"WEFT_CC": str(tmp_path / "slow-cc"), "WEFT_CACHE_PATH": str(tmp_path / str(number))}
        environment = os.environ | variables | {"WEFT_QUIET": "0"}
        (tmp_path / "slept").unlink(missing_ok=True)
        subprocess.run([sys.executable, "main.py"], cwd=tmp_path, env=environment, stderr=writer, check=True)
        os.write(writer, b".")
        printed.append(os.read(reader, 4096).decode())
        os.close(reader)
        os.close(writer)
    assert "building kernel 2, second" in printed[0] and "first" not in printed[0]
    assert "building" not in printed[1]
