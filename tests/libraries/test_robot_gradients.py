"""Derivatives of MuJoCo Warp's own step, against finite differences of MuJoCo's C engine in float64."""

import copy
from pathlib import Path

import mujoco
import mujoco_warp as mjw
import numpy as np
import pytest
import warp as wp

pytestmark = pytest.mark.filterwarnings("error:.*gradient")
step = mjw.step.__wrapped__  # the public one refuses a tape


def humanoid(place):
    model = mujoco.MjModel.from_xml_path(str(Path(mjw.__file__).parent / "test_data/humanoid/humanoid.xml"))
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    if place == "in the air":
        data.qpos[2] += 1
        data.qpos[7:] += 0.05 * rng.standard_normal(model.nq - 7)
        data.qvel = 0.5 * rng.standard_normal(model.nv)
    else:
        mujoco.mj_step(model, data, 150)
    data.ctrl = 0.2 * rng.standard_normal(model.nu)
    mujoco.mj_forward(model, data)
    assert (data.ncon > 0) == (place == "on the floor")
    return model, data


def upload(model, data):
    m = mjw.put_model(model)
    if wp.get_device().is_cuda:
        m.opt.deterministic = mjw.DeterminismType.ATOMICS  # the fused solvers have no derivatives
    return m, mjw.put_data(model, data, nconmax=32, njmax=96)


def position_changes(model, qpos):
    """How each degree of freedom moves the coordinates, which include a quaternion."""
    columns = []
    for velocity in np.eye(model.nv):
        ahead, behind = qpos.astype(float), qpos.astype(float)
        mujoco.mj_integratePos(model, ahead, velocity, 1e-6)
        mujoco.mj_integratePos(model, behind, velocity, -1e-6)
        columns.append((ahead - behind) / 2e-6)
    return np.array(columns).T


def row(values):
    return wp.array(values[None], dtype=float)


@pytest.mark.parametrize("place", ["in the air", "on the floor"])
def test_the_jacobian_of_a_step(place):
    model, data = humanoid(place)
    nv = model.nv
    m, d = upload(model, data)
    for array in (d.qpos, d.qvel, d.ctrl):
        array.requires_grad = True
    with wp.Tape(differentiate_all=True) as tape:
        step(m, d)
    into = position_changes(model, data.qpos)
    out_of = np.linalg.pinv(position_changes(model, d.qpos.numpy()[0]))

    def pull_back(seed):
        tape.zero()
        tape.backward(grads={d.qpos: row(seed[:nv] @ out_of), d.qvel: row(seed[nv:])})
        return np.r_[d.qpos.grad.numpy()[0] @ into, d.qvel.grad.numpy()[0], d.ctrl.grad.numpy()[0]]

    def push_forward(direction):
        positions, velocities, controls = np.split(direction, [nv, 2 * nv])
        tangents = {d.qpos: row(into @ positions), d.qvel: row(velocities), d.ctrl: row(controls)}
        found = tape.jvp(tangents, [d.qpos, d.qvel])
        return np.r_[out_of @ found[d.qpos].numpy()[0], found[d.qvel].numpy()[0]]

    by_state, by_controls = np.zeros((2 * nv, 2 * nv)), np.zeros((2 * nv, model.nu))
    model.opt.tolerance = 0  # differences need the same iterations on both sides
    mujoco.mjd_transitionFD(model, data, 1e-6, True, by_state, by_controls, None, None)
    expected = np.hstack([by_state, by_controls])
    reverse = np.array([pull_back(seed) for seed in np.eye(2 * nv)])
    forward = np.array([push_forward(direction) for direction in np.eye(expected.shape[1])]).T
    for mode, found in (("reverse", reverse), ("forward", forward)):
        # The whole is mostly the identity, so the rows of the velocities are also taken by what moves them.
        parts = [np.s_[:, :], np.s_[nv:, :nv], np.s_[nv:, nv : 2 * nv], np.s_[nv:, 2 * nv :]]
        errors = [np.linalg.norm((found - expected)[part]) / np.linalg.norm(expected[part]) for part in parts]
        print(f"{place}, {mode}: {errors[0]:.1e}")
        assert max(errors) < 0.01, mode


def test_the_gradient_of_a_checkpointed_rollout():
    steps = 12
    model, data = humanoid("in the air")
    m, d = upload(model, data)
    d.ctrl.requires_grad = d.qvel.requires_grad = True
    with wp.Tape(differentiate_all=True) as tape:
        wp.checkpointed_loop(steps, lambda _: step(m, d), [d.qpos, d.qvel, d.qacc_warmstart, d.time])
    weights = np.random.default_rng(1).standard_normal(model.nv)
    tape.backward(grads={d.qvel: row(weights)})

    def roll_out(change):
        moved = copy.copy(data)
        moved.ctrl += change
        mujoco.mj_step(model, moved, steps)
        return weights @ moved.qvel

    model.opt.tolerance = 0
    expected = np.array([(roll_out(h) - roll_out(-h)) / 2e-6 for h in 1e-6 * np.eye(model.nu)])
    assert np.linalg.norm(d.ctrl.grad.numpy()[0] - expected) < 0.01 * np.linalg.norm(expected)
