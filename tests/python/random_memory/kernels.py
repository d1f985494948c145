"""Draws a kernel: its features, its size, its parameters and its text.

A kernel uses only a few of the features, so that it stays small and one feature does not hide another: a
single print or stray index can decide how a whole launch runs.
"""

import ast
import math
import re
from dataclasses import dataclass, replace

from .arrays import Array, Axis, Signature
from .expressions import Scope
from .indices import Index, as_index, listed, remainder
from .statements import Body, Module, parameter_list

# The share of kernels that may use each feature. With "meetings" some threads share a home, with "strays"
# some accesses leave it, and with "worlds" only one thread index has one. "Choices" are between arrays.
FEATURES = {
    "affine": 0.55, "atomics": 0.3, "branches": 0.45, "calls": 0.25, "choices": 0.06, "loaded": 0.4,
    "locals": 0.12, "loops": 0.55, "meetings": 0.25, "narrow": 0.2, "prints": 0.08, "slices": 0.4,
    "strays": 0.22, "vectors": 0.22, "worlds": 0.25,
    "tiny": 0.45, "slow threads": 0.2, "many threads": 0.015, "cpu_ordered": 0.015,
}  # fmt: skip
# Keeps a whole number within -15..15, and has the derivative 1.
WRAP = """
@wp.func
def wrap(x: real):
    return x - real(31.0) * wp.rint(x / real(31.0))
"""
# A small launch gets several CPU threads only if each item is slow. This loop gives `x` back after each
# period, so the reference can leave it out.
DELAY_PERIOD = 256
DELAY = f"""
@wp.func
def delayed(x: int, trips: int):
    y = x
    for k in range(trips):
        y = (y * 5 + 1) & {DELAY_PERIOD - 1}
    return y
"""


@dataclass
class Program:
    """A module with `kernel`, whose parameters are `arrays` and then `uniforms`."""

    text: str
    scalar: str
    features: set[str]
    dim: tuple[int, ...]  # the largest launch that stays in bounds
    arrays: list[Array]
    uniforms: list[Index]


def draw_dim(rng, features):
    """The last size lies around a multiple of the lanes."""
    rank = rng.choice([2, 2, 2, 3] if "worlds" in features else [1] * 12 + [2] * 5 + [3, 3, 4])
    outer = [rng.choice([2, 3, 5, 9, 17] if rank == 2 else [1, 2, 3]) for _ in range(rank - 1)]
    lasts = [last for last in (2, 3, 5, 7, 8, 9, 12, 16, 17, 19, 27, 33, 41) if last * math.prod(outer) < 100]
    dim = [*outer, rng.choice(lasts)]
    if "many threads" in features:
        dim[0] *= rng.randint(1500, 4000) // math.prod(dim)
    elif "slow threads" in features:
        dim[0] *= max(1, rng.randint(60, 140) // math.prod(dim))
    return tuple(dim)


def type_definitions(text):
    for name in sorted(set(re.findall(r"\b(?:vec\d+|mat\d+x\d+)\b", text))):
        shape = tuple(map(int, name[3:].split("x")))
        if len(shape) == 1:
            yield f"{name} = wp.types.vector({shape[0]}, real)"
        else:
            yield f"{name} = wp.types.matrix({shape}, real)"


def draw_program(rng):
    features = {name for name, share in FEATURES.items() if rng.random() < share}
    if "worlds" in features and rng.random() < 0.4:
        features.add("slow threads")
    dim = draw_dim(rng, features)
    tids = [Index(name, 0, size - 1) for name, size in zip("ijuv", dim, strict=False)]
    sizes = {t: Index(f"size_{t}", t.high + 1, t.high + 1) for t in tids}
    n = replace(as_index(rng.randint(2, 4)), text="n")
    owners = [tids[0] if rng.random() < 0.85 else tids[-1]] if "worlds" in features else tids

    is_tiny = "tiny" in features
    signature = Signature(rng, features, sizes, n)
    written = rng.choice([1, 1, 2] if is_tiny else [1, 2, 2, 3])
    for is_written in [True] * written + [False] * rng.choice([0, 1, 1, 2]):
        signature.add_floats(owners, is_written)
    if "loaded" in features:
        signature.add_integers(owners)

    module = Module(rng, features)
    body = Body(module, Scope(signature.arrays[:], [*tids, n]), call_depth=0, result=None)
    body.add(f"{listed(tids)} = wp.tid()")
    first = remainder(tids[-1], 7) + 2
    body.add(f"t = real(delayed({first}, trips))" if "slow threads" in features else "t = real(3.0)")
    body.add(f"s = {body.load() if body.chance(0.3) else f'real({first})'}")
    body.scope.integers += sizes.values()
    if body.chance(0.7, "slices"):
        body.define_slices()
    if "locals" in features:
        body.define_local()
    if "prints" in features:
        body.print_rarely()
    if "choices" in features:
        body.define_choice()
    if body.chance(0.4, "atomics"):
        body.atomic()
    if is_tiny:
        body.pick(body.read_across_write, body.read_across_write, body.sweep, body.sweep, body.statement)
    else:
        for _ in range(rng.randint(1, 3)):
            body.statement()
        body.pick(body.read, body.store, body.update_in_place)
    if "calls" in features and not module.functions and not is_tiny:
        body.call()
    for local in body.arrays(lambda array: array.is_local):
        body.loop(lambda local=local: body.add(f"t = wrap(t * real(2.0) + {body.scalar(local)})"), (0, n))
    out = signature.add("out", [Axis(size) for size in dim], is_written=True)
    body.add(f"{out.text}[{listed(tids)}] = s + t")

    uniforms = [n, *sizes.values()]
    if "slow threads" in features:
        uniforms.append(replace(as_index(32 * DELAY_PERIOD), text="trips"))
    scalar = "float64" if rng.random() < 0.2 else "float32"
    lines = [
        *module.lines,
        "@wp.kernel(cpu_ordered=True)" if "cpu_ordered" in features else "@wp.kernel",
        f"def kernel({parameter_list(signature.arrays, uniforms)}):",
        *body.lines,
    ]
    text = "\n".join(lines)
    text = "\n".join(
        [f"real = wp.{scalar}", *type_definitions(text), WRAP, DELAY * ("slow threads" in features), text]
    )
    return Program(ast.unparse(ast.parse(text)) + "\n", scalar, features, dim, signature.arrays, uniforms)
