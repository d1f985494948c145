"""Random programs that copy, view and overwrite tiles, against the same statements on NumPy arrays.

They would show a copy that is dropped wrongly, a missing barrier, two live tiles in one place, or a stale
version in an adjoint. WEFT_RANDOM_TILES=first:end runs other seeds.
"""

import os
import random

import numpy as np
import pytest
from tiles import check_derivatives

import weft as wp

SEEDS = range(*map(int, os.environ.get("WEFT_RANDOM_TILES", "0:12").split(":")))
NAMES = "abc"

# Each pair says the same in a kernel and in NumPy. {x} and {y} are tiles, and {i} and {j} indices.
EXPRESSIONS = [
    ("{x}", "{x}"),
    ("wp.tile_transpose({x}) * half", "{x}.T * half"),
    ("{x}[::-1] - {y} * half", "{x}[::-1] - {y} * half"),
    ("wp.tile_map(wp.sin, {x} * {y})", "np.sin({x} * {y})"),
    ("wp.tile_matmul({x}, wp.tile_transpose({y})) * small", "{x} @ {y}.T * small"),
    ("{x} * wp.sin({y}[{i}, {j}])", "{x} * np.sin({y}[{i}, {j}])"),
    ("{x} * wp.cos(wp.tile_sum({y})[0])", "{x} * np.cos({y}.sum())"),
    ("{x} - wp.tile_broadcast(wp.tile_sum({y}, axis=1), (N, N)) * small", "{x} - {y}.sum(1) * small"),
    ("wp.tile_load(x, (N, N), ({i}, {j}))", "np.pad(x, (0, N))[{i} :, {j} :][:N, :N]"),
    ("changed({x}, {y})", "changed({x}, {y})"),
]
STATEMENTS = [
    ("{x} = {value}", "{x} = ({value}).copy()"),
    ("{x} += {value}", "{x} += ({value}).copy()"),
    ("{x}, {y} = {y}, {x}", "{x}, {y} = {y}, {x}"),
    ("{x}[1:] = {y}[:-1]", "{x}[1:] = {y}[:-1].copy()"),
    ("{x}[{i}] = {y}[:, {j}]", "{x}[{i}] = {y}[:, {j}].copy()"),
    ("wp.tile_assign({x}, wp.tile_transpose({y}))", "{x}[:] = {y}.T.copy()"),
    ("wp.tile_matmul({y} * small, {z} * half, {x})", "{x} += {y} * small @ {z} * half"),
    (
        "wp.tile_scatter_masked({x}, {i}, {j}, {y}[{j}, {i}] * half, lane == wp.block_dim() - 1)",
        "{x}[{i}, {j}] = {y}[{j}, {i}] * half",
    ),
    ("wp.tile_atomic_add(out[3], {value})", "out[3] += {value}"),
]
HEAD = """
real = wp.float64
N, half, small = {size}, real(0.5), real(0.0625)

@wp.func
def changed(p: wp.tile[real], q: wp.tile[real]):
    p -= q * half
    return q

@wp.kernel
def program(x: wp.array2d[real], two: int, out: wp.array3d[real]):
    _, lane = wp.tid()
    a = wp.tile_load(x, (N, N))
    b = wp.tile_map(wp.cos, a)
    c = a * b
"""
MODEL_HEAD = """
def changed(p, q):
    p -= q * half
    return q

def model(x):
    two, out, a, b, c = 2, np.zeros((4, N, N)), x.copy(), np.cos(x), x * np.cos(x)
"""


def draw_block(rng, size, depth):
    """Pairs of lines."""
    for _ in range(rng.randint(1, 3) if depth > 1 else 6):
        indent = "    " * depth
        names = {key: rng.choice(NAMES) for key in "xyz"}
        names |= {key: rng.choice([rng.randrange(size), "two"]) for key in "ij"}
        if depth < 3 and rng.random() < 0.3:
            opening = rng.choice([f"for k{depth} in range(two):", "if two > 1:", "if two < 1:"])
            for line in [opening, "else:"] if opening[0] == "i" and rng.random() < 0.5 else [opening]:
                yield indent + line, indent + line
                yield from draw_block(rng, size, depth + 1)
            continue
        operands = names | {key: rng.choice(NAMES) for key in "xy"}
        values = [form.format(**operands) for form in rng.choice(EXPRESSIONS)]
        forms = rng.choice(STATEMENTS[:2] if rng.random() < 0.4 else STATEMENTS)
        yield tuple(
            indent + form.format(value=value, **names) for form, value in zip(forms, values, strict=True)
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(device, load, monkeypatch, seed):
    rng = random.Random(seed)
    size, block_dim = rng.choice([5, 8, 16]), rng.choice([1, 7, 32, 64, 100])
    lines = list(draw_block(rng, size, 1))
    lines += [
        (f"    wp.tile_store(out[{i}], {name})", f"    out[{i}] = {name}") for i, name in enumerate(NAMES)
    ]
    text, model_text = ("\n".join(side) for side in zip(*lines, strict=True))
    print(text)
    kernel = load(HEAD.format(size=size) + text).program
    names = {"np": np, "N": size, "half": 0.5, "small": 0.0625}
    exec(f"{MODEL_HEAD}{model_text}\n    return out", names)
    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    check_derivatives(
        lambda x, out: wp.launch_tiled(kernel, 1, [x, 2, out], block_dim=block_dim),
        names["model"],
        np.random.default_rng(seed).uniform(-1, 1, (size, size)),
    )
