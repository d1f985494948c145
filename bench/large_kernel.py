"""Times builds as the source grows: long kernels, and deep calls that pass arrays.

Each build runs in a process of its own, with an empty cache. Its memory is the rise in the peak of that
process, plus the peak of the C compiler.
"""

import argparse
import importlib
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import weft as wp

HEAD = """import weft as wp

@wp.kernel
def large(x: wp.array2d[float], p: wp.array[wp.vec3], out: wp.array[float]):
    i = wp.tid()
    s0, s1, s2, s3 = x[0, i], x[1, i], x[2, i], x[3, i]
    v0, v1, v2, v3 = p[i], 2.0 * p[i], 3.0 * p[i], 4.0 * p[i]
"""
STATEMENTS = [
    "s{a} = s{b} * {k} + wp.sin(s{c})",
    "s{a} += x[{row}, i] * s{b} - {k}",
    "s{a} = s{a} / (1.0 + s{b} * s{b}) + wp.dot(v{b}, v{c})",
    "v{a} = wp.cross(v{b}, v{c}) * {k} + v{a}",
    "v{a} += v{b} * s{c}",
    "if s{a} > {k}:\n        s{b} = s{b} * {k} - s{c}",
]
FIRST_FUNCTION = """import weft as wp

@wp.func
def f0(x: wp.array[float], i: int):
    return x[i] * x[i]
"""
NEXT_FUNCTION = """
@wp.func
def f{number}(x: wp.array[float], i: int):
    return f{last}(x, i) * 0.5 + f{last}(x, i + 1) * 0.25
"""
CALLER = """
@wp.kernel
def large(x: wp.array[float], out: wp.array[float]):
    i = wp.tid()
    out[i] = f{last}(x, i)
"""


def long_kernel(line_count):
    generator, lines = random.Random(0), []
    while len(lines) < line_count:
        a, b, c = (generator.randrange(4) for _ in range(3))
        numbers = {"a": a, "b": b, "c": c, "k": round(generator.random(), 3), "row": generator.randrange(64)}
        lines += ("    " + generator.choice(STATEMENTS).format(**numbers)).splitlines()
    return HEAD + "\n".join([*lines, "    out[i] = s0 + s1 + s2 + s3 + wp.length(v0 + v1 + v2 + v3)\n"])


def deep_calls(function_count):
    """Each function calls the last twice, so inlining them all would double the code each time."""
    functions = [NEXT_FUNCTION.format(number=n, last=n - 1) for n in range(1, function_count)]
    return FIRST_FUNCTION + "".join(functions) + CALLER.format(last=function_count - 1)


SERIES = {"lines": (long_kernel, [500, 5000]), "functions": (deep_calls, [9, 20, 90])}


def peak_megabytes(who):
    return resource.getrusage(who).ru_maxrss / 1024


def measure(series, size, arch, adjoint):
    with tempfile.TemporaryDirectory() as folder:
        wp.config.kernel_cache_dir = folder
        Path(folder, "large.py").write_text(SERIES[series][0](size))
        sys.path.insert(0, folder)
        start, before = time.perf_counter(), peak_megabytes(resource.RUSAGE_SELF)
        importlib.import_module("large").large.build(arch, adjoint=adjoint)
        seconds = time.perf_counter() - start
    return seconds, peak_megabytes(resource.RUSAGE_SELF) - before + peak_megabytes(resource.RUSAGE_CHILDREN)


def measure_apart(*arguments):
    command = [sys.executable, __file__, "--here", json.dumps(arguments)]
    environment = os.environ | {"CUDA_CACHE_DISABLE": "1"}
    return json.loads(subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", type=int, default=0, help="90 for sm_90; default the CPU")
    parser.add_argument("--here", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(json.dumps(measure(*options.here)))
        return
    for series, (_, sizes) in SERIES.items():
        for direction in ("forward", "adjoint"):
            results = [measure_apart(series, size, options.arch, direction == "adjoint") for size in sizes]
            for size, (seconds, megabytes) in zip(sizes, results, strict=True):
                print(f"{size:5} {series:9} {direction} {seconds:6.2f} s {megabytes:5.0f} MiB")
            times, memory = (last / first for first, last in zip(results[0], results[-1], strict=True))
            print(
                f"      ten times the source takes {times:.1f} times the time, {memory:.1f} times the memory"
            )


if __name__ == "__main__":
    main()
