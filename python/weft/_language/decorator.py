"""`@wp.kernel`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from weft._language.kernel import Kernel
from weft._shims.calls import DEFAULT_KERNEL_HINTS
from weft._shims.unbuilt import unless_unbuilt


def kernel(
    f: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    module: Any = None,
    module_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Marks a kernel. Any module option, such as `enable_backward`, may be given for it alone."""
    if module_options is not None and module != "unique":
        raise ValueError(
            'module_options needs module="unique"; for other modules, call wp.set_module_options'
        )
    if not isinstance(module_options, Mapping | None):
        raise TypeError(f"expected a dict as module_options, but found {module_options!r}")
    own = {key: value for key, value in options.items() if value not in (None, DEFAULT_KERNEL_HINTS.get(key))}
    chosen = {**(module_options or {}), **own}

    def make(function: Callable[..., Any]) -> Kernel:
        made = Kernel(function, name, module, chosen)
        made.options = dict(own)
        if module != "unique":
            return made
        from weft._language.unique import deduplicate  # most programs never need it

        return deduplicate(made)

    def define(function: Callable[..., Any]) -> Any:
        return unless_unbuilt(function, lambda: make(function))

    return define if f is None else define(f)
