"""Times whole simulators: a scene of MuJoCo Warp and one of Newton, each unchanged on Weft and on Warp.

It needs `mujoco-warp` and `newton`; Warp is left out if it is not installed. On the CPU, MuJoCo's C engine
steps the same worlds on as many threads as the process has cores.

Each run has a process of its own, and the systems take turns. A step is the mean over a fixed stretch of the
simulation, and the least of all runs. A start lasts from the first import to the end of the first step: a
cold one with empty caches, and a warm one with filled ones. The status is 1 if the results disagree.
"""

import argparse
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

WORLDS = {"humanoid": {"cpu": 256, "cuda": 8192}, "quadrupeds": {"cpu": 64, "cuda": 4096}}
STEPS = {"humanoid": 100, "quadrupeds": 20}
TITLES = {"weft": "Weft", "warp": "Warp", "engine": "MuJoCo's C engine"}
TOLERANCE = 0.02  # of the mean size of the coordinates


# ---- Scenes. Each gives a function that makes steps, and one that reads the coordinates.


def humanoid_model():
    import mujoco

    folder = Path(importlib.util.find_spec("mujoco_warp").origin).parent
    model = mujoco.MjModel.from_xml_path(str(folder / "test_data/humanoid/humanoid.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    return model, data


def humanoid_velocities(model, worlds):
    """No two worlds move alike, so their contacts and iterations differ."""
    return np.random.default_rng(0).normal(0.0, 0.5, (worlds, model.nv)).astype(np.float32)


def repeated(step, wp):
    def make_steps(count):
        for _ in range(count):
            step()
        wp.synchronize()

    return make_steps


def humanoid(worlds):
    import mujoco_warp as mjw
    import warp as wp

    model, data = humanoid_model()
    m, d = mjw.put_model(model), mjw.put_data(model, data, nworld=worlds, nconmax=24, njmax=64)
    d.qvel.assign(humanoid_velocities(model, worlds))
    with wp.ScopedCapture() as capture:
        mjw.step(m, d)
    return repeated(lambda: wp.capture_launch(capture.graph), wp), d.qpos.numpy


def humanoid_in_c(worlds):
    """Each world makes all its steps in one call, which is the engine's fastest way."""
    import copy

    import mujoco

    model, first = humanoid_model()
    states = [copy.copy(first) for _ in range(worlds)]
    for data, velocity in zip(states, humanoid_velocities(model, worlds), strict=True):
        data.qvel = velocity
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def make_steps(count):
        list(pool.map(lambda data: mujoco.mj_step(model, data, count), states))

    return make_steps, lambda: [data.qpos for data in states]


def quadrupeds(worlds):
    import newton.examples
    import warp as wp

    made = []
    newton.examples.run = lambda example, _: made.append(example)
    sys.argv = ["example", "--viewer", "null", "--quiet", "--world-count", str(worlds)]
    runpy.run_module("newton.examples.basic.example_basic_urdf", run_name="__main__")
    return repeated(made[0].step, wp), lambda: made[0].state_0.body_q.numpy()


def measure(scene, system, device):
    began = time.perf_counter()
    if system != "engine":
        importlib.import_module("warp").set_device(device)
    build = humanoid_in_c if system == "engine" else {"humanoid": humanoid, "quadrupeds": quadrupeds}[scene]
    make_steps, coordinates = build(WORLDS[scene][device.partition(":")[0]])
    make_steps(1)
    started = time.perf_counter()
    make_steps(STEPS[scene])
    step = (time.perf_counter() - started) / STEPS[scene]
    return {"start": started - began, "step": step, "result": float(np.abs(coordinates()).mean())}


# ---- Comparing


def run_child(scene, system, device, cache):
    launcher = [sys.executable, "-m", "weft"] if system == "weft" else [sys.executable]
    caches = dict.fromkeys(("WEFT_CACHE_PATH", "WARP_CACHE_PATH", "CUDA_CACHE_PATH"), cache)
    command = [*launcher, __file__, scene, "--device", device, "--child", system]
    done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{scene} failed on {TITLES[system]}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(scene, device, run_count):
    """Prints the scene's rows, and says whether the systems agree."""
    systems = ["weft"]
    if importlib.util.find_spec("warp"):
        systems.append("warp")
    if scene == "humanoid" and device == "cpu":
        systems.append("engine")
    runs = {system: [] for system in systems}
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(1 + run_count):
            for system in systems:
                runs[system].append(run_child(scene, system, device, cache))
    own_step = min(run["step"] for run in runs["weft"])
    for system, (cold, *warm) in runs.items():
        step, start = min(run["step"] for run in (cold, *warm)), min(run["start"] for run in warm)
        cells = [
            f"{1000 * step:.3g} ms",
            f"{step / own_step:.2g}x",
            f"{cold['start']:.3g} s",
            f"{start:.2g} s",
        ]
        print(f"| `{scene}` | {TITLES[system]} | {' | '.join(cells)} |", flush=True)
    results = [each[0]["result"] for each in runs.values()]
    return np.allclose(results, results[0], rtol=TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=f"any of {', '.join(WORLDS)}; default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--runs", type=int, default=4, help="with filled caches")
    parser.add_argument("--child", choices=TITLES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if set(options.scenes) - set(WORLDS) or options.runs < 1:
        parser.error(f"expected scenes among {', '.join(WORLDS)}, and at least one run")
    if options.child:
        print(json.dumps(measure(options.scenes[0], options.child, options.device)))
        return
    print("| Scene | System | Step | Over Weft's | Cold start | Warm start |\n|---|---|--:|--:|--:|--:|")
    for scene in options.scenes or WORLDS:
        if not compare(scene, options.device, options.runs):
            sys.exit(f"The systems disagree on {scene}.")


if __name__ == "__main__":
    main()
