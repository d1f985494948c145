"""What arrays of every layout can do with their elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from weft import _core
from weft._arrays.data import Shape, leaves, to_numpy
from weft._language.map import builtin_mapper, run_map
from weft._types.annotation import ArrayAnnotation
from weft._types.classes import convert
from weft._types.handles import require_type
from weft._types.numpy import from_bfloat16_bits, holds_bfloat16, numpy_layout
from weft._types.struct import Struct


def hold_arrays(outer: _core.Array, elements: Any) -> None:
    """Has `outer` keep alive the arrays inside its struct elements."""
    if require_type(outer.dtype).kind == "struct":
        structs = [element for element in leaves(elements) if isinstance(element, Struct)]
        outer._hold([inner for element in structs for inner in element._described_arrays()])
        if isinstance(elements, np.ndarray):
            outer._find_stored()


def wrap_numpy(data: Any, dtype: Any, shape: Shape | None = None) -> _core.Array:
    """A CPU array of `data`, which shares its memory where it can."""
    values, dtype = to_numpy(data, dtype, shape)
    inner = numpy_layout(require_type(dtype))[1]
    ndim = values.ndim - len(inner)
    if not values.flags.aligned or (inner and values.size and not values[(0,) * ndim].flags.c_contiguous):
        values = values.copy()
    address, read_only = values.__array_interface__["data"]
    made = _core.wrap(
        shape=values.shape[:ndim],
        dtype=dtype,
        device="cpu",
        address=address,
        strides=values.strides[:ndim],
        read_only=read_only,
        owner=values,
    )
    hold_arrays(made, data)
    return made


def _operators(name: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """The plain, reflected and in-place methods that map a builtin."""
    mapper = builtin_mapper(name)

    def in_place(self: Any, other: Any) -> Any:
        run_map(mapper, (self, other), (self,))
        return self

    return (
        lambda self, other: run_map(mapper, (self, other)),
        lambda self, other: run_map(mapper, (other, self)),
        in_place,
    )


class Elements:
    """The base of strided, indexed and fabric arrays."""

    _layout = ""
    dtype: Any
    numpy: Callable[[], np.ndarray[Any, Any]]
    _fill: Callable[[object], None]
    _hold_arrays: Callable[[Any], None]
    _inner_arrays: Callable[[], Sequence[Any]]

    def __class_getitem__(cls, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) not in (1, 2):
            raise TypeError(
                f"expected wp.array[dtype] or wp.array[dtype, ndim], but found {len(parts)} items"
            )
        return ArrayAnnotation(parts[0], parts[1] if len(parts) == 2 else 1, cls._layout)

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("div")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __pow__, __rpow__, __ipow__ = _operators("pow")

    @classmethod
    def __warp_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A subclass overrides this to take over calls; see `config.enable_array_function_overrides`."""
        return NotImplemented

    def __ctype__(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return run_map(builtin_mapper("neg"), (self,))

    def __pos__(self) -> Any:
        return run_map(builtin_mapper("pos"), (self,))

    def _numbers(self) -> np.ndarray[Any, Any]:
        """As `numpy`, but with a float32 for each bfloat16."""
        values = self.numpy()
        if holds_bfloat16(require_type(self.dtype)):
            return from_bfloat16_bits(values.view(np.uint16))
        return values

    def list(self) -> Any:
        """The elements, flattened, as Python values."""
        if require_type(self.dtype).kind == "scalar":
            return self._numbers().ravel().tolist()
        data, size = self.numpy().tobytes(), require_type(self.dtype).size
        items = [self.dtype.from_buffer_copy(data, offset) for offset in range(0, len(data), size)]
        known = {inner._to_field(): inner for inner in self._inner_arrays()}
        if known and issubclass(self.dtype, Struct):
            for item in items:
                item._recall_arrays(known)
        return items

    def zero_(self) -> None:
        """Sets every element to zero."""
        self._fill(None)

    def fill_(self, value: Any) -> None:
        """Sets every element to `value`; a number stands for all components."""
        self._fill(convert(require_type(self.dtype), value))
        self._hold_arrays(value)

    def assign(self, src: Any) -> None:
        """Copies from an array, or from Python or NumPy data."""
        _core.copy(self, src if isinstance(src, Elements) else wrap_numpy(src, self.dtype))

    def __str__(self) -> str:
        return str(self._numbers())
