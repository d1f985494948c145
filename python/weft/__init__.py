"""Weft: a differentiable kernel compiler and GPU runtime. Use it as `import weft as wp`."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from weft import _array, _core, _devices, _errors, _kernel, _values
from weft import config as config
from weft import types as types
from weft import utils as utils
from weft._allocators import *
from weft._annotation import *
from weft._array import *
from weft._creation import *
from weft._devices import *
from weft._dlpack import *
from weft._errors import *
from weft._function import *
from weft._graphs import *
from weft._indirect import *
from weft._jax import *
from weft._kernel import *
from weft._log import *
from weft._map import *
from weft._marching import *
from weft._matmul import *
from weft._memory import *
from weft._mesh import *
from weft._mesh_files import *
from weft._module import *
from weft._numpy import *
from weft._sharing import *
from weft._streams import *
from weft._struct import *
from weft._tape import *
from weft._tiles import *
from weft._timer import *
from weft._torch import *
from weft._tracking import *
from weft._trees import *
from weft._unbuilt import *
from weft._values import *
from weft.config import DeterministicMode as DeterministicMode

if TYPE_CHECKING:  # what `__getattr__` gives
    from weft import autograd as autograd
    from weft import compat as compat
    from weft import geometry as geometry
    from weft import optim as optim
    from weft import render as render
    from weft import sparse as sparse
    from weft._builtins import *
    from weft._texture import *
    from weft._volume import *

__version__ = _core.version
_weft_name_ = ""  # tells the compiler that this module is `wp`
_SUBPACKAGES = ("autograd", "compat", "fem", "geometry", "optim", "render", "sparse")
# The homes of names that few programs use, and that are slow to define.
_DEFERRED = {
    "Volume": "_volume",
    "GLTextureResource": "_texture",
    **{
        f"Texture{end}": "_texture"
        for end in ("", "1D", "2D", "3D", "AddressMode", "FilterMode", "ResourceFlags")
    },
}

_core.configure(_errors.BY_STATUS, _array.array, _kernel.Launch, _values.class_of, _values.convert)
_devices.find_nvrtc_wheels()


def __getattr__(name: str) -> Any:
    """Subpackages, deferred names, and those of the kernel language, on first use."""
    if name in _SUBPACKAGES:
        return _import_module(f"weft.{name}")
    if name == "__all__":
        return [known for known in (*globals(), *_DEFERRED) if not known.startswith("_")]
    if name in _DEFERRED:
        found = getattr(_import_module(f"weft.{_DEFERRED[name]}"), name)
    else:
        found = None if name.startswith("_") else _values.language_object(name)
    if found is None:
        raise AttributeError(f"Weft has no '{name}'")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    language = (line.split()[1].partition("(")[0] for line in _core.language_listing().splitlines())
    return sorted({*globals(), *_SUBPACKAGES, *_DEFERRED, *language})
