"""The private names that pickles hold, and the module paths that older pickles have for all names.

A new pickle names a public module, `weft._core`, `weft._errors`, this module, or `matrix_of`, `Scaled` and
`_Product` in `weft.sparse._matrix` and `weft.optim._operators`. None of these names may go.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from weft import _errors
from weft._arrays.array import restore_array
from weft._interop.torch import ArrayDescriptor
from weft._language.function import Reference, _Static
from weft._language.kernel import Parameter, Signature
from weft._naming import publish
from weft._recording.tape_entries import Gradients
from weft._runtime.allocators import _OwnAllocator
from weft._runtime.devices import Capture, restore_device
from weft._runtime.log import _DefaultLogger
from weft._shims.unbuilt import Unbuilt
from weft._types.annotation import ArrayAnnotation, LocalArrayAnnotation
from weft._types.composites import restore_composite
from weft._types.scalars import Builtin

__all__ = [
    "ArrayAnnotation",
    "ArrayDescriptor",
    "Builtin",
    "Capture",
    "Gradients",
    "LocalArrayAnnotation",
    "Parameter",
    "Reference",
    "Signature",
    "Unbuilt",
    "_DefaultLogger",
    "_OwnAllocator",
    "_Static",
    "restore_array",
    "restore_composite",
    "restore_device",
]
publish(globals(), __all__)

# The package had these modules when it was flat.
_OLD_MODULES = frozenset(
    f"weft._{name}"
    for name in """
    allocators annotation array composites creation devices dlpack elements function graphs indirect jax
    kernel log map marching matmul memory mesh mesh_files module numpy primitives scalars sharing streams
    struct tape tape_entries texture tiles timer torch tracking trees unbuilt values volume
    """.split()  # noqa: SIM905
)
_RENAMED = {
    "_ArrayAnnotation": ArrayAnnotation,
    "_device_named": restore_device,
    "_restore": restore_composite,
    "_unpickle": restore_array,
}


class _OldModules:
    """A finder and loader for `sys.meta_path`. It makes each old module a view of today's names."""

    def __init__(self, homes: Sequence[ModuleType]) -> None:
        self._homes = homes

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(fullname, loader) if fullname in _OLD_MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_RENAMED, __getattr__=self._look_up)

    def _look_up(self, name: str) -> Any:
        if not name.startswith("__"):
            for home in self._homes:
                if hasattr(home, name):
                    return getattr(home, name)
        raise AttributeError(f"Weft has no '{name}'")


def serve_old_modules(*public_modules: ModuleType) -> None:
    """Lets pickle import the old modules. They have this module's names, then those of the given ones."""
    sys.meta_path.append(_OldModules([sys.modules[__name__], _errors, *public_modules]))
