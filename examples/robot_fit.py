"""Finds the controls that bring a humanoid into a pose, by the gradient of MuJoCo Warp's own step.

The picture shows the first guess, the fit, and the pose. `pip install mujoco-warp`, and run this with
`python -m weft robot_fit.py`.
"""

from pathlib import Path

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from common import at_least, options_parser, progress, save_picture

parser = options_parser(__doc__, 240, "the side of each picture, in pixels")
parser.add_argument("--steps", type=at_least(1), default=60, help="the length of a rollout")
parser.add_argument("--iterations", type=at_least(1), default=60, help="the steps of the optimizer")
options = parser.parse_args()
wp.set_device(options.device)

model = mujoco.MjModel.from_xml_path(str(Path(mjw.__file__).parent / "test_data/humanoid/humanoid.xml"))
model.opt.ls_iterations = 50
standing = mujoco.MjData(model)
m = mjw.put_model(model)
if wp.get_device().is_cuda:
    m.opt.deterministic = mjw.DeterminismType.ATOMICS  # the fused solvers have no derivatives
# The library's `step` refuses a tape, since Warp could not differentiate it. This is the function inside.
step = mjw.step.__wrapped__


@wp.kernel
def add_distances(positions: wp.array2d[wp.vec3], goal: wp.array2d[wp.vec3], loss: wp.array[float]):
    body = wp.tid()
    loss[0] += wp.length_sq(positions[0, body] - goal[0, body])


def stand():
    return mjw.put_data(model, standing, nconmax=48, njmax=192)


def roll_out(d, controls):
    """With each motor held at one value."""
    wp.copy(d.ctrl, controls)
    for _ in range(options.steps):
        step(m, d)
    return d


def draw(d):
    size = (options.size, options.size)
    context = mjw.create_render_context(
        model, 1, cam_res=size, render_rgb=True, use_shadows=True, cam_active=["side"], samples_per_pixel=4
    )
    mjw.refit_bvh(m, d, context)
    mjw.render(m, d, context)
    picture = wp.zeros((1, *size), dtype=wp.vec3)
    mjw.get_rgb(context, 0, picture)
    return picture.numpy()[0]


goal = roll_out(stand(), wp.array(np.random.default_rng(4).uniform(-0.25, 0.25, (1, model.nu)), dtype=float))
controls, loss = wp.zeros((1, model.nu), requires_grad=True), wp.zeros(1, requires_grad=True)
first = roll_out(stand(), controls)
optimizer = wp.optim.Adam([controls], lr=0.03)
for _ in progress(
    options.iterations, lambda: f"bodies are {np.sqrt(loss.numpy()[0] / model.nbody):.4f} m off"
):
    loss.zero_()
    d = stand()
    # The library's kernels have `enable_backward=False`, and its arrays have no gradients.
    with wp.Tape(differentiate_all=True) as tape:
        wp.launch(add_distances, model.nbody, [roll_out(d, controls).xpos, goal.xpos, loss])
    tape.backward(loss)
    optimizer.step([controls.grad])
    optimizer.lr *= 0.96
    tape.zero()

save_picture(options.out, np.hstack([draw(d) for d in (first, roll_out(stand(), controls), goal)]))
