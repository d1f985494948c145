"""Spaces. Most go by their names in `weft.fem`."""

from weft.fem.space._function_space import CollocatedFunctionSpace

__all__ = ["CollocatedFunctionSpace"]
