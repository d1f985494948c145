"""Draws the text of a kernel and its functions.

A kernel uses only a few of the features, so that it stays small and one feature does not hide another: a
single print or stray index can decide how a whole launch runs.
"""

import ast
import itertools
import math
import re
from dataclasses import dataclass, field, replace

from .arrays import Array, Axis, Signature, slice_anywhere, slice_at_home, through_slice, type_name
from .indices import Index, as_index, fit, listed, narrowed, quotient, remainder

# The share of kernels that may use each feature.
FEATURES = {
    "affine": 0.55, "atomics": 0.3, "branches": 0.45, "calls": 0.25, "choices": 0.06, "loaded": 0.4,
    "locals": 0.12, "loops": 0.55, "meetings": 0.25, "narrow": 0.2, "prints": 0.08, "slices": 0.4,
    "strays": 0.22, "vectors": 0.22, "worlds": 0.25,
    "tiny": 0.45, "slow threads": 0.2, "many threads": 0.015, "cpu_ordered": 0.015,
}  # fmt: skip
LARGE_VALUES = [(17,), (20,), (33,), (70,), (6, 3), (5, 5), (9, 8)]
LOCAL_ARRAYS = [(3,), (6,), (17,), (40,), (300,), (3, 4), (6, 5)]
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


@dataclass
class Function:
    name: str
    arrays: list[Array]
    integers: list[Index]
    result: tuple[int, ...]  # the shape of its type


@dataclass
class Scope:
    """What a block can use. It is copied for an inner block."""

    arrays: list[Array]
    integers: list[Index]
    counters: list[Index] = field(default_factory=list)  # of the loops around it
    places: list[tuple[Array, list[Index]]] = field(default_factory=list)  # elements that it has accessed

    def inner(self):
        return Scope(self.arrays[:], self.integers[:], self.counters[:], self.places[:])


class Module:
    """What the kernel and its functions share."""

    def __init__(self, rng, features, can_refuse_inlining):
        self.rng, self.features, self.can_refuse_inlining = rng, features, can_refuse_inlining
        self.numbers = itertools.count()
        self.functions = []
        self.lines = []

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"


