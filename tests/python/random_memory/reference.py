"""Runs the text of a kernel in Python, one thread after another in ascending order, with no optimization.

The text is rewritten only where the kernel language differs from Python: `%` has the dividend's sign, vectors
are values, and `+=` on an array is atomic.
"""

import ast
import itertools
import math
import operator
import types

import numpy as np

from .chain_rule import Traced
from .kernels import DELAY_PERIOD
from .races import Access, Races, Undefined

LARGEST = 2.0**16  # of a float that is kept or wrapped; sums of those are still exact in float32


class Integer(int):
    """An integer that is no plain `int32`: it has another type, or depends on data."""

    def __new__(cls, value, scalar, is_data_dependent):
        count = 2 ** int(scalar.lstrip("uint"))
        low = 0 if scalar.startswith("u") else -count // 2
        self = super().__new__(cls, (int(value) - low) % count + low)
        self.scalar, self.is_data_dependent = scalar, is_data_dependent
        return self


def depends_on_data(*values):
    return any(type(x) is Integer and x.is_data_dependent for x in values)


def integer_function(function):
    def apply(*operands):
        result = function(*map(int, operands))
        typed = [x for x in operands if type(x) is Integer]
        return Integer(result, typed[0].scalar, depends_on_data(*typed)) if typed else result

    return apply


for name in ("add", "sub", "mul", "floordiv", "and"):
    method = integer_function(getattr(operator, f"__{name}__"))
    setattr(Integer, f"__{name}__", method)
    setattr(Integer, f"__r{name}__", lambda x, y, method=method: method(y, x))


def conversion(scalar):
    return lambda x: Integer(x.value if isinstance(x, Traced) else x, scalar, depends_on_data(x))


def as_data_dependent(x):
    return Integer(x, "int32", True) if isinstance(x, int) else x


def counter(*bounds):
    return map(as_data_dependent, range(*bounds)) if depends_on_data(*bounds) else range(*bounds)


def exact(x):
    if not isinstance(x, int) and abs(float(x)) > LARGEST:
        raise Undefined("a float is too large to be exact")
    return x


class View:
    """Scalars in `cells`. The first `rank` axes are an array's, and the others those of its element. So a
    vector or matrix has the rank 0, and a scalar has no axes. `races` is None for a thread's own memory."""

    __slots__ = ("axes", "cells", "is_data_dependent", "offset", "races", "rank")

    def __init__(self, cells, offset, axes, rank, races=None, is_data_dependent=False):
        self.cells, self.offset, self.rank = cells, offset, rank
        self.axes = axes  # pairs of an extent and a stride
        self.races, self.is_data_dependent = races, is_data_dependent

    def __getitem__(self, key):
        key = key if type(key) is tuple else (key,)
        offset, rank, axes, is_data_dependent = self.offset, self.rank, [], self.is_data_dependent
        for index, (extent, stride) in zip(key, self.axes, strict=False):
            if type(index) is slice:
                taken = range(extent)[index]
                offset += taken.start * stride
                axes.append((len(taken), taken.step * stride))
                is_data_dependent |= depends_on_data(index.start, index.stop, index.step)
                continue
            if type(index) is Integer:
                is_data_dependent |= index.is_data_dependent
                index = int(index)
            if not -extent <= index < extent:
                raise IndexError(f"the generator drew the index {index} for {extent} elements")
            offset += index % extent * stride
            rank = max(rank - 1, 0)
        return View(self.cells, offset, (*axes, *self.axes[len(key) :]), rank, self.races, is_data_dependent)

    def access(self, kind):
        """The addresses of the scalars, which are noted as accessed."""
        addresses = [self.offset]
        for extent, stride in self.axes:
            addresses = [address + k * stride for address in addresses for k in range(extent)]
        if self.races:
            for address in addresses:
                self.races.note(address, Access(kind, self.is_data_dependent))
        return addresses

    def with_scalars(self, scalars):
        return filled([extent for extent, _ in self.axes], 0, scalars)

    def __add__(self, other):
        return self.with_scalars(map(operator.add, self.cells, other.cells))

    def __sub__(self, other):
        return self.with_scalars(map(operator.sub, self.cells, other.cells))

    def __mul__(self, factor):
        return self.with_scalars(x * factor for x in self.cells)


