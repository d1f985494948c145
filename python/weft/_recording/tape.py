"""The tape, as Python programs use it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from itertools import zip_longest
from typing import Any

from weft import _core
from weft._arrays.array import array
from weft._recording.tape_entries import Gradients, Launches, adjoint_of, copy_entry, live_tapes, record_item
from weft._runtime import DeviceLike
from weft._types.struct import Struct


def _arrays_in(values: Iterable[Any]) -> tuple[array, ...]:
    """The values, with each struct replaced by its arrays."""
    lists = ([a for a in v._arrays() if a is not None] if isinstance(v, Struct) else [v] for v in values)
    return tuple(item for items in lists for item in items)


def _like(arrays: Iterable[array]) -> dict[array, array]:
    made = {}
    for item in arrays:
        if not isinstance(item, array):
            raise TypeError(f"expected a Weft array, but found {type(item).__name__}")
        made[item] = _core.empty(item.shape, item.dtype, item.device)
    return made


class Tape(_core.Tape):
    """Records the launches, copies and fills inside a `with` block, to differentiate them."""

    _copy_entry = staticmethod(copy_entry)
    _gradients: Gradients

    def __new__(cls, *args: Any, **keywords: Any) -> Tape:
        tape = super().__new__(cls)
        tape._use_list(Launches(tape))
        tape._gradients = Gradients(tape._launches)
        live_tapes.add(tape)
        return tape

    def __init__(self, *, differentiate_all: bool = False, log_length: int = 0) -> None:
        """With `differentiate_all`, derivatives also pass through kernels with `enable_backward=False`, and
        through arrays without `requires_grad` that are computed from ones with it.

        `log_length` is how many values a thread can keep for its derivatives where that room cannot grow, as
        in a capture. 0 is a guess.
        """
        self._configure(differentiate_all, log_length)
        # Where each scope begins, as (position in `launches`, name, metadata), and ends, with None for both.
        self.scopes: list[tuple[int, str | None, dict[str, Any] | None]] = []

    @property
    def launches(self) -> Launches:
        """For each launch, [kernel, dim, max_blocks, inputs, outputs, device, block_dim].

        A copy between arrays with gradients, and a step of `record_func`, are functions. Items can be
        removed, and added at the end.
        """
        launches: Launches = self._launches
        return launches

    @launches.setter
    def launches(self, items: Iterable[Any]) -> None:
        if items is not self._launches:
            self.launches.replace(items)

    @property
    def gradients(self) -> MutableMapping[Any, Any]:
        """`gradients[a]` is `a.grad`, and for a struct, a struct of the gradients of its arrays."""
        return self._gradients

    @gradients.setter
    def gradients(self, given: Mapping[Any, Any]) -> None:
        pairs = list(given.items())
        self._gradients.clear()
        self._gradients.update(pairs)

    def get_adjoint(self, a: Any) -> Any:
        """What to pass for `a` in an adjoint launch."""
        return adjoint_of(a) if isinstance(a, (array, _core.Indirect, Struct)) else a

    def _zero_given(self) -> None:
        for gradient in _arrays_in(adjoint for _, adjoint in self._gradients.given.values()):
            if gradient is not None:
                gradient.zero_()

    def zero(self) -> None:
        """Zeroes the gradients of all arrays on the tape, and those that were put into `gradients`."""
        super().zero()
        self._zero_given()

    def reset(self) -> None:
        """Zeroes the gradients, and forgets what was recorded."""
        self._reset(True)
        self._zero_given()
        self._gradients = Gradients(self._launches)
        self.scopes.clear()

    def record_launch(
        self,
        kernel: Any,
        dim: int | Sequence[int],
        max_blocks: int,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        device: DeviceLike,
        block_dim: int = 0,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        """Records a launch that has just run off the tape. `metadata` is not used."""
        item = [kernel, dim, max_blocks, list(inputs), list(outputs), _core.get_device(device), block_dim]
        record_item(self, item)
        self._list_step(item)

    def record_func(self, backward: Callable[[], object], arrays: Iterable[array]) -> None:
        """Has `backward()` called at this point of the backward pass, with `arrays` as they are now."""
        if not callable(backward):
            raise TypeError(f"expected a function for the backward pass, but found {backward!r}")
        arrays = tuple(arrays)
        self._record_callback(backward, arrays)
        self._gradients.named.update(
            (id(each), (each, each.grad)) for each in arrays if each.grad is not None
        )
        self._list_step(backward)

    def jvp(self, tangents: Mapping[array, array], outputs: Iterable[array]) -> dict[array, array]:
        """For each output, how its final values change as the inputs' first values move along `tangents`."""
        made = _like(outputs)
        self._forward(None, tuple(tangents.items()), tuple(made.items()))
        return made

    def hvp(
        self, loss: array, tangents: Mapping[array, array], outputs: Iterable[array] | None = None
    ) -> dict[array, array]:
        """How the gradient of `loss` changes as the inputs move along `tangents`.

        The result has the gradient's change for each of `outputs`, by default the arrays that move.
        """
        if loss is None:
            raise TypeError("expected a Weft array as the loss, but found None")
        made = _like(tangents if outputs is None else outputs)
        self._forward(loss, tuple(tangents.items()), tuple(made.items()))
        return made

    def record_scope_begin(self, scope_name: str, metadata: dict[str, Any] | None = None) -> None:
        """Groups what is recorded until `record_scope_end`, in `visualize`. Scopes nest."""
        self._scope(str(scope_name))
        self.scopes.append((len(self.launches), scope_name, metadata or {}))

    def record_scope_end(self, remove_scope_if_empty: bool = True) -> None:
        """Ends the innermost scope."""
        self._scope(None)
        position, name, _ = self.scopes[-1] if self.scopes else (0, None, None)
        if remove_scope_if_empty and name is not None and position == len(self.launches):
            self.scopes.pop()
        else:
            self.scopes.append((len(self.launches), None, None))

    def visualize(
        self,
        filename: str | os.PathLike[str] | None = None,
        simplify_graph: bool = True,
        hide_readonly_arrays: bool = False,
        array_labels: Mapping[array, str] | None = None,
        choose_longest_node_name: bool = True,
        ignore_graph_scopes: bool = False,
        track_inputs: Sequence[array] | None = None,
        track_outputs: Sequence[array] | None = None,
        track_input_names: Sequence[str] | None = None,
        track_output_names: Sequence[str] | None = None,
        graph_direction: str = "LR",
    ) -> str:
        """The tape as a graph in Graphviz's DOT language, which is also written to `filename` if given.

        `simplify_graph` draws a repeated sequence of kernels once. Tracked arrays get a colour of their own.
        """
        names: Mapping[array, str] = array_labels or {}
        labels: list[_core._ArrayLabel] = []
        for tracked, given in ((track_inputs, track_input_names), (track_outputs, track_output_names)):
            pairs = zip_longest(tracked or (), (given or ())[: len(tracked or ())])
            labels += [
                {"array": item, "text": name or names.get(item), "is_marked": True} for item, name in pairs
            ]
        labels += [{"array": item, "text": name, "is_marked": False} for item, name in names.items()]
        text = self._picture(
            labels=tuple(labels),
            prefers_long_names=choose_longest_node_name,
            keeps_repeats=not simplify_graph,
            hides_inputs=hide_readonly_arrays,
            ignores_scopes=ignore_graph_scopes,
            direction=graph_direction,
        )
        if filename is not None:
            with open(filename, "w", encoding="utf-8") as file:
                file.write(text)
        return text


def checkpointed_loop(
    steps: int,
    step: Callable[[int], object],
    state: Iterable[array | Struct],
    *,
    interval: int | None = None,
    tolerance: float | None = None,
) -> None:
    """Calls `step(0)` to `step(steps - 1)`. A recording tape keeps only every `interval`-th state.

    `state` has every array that one step leaves for the next to read and overwrite. The backward pass calls
    `step` again, and fails unless it reaches the same states, within `tolerance` of their largest values.
    """
    _core.checkpointed_loop(
        step_count=steps,
        step=step,
        state=_arrays_in(state),
        interval=interval or 0,
        tolerance=tolerance or 0.0,
    )
