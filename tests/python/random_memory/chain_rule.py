"""Floats that record how they were computed, and the two derivatives of that record."""

import numpy as np


class Traced:
    __slots__ = ("node", "trace", "value")

    def __init__(self, trace, value, *partials):
        """`partials` are pairs of an operand and the derivative by it."""
        self.trace, self.value, self.node = trace, value, len(trace)
        trace.append([(x.node, slope) for x, slope in partials if isinstance(x, Traced)])

    def __float__(self):
        return self.value

    def __add__(self, other):
        return Traced(self.trace, self.value + float(other), (self, 1.0), (other, 1.0))

    def __sub__(self, other):
        return Traced(self.trace, self.value - float(other), (self, 1.0), (other, -1.0))

    def __rsub__(self, other):
        return -self + other

    def __neg__(self):
        return Traced(self.trace, -self.value, (self, -1.0))

    def __mul__(self, other):
        return Traced(self.trace, self.value * float(other), (self, float(other)), (other, self.value))

    def __truediv__(self, divisor):
        return Traced(self.trace, self.value / divisor, (self, 1 / divisor))

    def __lt__(self, other):
        return self.value < float(other)

    __radd__, __rmul__ = __add__, __mul__


def reverse(trace, results, seeds, weigh=float):
    """The gradient by the inputs, which are the first nodes, one for each result. With `weigh=abs` it is the
    sum of the sizes of the terms, which bounds the rounding."""
    adjoints = [0.0] * len(trace)
    for result, seed in zip(results, seeds.tolist(), strict=True):
        if isinstance(result, Traced):
            adjoints[result.node] += weigh(seed)
    for node in range(len(trace) - 1, len(results) - 1, -1):
        for operand, slope in trace[node]:
            adjoints[operand] += weigh(slope) * adjoints[node]
    return np.array(adjoints[: len(results)]), max(adjoints)


def forward(trace, results, direction, weigh=float):
    """The same for the tangents of the results. Both also return the largest value on the way."""
    tangents = list(map(weigh, direction.tolist()))
    for partials in trace[len(tangents) :]:
        tangents.append(sum(weigh(slope) * tangents[operand] for operand, slope in partials))
    return np.array([tangents[x.node] if isinstance(x, Traced) else 0.0 for x in results]), max(tangents)
