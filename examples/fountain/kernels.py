"""A fountain of drops in a gusty wind. main.c reads this file; Python can import it as it is."""

import weft as wp

GRAVITY = wp.vec2(0.0, -4.0)
DRAG = 0.8


@wp.struct
class Drop:
    position: wp.vec2
    velocity: wp.vec2


@wp.func
def wind(p: wp.vec2):
    return wp.vec2(0.9 * wp.sin(3.0 * p.y), 0.6 * wp.cos(2.5 * p.x))


@wp.func
def heart(turn: float):
    s = wp.sin(turn)
    height = 13.0 * wp.cos(turn) - 5.0 * wp.cos(2.0 * turn) - 2.0 * wp.cos(3.0 * turn) - wp.cos(4.0 * turn)
    return wp.vec2(16.0 * s * s * s, height) / 22.0 + wp.vec2(0.0, 1.35)


@wp.kernel
def set_up(aim: wp.array[wp.vec2], targets: wp.array[wp.vec2]):
    i = wp.tid()
    share = float(i) / float(aim.shape[0])
    aim[i] = wp.vec2(0.5 - 2.0 * share, 3.5)
    targets[i] = heart(wp.tau * share)


@wp.kernel
def throw(aim: wp.array[wp.vec2], drops: wp.array[Drop]):
    i = wp.tid()
    drops[i] = Drop(wp.vec2(), aim[i])


@wp.kernel
def fly(now: wp.array[Drop], later: wp.array[Drop], dt: float):
    i = wp.tid()
    drop = now[i]
    slip = wind(drop.position) - drop.velocity
    drop.velocity += (GRAVITY + slip * (DRAG * wp.sqrt(0.1 + wp.length(slip)))) * dt
    drop.position += drop.velocity * dt
    later[i] = drop


@wp.kernel
def miss(drops: wp.array[Drop], targets: wp.array[wp.vec2], loss: wp.array[float]):
    i = wp.tid()
    wp.atomic_add(loss, 0, wp.length_sq(drops[i].position - targets[i]) / float(drops.shape[0]))
