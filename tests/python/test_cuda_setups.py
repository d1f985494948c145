"""Machines whose driver, GPU and NVRTC do not all suit each other. They are the driver's double."""

import shutil
import sys

import pytest
from programs import BUILD, needs_build_folder, run

pytestmark = needs_build_folder
DOUBLE = BUILD / "tests" / "double"

# NVRTC's double is one library, so a copy of it has its version from the name of the builtins beside it.
REPORT = """
import weft as wp
print("default", wp.get_device(), "nvrtc", wp._core.compiler_version(), end=" ")
print("loops", wp.is_conditional_graph_supported())

@wp.kernel
def nothing():
    pass

for device in wp.get_cuda_devices():
    try:
        wp.launch(nothing, 1, device=device)
        print(device, "ran")
    except RuntimeError as error:
        print(device, error)
"""


@pytest.fixture
def report(tmp_path):
    def report_on(nvrtc_versions, driver=13000, archs="90"):
        folders = []
        for version in nvrtc_versions:
            folders.append(tmp_path / version)
            folders[-1].mkdir()
            shutil.copy(DOUBLE / "libnvrtc.so.13", folders[-1] / f"libnvrtc.so.{version[:2]}")
            (folders[-1] / f"libnvrtc-builtins.so.{version}").touch()
        shutil.copy(DOUBLE / "libcuda.so.1", tmp_path)
        (tmp_path / "report.py").write_text(REPORT)
        return run(
            sys.executable,
            tmp_path / "report.py",
            LD_LIBRARY_PATH=":".join(map(str, [*folders, tmp_path])),
            WEFT_NVRTC="" if folders else "/nowhere",
            WEFT_CACHE_PATH=tmp_path / "cache",
            WEFT_DOUBLE_VERSION=driver,
            WEFT_DOUBLE_ARCH=archs,
        )

    return report_on


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("driver", "archs", "chosen"), [(13000, "90", 13000), (12080, "90", 12090), (13000, "70", 12090)]
)
def test_nvrtc_is_the_newest_that_suits_driver_and_gpu(report, order, driver, archs, chosen):
    assert f"default cuda:0 nvrtc {chosen} loops True" in report(["13.0", "12.9"][::order], driver, archs)


def test_conditionals_need_a_new_enough_nvrtc(report):
    assert "nvrtc 12010 loops False" in report(["12.1"], 12080)


@pytest.mark.parametrize(("driver", "extra"), [(13000, "cu13"), (12080, "cu12")])
def test_without_nvrtc_the_default_is_the_cpu(report, driver, extra):
    said = report([], driver)
    assert "default cpu" in said
    assert "the default device is the CPU" in said and f"pip install 'weft-lang[{extra}]'" in said


@pytest.mark.parametrize(("archs", "default"), [("61", "cpu"), ("61,90", "cuda:1")])
def test_a_gpu_that_is_too_old_is_named_and_passed_over(report, archs, default):
    said = report(["13.0"], archs=archs)
    assert f"default {default}" in said
    assert "cuda:0 a GPU of sm_61 is too old: Weft needs sm_70" in said
