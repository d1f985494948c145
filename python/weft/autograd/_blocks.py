"""Jacobians in NumPy: a float64 block for each pair, with a row for each float of the output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._recording.tape import Tape
from weft.autograd._memory import Numbers, Snapshot, reachable
from weft.autograd._subject import Key, Pair, Subject, Variable, has_backward


@dataclass
class Block:
    source_name: str
    result_name: str
    numbers: Numbers  # NaN where nothing was computed


def _blank_blocks(subject: Subject, outputs: list[object]) -> dict[Pair, Block]:
    results, blocks = subject.results(outputs), {}
    for pair in subject.pairs(outputs):
        source, result = subject.sources[pair[0]], results[pair[1]]
        shape = _core.float_count(result.values), _core.float_count(source.values)
        blocks[pair] = Block(source.name, result.name, np.full(shape, np.nan))
    return blocks


def _require_adjoints(tape: Tape) -> None:
    for launch in tape.launches:
        if callable(launch) or has_backward(launch[0]):
            continue
        if any(a.grad is not None for a in reachable(launch)):
            raise ValueError(f"kernel '{launch[0].key}' passes no gradient, because of enable_backward=False")


def _values(variables: dict[Key, Variable]) -> tuple[array, ...]:
    return tuple(variable.values for variable in variables.values())


def _fill(
    subject: Subject, outputs: list[object], state: tuple[array, ...], **method: Any
) -> dict[Pair, Block]:
    blocks, results = _blank_blocks(subject, outputs), subject.results(outputs)
    places = tuple(
        (list(subject.sources).index(source), list(results).index(result), block.numbers.ctypes.data)
        for (source, result), block in blocks.items()
    )
    _core.fill_jacobians(
        inputs=_values(subject.sources), outputs=_values(results), state=state, blocks=places, **method
    )
    return blocks


def reverse_blocks(subject: Subject, max_rows: int) -> dict[Pair, Block]:
    """Records one run, and goes backward through it once for each row."""
    with subject.preserved():
        with Tape() as tape:
            outputs = subject.run()
        _require_adjoints(tape)
        # A function may also use arrays that are not among its arguments.
        with Snapshot(a.grad for a in reachable([subject.inputs, outputs, tape.launches])):
            return _fill(subject, outputs, (), tape=tape, limit=max_rows)


def difference_blocks(subject: Subject, max_columns: int, eps: float) -> dict[Pair, Block]:
    """Central differences: two runs for each column."""

    def run() -> tuple[array, ...]:
        return _values(subject.results(subject.run()))

    with subject.preserved() as start:
        outputs = subject.run()
        start.restore()
        for source in (subject.sources[key] for key, _ in subject.pairs(outputs)):
            if source.values._read_only:
                raise ValueError(f"finite differences have to change '{source.name}', which is read-only")
        return _fill(subject, outputs, start.arrays, run=run, eps=eps, limit=max_columns)
