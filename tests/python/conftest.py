"""Every test that takes `device` runs on the CPU, and on the first GPU if there is one.

Without a GPU, each kernel that the CPU runs is also built for sm_90, if NVRTC is there.
WEFT_TESTS_BUILD_EVERY=3 keeps that to one test in three.
"""

import collections
import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
import textwrap
import zlib

import pytest

import weft as wp

CACHE = tempfile.TemporaryDirectory(prefix="weft-tests-")
MODULE_NUMBERS = itertools.count()  # a module keeps its options under its name
os.environ |= {"WEFT_CACHE_PATH": CACHE.name, "WEFT_VERIFY_IR": "1", "WEFT_QUIET": "1"}


@wp.kernel
def nothing():
    pass


def has_nvrtc():
    try:
        nothing.build(90)
    except RuntimeError as error:
        if "was not found" not in str(error):
            raise
        return False
    return True


HAS_GPU = wp.is_cuda_available()
if not HAS_GPU and os.environ.get("WEFT_TESTS_NEED_GPU"):
    pytest.exit("there is no GPU", returncode=1)
if not HAS_GPU and has_nvrtc():
    os.environ.setdefault("WEFT_ALSO_BUILD_FOR", "90")


@pytest.fixture(autouse=True)
def sample_builds_for_gpu(request, monkeypatch):
    if zlib.crc32(request.node.nodeid.encode()) % int(os.environ.get("WEFT_TESTS_BUILD_EVERY", "1")):
        monkeypatch.setenv("WEFT_ALSO_BUILD_FOR", "")


def pytest_terminal_summary(terminalreporter):
    """Counts the lines that tests have given to `record_property("tally", line)`."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    properties = [pair for report in reports for pair in getattr(report, "user_properties", ())]
    for line, count in sorted(
        collections.Counter(line for name, line in properties if name == "tally").items()
    ):
        terminalreporter.line(f"{count:6} {line}")


@pytest.fixture(params=["cpu", "cuda:0"] if HAS_GPU else ["cpu"])
def device(request):
    with wp.ScopedDevice(request.param) as chosen:
        yield chosen


@pytest.fixture
def real_device(device):
    """For sizes that would take too long on an emulated GPU."""
    if device.is_cuda and os.environ.get("WEFT_DOUBLE_EMULATES"):
        pytest.skip("too large to emulate")
    return device


@pytest.fixture(params=[1, 32, 100])
def lanes(request, device, monkeypatch):
    """The `block_dim` to launch with, which the CPU keeps too."""
    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    return request.param


@pytest.fixture
def cpu():
    with wp.ScopedDevice("cpu") as chosen:
        yield chosen


@pytest.fixture
def gpu():
    if not HAS_GPU:
        pytest.skip("needs a GPU")
    return wp.get_device("cuda:0")


@pytest.fixture
def load(tmp_path):
    """Imports text as a module whose first line is `import weft as wp`."""

    numbers = itertools.count()

    def load_text(text):
        path = tmp_path / f"made{next(numbers)}.py"
        path.write_text("import weft as wp\n" + textwrap.dedent(text).lstrip("\n"))
        spec = importlib.util.spec_from_file_location(f"loaded{next(MODULE_NUMBERS)}", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load_text


@pytest.fixture
def run_python(tmp_path):
    """Runs Python in a new process, and returns what it printed."""

    def run(*arguments, status=0, **variables):
        environment = os.environ | {"WEFT_ALSO_BUILD_FOR": ""} | {k: str(v) for k, v in variables.items()}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run
