"""Times one port's workloads for `run.py`: `worker.py PORT DEVICE` answers each line of JSON with one."""

import importlib
import json
import math
import os
import sys
import time
import traceback

import numpy as np
from workloads import WORKLOADS

SAMPLES = 4096


def sample(result):
    """Elements from all over a result, at places that depend on its size alone."""
    flat = np.ravel(result)
    if flat.size > SAMPLES:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=SAMPLES)]
    return flat.tolist()


class Bench:
    def __init__(self, port):
        self.port = port

    def prepare(self, name, scale):
        self.step = self.read = None
        if hasattr(self.port, name):
            self.step, self.read = getattr(self.port, name)(**WORKLOADS[name](scale))
            self.port.synchronize()
        return {"ported": self.step is not None}

    def seconds(self, count):
        step = self.step
        start = time.perf_counter()
        for _ in range(count):
            step()
        self.port.synchronize()
        return (time.perf_counter() - start) / count

    def begin(self, batch_seconds):
        """Takes the first step, and finds how many fill a batch."""
        first, samples, count = self.seconds(1), sample(self.read()), 1
        while (each := self.seconds(count)) * count < batch_seconds:
            count *= 2
        self.count = math.ceil(batch_seconds / each)
        return {"first": first, "samples": samples}

    def batch(self):
        """Another system has had the caches and the cores meanwhile, so the start is not timed."""
        self.seconds(1 + self.count // 3)
        return {"step": self.seconds(self.count)}


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints goes to the log
    bench = Bench(importlib.import_module(f"ports.{sys.argv[1]}"))
    print(json.dumps({"version": bench.port.start(sys.argv[2])}), file=answers)
    for action, arguments in map(json.loads, sys.stdin):
        try:
            answer = getattr(bench, action)(**arguments)
        except Exception:
            answer = {"error": traceback.format_exc()[-2000:]}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
