"""The `weft` command, bundles, and an installed library, as a C programmer uses them."""

import os
import shutil
import struct
import subprocess

import pytest
from programs import BARE, BUILD, ROOT, needs_build_folder, run, weft

import weft as wp

pytestmark = needs_build_folder
BARE_WITHOUT_GPU = BARE | {"CUDA_VISIBLE_DEVICES": ""}  # which a bundle for the CPU would warn of

KERNELS = """
import weft as wp
from shared import POWER

@wp.kernel
def raise_all(x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] = wp.pow(x[wp.tid()], POWER)
"""

# It is C and C++. Its variables would clash with inner names of the library, if those were exported.
PROGRAM = """
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

int arena_alloc, file_read;

static weft_status run(const char *path, const char *alias) {
    weft_module *module;
    weft_launch_desc launch;
    weft_array_desc desc;
    weft_array *x, *y;
    weft_tape *tape;
    float value = 2, slope;
    memset(&launch, 0, sizeof launch);
    memset(&desc, 0, sizeof desc);
    WEFT_TRY(weft_bundle_load(path, &module));
    WEFT_TRY(weft_module_kernel(module, "raise_all", &launch.kernel));
    weft_module_release(module);
    WEFT_TRY(weft_device_get(alias, &desc.device));
    desc.type = weft_type_named("float32"), desc.shape[0] = 1, desc.requires_grad = true;
    WEFT_TRY(weft_array_create(&desc, &x));
    WEFT_TRY(weft_array_create(&desc, &y));
    WEFT_TRY(weft_array_fill(x, &value));
    weft_arg args[] = {weft_arg_array(x), weft_arg_array(y)};
    launch.device = desc.device, launch.dim[0] = 1, launch.args = args, launch.arg_count = 2;
    WEFT_TRY(weft_tape_create(&tape));
    WEFT_TRY(weft_tape_begin(tape));
    WEFT_TRY(weft_launch(&launch));
    WEFT_TRY(weft_tape_end(tape));
    WEFT_TRY(weft_tape_backward(tape, y));
    WEFT_TRY(weft_array_read(y, &value, sizeof value));
    WEFT_TRY(weft_array_read(weft_array_grad(x), &slope, sizeof slope));
    printf("%.4g %.4g, %d built", value, slope, (int)weft_get_statistics().kernels_compiled);
    return WEFT_OK;
}

int main(int count, char **words) {
    if (count == 3 && run(words[1], words[2]) != WEFT_OK) printf("%s", weft_last_error());
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the installed library, a kernel file, its bundle, and the program."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "kernels.py").write_text(KERNELS)
    (folder / "shared.py").write_text("POWER = 3.0")
    for name in ("main.c", "main.cpp"):
        (folder / name).write_text(PROGRAM)
    run("cmake", "--install", BUILD, "--prefix", folder / "usr")
    archs = [f"--arch {device.arch}" for device in wp.get_cuda_devices()[:1]]
    run(
        folder / "usr/bin/weft", "build", "kernels.py", "-o", "k.bundle", *" ".join(archs).split(), cwd=folder
    )
    (static,) = folder.glob("usr/*/libweft.a")
    run("cc", "main.c", "-Iusr/include", static, "-lm", "-lpthread", "-ldl", "-o", "main", cwd=folder)
    return folder


def test_a_bundle_runs_with_no_compiler_and_no_source(site, device, tmp_path):
    assert run(site / "main", site / "k.bundle", device, cwd=tmp_path, **BARE) == "8 12, 0 built"


def test_a_bundle_needs_no_avx512_wherever_it_is_built(site, tmp_path):
    def bundle(name, has_avx512):
        cache = tmp_path / name
        weft(
            "build",
            site / "kernels.py",
            "-o",
            tmp_path / "first",
            WEFT_CACHE_PATH=cache,
            WEFT_CPU_AVX512=has_avx512,
        )
        weft(
            "build",
            site / "kernels.py",
            "-o",
            cache / "bundle",
            "--with-cache",
            cache,
            WEFT_CACHE_PATH=cache,
            WEFT_CPU_AVX512=has_avx512,
        )
        return (cache / "bundle").read_bytes()

    assert bundle("wide", 1) == bundle("narrow", 0)


def test_only_the_public_names_are_exported(site):
    for pattern, option in (("libweft.so", "--dynamic"), ("libweft.a", "--extern-only")):
        listing = run("nm", option, "--defined-only", *site.glob(f"usr/*/{pattern}"))
        names = [line.split()[2] for line in listing.splitlines() if len(line.split()) == 3]
        assert "weft_launch" in names
        assert [name for name in names if not name.startswith("weft_")] == []


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
@pytest.mark.parametrize(("compiler", "source"), [("cc", "main.c"), ("c++", "main.cpp")])
def test_pkg_config(site, tmp_path, compiler, source):
    (folder,) = site.glob("usr/*/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "weft", PKG_CONFIG_PATH=folder).split()
    run(
        compiler,
        "-Wall",
        "-Werror",
        site / source,
        *flags,
        f"-Wl,-rpath,{folder.parent}",
        "-o",
        tmp_path / "main",
    )
    assert run(tmp_path / "main", site / "k.bundle", "cpu") == "8 12, 0 built"


def test_the_cmake_package(site, tmp_path):
    lines = ["cmake_minimum_required(VERSION 3.18)", "project(user C CXX)", "find_package(weft 0.1 REQUIRED)"]
    programs = [(suffix, library) for suffix in ("c", "cpp") for library in ("weft", "static")]
    for suffix, library in programs:
        lines.append(f'add_executable({suffix}_{library} "{site}/main.{suffix}")')
        lines.append(f"target_link_libraries({suffix}_{library} weft::{library})")
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    run("cmake", ".", f"-DCMAKE_PREFIX_PATH={site}/usr", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    for suffix, library in programs:
        assert run(tmp_path / f"{suffix}_{library}", site / "k.bundle", "cpu") == "8 12, 0 built"


def test_a_cpp_project_trains_from_an_embedded_bundle(site, device, tmp_path):
    source = shutil.copytree(ROOT / "examples/embedded", tmp_path / "a project")
    flight = source / "flight.py"
    flight.write_text(flight.read_text().replace("-9.81", "GRAVITY") + "\nfrom earth import GRAVITY\n")
    (source / "earth.py").write_text("GRAVITY = -9.81")
    archs = f"-DCUDA_ARCHS={device.arch or ''}"
    run("cmake", source, f"-DCMAKE_PREFIX_PATH={site}/usr", archs, cwd=tmp_path)

    def losses():
        run("cmake", "--build", tmp_path, CUDA_VISIBLE_DEVICES="")
        lines = run(tmp_path / "aim", device, **BARE).splitlines()
        return [float(line.split()[-1]) for line in lines]

    on_earth = losses()
    assert on_earth[-1] < 1e-4 * on_earth[0]
    (source / "earth.py").write_text("GRAVITY = -1.62")
    assert losses()[0] < on_earth[0] / 2


def test_as_a_subproject_it_leaves_the_parents_settings_alone(tmp_path):
    run("cmake", ROOT / "examples/embedded", f"-DWEFT_SOURCE={ROOT}", "-G", "Unix Makefiles", cwd=tmp_path)
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
    flags = (tmp_path / "CMakeFiles/aim.dir/flags.make").read_text()
    assert f"{ROOT}/include" in flags
    assert [flag for flag in ("-O2", "-Wall", "-fPIC", "NDEBUG", "visibility") if flag in flags] == []
    assert not [*tmp_path.rglob("CTestTestfile.cmake"), *tmp_path.glob("compile_commands.json")]
    run("cmake", "--install", tmp_path, "--prefix", tmp_path / "usr")
    assert not (tmp_path / "usr").exists()


def version_1(*records):
    """A bundle, written from the description of the format."""
    data = b"WEFTBNDL" + struct.pack("<Q", 1)
    for kind, name, contents in records:
        data += struct.pack("<IIQ", kind, len(name), len(contents)) + name.encode() + contents.encode()
    checksum = 0xCBF29CE484222325
    for byte in data:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return data + struct.pack("<Q", checksum)


SOURCES = [(1, "a/kernels.py", KERNELS), (1, "a/shared.py", "POWER = 2.0"), (2, "0.1.0", "another build")]
CPUS = [(3, name, "") for name in ("x86_64", "x86_64+avx2", "aarch64")]


def test_a_bundle_of_another_build_is_built_again(site, tmp_path):
    (tmp_path / "old").write_bytes(version_1(*SOURCES, *CPUS, (4, "", "its code"), (99, "", "unknown")))
    assert run(site / "main", tmp_path / "old", "cpu", WEFT_CACHE_PATH=tmp_path) == "4 4, 2 built"
    assert "there is no compiler here" in run(site / "main", tmp_path / "old", "cpu", **BARE)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda b: b"", "not a bundle"),
        (lambda b: KERNELS.encode(), "not a bundle"),
        (lambda b: b[:12], "cut short"),
        (lambda b: b[:-1], "checksum"),
        (lambda b: b[:999] + bytes([b[999] ^ 4]) + b[1000:], "checksum"),
        (lambda b: b[:8] + b"\2" + b[9:], "format version 2"),
        (lambda b: version_1(*CPUS), "lacks its source"),
    ],
)
def test_a_bundle_is_refused_with_the_reason(site, tmp_path, change, reason):
    (tmp_path / "bad").write_bytes(change((site / "k.bundle").read_bytes()))
    assert reason in run(site / "main", tmp_path / "bad", "cpu")


def test_a_bundle_takes_in_the_cache_of_a_run(site, tmp_path):
    generic = KERNELS.replace("wp.array[float]", "wp.array[Any]").replace(
        "from", "from typing import Any\nfrom"
    )
    (tmp_path / "kernels.py").write_text(generic)
    shutil.copy(site / "shared.py", tmp_path)
    (tmp_path / "plain").write_bytes(
        version_1((1, "a/kernels.py", generic), (1, "a/shared.py", "POWER = 3.0"), SOURCES[2], *CPUS)
    )
    assert "is generic" in weft("build", "kernels.py", "-o", "k", cwd=tmp_path, status=1)
    assert run(site / "main", "plain", "cpu", cwd=tmp_path, WEFT_CACHE_PATH="used") == "8 12, 2 built"
    weft("build", "kernels.py", "-o", "k", "--with-cache", "used", cwd=tmp_path)
    assert run(site / "main", tmp_path / "k", "cpu", **BARE_WITHOUT_GPU) == "8 12, 0 built"


def test_relative_imports_climb_and_may_go_in_a_circle(site, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / "top" / folder).mkdir(parents=True)
        (tmp_path / "top" / folder / "m.py").write_text(
            "from ...shared import POWER\nfrom ..a.m import x\nfrom ..b.m import y\n"
        )
    shutil.copy(site / "shared.py", tmp_path)
    (tmp_path / "kernels.py").write_text(KERNELS.replace("from shared", "from top.a.m"))
    run("timeout", "60", BUILD / "bin" / "weft", "build", "kernels.py", "-o", "k", cwd=tmp_path)
    assert run(site / "main", tmp_path / "k", "cpu", **BARE_WITHOUT_GPU) == "8 12, 0 built"


def test_check_reports_each_kernel_with_its_line(tmp_path):
    text = "import weft as wp\n" + "@wp.kernel\ndef {}(a: wp.array[{}]):\n    a[0] = {}\n" * 3
    (tmp_path / "k.py").write_text(text.format("a", "int", "oops", "b", "int", 1, "c", "nothing", 1))
    said = weft("check", "k.py", cwd=tmp_path, status=1)
    assert ["k.py:4" in said, "k.py:9" in said, "2 of 3" in said] == [True] * 3, said


def test_check_and_emit(site):
    assert weft("check", "kernels.py", "--adjoint", cwd=site, **BARE) == ""
    assert "__global__" in weft("emit", "kernels.py", "raise_all", "--as", "cuda", cwd=site, **BARE)
    assert "atomic_add" not in weft("emit", "kernels.py", "--as", "ir", cwd=site)
    assert "atomic_add" in weft("emit", "kernels.py", "--as", "ir", "--adjoint", cwd=site)
    assert " = index " in weft("emit", "kernels.py", "--after", "inline", cwd=site)


def test_info_says_what_is_missing(run_python):
    assert "C compiler: missing" in weft("info", **BARE)
    assert "C compiler: /" in run_python("-c", "from weft._command import main; exit(main())", "info")


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("", 2, "usage"),
        ("--help", 0, "usage"),
        ("dance", 2, "no command 'dance'"),
        ("check", 2, "needs a kernel file"),
        ("check kernels.py --arch 90", 2, "does not take '--arch'"),
        ("check none.py", 1, "cannot read 'none.py'"),
        ("check shared.py", 1, "no @wp.kernel"),
        ("emit kernels.py other", 1, "defines no 'other'"),
        ("emit kernels.py --as", 2, "a value after --as"),
        ("build kernels.py -o k --arch x", 2, "such as 90"),
        ("build kernels.py -o ./kernels.py", 1, "would replace"),
        ("build kernels.py -o k --cpu vax", 1, "of this machine's family"),
        ("build kernels.py -o k --library books", 1, "fem, or all as a library, but found 'books'"),
        ("build kernels.py -o k --arch 61", 1, "sm_61 is too old"),
        ("build kernels.py -o k --embed a-b", 1, "expected a prefix"),
        ("header kernels.py -o shared.py", 1, "would replace"),
        ("header shared.py", 1, "has no struct"),
        ("cache burn", 1, "`size` or `clear`"),
    ],
)
def test_usage(site, words, status, text):
    assert text in weft(*words.split(), cwd=site, status=status)


def test_cache_size_and_clear(site, tmp_path):
    weft("build", site / "kernels.py", "-o", tmp_path / "k", WEFT_CACHE_PATH=tmp_path)
    assert ": 8 entries" in weft("cache", WEFT_CACHE_PATH=tmp_path)  # half of them are analyses
    assert ": 0 entries" in weft("cache", "clear", WEFT_CACHE_PATH=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["k"]


def test_a_bundle_goes_into_a_pipe_and_does_not_replace_it(site, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["timeout", "120", "cp", pipe, tmp_path / "k"]):
        weft("build", "kernels.py", "-o", pipe, cwd=site)
    assert pipe.is_fifo()
    assert run(site / "main", tmp_path / "k", "cpu", **BARE_WITHOUT_GPU) == "8 12, 0 built"