class Body:
    """Writes the statements of a kernel or function, which has the floats `s` and `t` and the uniform `n`."""

    def __init__(self, module, scope, call_depth, result):
        self.module, self.rng, self.scope = module, module.rng, scope
        self.call_depth, self.result = call_depth, result
        self.n = next(x for x in scope.integers if x.text == "n")
        self.lines, self.indent = [], 1

    def chance(self, share, feature=None):
        return (feature is None or feature in self.module.features) and self.rng.random() < share

    def pick(self, *options):
        choice = self.rng.choice(options)
        return choice() if callable(choice) else choice

    def add(self, line):
        self.lines.append("    " * self.indent + line)

    def arrays(self, test):
        return [array for array in self.scope.arrays if test(array)]

    # Integers

    def integer(self, depth=1):
        rng, scope = self.rng, self.scope
        tables = self.arrays(lambda array: array.scalar != "real")
        if depth and tables and self.chance(0.3):
            table = rng.choice(tables)
            return table.integer(self.element(table, depth - 1))
        if scope.counters and self.chance(0.6):
            x = rng.choice(scope.counters)
        else:
            x = rng.choice(scope.integers)
        if depth and self.chance(0.35, "narrow"):
            return narrowed(rng, x)
        if not depth or self.chance(0.5):
            return x
        c, y = rng.randint(1, 3), rng.choice(scope.integers)
        return rng.choice(
            [x + 1, x - 1, x + c, c - x, x * 2 + 1, x + y, x - y, x * self.n + y, quotient(x, 2)]
        )

    def below(self, count, depth=1, wraps=False):
        """An index into `count` elements. If it `wraps`, it may count from the end."""
        low = -count if wraps else 0
        if count == 1 or self.chance(0.2 if self.scope.counters else 0.5):
            return as_index(self.rng.randint(-1 if wraps and self.chance(0.3) else 0, min(count - 1, 2)))
        return fit(self.rng, self.integer(depth), low, count - 1)

    def index(self, axis, may_stray, depth=1):
        if axis.home is None:
            return self.below(axis.extent, depth, wraps=self.chance(0.6))
        x = axis.home + axis.step * self.below(axis.span, depth) if axis.span > 1 else axis.home
        if may_stray and self.chance(0.3):
            x = self.pick(x + 1, x - 1, x - 1, x + axis.span, x - 8, -1 - x, lambda: self.integer(depth))
        return fit(self.rng, x, -axis.extent, axis.extent - 1)

    def may_stray(self, array):
        return "strays" in self.module.features or not array.is_written

    # Floats

    def indices(self, array, depth=1):
        """Often those of an earlier access, to this array or to one that may be the same."""
        earlier = [indices for other, indices in self.scope.places if other.axes == array.axes]
        if earlier and self.chance(0.45):
            return self.rng.choice(earlier)
        indices = [self.index(axis, self.may_stray(array), depth) for axis in array.axes]
        self.scope.places.append((array, indices))
        return indices

    def element(self, array, depth=1, indices=None):
        if not array.axes:
            return array.text
        indices = indices or self.indices(array, depth)
        if self.chance(0.2, "slices"):
            return through_slice(self.rng, array, indices)
        if len(indices) == 1 and self.chance(0.5):  # an index need not be an int32
            indices = [without_conversion(indices[0])]
        return f"{array.text}[{listed(indices)}]"

    def component(self, array):
        indices = [self.below(count, wraps=self.chance(0.3)) for count in array.element]
        return f"[{listed(indices)}]" if indices else ""

    def scalar(self, array):
        return self.element(array) + self.component(array)

    def floats(self, test=lambda array: True):
        """An array of floats. Later ones, which are slices and variables, are likelier."""
        found = self.arrays(lambda array: array.scalar == "real" and test(array))
        return self.rng.choices(found, range(2, len(found) + 2))[0] if found else None

    def load(self):
        return self.scalar(self.floats())

    def leaf(self):
        if self.chance(0.6):
            return self.load()
        return self.pick("s", "s", "t", f"real({self.rng.randint(2, 9)}.0)")

    def real(self, first=None):
        """An expression, which uses `first` if that is given."""
        x = first or self.leaf()
        return self.pick(
            lambda: f"wrap({x} * {self.leaf()})",
            lambda: f"wrap({x} * {self.leaf()} + {self.leaf()})",
            lambda: f"wrap({x} * {x} + {self.pick('s', 't', 'real(1.0)')})",
            lambda: f"wrap(real(3.0) * {x} - {self.leaf()})",
            lambda: f"{x} + {self.pick('s', 't', 'real(1.0)') if first else self.leaf()}",
            f"-{x}" if first else x,
        )

    def value(self, element):
        """An expression of a vector or matrix type, or of a float."""
        if not element:
            return self.real()
        source = self.floats(lambda array: array.element == element)
        if source and self.chance(0.7):
            x = self.element(source)
            return self.pick(x, f"{x} * wrap(s)", lambda: f"{x} + {type_name(element)}({self.leaf()})")
        count = math.prod(element) if math.prod(element) <= 4 else 1
        return f"{type_name(element)}({', '.join(self.leaf() for _ in range(count))})"

    def condition(self):
        return self.pick(
            lambda: f"{self.pick(self.load, self.load, 's')} < real({self.rng.randint(-6, 6)}.5)",
            lambda: f"{self.integer()} % {self.rng.randint(2, 3)} {self.pick('==', '!=')} 0",
            lambda: (
                f"{(x := self.integer(0))} {self.pick('<', '>=', '!=')} {self.rng.randint(x.low, x.high)}"
            ),
        )

    # Statements

    def target(self):
        """An array to write, a place in it, and the shape of that place."""
        array = self.floats(lambda array: array.is_written)
        if not array:
            return None, "t", ()
        if array.element and self.chance(0.4 if array.axes else 0.15):
            return array, self.element(array), array.element
        return array, self.scalar(array), ()

    def store(self):
        _, place, element = self.target()
        self.add(f"{place} = {self.value(element)}")

    def update_in_place(self):
        _, place, element = self.target()
        self.add(f"{place} = {f'{self.value(element)} - {place}' if element else self.real(place)}")

    def accumulate(self):
        _, place, element = self.target()
        self.add(f"{place} {self.pick('+=', '+=', '-=')} {self.value(element)}")

    def read(self, x=None):
        name = self.pick("s", "s", "t")
        x = x or self.scalar(self.floats(lambda array: array.is_written) or self.floats())
        self.add(self.pick(f"{name} = wrap({name} * {x} + real(1.0))", f"{name} += wrap({x} * {x})"))

    def write(self, place):
        self.add(f"{place} {self.pick('=', '=', '+=')} {self.real(self.pick(place, 's', None))}")

    def overlapping_slices(self, array):
        """Defines two slices with different starts. Returns an element of each, mostly the same one."""
        indices, d = self.indices(array), len(array.axes) - 1
        axis, x = array.axes[d], indices[d]
        if not axis.home and axis.extent > 2:
            x = self.below(axis.extent - 2) + 2
        if x.low < 1:
            return None
        places = []
        for start in self.rng.sample([1, 2 if x.low > 1 else 0], 2):
            rest = replace(axis, extent=axis.extent - start)
            view = replace(array, text=f"{array.text}[{listed([*indices[:d], f'{start}:'])}]", axes=(rest,))
            index = x - start - 1 if x.low > start and self.chance(0.15) else x - start
            places.append(f"{self.declare(view, 'view').text}[{index}]")
        return places

    def places_that_may_meet(self, array):
        places = array.axes and not array.is_local and self.chance(0.5, "slices")
        places = places and self.overlapping_slices(array)
        if not places:
            indices = self.indices(array)
            twins = self.arrays(lambda a: a != array and a.is_written and a.can_stand_for(array))
            twin = self.rng.choice(twins) if twins and self.chance(0.7) else array
            places = [self.element(array, indices=indices), self.element(twin, indices=indices)]
        component = self.component(array)
        other = (
            self.scalar(self.floats(lambda a: a.is_written)) if self.chance(0.25) else places[1] + component
        )
        return places[0] + component, other

    def read_across_write(self):
        """Accesses an element, writes one that may be the same, and reads the first again."""
        array = self.floats(lambda array: array.is_written)
        if not array:
            return
        place, other = self.places_that_may_meet(array)
        self.rng.choice([self.read, self.write, self.write])(place)
        if self.indent < 3 and self.chance(0.2, "loops"):
            self.loop(lambda: (self.write(other), self.read(place)))
        elif self.chance(0.2, "branches"):
            self.add(f"if {self.condition()}:")
            self.nested(lambda: self.write(other))
        elif self.call_depth < 2 and self.chance(0.5, "calls"):
            self.call()
        else:
            self.write(other)
        self.read(place)

    def sweep(self):
        """Updates a row or segment in place, perhaps from its neighbours, as a scan does."""
        array = self.floats(lambda a: a.is_written and any(x.span > 1 or not x.home for x in a.axes))
        if not array:
            return self.update_in_place()
        d = self.rng.choice([d for d, axis in enumerate(array.axes) if axis.span > 1 or not axis.home])
        axis, others, component = array.axes[d], self.indices(array), self.component(array)
        count = axis.span if axis.home else axis.extent

        def at(k):
            x = fit(self.rng, axis.home + axis.step * k if axis.home else k, -axis.extent, axis.extent - 1)
            return self.element(array, indices=[*others[:d], x, *others[d + 1 :]]) + component

        def write():
            k = self.scope.counters[-1]
            place, neighbour = at(k), at(k + 1 if k.high + 1 < count else k - 1 if k.low else k)
            x, y = self.pick((place, place), (place, place), (place, neighbour), (neighbour, "t"))
            self.add(f"{place} = wrap({x} {self.pick('*', '*', '+')} {y})")
            if self.chance(0.4):
                self.pick(self.store, None)
                self.read(place)

        stop = fit(self.rng, self.n, 1, count)
        return self.loop(write, self.pick((0, stop), (0, stop), (1, stop), (0, stop - 1)))

    def atomic(self):
        array = self.floats(lambda array: array.is_written and array.axes and not array.is_local)
        if not array:
            return
        indices = ", ".join(str(self.index(axis, self.chance(0.5))) for axis in array.axes)
        name = self.pick("add", "add", "sub", *([] if array.element else ["min", "max"]))
        call = f"wp.atomic_{name}({array.text}, {indices}, {self.value(array.element)})"
        self.add(f"t = {call}" if not array.element and self.chance(0.15) else call)

    def write_integer(self):
        array = self.rng.choice(self.arrays(lambda array: array.scalar != "real" and array.is_written))
        if array.content != "counts":
            value = fit(self.rng, self.integer(), array.low, array.high)
            self.add(f"{self.element(array)} = {array.element_type}({value})")
        elif self.chance(0.5):
            self.add(f"{self.element(array)} += {self.rng.randint(1, 2)}")
        else:
            indices = ", ".join(str(self.index(axis, False)) for axis in array.axes)
            self.define(array.integer(f"wp.atomic_add({array.text}, {indices}, 1)"))

    def define(self, x):
        name = self.module.name("h")
        self.add(f"{name} = {x}")
        self.scope.integers.append(replace(x, text=name))

    def define_integer(self):
        x, y = self.integer(), self.integer(0)
        if self.chance(0.3, "branches"):
            x = Index(f"wp.where({self.condition()}, {x}, {y})", min(x.low, y.low), max(x.high, y.high))
        self.define(x)

    def sliced(self, array):
        """A view of `array`: mostly of a thread's own row."""
        fixed = [self.chance(0.8 if axis.home else 0.15) for axis in array.axes]
        if all(fixed):
            fixed[-1] = False
        parts, axes = [], []
        for axis, is_fixed in zip(array.axes, fixed, strict=True):
            if is_fixed:
                parts.append(str(self.index(axis, self.may_stray(array))))
                continue
            if axis.home:
                text, result = slice_at_home(self.rng, axis)
            else:
                text, result = slice_anywhere(self.rng, axis, self.below(axis.extent), self.n)
            parts.append(text)
            axes.append(result)
        while len(parts) > 1 and parts[-1] in (":", "::"):
            parts.pop()
        return replace(array, text=f"{array.text}[{', '.join(parts)}]", axes=tuple(axes))

    def declare(self, array, prefix):
        name = self.module.name(prefix)
        self.add(f"{name} = {array.text}")
        self.scope.arrays.append(replace(array, text=name))
        return self.scope.arrays[-1]

    def define_slices(self):
        array = self.floats(lambda a: a.axes and not a.is_local and (a.is_written or self.chance(0.3)))
        for _ in range(self.pick(1, 2, 2) if array else 0):
            self.declare(self.sliced(array), "view")

    def define_choice(self):
        first = self.floats(lambda array: array.axes and not array.is_local)
        second = first and self.floats(lambda a: a != first and a.can_stand_for(first) and not a.is_local)
        if second:
            self.declare(
                replace(first, text=f"wp.where({self.condition()}, {first.text}, {second.text})"), "view"
            )

    def define_local(self):
        if self.chance(0.4):
            shape = self.rng.choice(LOCAL_ARRAYS)
            element = (3,) if self.chance(0.3, "vectors") else ()
            text = f"wp.zeros(shape={shape}, dtype={type_name(element)})"
            local = Array(text, tuple(map(Axis, shape)), element=element, is_written=True, is_local=True)
        else:
            large = self.floats(lambda array: math.prod(array.element) > 16)
            element = large.element if large and self.chance(0.7) else self.rng.choice(LARGE_VALUES)
            local = Array(self.value(element), (), element=element, is_written=True, is_local=True)
        local = self.declare(local, "local")
        self.loop(lambda: self.add(f"{self.scalar(local)} {self.pick('=', '+=')} {self.real()}"))

    def print_rarely(self):
        x = self.scope.integers[0]
        self.add(f"if {self.load()} == real({self.rng.randint(-3, 3)}.0):")
        self.add(f'    wp.printf("%d %d\\n", {x}, int(s))')

    def nested(self, write, counter=None):
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.counters += [counter] if counter else []
        self.indent += 1
        count = len(self.lines)
        write()
        if len(self.lines) == count:
            self.read()
        self.indent -= 1
        self.scope = outer

    def block(self):
        for _ in range(self.pick(1, 1, 2, 2, 3)):
            self.statement()

    def branch(self):
        self.add(f"if {self.condition()}:")
        if self.chance(0.2):
            leave = f"return {self.result}" if self.result else "return"
            self.add("    " + (self.pick("break", "continue") if self.scope.counters else leave))
            return
        self.nested(self.block)
        if self.chance(0.3):
            self.add("else:")
            self.nested(self.block)

    def loop(self, write=None, bounds=None):
        is_free = write is None
        n, k, varying = self.n, self.module.name("k"), self.below(5)
        bounds = bounds or self.pick(*[(0, n)] * 5, (1, n), (0, 2), (0, varying), (varying, varying + n))
        start, stop = map(as_index, bounds)
        counter = Index(k, start.low, max(start.low, stop.high - 1))
        kept = (
            Index(self.module.name("kept"), 0, stop.high)
            if is_free and self.chance(0.2, "branches")
            else None
        )
        if kept:  # as in a compaction
            self.add(f"{kept} = int(0)")
            self.scope.integers.append(kept)
        if self.chance(0.12):
            self.add(f"{k} = int({start - 1})")
            self.add(f"while {k} + 1 < {stop}:")
            self.add(f"    {k} += 1")
        else:
            steps = [f"{start}, {stop}"] * 4 + [f"{start}, {stop}, 2", f"{stop - 1}, {start - 1}, -1"]
            self.add(f"for {k} in range({self.rng.choice(steps)}):")
        self.nested(write or self.block, counter)
        if kept:
            self.add(f"    if {self.condition()}:")
            self.add(f"        {kept} += 1")

    def arguments_for(self, function):
        """Arguments from this scope, or None. They need not be those that the function was written for."""
        texts = []
        for parameter in function.arrays:
            found = self.arrays(lambda array, parameter=parameter: array.can_stand_for(parameter))
            for array in self.arrays(lambda array: array.axes and not array.is_local):
                view = self.sliced(array) if "slices" in self.module.features else array
                found += [view] * view.can_stand_for(parameter)
            if not found:
                return None
            texts.append(self.rng.choice(found).text)
        for x in function.integers:
            is_kept = x in self.scope.integers and (x == self.n or not self.chance(0.2, "strays"))
            texts.append(str(x if is_kept else fit(self.rng, self.integer(), x.low, x.high)))
        return texts

    def new_function(self):
        """Writes a function for some of this scope's arrays. Returns it, and those arguments."""
        module = self.module
        given = [self.floats(lambda array: array.is_written) or self.floats()]
        given += [self.floats() for _ in range(self.pick(0, 1, 1, 2))]
        given = [
            self.sliced(a) if a.axes and not a.is_local and self.chance(0.5, "slices") else a for a in given
        ]
        arrays = [replace(array, text=module.name("p")) for array in given]

        # Homes are written in the caller's names, so the function takes those under the same names.
        needed = {"n", self.scope.integers[0].text}
        for array in [*given, *self.arrays(lambda array: array.content == "distinct")]:
            for axis in array.axes:
                needed |= set(re.findall(r"\w+", f"{axis.home} {axis.step}"))
        tables = self.arrays(lambda array: array.text in needed)
        integers = [x for x in self.scope.integers if x.text in needed] + self.scope.counters[-1:]
        value = next((array for array in arrays if not array.axes and self.chance(0.5)), None)
        function = Function(module.name("f"), arrays + tables, integers, value.element if value else ())

        body = Body(
            module, Scope(function.arrays[:], integers[:]), self.call_depth + 1, value.text if value else "s"
        )
        body.add("t = real(2.0)")
        is_large = self.call_depth == 0 and self.chance(0.2)
        for _ in range(7 if is_large else self.pick(1, 2, 2)):
            body.statement()
        body.add(f"return {value.text if value else 'wrap(s + t)'}")
        is_kept = self.chance(0.6) and module.can_refuse_inlining
        module.lines += [
            "@wp.func(inline=False)" if is_kept else "@wp.func",
            f"def {function.name}({parameter_list(function.arrays, integers)}, s: real):",
            *body.lines,
        ]
        module.functions.append(function)
        return function, [array.text for array in given + tables] + [x.text for x in integers]

    def call(self):
        functions = self.module.functions
        function = self.rng.choice(functions) if functions and self.chance(0.6) else None
        arguments = function and self.arguments_for(function)
        if not arguments:
            if len(functions) > 2:
                return
            function, arguments = self.new_function()
            self.write_call(function, arguments)
            arguments = self.chance(0.6) and self.arguments_for(function)
        if arguments:
            self.write_call(function, arguments)

    def write_call(self, function, arguments):
        call = f"{function.name}({', '.join(arguments)}, {self.pick('s', 't')})"
        if function.result:
            self.declare(Array(call, (), element=function.result, is_written=True, is_local=True), "local")
        else:
            self.add(
                self.pick(f"s = {call}", f"t += {call}", call, lambda: f"s = wrap({self.load()} + {call})")
            )

    def statement(self):
        features = self.module.features
        is_shallow = self.indent + self.call_depth < 3
        kinds = [
            (self.store, 3),
            (self.update_in_place, 3),
            (self.accumulate, 1.5),
            (self.read, 2),
            (self.read_across_write, 4 / self.indent),
            (self.sweep, 4 * ("loops" in features and is_shallow)),
            (self.define_integer, 0.5),
            (self.write_integer, 2 * any(a.scalar != "real" and a.is_written for a in self.scope.arrays)),
            (self.atomic, 3 * ("atomics" in features)),
            (self.define_slices, 1 * ("slices" in features)),
            (self.define_choice, 3 * ("choices" in features)),
            (self.define_local, 0.5 * ("locals" in features and is_shallow)),
            (self.print_rarely, 2 * ("prints" in features)),
            (self.branch, 3 * ("branches" in features and is_shallow)),
            (self.loop, 5 / self.indent * ("loops" in features and is_shallow)),
            (self.call, 2 * ("calls" in features and self.call_depth < 2)),
        ]
        self.rng.choices(*zip(*kinds, strict=True))[0]()


def without_conversion(x):
    """`int(e)` as `e`, and any other index as it is."""
    tree = ast.parse(x.text, mode="eval").body
    is_conversion = isinstance(tree, ast.Call) and ast.unparse(tree.func) == "int"
    return ast.unparse(tree.args[0]) if is_conversion else x.text


def parameter_list(arrays, integers):
    return ", ".join([f"{a.text}: {a.annotation}" for a in arrays] + [f"{x}: int" for x in integers])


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


def draw_program(rng, can_refuse_inlining=False):
    features = {name for name, share in FEATURES.items() if rng.random() < share}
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

    module = Module(rng, features, can_refuse_inlining)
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
