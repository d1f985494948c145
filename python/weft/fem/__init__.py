"""Weft has no finite elements, but for `linalg`. Other names can be imported, and say so when used."""

import importlib as _importlib
from typing import Any as _Any

from weft._shims.unbuilt import Unbuilt as _Unbuilt
from weft.fem.cache import (
    Temporary as Temporary,
    TemporaryStore as TemporaryStore,
    borrow_temporary as borrow_temporary,
    borrow_temporary_like as borrow_temporary_like,
    set_default_temporary_store as set_default_temporary_store,
)
from weft.fem.dirichlet import (
    normalize_dirichlet_projector as normalize_dirichlet_projector,
    project_linear_system as project_linear_system,
    project_system_matrix as project_system_matrix,
    project_system_rhs as project_system_rhs,
)
from weft.fem.dof_mappers import (
    DofMapper as DofMapper,
    SkewSymmetricTensorMapper as SkewSymmetricTensorMapper,
    SymmetricTensorMapper as SymmetricTensorMapper,
)
from weft.fem.polynomial import Polynomial as Polynomial


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if name == "utils":
        return _importlib.import_module("weft.fem.utils")
    return _Unbuilt(f"Weft has no finite elements, and so no 'fem.{name}'")
