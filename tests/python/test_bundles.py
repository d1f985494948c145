"""Which code of a bundle a device gets, and what a bundle has without a run of its program."""

import platform
import struct

import pytest
from programs import BARE, BUILD, compile_program, needs_build_folder, run, weft

pytestmark = needs_build_folder
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="has the levels of x86-64")

KERNELS = """
import weft as wp

@wp.kernel
def rounds(x: wp.array2d[float], y: wp.array2d[float]):
    i, j = wp.tid()
    a = 1.0 + x[i, j] / 8192.0
    y[i, j] = 16777216.0 * (a * a - 1.00048828125)

@wp.kernel
def sweeps(x: wp.array2d[float], y: wp.array2d[float]):
    i, j = wp.tid()
    y[i, j] = x[i, j]
    for _ in range(int(y[i, j])):
        y[i, j] = y[i, j] * y[i, j]

@wp.kernel
def by_world(x: wp.array2d[float], y: wp.array2d[float]):
    world, _ = wp.tid()
    total = float(0.0)
    for k in range(x.shape[1]):
        total += wp.sin(x[world, k]) * wp.cos(x[world, k])
    y[world, 0] = total
"""

# Prints y, dy/dx, and each form that was loaded.
PROGRAM = """
#include <stdio.h>
#include <weft/weft.h>

enum { WORLDS = 4096 };
static void say(weft_log_level level, const char *text) {
    if (level != WEFT_LOG_INFO) puts(text);
}

static weft_status run(const char *path, const char *name, const char *alias) {
    static float values[WORLDS], slopes[WORLDS];
    weft_module *module;
    weft_array *x, *y;
    weft_tape *tape;
    weft_array_desc desc = {weft_type_named("float"), .ndim = 2, .shape = {WORLDS, 1}, .requires_grad = true};
    weft_launch_desc launch = {.ndim = 2, .dim = {WORLDS, 1}, .arg_count = 2};
    WEFT_TRY(weft_bundle_load(path, &module));
    WEFT_TRY(weft_device_get(alias, &desc.device));
    printf("has code: %d\\n", weft_bundle_has_code(module, desc.device));
    WEFT_TRY(weft_module_kernel(module, name, &launch.kernel));
    WEFT_TRY(weft_array_create(&desc, &x));
    WEFT_TRY(weft_array_create(&desc, &y));
    WEFT_TRY(weft_array_fill(x, &(float){2}));
    WEFT_TRY(weft_array_fill(weft_array_grad(y), &(float){1}));
    launch.device = desc.device, launch.args = (weft_arg[]){weft_arg_array(x), weft_arg_array(y)};
    WEFT_TRY(weft_tape_create(&tape));
    WEFT_TRY(weft_tape_begin(tape));
    WEFT_TRY(weft_launch(&launch));
    WEFT_TRY(weft_tape_end(tape));
    WEFT_TRY(weft_tape_backward(tape, NULL));
    WEFT_TRY(weft_array_read(y, values, sizeof values));
    WEFT_TRY(weft_array_read(weft_array_grad(x), slopes, sizeof slopes));
    printf("y %.4g, slope %.4g, %d built\\n", values[0], slopes[0],
           (int)weft_get_statistics().kernels_compiled);
    return WEFT_OK;
}

int main(int count, char **words) {
    weft_set_log_hook(say);
    weft_set_log_level(WEFT_LOG_DEBUG);
    if (count == 4 && run(words[1], words[2], words[3]) != WEFT_OK) puts(weft_last_error());
}
"""
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
DOUBLES = {"LD_LIBRARY_PATH": BUILD / "tests" / "double", "WEFT_NVRTC": ""}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    (folder / "k.py").write_text(KERNELS)
    (folder / "main.c").write_text(PROGRAM)
    compile_program(folder / "main.c", folder / "main")
    return folder


@pytest.fixture
def bundle(folder, tmp_path):
    def build(options="", **variables):
        path = tmp_path / "k.bundle"
        assert weft("build", folder / "k.py", "-o", path, *options.split(), **variables) == ""
        return path

    return build


