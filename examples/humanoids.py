"""Humanoids in MuJoCo Warp, each of which twitches in its own way, drawn by that library's renderer.

This is a Warp program. `pip install mujoco-warp`, and run it with `python -m weft humanoids.py`.
"""

from pathlib import Path

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from common import at_least, options_parser, progress, save_picture

parser = options_parser(__doc__, 200, "the side of each world's picture, in pixels")
parser.add_argument("--worlds", type=at_least(1), default=5, help="the number of humanoids")
parser.add_argument("--steps", type=at_least(1), default=80, help="the number of steps")
options = parser.parse_args()
wp.set_device(options.device)

model = mujoco.MjModel.from_xml_path(str(Path(mjw.__file__).parent / "test_data/humanoid/humanoid.xml"))
model.opt.ls_iterations = 50
m = mjw.put_model(model)
d = mjw.put_data(model, mujoco.MjData(model), nworld=options.worlds, nconmax=48, njmax=192)
d.ctrl.assign(np.random.default_rng(4).uniform(-0.25, 0.25, d.ctrl.shape).astype(np.float32))
with wp.ScopedCapture() as capture:
    mjw.step(m, d)
for _ in progress(options.steps, lambda: f"mean height {d.qpos.numpy()[:, 2].mean():.3f}"):
    wp.capture_launch(capture.graph)

context = mjw.create_render_context(
    model,
    options.worlds,
    cam_res=(options.size, options.size),
    render_rgb=True,
    use_shadows=True,
    cam_active=["side"],
    samples_per_pixel=4,
)
mjw.refit_bvh(m, d, context)
mjw.render(m, d, context)
pictures = wp.zeros((options.worlds, options.size, options.size), dtype=wp.vec3)
mjw.get_rgb(context, 0, pictures)
save_picture(options.out, np.hstack(pictures.numpy()))
