"""MuJoCo Warp and Newton, unchanged. `make libraries` installs them, and runs this under the alias."""

from pathlib import Path

import mujoco
import mujoco_warp as mjw
import newton
import numpy as np
import warp as wp


def test_warp_is_weft():
    assert wp.launch.__module__.startswith("weft")


def test_a_humanoid_moves_as_in_the_c_engine():
    """It starts in a squat, so its feet are in contact and its joints at their limits."""
    model = mujoco.MjModel.from_xml_path(str(Path(mjw.__file__).parent / "test_data/humanoid/humanoid.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.ctrl = 0.3 * np.sin(np.arange(model.nu))
    start = data.qpos.copy()
    m, d = mjw.put_model(model), mjw.put_data(model, data, nworld=11, nconmax=24, njmax=96)
    with wp.ScopedCapture() as capture:
        mjw.step(m, d)
    for _ in range(20):
        wp.capture_launch(capture.graph)
        mujoco.mj_step(model, data)
    assert data.ncon > 0 and abs(data.qpos - start).max() > 0.1
    np.testing.assert_allclose(d.qpos.numpy(), np.tile(data.qpos, (11, 1)), atol=1e-3)


def test_a_ball_in_newton_falls_and_comes_to_rest():
    builder = newton.ModelBuilder()
    ball = builder.add_body(xform=wp.transform((0.0, 0.0, 1.0), wp.quat_identity()))
    builder.add_shape_sphere(ball, radius=0.25)
    builder.add_ground_plane()
    model = builder.finalize()
    solver, collisions = newton.solvers.SolverXPBD(model), newton.CollisionPipeline(model)
    state, following, contacts = model.state(), model.state(), collisions.contacts()
    heights = []
    for _ in range(500):
        state.clear_forces()
        collisions.collide(state, contacts)
        solver.step(state, following, model.control(), contacts, 0.002)
        state, following = following, state
        heights.append(state.body_q.numpy()[ball, 2])
    np.testing.assert_allclose(heights[149], 1 - 9.81 * 0.3**2 / 2, atol=0.005)
    np.testing.assert_allclose(heights[-1], 0.25, atol=0.002)
