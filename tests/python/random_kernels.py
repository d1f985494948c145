"""Seeded random kernels with branches, loops, early exits, calls, component writes and an array in place.

The text is valid both as a kernel and as plain Python, which is the reference.
"""

import math
import random
import types

FLOATS, INTS = ("a", "b", "c"), ("m", "n")
WIDTH = 3


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.loops = 0
        self.in_kernel = False

    def pick(self, *options):
        choice = self.random.choice(options)
        return choice() if callable(choice) else choice

    def integer(self, depth=2):
        if depth == 0:
            return self.pick(*INTS, "i", "count", str(self.random.randint(0, 5)))
        x, y = self.integer(depth - 1), self.integer(self.random.randrange(depth))
        return self.pick(
            x, f"({x} + {y})", f"({x} * {y} % 7)", f"({x} // ({y} + 1))", f"({x} ^ {y})", f"min({x}, {y})"
        )

    def own(self, array, stays=False):
        """An element in the thread's own row. One that `stays` is the same on every trip of a loop."""
        column = self.pick("0", "1", f"{self.pick('i', 'count') if stays else self.integer(0)} % {WIDTH}")
        return f"{array}[i, {column}]"

    def real(self, depth=2):
        if depth == 0:
            read = f"x[{self.pick('i', 'i - 1', '0', self.integer(1) + ' % len(x)')}]"
            component = f"v[{self.pick('0', '1', '-1', self.integer(0) + ' % 3')}]"
            constant = f"real({self.random.uniform(-1, 1):.3f})"
            reads = (read, self.own("y")) if self.in_kernel else ("a",)
            return self.pick(*FLOATS, *FLOATS, component, constant, *reads)
        x, y = self.real(depth - 1), self.real(self.random.randrange(depth))
        return self.pick(
            f"({x} + {y}) * real(0.5)",
            f"({x} - {y})",
            f"({x} * {y})",
            f"({x} / (real(2.0) + wp.sin({y})))",
            f"wp.sin({x})",
            f"wp.sqrt(real(1.0) + {x} * {x})",
            lambda: f"({x} if {self.condition(0)} else {y})",
            lambda: f"wp.where({self.condition(0)}, {x}, {y})",
            f"helper({x}, {y}, {self.integer(0)}, count)" if self.in_kernel else x,
        )

    def condition(self, depth=1):
        if depth and self.random.random() < 0.3:
            return f"({self.condition(0)} {self.pick('and', 'or', 'and not')} {self.condition(0)})"
        return self.pick(
            f"{self.real(0)} < real({self.random.uniform(-0.5, 0.5):.5f}1)",
            f"{self.integer(1)} % 3 {self.pick('==', '!=', '>')} 1",
        )

    def add(self, indent, line):
        self.lines.append("    " * indent + line)

    def block(self, indent, depth, in_loop):
        for _ in range(self.random.randint(1, 3) + 2 * (indent == 1)):
            self.statement(indent, depth, in_loop)

    def loop(self, indent, depth):
        self.loops += 1
        k = f"k{self.loops}"
        if self.random.random() < 0.3:
            self.add(indent, f"{k} = int(0)")
            self.add(indent, f"while {k} < 4 and {self.condition(0)}:")
            self.add(indent + 1, f"{k} += 1")
        else:
            bounds = self.pick(
                "2", "count", f"{self.integer(1)} % 5", "count, 0, -2", "40" if indent == 1 else "1"
            )
            self.add(indent, f"for {k} in range({bounds}):")
            self.add(indent + 1, f"{self.pick(*INTS)} = ({self.integer(0)} + {k}) % 11")
        self.block(indent + 1, depth - 1, True)

    def statement(self, indent, depth, in_loop):
        kind = self.random.random()
        if depth and kind < 0.25:
            self.loop(indent, depth)
        elif depth and kind < 0.45:
            self.add(indent, f"if {self.condition()}:")
            self.block(indent + 1, depth - 1, in_loop)
            if self.random.random() < 0.5:
                self.add(indent, "else:")
                self.block(indent + 1, depth - 1, in_loop)
        elif kind < 0.55 and indent > 1:
            self.add(indent, f"if {self.condition()}:")
            leave = "return" if self.in_kernel else f"return {self.real(1)}"
            self.add(indent + 1, self.pick("break", "continue", "break", leave) if in_loop else leave)
        else:
            places = [self.own("out"), self.own("y", stays=in_loop)] if self.in_kernel else ["c"]
            target = self.pick(*FLOATS[:2], self.pick(*FLOATS), f"v[{self.integer(0)} % 3]", *places)
            target += self.pick(" =", " =", " +=")
            value = f"wp.tanh({self.real()})" + (" * real(0.1)" if "+=" in target else "")
            self.add(
                indent,
                self.pick(
                    f"{target} {value}",
                    f"{target} {value}",
                    f"{self.pick(*INTS)} = {self.integer()} % 13",
                    "a, b = b, a",
                ),
            )

    def body(self, depth):
        self.lines += ["    c = real(0.25)", "    m = i % 4", "    n = int(1)", "    v = triple(a, b, c)"]
        self.block(1, depth, False)


def generate(seed, scalar):
    """The text of a module with the kernel `k(x, count, y, out)`. The last two have WIDTH columns."""
    w = Writer(seed)
    w.lines += [f"real = wp.{scalar}", "triple = wp.types.vector(3, real)"]
    w.lines += ["@wp.func", "def helper(a: real, b: real, i: int, count: int):"]
    w.body(2)
    w.lines += ["    return wp.tanh(a + b * c + v[1])"]
    w.lines += [
        "@wp.kernel",
        "def k(x: wp.array[real], count: int, y: wp.array2d[real], out: wp.array2d[real]):",
    ]
    w.lines += ["    i = wp.tid()", "    a = x[i]", "    b = x[-1 - i]"]
    w.in_kernel = True
    w.body(3)
    w.lines += ["    out[i, 2] += a + b * c + v[0] - v[2] + real(m + n)"]
    return "\n".join(w.lines) + "\n"


def as_python(text):
    """The same kernel as a function that Python runs in double precision."""
    wp = types.SimpleNamespace(
        float32=float, float64=float, sin=math.sin, tanh=math.tanh, sqrt=math.sqrt, array=list, array2d=list,
        where=lambda condition, x, y: x if condition else y, func=lambda f: f, kernel=lambda f: f,
        types=types.SimpleNamespace(vector=lambda *_: lambda *components: list(components)),
    )  # fmt: skip
    names = {"wp": wp}
    exec(text, names)

    def run(x, *others):
        for i in range(len(x)):
            wp.tid = lambda i=i: i
            names["k"](x, *others)

    return run
