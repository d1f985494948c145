"""Spaces of jets. The compiler knows their members; this shows them to Python."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

from weft import _core
from weft._types.classes import class_of
from weft._types.handles import require_type
from weft._types.scalars import Builtin

_spaces: dict[_core.Type, Any] = {}


class _SpaceFunction(Builtin):
    """A function of a space, such as `seed`."""

    def __init__(self, space: _Space, name: str) -> None:
        super().__init__(name)
        self._weft_jet_space_ = space

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._weft_jet_space_, self.__name__)


class _Space:
    """What both orders share. Equal spaces are one object."""

    _weft_type_: _core.Type

    @classmethod
    def _find(cls, slots: Any, dtype: Any, width: int, order: int) -> Any:
        if isinstance(slots, SupportsIndex) and not isinstance(slots, type | bool):
            given: int | tuple[_core.Type, ...] = operator.index(slots)
        else:
            given = tuple(map(require_type, slots if isinstance(slots, Sequence) else [slots]))
        space = object.__new__(cls)
        space._weft_type_ = _core.jet_space(
            given, None if dtype is None else require_type(dtype), width, order
        )
        return _spaces.setdefault(space._weft_type_, space)

    @property
    def slots(self) -> tuple[Any, ...]:
        """The types of the values that `seed` and `directional` take."""
        return tuple(map(class_of, self._weft_type_.fields.values()))

    def jet_type(self, value_type: Any) -> Any:
        """The type of the jets of a type that could be a slot."""
        return class_of(_core.jet_space_type(self._weft_type_, require_type(value_type)))

    def __getattr__(self, name: str) -> Any:
        member = None if name.startswith("_") else _core.jet_space_member(self._weft_type_, name)
        if member is None:
            raise AttributeError(f"a {type(self).__name__} has no '{name}'")
        if isinstance(member, str):
            return vars(self).setdefault(name, _SpaceFunction(self, name))
        return class_of(member) if isinstance(member, _core.Type) else member

    def __repr__(self) -> str:
        slots = ", ".join(slot.name for slot in self._weft_type_.fields.values())
        return f"<{type(self).__name__} of ({slots}) in {self.width} directions>"


class JetSpace(_Space):
    """The types and functions of jets, which carry first derivatives in `width` directions through a kernel.

    `slots` is a count of scalars, or the types of the values to differentiate by. By default there is a
    direction for each of their components.
    """

    def __new__(cls, slots: Any, dtype: Any = None, *, width: int | None = None) -> Any:
        if width is not None and width < 1:
            raise ValueError(f"expected a positive width, but found {width}")
        return cls._find(slots, dtype, width or 0, order=1)

    def grad_type(self, value_type: Any) -> Any:
        """The type of the `grad` of the jets of a type that could be a slot."""
        return self.jet_type(value_type).vars["grad"].type

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(JetSpace, width=self.width), (self.slots,)


class JetSpace2(_Space):
    """As `JetSpace`, for jets that also carry second derivatives."""

    def __new__(cls, slots: Any, dtype: Any = None) -> Any:
        return cls._find(slots, dtype, 0, order=2)

    def __reduce__(self) -> tuple[Any, ...]:
        return JetSpace2, (self.slots,)
