"""The arrays of a random kernel.

Random indices alone would make nearly every launch depend on the order of its threads, and the compiler
would have nothing to prove. So an axis may give each thread a *home*, which most accesses keep to. Some homes
only seem to keep threads apart, and some accesses stray. Nothing here needs to know which: `races` finds out.
"""

from dataclasses import dataclass, replace

from .indices import (
    Index,
    absolute,
    as_index,
    listed,
    masked,
    maximum,
    minimum,
    narrowed,
    quotient,
    remainder,
)

ONE = as_index(1)


@dataclass(frozen=True)
class Axis:
    """A thread's own indices are `home + step * k` for `k < span`. Without a home, any index will do."""

    extent: int  # in a function, the least that a caller passes
    home: Index | None = None
    span: int = 1
    step: Index = ONE

    @property
    def last(self):
        return self.home + self.step * (self.span - 1)


@dataclass(frozen=True)
class Array:
    """An array, or with no axes a vector or matrix variable. `text` is its name, or a slice of one."""

    text: str
    axes: tuple[Axis, ...]
    scalar: str = "real"
    element: tuple[int, ...] = ()  # the shape of a vector or matrix
    is_written: bool = False
    is_local: bool = False
    # Integers lie in `low..high`. They are "any", "counts" that atomics raise, or "distinct" multiples of
    # `spacing`.
    content: str = "any"
    low: int = 0
    high: int = 0
    spacing: int = 1

    @property
    def shape(self):
        return tuple(axis.extent for axis in self.axes)

    @property
    def element_type(self):
        if self.scalar != "real":
            return f"wp.{self.scalar}"
        return type_name(self.element)

    @property
    def annotation(self):
        if not self.axes:
            return self.element_type
        return f"wp.array(dtype={self.element_type}, ndim={len(self.axes)})"

    def can_stand_for(self, other):
        return (
            (self.annotation, self.content) == (other.annotation, other.content)
            and all(mine >= theirs for mine, theirs in zip(self.shape, other.shape, strict=True))
            and (self.low, self.high) == (other.low, other.high)
            and self.is_written >= other.is_written
        )

    def integer(self, text):
        """The value of the element that `text` names."""
        return Index(text if self.scalar == "int32" else f"int({text})", self.low, self.high)


def type_name(element):
    return ("real", "vec", "mat")[len(element)] + "x".join(map(str, element))


class Signature:
    """Draws the array parameters of a kernel. `sizes` maps each thread index to its extent, a uniform."""

    def __init__(self, rng, features, sizes, n):
        self.rng, self.features, self.sizes, self.n = rng, features, sizes, n
        self.arrays = []

    def add(self, prefix, axes, **fields):
        self.arrays.append(Array(f"{prefix}{len(self.arrays)}", tuple(axes), **fields))
        return self.arrays[-1]

    def integer_type(self, low, high):
        if "narrow" not in self.features:
            return "int32"
        small = ["int8"] * (high < 128) + ["uint8"] * (low >= 0 and high < 256)
        return self.rng.choice([*small, "int16" if high < 2**15 else "int32", "int64", "int32"])

    def loaded_home(self, t):
        span = self.rng.choice([1, self.n.high, self.n.high])
        high = t.high * span
        scalar = self.integer_type(0, high)
        table = self.add(
            "starts", [Axis(t.high + 1, t)], scalar=scalar, content="distinct", high=high, spacing=span
        )
        return Axis(0, table.integer(f"{table.text}[{t}]"), span)

    def separate_home(self, t, size):
        rng, scale = self.rng, self.rng.randint(2, 4)
        if "loaded" in self.features and rng.random() < 0.5:
            return self.loaded_home(t)
        if "affine" not in self.features or rng.random() < 0.3:
            return Axis(0, t)
        return rng.choice(
            [
                Axis(0, t + rng.randint(1, 3)),
                Axis(0, t * scale, scale),
                Axis(0, t * 2 + 1, rng.randint(1, 2)),
                Axis(0, t * self.n, self.n.high),
                Axis(0, t * self.n, self.n.high),
                Axis(0, t, scale, size),
                Axis(0, -1 - t),
                Axis(0, size - 1 - t),
            ]
        )

    def shared_home(self, t, size):
        """A home that some threads share."""
        rng, scale = self.rng, self.rng.randint(2, 3)
        inside = rng.choice([rng.randint(1, max(1, t.high)), min(3, t.high) + 1, max(1, t.high - 1)])
        if "narrow" in self.features and rng.random() < 0.5:
            return Axis(0, narrowed(rng, t))
        return rng.choice(
            [
                Axis(0, minimum(t, inside)),
                Axis(0, maximum(t - inside, 0)),
                Axis(0, Index(f"wp.clamp({t}, 1, {inside})", 1, inside)),
                Axis(0, remainder(t, inside)),
                Axis(0, remainder(t, self.n)),
                Axis(0, quotient(t, scale)),
                Axis(0, masked(t, rng.choice([3, 6, 15]))),
                Axis(0, absolute(t - inside)),
                Axis(0, t - inside),  # the negative indices wrap onto the last ones
                Axis(0, t * scale, scale + 1),
                Axis(0, t * self.n, self.n.high + 1),
                Axis(0, t * (self.n - self.n.high)),
                Axis(0, t, scale, maximum(size - 1, 1)),
            ]
        )

    def home(self, t, size):
        is_shared = "meetings" in self.features and self.rng.random() < 0.5
        axis = self.shared_home(t, size) if is_shared else self.separate_home(t, size)
        extent = max(axis.last.high + 1, -axis.home.low)
        return replace(axis, extent=extent + self.rng.choice([0, 0, 1, 2, 3]))

    def axes(self, owners):
        """Axes with homes for the thread indices `owners`, and room for the others."""
        rng, owners = self.rng, [(t, self.sizes[t]) for t in owners]
        inner = [t.high + 1 for t in self.sizes if t not in dict(owners)]
        if len(owners) > 1 and rng.random() < 0.25:
            (outer, outer_size), (t, size) = owners[-2:]
            is_short = "meetings" in self.features and rng.random() < 0.5
            flat = outer * (size - 1 if is_short else size) + t
            owners[-2:] = [(flat, outer_size * size)]
        axes = [self.home(t, size) for t, size in owners]
        if inner or rng.random() < (0.75 if "slices" in self.features else 0.4):
            axes.append(Axis(rng.choice(inner) + rng.randint(0, 2) if inner else rng.randint(2, 5)))
        if rng.random() < 0.15:
            rng.shuffle(axes)
        return axes[:4]

    def add_floats(self, owners, is_written):
        rng = self.rng
        earlier = [array for array in self.arrays if array.scalar == "real"]
        if earlier and rng.random() < 0.45:  # so that one array can be passed for both
            twin = rng.choice(earlier)
            return self.add("a", twin.axes, element=twin.element, is_written=is_written)
        element = ()
        if "vectors" in self.features and rng.random() < 0.6:
            large = [(18,)] * ("locals" in self.features)
            element = rng.choice([(2,), (3,), (3,), (4,), (2, 2), *large])
        return self.add("a", self.axes(owners), element=element, is_written=is_written)

    def add_integers(self, owners):
        rng = self.rng
        axes = self.axes(owners) if rng.random() < 0.7 else [Axis(rng.randint(3, 9))]
        if "atomics" in self.features and rng.random() < 0.4:
            return self.add("counts", axes, scalar="int32", content="counts", high=10**5, is_written=True)
        low, high = rng.choice([0, 0, -1, -2]), rng.choice([1, 2, 3, *(t.high for t in self.sizes)])
        scalar = self.integer_type(low, high)
        return self.add("table", axes, scalar=scalar, low=low, high=high, is_written=rng.random() < 0.3)


