"""Times the gradient of a checkpointed rollout of MuJoCo Warp's humanoid, which falls to the floor.

It needs `mujoco-warp`. Run it with `python -m weft robot_rollout.py`. A time is the least of three runs,
after one that builds the kernels. The gradient's time includes the forward pass that is recorded.
"""

from pathlib import Path

import mujoco
import mujoco_warp as mjw
import numpy as np
from common import best_milliseconds, parse_options, wp


def add_options(add):
    add("--steps", type=int, default=500)
    add("--worlds", type=int, nargs="+", default=[1, 64])


def measure(model, worlds, steps):
    m, d = (
        mjw.put_model(model),
        mjw.put_data(model, mujoco.MjData(model), nworld=worlds, nconmax=48, njmax=192),
    )
    if wp.get_device().is_cuda:
        m.opt.deterministic = mjw.DeterminismType.ATOMICS  # the fused solvers have no derivatives
    d.ctrl.assign(np.random.default_rng(0).uniform(-0.1, 0.1, d.ctrl.shape).astype(np.float32))
    d.qpos.requires_grad = d.ctrl.requires_grad = True
    state = [d.qpos, d.qvel, d.qacc_warmstart, d.time]
    start, seed = [wp.clone(array, requires_grad=False) for array in state], wp.ones_like(d.qpos)

    def restart():
        for array, values in zip(state, start, strict=True):
            array.assign(values)

    def roll_out():
        wp.checkpointed_loop(steps, lambda _: mjw.step.__wrapped__(m, d), state)

    def simulate():
        restart()
        roll_out()

    def differentiate():
        restart()
        with wp.Tape(differentiate_all=True) as tape:
            roll_out()
        tape.zero()
        tape.backward(grads={d.qpos: seed})

    differentiate()
    forward, both = best_milliseconds(simulate, 3), best_milliseconds(differentiate, 3)
    assert np.isfinite(d.ctrl.grad.numpy()).all() and d.ctrl.grad.numpy().any()
    times = f"forward {forward:6.0f} ms, gradient {both:6.0f} ms"
    print(f"{steps} steps, {worlds:4} worlds: {times}, {both / forward:.1f}x")


def main():
    options = parse_options(__doc__, add_options)
    model = mujoco.MjModel.from_xml_path(str(Path(mjw.__file__).parent / "test_data/humanoid/humanoid.xml"))
    model.opt.ls_iterations = 50
    for worlds in options.worlds:
        measure(model, worlds, options.steps)


if __name__ == "__main__":
    main()
