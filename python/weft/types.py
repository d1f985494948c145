"""Makes vector, matrix, quaternion and transform types of any size and scalar."""

from typing import Any

from weft import _core
from weft._values import class_of, require_type


def _size(size: Any) -> int:
    if size is Any:
        return 0
    if int(size) < 0:
        raise ValueError(f"expected a size, or Any or 0 for any size, but found {size}")
    return int(size)


def vector(length: Any, dtype: Any) -> Any:
    """The type of vectors with `length` components."""
    return class_of(_core.make_type("vector", require_type(dtype), _size(length)))


def matrix(shape: tuple[Any, Any], dtype: Any) -> Any:
    """The type of matrices with `shape` rows and columns."""
    return class_of(_core.make_type("matrix", require_type(dtype), _size(shape[0]), _size(shape[1])))


def quaternion(dtype: Any = Any) -> Any:
    """The type of quaternions of a scalar."""
    return class_of(_core.make_type("quaternion", require_type(dtype)))


def transformation(dtype: Any = Any) -> Any:
    """The type of rigid transforms of a scalar."""
    return class_of(_core.make_type("transform", require_type(dtype)))


def type_size(dtype: Any) -> int:
    """The number of scalars in one value of a numeric type."""
    return require_type(dtype).rows * require_type(dtype).columns


def type_size_in_bytes(dtype: Any) -> int:
    """The size of one value of a type."""
    return require_type(dtype).size


# In a kernel, each of these is the constructor of its name.
for _maker in (vector, matrix, quaternion, transformation):
    vars(_maker)["_weft_name_"] = _maker.__name__
