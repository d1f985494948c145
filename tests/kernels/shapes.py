"""Imported by scene.py, to show that kernel files can import each other."""

import math

import weft as wp

SOFTNESS = 1.0 / math.sqrt(50.0)


@wp.func
def soft_length(v: wp.vec3, softness: float = SOFTNESS):
    return wp.sqrt(wp.dot(v, v) + softness * softness)
