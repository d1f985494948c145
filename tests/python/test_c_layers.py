"""The check of the C code's layers finds each kind of fault in a small tree that has it."""

import runpy
import subprocess
from pathlib import Path

import pytest

find_faults = runpy.run_path(str(Path(__file__).parents[2] / "tools/check_layers.py"))["find_faults"]

SOUND = {
    "src/base/base.h": "int low(void);\n",
    "src/base/base.c": "int low(void) { return 0; }\n",
    "src/backend/cuda/cuda.h": "int cuda_work(void);\n",
    "src/backend/cuda/work.c": "int cuda_work(void) { return 1; }\n",
    "src/backend/backends.c": '#include "backend/cuda/cuda.h"\nint weft_work(void) { return cuda_work(); }\n',
    "src/runtime/tape/tape.h": "int high(void);\n",
    "src/runtime/tape/tape.c": '#include "base/base.h"\nint high(void) { return low(); }\n',
    "cli/main.c": "int weft_work(void);\nint main(void) { return weft_work(); }\n",
}


def faults_in(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name in files:
        if name.endswith(".c"):
            target = "weft_command" if name.startswith("cli") else "weft_objects"
            built = root / f"build/CMakeFiles/{target}.dir/{name}.o"
            built.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cc", "-c", "-Isrc", name, "-o", built], cwd=root, check=True)
    return find_faults(root, root / "build")


def test_a_sound_tree_passes(tmp_path):
    assert faults_in(tmp_path, SOUND) == []


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("src/runtime/arrays/a.c", "int high(void);\nint f(void) { return high(); }\n", "point downward"),
        ("src/backend/a.h", '#include "runtime/tape/tape.h"\n', "point downward"),
        ("src/compiler/a.c", "int weft_work(void);\nint f(void) { return weft_work(); }\n", "point downward"),
        (
            "src/linear/a.c",
            "int cuda_work(void);\nint f(void) { return cuda_work(); }\n",
            "back-end table",
        ),
        ("src/backend/cpu/a.h", '#include "backend/cuda/cuda.h"\n', "back-end table"),
        ("src/linear/a.h", "#define ON_GPU(d) d->info.is_cuda\n", "whether a device is CUDA"),
        ("src/other/a.h", '#include "base/base.h"\n', "has no layer"),
        ("cli/a.c", "int low(void);\nint f(void) { return low(); }\n", "not the public API"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, name, text, fault):
    (found,) = faults_in(tmp_path, SOUND | {name: text})
    assert found.startswith(name) and fault in found
