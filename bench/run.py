"""Times the workloads on Weft and on each peer that is installed, and checks that their results agree.

Each system has a process of its own with empty caches. They take turns at each batch, so that a change
in the machine's speed reaches all.
The status is 1 if one fails or disagrees.
"""

import argparse
import contextlib
import json
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import report
from chart import chart
from machine import describe
from systems import SYSTEMS, Worker, WorkerError, python_with
from workloads import WORKLOADS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
GPU_SCALE, BATCHES = 16, 9
TOLERANCE = 2e-3  # of the result's norm: float32 sums differ by their order, and peers use fast math


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}; default all")
    add("--device", default="cpu")
    add("--peers", nargs="*", choices=list(SYSTEMS)[1:], help="default all; 'serial' is Weft on one thread")
    add("--python", action="append", default=[], help="an interpreter in which to look for peers first")
    add("--scale", type=int, help=f"multiplies the sizes; default 1, and {GPU_SCALE} on a GPU")
    add("--batch", type=float, default=0.04, metavar="SECONDS", help="the length of each of nine batches")
    add("--cache", metavar="FOLDER", help="keep kernel caches here, so that first steps may be warm")
    add("--out", type=Path, metavar="STEM", help="write the run as STEM.json, and its chart as STEM.svg")
    add("--publish", choices=["cpu", "cores", "gpu"], help="put the run in this section of the docs")
    add("--load", type=Path, metavar="JSON", help="report on a saved run instead of measuring")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}")
    if missing := [python for python in options.python if not shutil.which(python)]:
        parser.error(f"{missing[0]} is not a program")
    if options.scale is None:
        options.scale = 1 if options.device == "cpu" else GPU_SCALE
    if options.scale < 1 or not options.batch > 0:
        parser.error("the scale and the length of a batch must be positive")
    return options


def start_workers(options, stack):
    workers = {}
    for key, system in SYSTEMS.items():
        chosen = key == "weft" or options.peers is None or key in options.peers
        if not chosen or options.device.partition(":")[0] not in system.devices:
            continue
        pythons = [sys.executable] if system.package == "weft" else [*options.python, sys.executable]
        if python := python_with(system.package, pythons):
            workers[key] = Worker(system, python, options.device, options.cache)
            stack.callback(workers[key].close)
        else:
            print(f"{system.title} is not installed, and is left out.")
    return workers


def difference(found, expected):
    if len(found) != len(expected):
        return np.inf
    return float(np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected))


def measure(options, stack):
    run = {"device": options.device, "scale": options.scale, "machine": describe(options.device)}
    run |= {"versions": {}, "workloads": {}, "failures": []}

    def fail(message):
        print(message, flush=True)
        run["failures"].append(message)

    def answer(key, task):
        try:
            return workers[key].answer()
        except WorkerError as error:
            fail(f"{task} failed on {SYSTEMS[key].title}: {error}")
            return {}

    workers = start_workers(options, stack)
    run["versions"] = {key: found["version"] for key in workers if (found := answer(key, "The start"))}
    if "weft" not in run["versions"]:
        sys.exit("Weft is needed, on a device that it has.")
    for name in options.names or WORKLOADS:
        row, expected = run["workloads"].setdefault(name, {}), None
        for key in run["versions"]:
            workers[key].send("prepare", name=name, scale=options.scale)
        ready = [key for key in run["versions"] if answer(key, name).get("ported")]
        for key in ready:
            workers[key].send("begin", batch_seconds=options.batch)
            if times := answer(key, name):
                samples = times.pop("samples")
                expected = expected or samples
                times["difference"] = difference(samples, expected)
                if times["difference"] < TOLERANCE:
                    row[key] = times
                else:
                    fail(f"{name} on {SYSTEMS[key].title} differs by {times['difference']:.2g} of its norm")
        batches = {key: [] for key in row}
        for _ in range(BATCHES):
            for key in list(row):
                workers[key].send("batch")
                if times := answer(key, name):
                    batches[key].append(times["step"])
                    row[key] |= {"step": statistics.median(batches[key]), "best": min(batches[key])}
                else:
                    del row[key]
        print(report.progress(name, row), flush=True)
    return run


def load(path):
    try:
        run = json.loads(path.read_bytes())
        report.tables(run)
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"cannot read a run from {path}: {type(error).__name__}: {error}")
    return run


def main():
    options = parse_options()
    sys.stdout.reconfigure(errors="replace")
    with contextlib.ExitStack() as stack:
        run = load(options.load) if options.load else measure(options, stack)
    print("", *report.tables(run).values(), sep="\n", end="")
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{options.out}.json").write_text(json.dumps(run, indent=1) + "\n")
        Path(f"{options.out}.svg").write_text(chart(run), encoding="utf-8")
    if run["failures"]:
        sys.exit(f"Failures: {len(run['failures'])}.")
    if section := options.publish:
        page = report.with_tables(PAGE.read_text(encoding="utf-8"), section, run)
        PAGE.write_text(page, encoding="utf-8")
        if (picture := f"performance-{section}.svg") in page:
            PAGE.with_name(picture).write_text(chart(run), encoding="utf-8")


if __name__ == "__main__":
    main()