def records(path, wanted_kind):
    data, at, found = path.read_bytes(), 16, []
    while at < len(data) - 8:
        kind, name_bytes, data_bytes = struct.unpack_from("<IIQ", data, at)
        if kind == wanted_kind:
            found.append(data[at + 16 : at + 16 + name_bytes].decode())
        at += 16 + name_bytes + data_bytes
    return found


def test_it_has_the_forms_with_a_log_and_for_many_worlds(folder, bundle):
    path = bundle()
    assert "y 16, slope 32, 0 built" in run(folder / "main", path, "sweeps", "cpu", **BARE, **NO_GPU)
    said = run(folder / "main", path, "by_world", "cpu", **BARE, **NO_GPU)
    assert "y -0.3784, slope -0.6536, 0 built" in said
    assert "a world in each lane, from a bundle" in said


def test_tangents_are_added_when_asked_for(bundle):
    assert len(records(bundle("--tangents"), 4)) > len(records(bundle(), 4))


# Only a fused multiply-add keeps the last bit of the square.
@on_x86
@pytest.mark.parametrize(
    ("targets", "y"),
    [("x86_64", 0), ("x86_64+avx2", 1), ("x86_64 x86_64+avx2", 1), ("x86_64+avx512 x86_64", 1)],
)
@pytest.mark.parametrize("has_avx512", [0, 1])
def test_the_cpu_gets_the_best_code_that_it_can_run(folder, bundle, targets, y, has_avx512):
    path = bundle(" ".join(f"--cpu {target}" for target in targets.split()))
    said = run(folder / "main", path, "rounds", "cpu", **BARE, **NO_GPU, WEFT_CPU_AVX512=has_avx512)
    assert f"y {y}, slope 4097, 0 built" in said


@on_x86
def test_its_label_names_the_instructions_of_its_code(folder, bundle):
    path = bundle(WEFT_CPU_LANES=0)
    assert records(path, 3) == ["x86_64+avx2"]
    assert "0 built" in run(folder / "main", path, "rounds", "cpu", **BARE, **NO_GPU)


def test_it_needs_no_temporary_folder(folder, bundle):
    assert "0 built" in run(folder / "main", bundle(), "rounds", "cpu", **BARE, **NO_GPU, TMPDIR="/nowhere")


def test_a_device_without_code_falls_back_on_the_source(folder, bundle, tmp_path):
    path = bundle("--no-cpu --arch 90", **DOUBLES)
    said = run(folder / "main", path, "sweeps", "cpu", **NO_GPU, WEFT_CACHE_PATH=tmp_path)
    assert "has code: 0" in said and "y 16, slope 32" in said
    refusal = "it was built for sm_90, compute_90, and there is no compiler here"
    assert refusal in run(folder / "main", path, "sweeps", "cpu", **BARE, **NO_GPU)


def test_loading_says_that_the_default_device_has_no_code(folder, bundle):
    said = run(folder / "main", bundle(), "sweeps", "cpu", **DOUBLES | BARE)
    assert "has no code for the default device cuda:0" in said and "y 16" in said


@pytest.mark.parametrize(
    ("archs", "gpu", "code"),
    [
        ("80 86 90", 89, "sm_86"),
        ("80 90", 86, "sm_80"),
        ("75 90", 120, "compute_90"),
        ("80", 87, "compute_80"),
        ("75 90", 86, None),
    ],
)
def test_a_gpu_gets_the_best_code_that_it_can_run(folder, bundle, archs, gpu, code):
    path = bundle("--no-cpu " + " ".join(f"--arch {arch}" for arch in archs.split()), **DOUBLES)
    said = run(folder / "main", path, "rounds", "cuda", **DOUBLES | BARE, WEFT_DOUBLE_ARCH=gpu)
    assert (f"from a bundle's {code}" in said and "0 built" in said) if code else "no compiler here" in said
