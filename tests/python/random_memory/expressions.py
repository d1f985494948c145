"""Draws indices, elements, floats and slices from what is in scope."""

import ast
import math
from dataclasses import dataclass, field, replace

from .arrays import Array, slice_anywhere, slice_at_home, through_slice, type_name
from .indices import Index, as_index, fit, listed, narrowed, quotient


@dataclass
class Scope:
    """What a block can use. It is copied for an inner block."""

    arrays: list[Array]
    integers: list[Index]
    counters: list[Index] = field(default_factory=list)  # of the loops around it
    places: list[tuple[Array, list[Index]]] = field(default_factory=list)  # elements that it has accessed

    def inner(self):
        return Scope(self.arrays[:], self.integers[:], self.counters[:], self.places[:])


def without_conversion(x):
    """`int(e)` as `e`, and any other index as it is."""
    tree = ast.parse(x.text, mode="eval").body
    is_conversion = isinstance(tree, ast.Call) and ast.unparse(tree.func) == "int"
    return ast.unparse(tree.args[0]) if is_conversion else x.text


class Expressions:
    """Draws expressions for a kernel or function, which has the floats `s` and `t` and the uniform `n`."""

    def __init__(self, module, scope):
        self.module, self.rng, self.scope = module, module.rng, scope
        self.n = next(x for x in scope.integers if x.text == "n")

    def chance(self, share, feature=None):
        return (feature is None or feature in self.module.features) and self.rng.random() < share

    def pick(self, *options):
        choice = self.rng.choice(options)
        return choice() if callable(choice) else choice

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
