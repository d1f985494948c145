"""Times the build of kernels of 500 and 5,000 lines, forward and adjoint, each in a process of its own."""

import argparse
import importlib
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


def source(line_count):
    generator, lines = random.Random(0), []
    while len(lines) < line_count:
        a, b, c = (generator.randrange(4) for _ in range(3))
        numbers = {"a": a, "b": b, "c": c, "k": round(generator.random(), 3), "row": generator.randrange(64)}
        lines += ("    " + generator.choice(STATEMENTS).format(**numbers)).splitlines()
    return HEAD + "\n".join([*lines, "    out[i] = s0 + s1 + s2 + s3 + wp.length(v0 + v1 + v2 + v3)\n"])


def measure(line_count, arch, adjoint):
    with tempfile.TemporaryDirectory() as folder:
        wp.config.kernel_cache_dir = folder
        Path(folder, "large.py").write_text(source(line_count))
        sys.path.insert(0, folder)
        start = time.perf_counter()
        importlib.import_module("large").large.build(arch, adjoint=adjoint)
        seconds = time.perf_counter() - start
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(
        f"{line_count:5} lines {'adjoint' if adjoint else 'forward'} {seconds:6.2f} s {peak / 1024:5.0f} MiB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", type=int, default=0, help="90 for sm_90; default the CPU")
    parser.add_argument("--here", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        measure(options.here[0], options.arch, bool(options.here[1]))
        return
    for adjoint in "01":
        for line_count in ("500", "5000"):
            command = [sys.executable, __file__, "--arch", str(options.arch), "--here", line_count, adjoint]
            subprocess.run(command, check=True, env=os.environ | {"CUDA_CACHE_DISABLE": "1"})


if __name__ == "__main__":
    main()
