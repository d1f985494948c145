"""Finds the earlier kernel that a definition with `module="unique"` repeats, to share its builds."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Hashable
from typing import Any

from weft import _core
from weft._language.host import Scope
from weft._language.kernel import Kernel
from weft._types.handles import language_name

# By the name of the definition. The first kernel of a name is not looked at until there is a second.
_firsts: weakref.WeakValueDictionary[Hashable, Kernel] = weakref.WeakValueDictionary()
_by_content: weakref.WeakValueDictionary[Hashable, Kernel] = weakref.WeakValueDictionary()


def _captured(kernel: Kernel) -> Hashable | None:
    """A generic kernel has no hash yet, so it is known by its code and the fixed things that it names."""
    code, scope = kernel.func.__code__, Scope(kernel._function.func)
    values = [scope.lookup(name) for name in (*code.co_freevars, *code.co_names)]
    fixed = (int, float, str, _core.Function, type(NotImplemented))
    if "static" in code.co_names or len(scope.closure()) < len(code.co_freevars):
        return None
    if not all(isinstance(v, fixed) or language_name(v) is not None or _is_type(v) for v in values):
        return None
    return code, tuple(repr(v) if isinstance(v, int | float) else v for v in values)


def _is_type(value: Any) -> bool:
    return isinstance(value, type) and _core.type_of(value) is not None


def _content(kernel: Kernel) -> Hashable | None:
    """A key for what the kernel computes; None while that is unknown, as when a callee is not yet defined."""
    was_built, body = kernel in kernel.module.built_kernels, None
    with contextlib.suppress(RuntimeError, TypeError, ValueError, LookupError, AttributeError):
        body = _captured(kernel) if kernel.is_generic else kernel._hash()
    if not was_built:
        kernel.module.mark_modified()  # outside names are still read at the first launch
    if body is None or kernel.func.__defaults__ or kernel.func.__kwdefaults__:
        return None
    return body, tuple(kernel._function._annotations.items()), repr(sorted(kernel.module.options.items()))


def deduplicate(kernel: Kernel) -> Kernel:
    """A live kernel that means the same as this new one, or else this one."""
    name = kernel.func.__module__, kernel.func.__qualname__, kernel.key
    first = _firsts.setdefault(name, kernel)
    content = None if first is kernel else _content(kernel)
    if content is None:
        return kernel
    earlier = _by_content.get((name, content), first)
    if _content(earlier) != content:
        earlier = kernel
    elif earlier.is_generic:
        earlier.module.mark_modified()  # the functions that it calls may name what has changed
    _by_content[name, content] = earlier
    return earlier
