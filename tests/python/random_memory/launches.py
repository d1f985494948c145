"""Draws one launch of a program: its size, the values in memory, and where each argument lies."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Argument:
    """A view of a buffer of scalars. From `offset` lies a dense block whose axes are those of the array in
    `order`, and the view takes every `steps`-th element of that."""

    array: Array
    buffer: int
    offset: int
    order: tuple[int, ...]
    steps: tuple[int, ...]

    @property
    def block_shape(self):
        return tuple(self.array.shape[d] * abs(self.steps[d]) for d in self.order)

    @property
    def scalar_count(self):
        return math.prod(self.block_shape) * math.prod(self.array.element)

    def view(self, buffer, as_elements):
        """The view of a NumPy or Weft array. `as_elements` gives a flat array the type of the elements."""
        block = buffer[self.offset : self.offset + self.scalar_count]
        block = as_elements(block, self.block_shape, self.array)
        rank = len(self.order)
        block = block.transpose((*map(self.order.index, range(rank)), *range(rank, block.ndim)))
        return block[tuple(slice(None, None, step) for step in self.steps)]

    def numpy_view(self, buffer):
        return self.view(buffer, lambda block, shape, array: block.reshape(shape + array.element))

    def __str__(self):
        return (
            f"{self.array.text}: shape {self.array.shape} in buffer {self.buffer} from {self.offset}, "
            f"axes in the order {self.order}, steps {self.steps}"
        )


@dataclass
class Launch:
    layout: str  # "dense", "strided" or "aliased"
    dim: tuple[int, ...]
    arguments: list[Argument]
    uniforms: list[int]
    buffers: list[np.ndarray]

    def is_written(self, buffer):
        return any(a.buffer == buffer and a.array.is_written for a in self.arguments)

    def __str__(self):
        lines = [f"{self.layout} launch of {self.dim} threads, with the uniforms {self.uniforms}"]
        for argument in self.arguments:
            values = argument.numpy_view(self.buffers[argument.buffer]).ravel().astype(int)
            lines += [str(argument), "    " + np.array2string(values, threshold=60, edgeitems=12)]
        return "\n".join(lines)


def dense(array, buffer):
    """A margin lies before the view, so that an index which fails to wrap does not crash."""
    rank = len(array.axes)
    margin = min(math.prod(array.shape) * math.prod(array.element), 512)
    return Argument(array, buffer, margin, tuple(range(rank)), (1,) * rank)


def strided(rng, argument):
    order = argument.order if rng.random() < 0.6 else tuple(rng.sample(argument.order, len(argument.order)))
    steps = [1] * len(order)
    for _ in range(2):
        steps[rng.randrange(len(order))] = rng.choice([2, 2, 3, -1, -2])
    return replace(argument, order=order, steps=tuple(steps))


def aliased(rng, first, second):
    """Both arguments, with the second moved into the buffer of the first."""
    second = replace(second, buffer=first.buffer, offset=first.offset)
    width = math.prod(first.array.element)
    row = first.scalar_count // first.block_shape[0]
    way = rng.choice(["same"] * 4 + ["shifted"] * 2 + ["interleaved", "transposed", "reversed", "touching"])
    if way == "shifted":
        shift = rng.choice([1, width, width, 2 * width, 8 * width, row]) * rng.choice([1, -1])
        return first, replace(second, offset=max(0, first.offset + shift))
    if way == "interleaved":
        first, second = (replace(a, steps=(*a.steps[:-1], 2)) for a in (first, second))
        return first, replace(second, offset=first.offset + rng.choice([1, 1, 2]) * width)
    if way == "transposed":
        return first, replace(second, order=second.order[::-1])
    if way == "reversed":
        return first, replace(second, steps=(-1, *second.steps[1:]))
    if way == "touching":
        return first, replace(second, offset=first.offset + first.scalar_count - rng.choice([0, 1, width]))
    return first, second


def aliasing_weight(first, second):
    """Arrays that are written, and indexed alike, have the most to show."""
    return (1 + 2 * first.is_written + 2 * second.is_written) * (8 if first.axes == second.axes else 1)


def draw_arguments(rng, program, layout):
    arguments = [dense(array, buffer) for buffer, array in enumerate(program.arrays)]
    if layout == "strided":
        return [strided(rng, a) if a.buffer == 0 or rng.random() < 0.5 else a for a in arguments]
    if layout == "aliased":
        floats = [k for k, array in enumerate(program.arrays) if array.scalar == "real"]
        pairs = list(itertools.permutations(floats, 2))
        weights = [aliasing_weight(program.arrays[first], program.arrays[second]) for first, second in pairs]
        for first, second in rng.choices(pairs, weights, k=rng.choice([1, 1, 2])):
            arguments[first], arguments[second] = aliased(rng, arguments[first], arguments[second])
    return arguments


def draw_buffer(generator, program, number, arguments):
    array = program.arrays[number]
    size = max((a.offset + a.scalar_count for a in arguments if a.buffer == number), default=0) + 16
    if array.scalar == "real":
        return generator.integers(-15, 16, size).astype(program.scalar)
    high = 2 if array.content == "counts" else array.high
    values = generator.integers(array.low, high + 1, size).astype(array.scalar)
    if array.content == "distinct":
        arguments[number].numpy_view(values)[:] = generator.permutation(array.shape[0]) * array.spacing
    return values


def draw_launch(rng, program, layout):
    dim = program.dim
    if layout != "dense" and rng.random() < 0.2:
        dim = tuple(rng.randint(1, size) for size in dim)
    if layout != "dense" and len(dim) < 4 and rng.random() < 0.15:  # the kernel does not count this one
        dim = (*dim, rng.choice([1, 2, 2, 9 if math.prod(dim) < 30 else 2]))
    arguments = draw_arguments(rng, program, layout)
    generator = np.random.default_rng(rng.getrandbits(64))
    buffers = [draw_buffer(generator, program, number, arguments) for number in range(len(arguments))]
    return Launch(layout, dim, arguments, [x.high for x in program.uniforms], buffers)