def through_slice(rng, array, indices):
    """The element `array[indices]`, written as one of a slice."""
    d = rng.choice([len(indices) - 1, rng.randrange(len(indices))])
    x, ways = indices[d], []
    if x.low >= 0:
        ways += [(f"{c}:", x - c) for c in (1, 2) if x.low >= c] * 3 + [("0:", x)]
        ways += [(f"{x}:", 0), (f"{x}::-1", 0), (f":{x + 1}", -1), (f"{remainder(x, 2)}::2", quotient(x, 2))]
    part, index = rng.choice([*ways, ("::-1", -1 - x)])
    return f"{array.text}[{listed([*indices[:d], part])}][{listed([index, *indices[d + 1 :]])}]"


def slice_at_home(rng, axis):
    """The text of a slice of an axis that has a home, and the axis that results."""
    home, extent = axis.home, axis.extent
    is_inside = home.low >= 0 and axis.step.low > 0 and axis.last.high < extent
    if axis.span > 1 and is_inside and rng.random() < 0.7:
        if axis.step.text == "1":
            return f"{home}:{home + axis.span}", Axis(axis.span)
        return f"{home}::{axis.step}", Axis(axis.span)
    start = min(rng.randint(1, 2), extent - 1)
    return rng.choice(
        [
            (":", axis),
            (f"{start}:", replace(axis, extent=extent - start, home=home - start)),
            (f"{start}:", replace(axis, extent=extent - start)),
            ("::-1", replace(axis, home=-1 - home, step=0 - axis.step)),
            ("::-1", axis),
            ("::2", replace(axis, extent=(extent + 1) // 2, home=quotient(home, 2))),
        ]
    )


def slice_anywhere(rng, axis, start, n):
    """The same for an axis without a home. `start` is an index that is not negative."""
    extent = axis.extent
    if rng.random() < 0.25:
        room = extent - start.high
        text, length = rng.choice(
            [
                (f"{start}:", room),
                (f"{start}:{start + room}", room),
                (f"{start}::-1", start.low + 1),
                (f"{start}::{n}", (room - 1) // n.high + 1),
            ]
        )
        return text, Axis(length)
    c = min(rng.randint(1, 2), extent - 1)
    bounds = rng.choice(
        [(c, None, None)] * 4
        + [(None, c + 1, None), (None, -c or None, None), (-c - 1, None, None), (None, None, None)]
        + [(None, None, 2), (c, None, 2), (None, None, -1), (None, None, -2), (c, None, -1)]
    )
    text = ":".join("" if bound is None else str(bound) for bound in bounds)
    return text, Axis(len(range(extent)[slice(*bounds)]))
