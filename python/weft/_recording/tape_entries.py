"""`Tape.launches` and `Tape.gradients`, which programs can edit."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._types.struct import Struct

live_tapes: weakref.WeakSet[_core.Tape] = weakref.WeakSet()


def adjoint_of(value: Any) -> Any:
    """An array's gradient, or a struct of the gradients of a struct's arrays; for anything else, None."""
    if not isinstance(value, Struct) or value._is_handle:
        return getattr(value, "grad", None) if isinstance(value, array | _core.Indirect) else None
    made = type(value)()
    for name, field in value._values().items():
        if (inner := adjoint_of(field)) is not None:
            setattr(made, name, inner)
    return made


class Gradients(MutableMapping[Any, Any]):
    """The adjoints of arrays and structs. It lists those that steps were passed, and those put into it."""

    def __init__(self, launches: list[Any]) -> None:
        self._launches = launches
        self.given: dict[int, tuple[Any, Any]] = {}  # by the id of the key
        self.named: dict[int, tuple[Any, Any]] = {}  # the same, for the arrays of `record_func`
        self._removed: dict[int, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        adjoint = self.given[id(key)][1] if id(key) in self.given else adjoint_of(key)
        if adjoint is None and id(key) in self.named:  # the array has given up its gradient since
            adjoint = self.named[id(key)][1]
        if adjoint is None:
            raise KeyError("this array has no gradient; create it with requires_grad")
        return adjoint

    def __setitem__(self, key: Any, adjoint: Any) -> None:
        self.given[id(key)] = key, adjoint

    def __delitem__(self, key: Any) -> None:
        self.given.pop(id(key), None)
        self.named.pop(id(key), None)
        self._removed[id(key)] = key

    def __iter__(self) -> Iterator[Any]:
        passed = {id(v): v for item in self._launches if not callable(item) for v in (*item[3], *item[4])}
        keys = {number: key for number, key in passed.items() if number not in self._removed}
        keys |= {number: key for number, (key, _) in (self.named | self.given).items()}
        return (key for key in keys.values() if key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        for key in list(self):
            del self[key]


def copy_entry(dest: array, src: array, dest_offset: int, src_offset: int, count: int) -> Callable[[], None]:
    """What stands for a copy in `launches`: a function that does its adjoint."""

    def backward() -> None:
        taken, given = dest.grad, src.grad
        assert taken is not None and given is not None
        if dest_offset or src_offset or count or dest.shape != src.shape:
            length = count or src.size - src_offset
            taken = taken.flatten()[dest_offset : dest_offset + length]
            given = given.flatten()[src_offset : src_offset + length]
        given += taken.to(given.device)
        taken.zero_()

    return backward


class Launches(list[Any]):
    """The list of a tape's steps. Each change to it is made to the tape too.

    The tape's `_steps` has all items that it has ever had, in their order, and `_ends` where each ends among
    its entries in the library. Those that are not in this list are left out of derivatives.
    """

    def __init__(self, tape: _core.Tape) -> None:
        self._tape = weakref.ref(tape)  # a cycle would keep all of its arrays until a collection

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def append(self, item: Any) -> None:
        self.extend([item])

    def __iadd__(self, items: Iterable[Any]) -> Launches:  # type: ignore[misc]
        self.extend(items)
        return self

    def extend(self, items: Iterable[Any]) -> None:
        tape, items = self._tape(), list(items)
        if tape is None:
            super().extend(items)
            return
        position = len(tape._steps)
        while position and not (self and tape._steps[position - 1] is self[-1]):
            position -= 1
        self._add(tape, items, position)

    def _add(self, tape: _core.Tape, items: list[Any], position: int) -> None:
        """None of the tape's steps from `position` on is in the list."""
        for item in items:
            found = _find(tape._steps, item, position)
            if found is None:
                found = _adopt(tape, item)
            _leave_out(tape, found, False)
            super().append(item)
            position = found + 1

    def replace(self, items: Iterable[Any]) -> None:
        """Makes these the contents. They can leave out what the tape has, and then go on with new steps."""
        tape, items = self._tape(), list(items)
        if tape is None:
            super().__setitem__(slice(None), items)
            return
        if not items:
            tape._reset(False)
            return
        known, position, kept = {id(step) for step in tape._steps}, 0, []
        for item in itertools.takewhile(lambda item: id(item) in known, items):
            found = _find(tape._steps, item, position)
            if found is None:
                break
            kept.append(found)
            position = found + 1
        if any(isinstance(item, list) and id(item) in known for item in items[len(kept) :]):
            raise NotImplementedError(_OUT_OF_ORDER)
        tape._leave_out(0, tape._ends[-1] if tape._ends else 0, True)
        for found in kept:
            _leave_out(tape, found, False)
        super().__setitem__(slice(None), items[: len(kept)])
        self._add(tape, items[len(kept) :], position)


def _editing(name: str) -> Callable[..., Any]:
    def edit(self: Launches, *arguments: Any, **keywords: Any) -> Any:
        edited = list(self)
        result = getattr(edited, name)(*arguments, **keywords)
        self.replace(edited)
        return self if result is edited else result

    return edit


_EDITS = ["insert", "pop", "remove", "clear", "sort", "reverse", "__setitem__", "__delitem__", "__imul__"]
for _name in _EDITS:
    setattr(Launches, _name, _editing(_name))

_OUT_OF_ORDER = "a tape's launches can be removed, and added at its end, but not put in another order"


def _find(steps: list[Any], item: Any, start: int) -> int | None:
    return next((i for i in range(start, len(steps)) if steps[i] is item), None)


def _leave_out(tape: _core.Tape, step: int, is_left_out: bool) -> None:
    """Fills and other work that is not listed go with the next step."""
    tape._leave_out(tape._ends[step - 1] if step else 0, tape._ends[step], is_left_out)


def record_item(tape: _core.Tape, item: Any) -> None:
    if callable(item):
        tape._record_callback(item, ())
        return
    if not isinstance(item, list | tuple) or len(item) < 6:
        raise TypeError(f"expected a function or a launch as an item of a tape, but found {item!r}")
    kernel, dim, max_blocks, inputs, outputs, device, *rest = item
    options: dict[str, Any] = {
        "device": device,
        "max_blocks": max_blocks,
        "block_dim": rest[0] if rest else 0,
    }
    tape._record_command(_core.launch(kernel, dim, inputs, outputs, record_cmd=True, **options))


def _adopt(tape: _core.Tape, item: Any) -> int:
    """Adds the step, and returns its number. One of another tape comes with all of that tape's, left out."""
    if isinstance(item, list) and _find(tape._steps, item, 0) is not None:
        raise NotImplementedError(_OUT_OF_ORDER)
    first = len(tape._steps)
    for other in live_tapes:
        found = None if other is tape else _find(other._steps, item, 0)
        if found is None:
            continue
        start = tape._append(other)
        tape._steps.extend(other._steps)
        tape._ends.extend(start + end for end in other._ends)
        tape._leave_out(start, tape._ends[-1], True)
        return first + found
    record_item(tape, item)
    tape._steps.append(item)
    tape._ends.append(tape._length())
    return first
