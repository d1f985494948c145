"""Times kernels and functions that are called from jitted functions of JAX, in microseconds a call."""

import functools

import jax
import jax.numpy as jnp
from common import parse_options, seconds, wp

SIZE, STEPS, MEMBERS = 64, 1000, 256


@wp.kernel
def damp(x: wp.array[float], y: wp.array[float]):
    i = wp.tid()
    y[i] = 0.5 * x[i] + 1.0


@wp.kernel
def level(x: wp.array[float], y: wp.array[float]):
    i = wp.tid()
    y[i] = x[i] - x[0]


def launch_damp(x: wp.array[float], y: wp.array[float]):
    wp.launch(damp, x.shape, [x, y])


def microseconds(function, x, count):
    run = jax.jit(function)
    jax.block_until_ready(run(x))
    return 1e6 * min(seconds(lambda: jax.block_until_ready(run(x)), count) for _ in range(7))


def in_loop(call, x):
    return jax.lax.scan(lambda x, _: (call(x)[0], None), x, length=STEPS)[0]


def main():
    options = parse_options(__doc__)
    jax.config.update("jax_default_device", wp.device_to_jax(options.device))
    differentiable = wp.jax_kernel(damp, enable_backward=True)
    cases = {
        "plain JAX": (lambda x: [0.5 * x + 1.0], (SIZE,)),
        "kernel": (wp.jax_kernel(damp), (SIZE,)),
        "gradient of a kernel": (lambda x: jax.vjp(differentiable, x)[1]([x]), (SIZE,)),
        "function": (wp.jax_callable(launch_damp), (SIZE,)),
        f"vmap over {MEMBERS}, in one launch": (jax.vmap(wp.jax_kernel(damp)), (MEMBERS, SIZE)),
        f"vmap over {MEMBERS}, a launch each": (jax.vmap(wp.jax_kernel(level)), (MEMBERS, SIZE)),
    }
    if wp.__name__ == "weft" or wp.get_device().is_cuda:  # Warp has these graphs only on a GPU
        cases["function as a graph"] = wp.jax_callable(launch_damp, 1, wp.JaxCallableGraphMode.WARP), (SIZE,)
    print("   alone  in a loop")
    for name, (call, shape) in cases.items():
        x = jnp.ones(shape)
        alone, looped = microseconds(call, x, 200), microseconds(functools.partial(in_loop, call), x, 1)
        print(f"{alone:8.1f} {looped / STEPS:10.1f}  {name}")


if __name__ == "__main__":
    main()