def filled(shape, rank, scalars):
    axes = tuple((extent, math.prod(shape[d + 1 :])) for d, extent in enumerate(shape))
    return View(list(map(exact, scalars)), 0, axes, rank)


def scalars_of(value):
    return value.cells[:] if isinstance(value, View) else [value]


def load(x):
    """The value of a place or variable: an array is shared, and a vector or matrix is copied."""
    if not isinstance(x, View):
        return exact(x)
    if x.rank:
        return x
    scalars = [x.cells[address] for address in x.access("load")]
    return x.with_scalars(scalars) if x.axes else scalars[0]


def as_stored(x):
    return Integer(x, getattr(x, "scalar", "int32"), True) if isinstance(x, int) else exact(x)


def store(value, place):
    for address, x in zip(place.access("store"), scalars_of(value), strict=True):
        place.cells[address] = as_stored(x)


def choose(condition, x, y):
    chosen = x if condition else y
    if isinstance(chosen, View):
        return View(chosen.cells, chosen.offset, chosen.axes, chosen.rank, chosen.races, True)
    return as_data_dependent(chosen)


class ValueType:
    def __init__(self, shape, _scalar):
        self.shape = shape if isinstance(shape, tuple) else (shape,)

    def __call__(self, *scalars):
        return filled(self.shape, 0, scalars * (math.prod(self.shape) // len(scalars)))


def zeros(shape, dtype):
    whole = shape + getattr(dtype, "shape", ())
    return filled(whole, len(shape), [0.0] * math.prod(whole))


def function(body=None, **_options):
    return (lambda *arguments: body(*map(load, arguments))) if body else function


def call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class Rewriter(ast.NodeTransformer):
    def __init__(self, tree):
        # What a branch counts may depend on data.
        branches = [node for node in ast.walk(tree) if isinstance(node, ast.If)]
        updates = [node for branch in branches for node in branch.body if isinstance(node, ast.AugAssign)]
        self.counted = {node.target.id for node in updates if isinstance(node.target, ast.Name)}

    def place(self, node):
        if not isinstance(node, ast.Subscript):
            return ast.Name(node.id, ast.Load())
        return ast.Subscript(self.place(node.value), self.visit(node.slice), ast.Load())

    def visit_Subscript(self, node):
        return call("load", self.place(node))

    def visit_BinOp(self, node):
        self.generic_visit(node)
        return call("remainder", node.left, node.right) if isinstance(node.op, ast.Mod) else node

    def visit_Assign(self, node):
        target, value = node.targets[0], self.visit(node.value)
        if isinstance(target, ast.Subscript):
            return ast.Expr(call("store", value, self.place(target)))
        if isinstance(target, ast.Name) and target.id in self.counted:
            value = call("as_data_dependent", value)
        return ast.Assign([target], call("keep", value))

    def visit_AugAssign(self, node):
        if isinstance(node.target, ast.Name):
            value = ast.BinOp(self.place(node.target), node.op, self.visit(node.value))
            return ast.Assign([node.target], call("keep", value))
        name = ast.Constant("add" if isinstance(node.op, ast.Add) else "sub")
        return ast.Expr(call("update", name, self.place(node.target), self.visit(node.value)))

    def visit_Expr(self, node):
        self.generic_visit(node)
        if ast.unparse(node.value.func).startswith("wp.atomic_"):
            node.value.keywords.append(ast.keyword("is_used", ast.Constant(False)))
        return node


class Reference:
    """The memory of a launch, which `run` changes. All buffers lie in one list."""

    def __init__(self, program, launch, is_traced=False):
        self.launch, self.rank = launch, len(program.dim)
        self.races = Races(is_always_ordered="cpu_ordered" in program.features)
        self.printed = []
        self.has_ties = False  # of an atomic minimum or maximum, which then has no derivative
        self.trace = []
        self.cells = []
        for buffer in launch.buffers:
            is_float = buffer.dtype.kind == "f"
            scalar = buffer.dtype.name
            self.cells += [x if is_float else Integer(x, scalar, True) for x in buffer.tolist()]
        if is_traced:
            inputs = [Traced(self.trace, float(x)) for x in self.cells]
            self.cells = [x if type(x) is Integer else y for x, y in zip(self.cells, inputs, strict=True)]
        self.starts = np.cumsum([0, *map(len, launch.buffers)]).tolist()
        self.arguments = [*map(self.view, launch.arguments), *launch.uniforms]
        if "slow threads" in program.features:
            self.arguments[-1] %= DELAY_PERIOD

        tree = ast.parse(program.text)
        tree = ast.fix_missing_locations(Rewriter(tree).visit(tree))
        names = self.names()
        exec(compile(tree, "<random kernel>", "exec"), names)
        self.kernel = names["kernel"]

    def view(self, argument):
        addresses = argument.numpy_view(np.arange(*self.starts[argument.buffer : argument.buffer + 2]))
        axes = zip(
            addresses.shape, [stride // addresses.itemsize for stride in addresses.strides], strict=True
        )
        return View(self.cells, int(addresses.flat[0]), tuple(axes), len(argument.array.axes), self.races)

    def update(self, name, place, value, is_used=False):
        kind = "fetch" if is_used else "add" if name == "sub" else name
        for address, x in zip(place.access(kind), scalars_of(value), strict=True):
            old = place.cells[address]
            if name in ("min", "max"):
                self.has_ties |= float(old) == float(x)
                new = (min if name == "min" else max)(old, x, key=float)
            else:
                new = old + x if name == "add" else old - x
            place.cells[address] = as_stored(new)
        return old

    def atomic(self, name):
        return lambda array, *rest, is_used=True: self.update(name, array[rest[:-1]], rest[-1], is_used)

    def names(self):
        integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
        wp = types.SimpleNamespace(
            **{scalar: conversion(scalar) for scalar in integers},
            **{f"atomic_{name}": self.atomic(name) for name in ("add", "sub", "min", "max")},
            float32=float,
            float64=float,
            types=types.SimpleNamespace(vector=ValueType, matrix=ValueType),
            array=lambda **_: View,
            zeros=zeros,
            func=function,
            kernel=function,
            tid=lambda: self.tid,
            min=integer_function(min),
            max=integer_function(max),
            abs=integer_function(abs),
            clamp=integer_function(lambda x, low, high: min(max(x, low), high)),
            where=choose,
            rint=lambda x: float(round(float(x))),
            printf=lambda text, *values: self.printed.append(text % values),
        )
        return {
            "wp": wp,
            "int": conversion("int32"),
            "range": counter,
            "remainder": integer_function(lambda x, y: int(math.fmod(x, y))),
            "load": load,
            "keep": lambda x: load(x) if isinstance(x, View | float | Traced) else x,
            "store": store,
            "update": self.update,
            "as_data_dependent": as_data_dependent,
        }

    def run(self):
        """Raises `Undefined` if the launch has no single right result."""
        self.races.begin_launch()
        for thread, tid in enumerate(itertools.product(*map(range, self.launch.dim))):
            self.races.thread = thread
            self.tid = tid[: self.rank] if self.rank > 1 else tid[0]
            self.kernel(*self.arguments)

    def split(self, values):
        """One number for each cell, as one array for each buffer."""
        return np.split(values, self.starts[1:-1])

    def buffers(self):
        return self.split(np.array(list(map(float, self.cells))))
