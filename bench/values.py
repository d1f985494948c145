"""Times small values in Python, in microseconds."""

import timeit

from common import wp

wp.init()


@wp.struct
class Body:
    mass: float
    position: wp.vec3


STATEMENTS = [
    "wp.float32(1.5)",
    "wp.vec3(1.0, 2.0, 3.0)",
    "wp.vec3(numbers)",
    "wp.mat33(1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0)",
    "wp.transform(v, q)",
    "v[1]",
    "d[1]",
    "v.y",
    "v[1] = 2.0",
    "v[:2]",
    "m[1, 2]",
    "m[1]",
    "t.p",
    "v == v",
    "v + v",
    "v * 2.0",
    "m @ v",
    "m @ m",
    "t * t",
    "wp.sin(1.0)",
    "wp.normalize(v)",
    "wp.quat_rotate(q, v)",
    "wp.inverse(m)",
    "Body()",
    "body.mass",
    "body.mass = 2.0",
    "body.position = v",
]

names = {"wp": wp, "Body": Body, "body": Body(), "numbers": [1.0, 2.0, 3.0], "t": wp.transform()}
names |= {"v": wp.vec3(1, 2, 3), "d": wp.vec3d(1, 2, 3), "m": wp.mat33(2), "q": wp.quat(0, 0, 0, 1)}
for statement in STATEMENTS:
    seconds = min(timeit.repeat(statement, globals=names, number=300, repeat=15)) / 300
    print(f"{seconds * 1e6:7.2f}  {statement}")
