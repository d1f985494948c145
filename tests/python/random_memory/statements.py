"""Draws the statements of a kernel, and the functions that they call."""

import itertools
import math
import re
from dataclasses import dataclass, replace

from .arrays import Array, Axis, type_name
from .expressions import Expressions, Scope
from .indices import Index, as_index, fit, listed

LARGE_VALUES = [(17,), (20,), (33,), (70,), (6, 3), (5, 5), (9, 8)]
LOCAL_ARRAYS = [(3,), (6,), (17,), (40,), (300,), (3, 4), (6, 5)]


@dataclass
class Function:
    name: str
    arrays: list[Array]
    integers: list[Index]
    result: tuple[int, ...]  # the shape of its type


class Module:
    """What the kernel and its functions share."""

    def __init__(self, rng, features):
        self.rng, self.features = rng, features
        self.numbers = itertools.count()
        self.functions = []
        self.lines = []

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"


def parameter_list(arrays, integers):
    return ", ".join([f"{a.text}: {a.annotation}" for a in arrays] + [f"{x}: int" for x in integers])


class Body(Expressions):
    """The lines of a kernel or function. An early exit returns the variable `result`, if there is one."""

    def __init__(self, module, scope, call_depth, result):
        super().__init__(module, scope)
        self.call_depth, self.result = call_depth, result
        self.lines, self.indent = [], 1

    def add(self, line):
        self.lines.append("    " * self.indent + line)

    # Accesses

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

    # Variables

    def define(self, x):
        name = self.module.name("h")
        self.add(f"{name} = {x}")
        self.scope.integers.append(replace(x, text=name))

    def define_integer(self):
        x, y = self.integer(), self.integer(0)
        if self.chance(0.3, "branches"):
            x = Index(f"wp.where({self.condition()}, {x}, {y})", min(x.low, y.low), max(x.high, y.high))
        self.define(x)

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

    # Control flow

    def print_rarely(self):
        x = self.scope.integers[0]
        self.add(f"if {self.load()} < real(-{self.rng.randint(11, 14)}.5):")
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

    # Calls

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
        is_kept = self.chance(0.6)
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
