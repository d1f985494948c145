"""Jacobians in NumPy: a float64 block for each pair, with a row for each float of the output."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from weft._recording.tape import Tape
from weft.autograd._memory import Numbers, Snapshot, float_count, reachable, read_floats, write_floats
from weft.autograd._subject import Pair, Subject, Variable, has_backward


@dataclass
class Block:
    source_name: str
    result_name: str
    numbers: Numbers  # NaN where nothing was computed


def limited(count: int, limit: int) -> int:
    return min(count, limit) if limit > 0 else count


def _blank_blocks(subject: Subject, outputs: list[object]) -> dict[Pair, Block]:
    results, blocks = subject.results(outputs), {}
    for pair in subject.pairs(outputs):
        source, result = subject.sources[pair[0]], results[pair[1]]
        shape = float_count(result.values), float_count(source.values)
        blocks[pair] = Block(source.name, result.name, np.full(shape, np.nan))
    return blocks


def _require_adjoints(tape: Tape) -> None:
    for launch in tape.launches:
        if callable(launch) or has_backward(launch[0]):
            continue
        if any(a.grad is not None for a in reachable(launch)):
            raise ValueError(f"kernel '{launch[0].key}' passes no gradient, because of enable_backward=False")


def reverse_blocks(subject: Subject, max_rows: int) -> dict[Pair, Block]:
    """Records one run, and goes backward through it once for each row."""
    with subject.preserved():
        with Tape() as tape:
            outputs = subject.run()
        _require_adjoints(tape)
        blocks = _blank_blocks(subject, outputs)
        # A function may also use arrays that are not among its arguments.
        grads = [a.grad for a in reachable([subject.inputs, outputs, tape.launches]) if a.grad is not None]
        with Snapshot(grads):
            for key, result in subject.results(outputs).items():
                wanted = {source: block for (source, to), block in blocks.items() if to == key}
                if not wanted:
                    continue
                count = float_count(result.values)
                for row in range(limited(count, max_rows)):
                    tape.zero()
                    for variable in (*subject.sources.values(), *subject.results(outputs).values()):
                        variable.grad.zero_()
                    write_floats(result.grad, np.eye(1, count, row))
                    tape.backward()
                    for source, block in wanted.items():
                        block.numbers[row] = read_floats(subject.sources[source].grad)
    return blocks


def _perturb(source: Variable, column: int, step: float) -> float:
    """Moves one float by `step`, or further if its type would lose that. Returns where it is then."""
    values = read_floats(source.values)
    start = values[column]
    while True:
        values[column] = start + step
        write_floats(source.values, values)
        moved = float(read_floats(source.values)[column])
        if moved != start or not math.isfinite(start):
            return moved
        step *= 2


def difference_blocks(subject: Subject, max_columns: int, eps: float) -> dict[Pair, Block]:
    """Central differences: two runs for each column."""
    if not 0 < eps < math.inf:
        raise ValueError(f"expected a positive, finite eps, but found {eps}")
    with subject.preserved() as start:
        blocks = _blank_blocks(subject, subject.run())
        start.restore()
        for key, source in subject.sources.items():
            wanted = {result: block for (of, result), block in blocks.items() if of == key}
            if not wanted:
                continue
            if source.values._read_only:
                raise ValueError(f"finite differences have to change '{source.name}', which is read-only")
            for column in range(limited(float_count(source.values), max_columns)):
                places, sides = [], []
                for step in (eps, -eps):
                    with Snapshot([source.values]):
                        places.append(_perturb(source, column, step))
                        results = subject.results(subject.run())
                        sides.append({result: read_floats(results[result].values) for result in wanted})
                    start.restore()
                with np.errstate(invalid="ignore"):
                    for result, block in wanted.items():
                        block.numbers[:, column] = (sides[0][result] - sides[1][result]) / (
                            places[0] - places[1]
                        )
    return blocks
