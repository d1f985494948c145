"""Finding the cell at a position: the forms of `lookup`, and their filters."""

from __future__ import annotations

from typing import Any

from weft.fem._views import View, method, overloads, view_type, wp


class _AnyCellView(View):
    @method
    def __call__(self, cell: int) -> Any:
        return True


# A geometry may look beyond `max_dist` for the first, but not for the second.
AnyCell = view_type(_AnyCellView, {"is_bounded": False}, {})
AnyCellNearby = view_type(_AnyCellView, {"is_bounded": True}, {})


@method
def _accepts_any(accepts: Any, cell: int) -> Any:
    return accepts(cell)


@overloads(_accepts_any)
def passes(accepts: tuple[Any, Any], cell: int) -> Any:
    """A filter is a view that can be called with a cell, or an array and the value that it must
    have there.
    """
    return accepts[0][cell] == accepts[1]


@method
def _limit_of_view(accepts: Any, max_dist: Any) -> Any:
    return max_dist if accepts.is_bounded else type(max_dist)(wp.inf)


@overloads(_limit_of_view)
def search_limit(accepts: tuple[Any, Any], max_dist: Any) -> Any:
    return max_dist


class LookupView(View):
    """The forms of `lookup`, for a view that has `search(x, max_dist, environment, accepts)` and
    `only_environment()`.
    """

    @method
    def _plain(self, x: Any) -> Any:
        return self.search(x, 0.0, self.only_environment(), AnyCell())

    @overloads(_plain)
    def _guessed(self, x: Any, guess: Any) -> Any:
        return self.search(
            x, wp.length(self.position(guess) - x), self.environment(guess.element_index), AnyCell()
        )

    @overloads(_guessed)
    def _within(self, x: Any, max_dist: wp.Float) -> Any:
        return self.search(x, max_dist, self.only_environment(), AnyCell())

    @overloads(_within)
    def _in_environment(self, x: Any, env_index: int) -> Any:
        return self.search(x, 0.0, env_index, AnyCell())

    @overloads(_in_environment)
    def _filtered(self, x: Any, filter_array: Any, filter_target: Any) -> Any:
        return self.search(x, 0.0, self.only_environment(), (filter_array, filter_target))

    @overloads(_filtered)
    def _within_environment(self, x: Any, max_dist: wp.Float, env_index: int) -> Any:
        return self.search(x, max_dist, env_index, AnyCell())

    @overloads(_within_environment)
    def _filtered_in_environment(self, x: Any, filter_array: Any, filter_target: Any, env_index: int) -> Any:
        return self.search(x, 0.0, env_index, (filter_array, filter_target))

    @overloads(_filtered_in_environment)
    def _filtered_within(self, x: Any, max_dist: wp.Float, filter_array: Any, filter_target: Any) -> Any:
        return self.search(x, max_dist, self.only_environment(), (filter_array, filter_target))

    @overloads(_filtered_within)
    def lookup(
        self, x: Any, max_dist: wp.Float, filter_array: Any, filter_target: Any, env_index: int
    ) -> Any:
        return self.search(x, max_dist, env_index, (filter_array, filter_target))
