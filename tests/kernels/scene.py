"""One kernel file for both hosts: C programs read it, and Python imports it."""

from __future__ import annotations

import numpy as np
from shapes import soft_length

import weft as wp

BODIES = 3 * 7
STEP = 2.0**-5
AXIS = wp.normalize(wp.vec3(1.0, 2.0, 2.0))
TABLE = np.arange(3)  # only Python can make this, and no kernel uses it


@wp.struct
class Material:
    stiffness: float
    inertia: wp.mat33
    anchors: wp.array(dtype=wp.vec3)


@wp.func
def pose_of(p: wp.vec3):
    return wp.transform(p, wp.quat_from_axis_angle(AXIS, p.x))


@wp.kernel
def relax(start: wp.array[wp.vec3], material: Material, steps: int, end: wp.array(dtype=wp.vec3)):
    i = wp.tid()
    p = start[i]
    for k in range(steps):
        pull = material.anchors[(i + k) % wp.static(BODIES)] - p
        if soft_length(pull) < 0.5:
            continue
        p += wp.inverse(material.inertia) * pull * (material.stiffness * STEP / soft_length(pull))
    end[i] = wp.transform_point(pose_of(p), start[i])


@wp.kernel
def energy(points: wp.array[wp.vec3], loss: wp.array[float]):
    p = points[wp.tid()]
    loss[0] += wp.tanh(p[0]) * p[1] + wp.exp(-p[2] * p[2])


if __name__ == "__main__":
    STEP = 1.0
    print(TABLE)
