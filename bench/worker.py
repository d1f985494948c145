"""Times one port's workloads for `run.py`: `worker.py PORT DEVICE` answers each line of JSON with one."""

import importlib
import json
import math
import os
import statistics
import sys
import time
import traceback

import numpy as np
from workloads import WORKLOADS

BATCHES, SAMPLES = 9, 4096


def sample(result):
    """Elements from all over a result, at places that depend on its size alone."""
    flat = np.ravel(result)
    if flat.size > SAMPLES:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=SAMPLES)]
    return flat.tolist()


def measure(port, name, scale, batch_seconds):
    if not hasattr(port, name):
        return {}
    step, read = getattr(port, name)(**WORKLOADS[name](scale))

    def seconds(count):
        port.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            step()
        port.synchronize()
        return (time.perf_counter() - start) / count

    first, samples, count = seconds(1), sample(read()), 1
    while (each := seconds(count)) * count < batch_seconds / 4:
        count *= 4
    times = [seconds(math.ceil(batch_seconds / each)) for _ in range(BATCHES)]
    return {"first": first, "step": statistics.median(times), "best": min(times), "samples": samples}


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints goes to the log
    port = importlib.import_module(f"ports.{sys.argv[1]}")
    print(json.dumps({"version": port.start(sys.argv[2])}), file=answers)
    for line in sys.stdin:
        try:
            answer = measure(port, **json.loads(line))
        except Exception:
            answer = {"error": traceback.format_exc()[-2000:]}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
