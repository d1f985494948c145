"""Modules: groups of kernels that share options. Each kernel is still built, and fails, on its own."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Iterable, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

from weft import _core, config
from weft._errors import OptionError
from weft._language.host import is_evaluating
from weft._runtime import DeviceLike
from weft._runtime.devices import get_devices
from weft._types.struct import Struct


def _default_options() -> dict[str, Any]:
    return {
        "max_unroll": config.max_unroll,
        "enable_backward": config.enable_backward,
        "mode": None,  # that of the configuration when the kernel is built
        "verify_fp": None,  # likewise
        "fuse_fp": True,
        "fast_math": False,
        "cpu_ordered": None,
        "deterministic": config.deterministic,
        "deterministic_max_records": config.deterministic_max_records,
        "optimization_level": None,  # a hint that programs read back
    }


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    for name in options.keys() - _default_options().keys():
        if not _core.is_hint(name):
            raise OptionError(f"Weft has no option '{name}'; it has {', '.join(_default_options())}")
    for name, value in options.items():
        config._check_option(name, value)
    return dict(options)


class ModuleMember(_core.Kernel):
    """What a module knows of a kernel."""

    key: str
    _number: int  # a later definition has a higher one

    def _concrete_forms(self, *, declared_only: bool) -> Iterable[_core.Kernel]:
        """The kernel itself, or the overloads of a generic one."""
        raise NotImplementedError


class Module:
    """The kernels of one Python module, or one kernel that asked for `module="unique"`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.options = _default_options()
        self.live_kernels: weakref.WeakSet[ModuleMember] = weakref.WeakSet()
        self.built_kernels: weakref.WeakSet[ModuleMember] = weakref.WeakSet()
        # The modules whose kernels have been built on this one's functions.
        self._users: weakref.WeakSet[Module] = weakref.WeakSet()
        _all_modules.add(self)

    def load(self, device: DeviceLike = None, block_dim: int | None = None) -> None:
        """Builds the forward pass of each kernel or declared overload."""
        force_load(_core.get_device(device), [self], block_dim)

    def hash_module(self) -> bytes:
        """A hash of the kernels as they would be built now. A broken one counts by its error."""
        import hashlib  # slow to import, and rarely needed

        self.mark_modified()
        newest = {
            kernel.key: kernel for kernel in sorted(self.live_kernels, key=lambda kernel: kernel._number)
        }
        parts = []
        for kernel in newest.values():
            for form in kernel._concrete_forms(declared_only=False):
                try:
                    parts.append(form._hash())
                except (RuntimeError, TypeError, LookupError, AttributeError) as error:
                    parts.append(str(error).encode())
        return hashlib.sha256(b"".join(sorted(parts))).digest()

    def mark_modified(self) -> None:
        """Has each kernel read its options and outside names again at its next launch."""
        while self.built_kernels:
            self.built_kernels.pop()._forget()
        while self._users:
            self._users.pop().mark_modified()

    def note_use(self, found: object) -> None:
        """Code of this module has looked `found` up, so it is stale once the module of `found` changes."""
        if isinstance(found, _core.Function) and (home := getattr(found, "module", self)) is not self:
            home._users.add(self)

    def note_definition(self) -> None:
        """A new definition modifies the module, unless the compiler itself has asked for it."""
        if not is_evaluating():
            self.mark_modified()

    unload = mark_modified
    get_module_hash = hash_module


_modules: dict[str, Module] = {}
_all_modules: weakref.WeakSet[Module] = weakref.WeakSet()  # the unique ones too
_unique_numbers = itertools.count()


def get_module(name: str) -> Module:
    """The module of the kernels that the Python module `name` defines."""
    return _modules.get(name) or _modules.setdefault(name, Module(name))


def module_of(func: FunctionType, key: str, module: Module | ModuleType | str | None) -> Module:
    """The module for a definition that was given `module=`. A unique one starts with its file's options."""
    if module != "unique":
        return resolve_module(module or str(func.__module__))
    made = Module(f"{key}_{next(_unique_numbers)}")
    made.options |= get_module(func.__module__).options
    # A kernel that is made after the setting has changed follows it, unless its file asks for more.
    made.options["deterministic"] = max(made.options["deterministic"], config.deterministic)
    return made


def mark_all_modified() -> None:
    for module in list(_all_modules):
        module.mark_modified()


config._on_build_setting_change.append(mark_all_modified)


def resolve_module(module: Module | ModuleType | str | None) -> Module:
    """By default, the module that called our caller."""
    if module is None:
        module = str(sys._getframe(2).f_globals.get("__name__"))
    return module if isinstance(module, Module) else get_module(getattr(module, "__name__", str(module)))


def set_module_options(options: Mapping[str, Any], module: Module | ModuleType | str | None = None) -> None:
    """Changes the options of a module's kernels."""
    chosen = resolve_module(module)
    chosen.options.update(checked_options(options))
    chosen.mark_modified()


def get_module_options(module: Module | ModuleType | str | None = None) -> dict[str, Any]:
    """The options of a module's kernels."""
    return resolve_module(module).options


def force_load(
    device: DeviceLike | Sequence[DeviceLike] = None,
    modules: Iterable[Module] | None = None,
    block_dim: int | None = None,
    max_workers: int | None = None,
) -> None:
    """Builds the forward pass of kernels now, on all cores. The defaults are all devices and all modules.

    Only kernels with tiles depend on `block_dim`, and `max_workers` is a hint that is not needed.
    """
    devices: Sequence[DeviceLike]
    if device is None:
        devices = get_devices()
    elif isinstance(device, str | _core.Device):
        devices = [device]
    else:
        devices = device
    by_arch = {found.arch: found for found in map(_core.get_device, devices)}
    chosen = list(_all_modules) if modules is None else modules
    kernels = [k for module in chosen for k in module.live_kernels]
    forms = [form for k in kernels for form in k._concrete_forms(declared_only=True)]
    builds = [(form, target) for form in forms for target in by_arch.values()]
    _core.build_kernels(
        tuple(form for form, _ in builds), tuple(target for _, target in builds), block_dim or 0
    )


def _has_definitions(name: str) -> bool:
    """Weft's own modules count, since their kernels are in the library."""
    if any(known == name or known.startswith(f"{name}.") for known in _modules):
        return True
    found = sys.modules.get(name)
    return found is not None and (
        name.partition(".")[0] == "weft"
        or any(isinstance(each, type) and issubclass(each, Struct) for each in vars(found).values())
    )


def load_module(
    module: Module | ModuleType | str | None = None,
    device: DeviceLike = None,
    recursive: bool = False,
    block_dim: int | None = None,
    max_workers: int | None = None,
) -> None:
    """`force_load` for one module, and with `recursive` for those below it in its package."""
    if isinstance(module, str):
        module = sys.modules.get(module, module)  # which may go by an alias, as in `python -m weft`
    name = getattr(module, "__name__", module)
    if isinstance(name, str) and not _has_definitions(name):
        raise RuntimeError(f"module '{name}' has no kernels, functions or structs; has it been imported?")
    chosen = resolve_module(module)
    below = [m for key, m in _modules.items() if recursive and key.startswith(f"{chosen.name}.")]
    force_load(device, [chosen, *below], block_dim, max_workers)


def clear_kernel_cache() -> None:
    """Deletes the built kernels in the cache's folder, and nothing else. Loaded kernels keep working."""
    _core.clear_cache()
