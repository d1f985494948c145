"""Times the workloads on Weft, and beside it on Warp where that is installed.

Each runs in a process of its own with an empty kernel cache. "first" is its first step, which builds its
kernels; "step" is the median of nine later batches.
"""

import argparse
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from workloads import WORKLOADS, wp

GPU_SCALE = 16


def measure(name, device):
    wp.set_device(device)
    step, result = WORKLOADS[name](GPU_SCALE if wp.get_device().is_cuda else 1)

    def seconds(count):
        wp.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            step()
        wp.synchronize()
        return (time.perf_counter() - start) / count

    first = seconds(1)
    check = float(np.abs(result.numpy()).mean(dtype=np.float64))
    count = math.ceil(0.05 / seconds(3))
    return {"first": first, "step": statistics.median(seconds(count) for _ in range(9)), "check": check}


def measure_apart(package, name, device):
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(("WEFT_CACHE_PATH", "WARP_CACHE_PATH", "CUDA_CACHE_PATH"), cache)
        command = [sys.executable, __file__, "--here", "--device", device, name]
        environment = os.environ | caches | {"BENCH_PACKAGE": package}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed on {package}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORKLOADS)}; default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}")
    if options.here:
        print(json.dumps(measure(options.names[0], options.device)))
        return
    for name in options.names or WORKLOADS:
        ours = measure_apart("weft", name, options.device)
        line = f"{name:9} step {ours['step'] * 1e6:9.1f} us  first {ours['first'] * 1e3:5.0f} ms"
        if importlib.util.find_spec("warp"):
            theirs = measure_apart("warp", name, options.device)
            line += f" | Warp {theirs['step'] * 1e6:9.1f} us {theirs['first'] * 1e3:5.0f} ms"
            line += f" | {theirs['step'] / ours['step']:5.1f}x {theirs['first'] / ours['first']:5.1f}x"
            if not math.isclose(ours["check"], theirs["check"], rel_tol=1e-2):
                sys.exit(f"{name}: the results differ: {ours['check']} and {theirs['check']}")
        print(line, flush=True)


if __name__ == "__main__":
    main()
