"""Spaces. Most go by their names in `weft.fem`."""

from weft.fem.space import shape
from weft.fem.space._function_space import CollocatedFunctionSpace
from weft.fem.space._piola import ContravariantFunctionSpace, CovariantFunctionSpace

__all__ = ["CollocatedFunctionSpace", "ContravariantFunctionSpace", "CovariantFunctionSpace", "shape"]
