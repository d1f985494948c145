"""Integer expressions that know the range of their values."""

from dataclasses import dataclass

NARROW = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767), "uint16": (0, 65535)}


@dataclass(frozen=True)
class Index:
    """An `int32` expression whose values lie in `low..high`."""

    text: str
    low: int
    high: int

    def __str__(self):
        return self.text

    def __add__(self, other):
        other = as_index(other)
        if "0" in (self.text, other.text):
            return other if self.text == "0" else self
        return Index(f"({self} + {other})", self.low + other.low, self.high + other.high)

    def __sub__(self, other):
        other = as_index(other)
        if self.is_literal() and other.is_literal():
            return as_index(self.low - other.low)
        return Index(f"({self} - {other})", self.low - other.high, self.high - other.low)

    def __rsub__(self, other):
        return as_index(other) - self

    def __mul__(self, other):
        other = as_index(other)
        if "1" in (self.text, other.text):
            return other if self.text == "1" else self
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return Index(f"({self} * {other})", min(corners), max(corners))

    def is_literal(self):
        return self.text == str(self.low)

    def is_within(self, low, high):
        return low <= self.low and self.high <= high


def as_index(value):
    return value if isinstance(value, Index) else Index(str(value), value, value)


def listed(indices):
    return ", ".join(map(str, indices))


def minimum(x, y):
    y = as_index(y)
    return Index(f"wp.min({x}, {y})", min(x.low, y.low), min(x.high, y.high))


def maximum(x, y):
    y = as_index(y)
    return Index(f"wp.max({x}, {y})", max(x.low, y.low), max(x.high, y.high))


def absolute(x):
    return x if x.low >= 0 else Index(f"wp.abs({x})", 0, max(-x.low, x.high))


def quotient(x, divisor):
    x = absolute(x)
    return Index(f"({x} // {divisor})", x.low // divisor, x.high // divisor)


def remainder(x, divisor):
    """It has the sign of `x`."""
    divisor = as_index(divisor)
    most = divisor.high - 1
    return Index(f"({x} % {divisor})", max(min(x.low, 0), -most), min(max(x.high, 0), most))


def masked(x, mask):
    return Index(f"({x} & {mask})", 0, mask)


def narrowed(rng, x):
    """A function of `x` that passes through another integer type, and mostly overflows it."""
    name = rng.choice(["int8", "int8", "uint8", "uint8", "int16", "uint16"])
    low, high = NARROW[name]
    step = (high - low + 1) // rng.choice([4, 8, 16])
    near_top = high - rng.randint(0, 6)
    if rng.random() < 0.3:
        mask = rng.choice([0xFFFFFFFF, 0xFFFFFFFF, 0x7FFFFFFF])
        hashed = rng.choice(
            [
                f"wp.int32((wp.int64({x}) * wp.int64(2654435761)) & wp.int64({mask}))",
                f"wp.int32(wp.uint32({x}) * wp.uint32(2654435761))",
                f"wp.int32(wp.int64({x}) + wp.int64(2147483645))",
            ]
        )
        return remainder(Index(hashed, -(2**31), 2**31 - 1), rng.choice([3, 5, 7]))
    text = rng.choice(
        [
            f"wp.{name}({x * step})",
            f"wp.{name}({x + near_top})",
            f"wp.{name}({x}) + wp.{name}({near_top})",
            f"wp.{name}({x}) * wp.{name}({step})",
            f"wp.{name}({masked(x * step, high - low)})",
            f"wp.{name}({x})",
        ]
    )
    result = Index(f"int({text})", low, high)
    return result if high < 256 else remainder(result, rng.choice([7, 13, 64]))


def fit(rng, x, low, high):
    """`x` if it lies in `low..high`, and else `x` clamped, masked or as a remainder."""
    if x.is_within(low, high):
        return x
    if low == high or x.low == x.high:
        return as_index(low + x.low % (high - low + 1))
    way = rng.random()
    if way < 0.35 and x.low < high and x.high > low:
        if x.low < low and x.high > high:
            return Index(f"wp.clamp({x}, {low}, {high})", low, high)
        return minimum(x, high) if x.high > high else maximum(x, low)
    if low > 0 or high <= 0:
        return remainder(absolute(x), high - low + 1) + low
    if way < 0.5:
        return masked(x, 2 ** ((high + 1).bit_length() - 1) - 1)
    return remainder(x if low <= -high else absolute(x), high + 1)
