"""Decides from the accesses of a launch whether the language defines its result.

Two accesses *conflict* if different threads make them to one scalar and their order can show. A launch
without conflicts has one result on every device. Otherwise the CPU must give the result of ascending order,
if "The order of threads on the CPU" in docs/language.md covers every conflict. Each conflict is judged alone:
a launch that is ordered for one reason is not relied on to order another.
"""

from typing import NamedTuple


class Undefined(Exception):
    """The launch has no single right result, so it is no test."""


class Access(NamedTuple):
    # "load", "store", or an atomic: "add", "min" or "max", and "fetch" for any whose result is used
    kind: str
    is_data_dependent: bool  # its index depends on what the kernel has read


def commute(first, second):
    return first.kind == second.kind and first.kind in ("load", "add", "min", "max")


def is_order_promised(first, second):
    kinds = {first.kind, second.kind}
    if not kinds & {"load", "store"}:
        return False
    if not first.is_data_dependent and not second.is_data_dependent:
        return True
    # The kernel writes an array that it also reads at another index.
    return "load" in kinds and first.is_data_dependent != second.is_data_dependent


class Races:
    """Watches threads that run one after another."""

    def __init__(self, is_always_ordered):
        self.is_always_ordered = is_always_ordered
        self.needs_order = False
        self.begin_launch()

    def begin_launch(self):
        self.thread = 0
        self.first_threads = {}  # for each address, the first thread that made each kind of access

    def note(self, address, access):
        earlier = self.first_threads.setdefault(address, {})
        for other, thread in earlier.items():
            if thread == self.thread or commute(access, other):
                continue
            if not self.is_always_ordered and not is_order_promised(access, other):
                raise Undefined(f"threads race: {other} and {access}")
            self.needs_order = True
        earlier.setdefault(access, self.thread)
