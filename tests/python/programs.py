"""Runs the `weft` command and other programs, for the tests of what a C programmer uses."""

import os
import subprocess
from pathlib import Path

import pytest

import weft as wp

ROOT = Path(__file__).parents[2]
BUILD = Path(wp._core.__file__).parents[2]
needs_build_folder = pytest.mark.skipif(
    not (BUILD / "bin" / "weft").exists(), reason="needs the build folder"
)

# A machine with no compiler.
BARE = {"PATH": "/nowhere", "WEFT_NVRTC": "/nowhere", "WEFT_CC": "", "WEFT_CACHE_PATH": "/nowhere/cache"}


def run(*words, status=0, cwd=None, **variables):
    environment = os.environ | {"WEFT_ALSO_BUILD_FOR": ""} | {k: str(v) for k, v in variables.items()}
    done = subprocess.run(list(map(str, words)), env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def weft(*words, **options):
    return run(BUILD / "bin" / "weft", *words, **options)


def compile_program(source, program, *options, compiler="cc"):
    """Builds it against the library in the build folder, with every warning an error."""
    warnings = ("-Wall", "-Wextra", "-pedantic", "-Werror", "-Wno-missing-field-initializers")
    library = (f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lweft")
    run(compiler, *warnings, source, *options, *library, "-o", program)
    return program
