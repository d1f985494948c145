"""Textures, which kernels read with `texture_sample`. An instance is the struct that a kernel takes."""

from __future__ import annotations

import ctypes
import enum
import functools
from collections.abc import Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from weft import _core
from weft._arrays.array import array, clone
from weft._arrays.elements import wrap_numpy
from weft._runtime import DeviceLike
from weft._shims.calls import ignore_del
from weft._types.classes import class_of
from weft._types.handles import register_class
from weft._types.numpy import dtype_from_numpy
from weft._types.struct import ArrayField, Struct, StructField


class TextureFilterMode(enum.IntEnum):
    """Whether a sample is the closest texel or level, or a blend of those around it."""

    CLOSEST = 0
    LINEAR = 1


class TextureAddressMode(enum.IntEnum):
    """What lies beyond an edge of a texture."""

    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class TextureResourceFlags(enum.IntFlag):
    """How an OpenGL texture will be used."""

    NONE = 0
    READ_ONLY = 1
    WRITE_DISCARD = 2
    SURFACE_LDST = 4
    TEXTURE_GATHER = 8


# The library's constants, in the order of those enums.
_FILTERS = (_core.FILTER_CLOSEST, _core.FILTER_LINEAR)
_ADDRESSES = (_core.ADDRESS_WRAP, _core.ADDRESS_CLAMP, _core.ADDRESS_MIRROR, _core.ADDRESS_BORDER)

AddressModes = int | Sequence[int]


def _filter(mode: int | None) -> int:
    return _core.FILTER_DEFAULT if mode is None else _FILTERS[TextureFilterMode(mode)]


def _addresses(common: AddressModes, own: Sequence[int | None]) -> tuple[int, ...]:
    """An axis that a tuple leaves out clamps."""
    modes = [*common, *[TextureAddressMode.CLAMP] * 3] if isinstance(common, Sequence) else [common] * 3
    chosen = (modes[axis] if mode is None else mode for axis, mode in enumerate(own))
    return tuple(_ADDRESSES[TextureAddressMode(mode)] for mode in chosen)


def _as_array(texels: Any) -> Any:
    """An array that shares the memory of a NumPy one, or has the elements of an indexed one."""
    if isinstance(texels, np.ndarray):
        return wrap_numpy(texels, dtype_from_numpy(texels.dtype))
    if isinstance(texels, _core.Indirect):
        return clone(texels)
    if not isinstance(texels, array):
        raise ValueError(f"expected an array or a NumPy array of texels, but found a {type(texels).__name__}")
    return texels


class _TextureField(StructField):
    """Reads as a texture that does not change with the field, or as None."""

    def __get__(self, instance: Struct | None, owner: object) -> Any:
        if instance is None:
            return self
        stored = self.read(instance, instance._address() + self.offset)
        return Texture._from_handle(stored._handle) if stored._id else None

    def pack(self, instance: Struct, address: int, value: Any) -> bytes:
        return super().pack(instance, address, self.type.__new__(self.type) if value is None else value)


class Texture(Struct):  # type: ignore[metaclass]
    """A grid of texels with 1, 2 or 4 channels, on one device. See docs/textures.md.

    It copies `data`, of shape ([depth, ][height, ]width[, channels]); or samples a `cuda_array`; or has
    zeros of the given size. `num_mip_levels=0` makes all levels.
    """

    _fields_ = (("_bytes", ctypes.c_ubyte * _core.texture_type_of_rank(1).size),)
    _field_class = _TextureField
    _is_handle = True
    _owner: object = None  # what has lent it

    def __init_subclass__(cls, ndim: int = 0) -> None:
        if ndim:
            handle = cls._weft_type_ = _core.texture_type_of_rank(ndim)
            anchor = ArrayField("_anchor", handle.fields["_anchor"], 0)
            cls._struct_fields, cls._array_fields = {"_anchor": anchor}, [(anchor, 0)]
            register_class(cls)

    def __init__(
        self,
        ndim: int,
        data: Any = None,
        width: int = 0,
        height: int = 0,
        depth: int = 0,
        num_channels: int = 0,
        dtype: Any = None,
        filter_mode: int | None = None,
        address_mode: AddressModes = TextureAddressMode.CLAMP,
        address_mode_u: int | None = None,
        address_mode_v: int | None = None,
        address_mode_w: int | None = None,
        normalized_coords: bool = True,
        num_mip_levels: int = 1,
        mip_filter_mode: int | None = None,
        device: DeviceLike = None,
        surface_access: bool = False,
        cuda_array: int = 0,
    ) -> None:
        if num_mip_levels < 0:
            raise ValueError(f"expected a number of levels, or 0 for all, but found {num_mip_levels}")
        handle = _core.texture_create(
            ndim=ndim,
            device=device,
            data=None if data is None else _as_array(data),
            cuda_array=cuda_array or None,
            size=(width, height, depth),
            channels=num_channels,
            scalar=dtype,
            filter=_filter(filter_mode),
            mip_filter=_filter(mip_filter_mode),
            address=_addresses(address_mode, (address_mode_u, address_mode_v, address_mode_w)),
            counts_texels=not normalized_coords,
            level_count=num_mip_levels or _core.ALL_LEVELS,
            surface_access=surface_access,
        )
        self._adopt(handle)

    def _adopt(self, handle: object) -> None:
        info = _core.texture_describe(handle)
        if type(self) is Texture:
            self.__class__ = class_of(_core.texture_type_of_rank(info["ndim"]))
        vars(self).update(_handle=handle, _info=info)
        self._array_fields[0][0].pack(self, self._address(), info["anchor"])
        ctypes.memmove(self._address(), info["value"], self._weft_type_.size)

    @staticmethod
    def _from_handle(handle: object) -> Texture:
        made: Texture = Texture.__new__(Texture)
        made._adopt(handle)
        return made

    # An element that an array gives has only its bytes at first.
    @property
    def _id(self) -> int:
        return ctypes.c_uint64.from_buffer(self, self._weft_type_.offsets[1]).value

    @functools.cached_property
    def _handle(self) -> object:
        return _core.texture_find(self._id)

    @functools.cached_property
    def _info(self) -> _core._TextureInfo:
        return _core.texture_describe(self._handle)

    __del__ = ignore_del

    __setattr__ = ctypes.Structure.__setattr__

    def _values(self) -> dict[str, Any]:
        return {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Texture) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a texture cannot be pickled or copied this way; read its texels with copy_to")

    def _text(self, show: object, indent: str = "") -> str:
        if not self._id:
            return f"{type(self).__name__}(None)"
        size = " by ".join(map(str, self._info["size"][: self.ndim]))
        return f"{type(self).__name__}({size}, {self.num_channels} of {self.dtype.__name__}, {self.device})"

    # ---- Copies

    def copy_from(self, src: Any) -> None:
        """Replaces all texels by those of an array, a NumPy array or a texture."""
        if isinstance(src, Texture):
            _core.texture_copy(self._handle, src._handle)
        else:
            _core.texture_copy_array(texture=self._handle, texels=_as_array(src), into_texture=True)

    def copy_to(self, dst: Any) -> None:
        """Writes all texels into an array, a NumPy array or a texture."""
        if isinstance(dst, Texture):
            dst.copy_from(self)
            return
        texels = _as_array(dst)
        _core.texture_copy_array(texture=self._handle, texels=texels, into_texture=False)
        if isinstance(dst, _core.Indirect):
            _core.copy(dst, texels)
        elif isinstance(dst, np.ndarray) and texels.ptr != dst.ctypes.data:  # it is not aligned
            dst[...] = texels.numpy()

    def mark_write(self) -> None:
        """Announces a write that Weft cannot see, so that a recording tape saves the texels first."""
        _core.texture_mark_write(self._handle)

    # ---- What it is

    @property
    def ndim(self) -> int:
        return self._info["ndim"]

    @property
    def device(self) -> _core.Device:
        return self._info["device"]

    @property
    def width(self) -> int:
        return self._info["size"][0]

    @property
    def height(self) -> int:
        return self._info["size"][1]

    @property
    def depth(self) -> int:
        return self._info["size"][2]

    @property
    def num_channels(self) -> int:
        return self._info["channels"]

    @property
    def dtype(self) -> Any:
        """The scalar type of a channel."""
        return class_of(self._info["scalar"])

    @property
    def num_mip_levels(self) -> int:
        return self._info["level_count"]

    @property
    def is_mipmapped(self) -> bool:
        return self.num_mip_levels > 1

    # ---- How it is sampled

    @property
    def filter_mode(self) -> TextureFilterMode:
        return TextureFilterMode(_FILTERS.index(self._info["filter"]))

    @property
    def mip_filter_mode(self) -> TextureFilterMode:
        return TextureFilterMode(_FILTERS.index(self._info["mip_filter"]))

    def _address_mode(self, axis: int) -> TextureAddressMode:
        return TextureAddressMode(_ADDRESSES.index(self._info["address"][axis]))

    @property
    def address_mode_u(self) -> TextureAddressMode:
        return self._address_mode(0)

    @property
    def address_mode_v(self) -> TextureAddressMode:
        return self._address_mode(1)

    @property
    def address_mode_w(self) -> TextureAddressMode:
        return self._address_mode(2)

    @property
    def normalized_coords(self) -> bool:
        return not self._info["counts_texels"]

    # ---- Handles

    @property
    def id(self) -> int:
        """A number that no other live texture of its device has; on a GPU, `cuda_texture`."""
        return self._info["cuda_texture"] or self._id

    def _cuda_handle(
        self, name: Literal["cuda_texture", "cuda_array", "cuda_surface"], needs: str = ""
    ) -> int:
        if not self.device.is_cuda:
            raise RuntimeError(f"only a texture on a GPU has a {name}, and this one is on {self.device}")
        if not self._info[name]:
            raise RuntimeError(f"only a texture {needs} has a {name}")
        return self._info[name]

    @property
    def cuda_texture(self) -> int:
        """The CUtexObject."""
        return self._cuda_handle("cuda_texture")

    @property
    def cuda_array(self) -> int:
        """The CUarray."""
        return self._cuda_handle("cuda_array", "without mipmaps")

    @property
    def cuda_surface(self) -> int:
        """The CUsurfObject."""
        return self._cuda_handle("cuda_surface", "with surface_access=True and without mipmaps")


class Texture1D(Texture, ndim=1):
    """A `Texture` of one dimension."""

    def __init__(
        self,
        data: Any = None,
        width: int = 0,
        num_channels: int = 0,
        dtype: Any = None,
        filter_mode: int | None = None,
        address_mode: AddressModes = TextureAddressMode.CLAMP,
        address_mode_u: int | None = None,
        normalized_coords: bool = True,
        num_mip_levels: int = 1,
        mip_filter_mode: int | None = None,
        device: DeviceLike = None,
        surface_access: bool = False,
        cuda_array: int = 0,
    ) -> None:
        super().__init__(
            ndim=1,
            data=data,
            width=width,
            num_channels=num_channels,
            dtype=dtype,
            filter_mode=filter_mode,
            address_mode=address_mode,
            address_mode_u=address_mode_u,
            normalized_coords=normalized_coords,
            num_mip_levels=num_mip_levels,
            mip_filter_mode=mip_filter_mode,
            device=device,
            surface_access=surface_access,
            cuda_array=cuda_array,
        )


class Texture2D(Texture, ndim=2):
    """A `Texture` of two dimensions."""

    def __init__(
        self,
        data: Any = None,
        width: int = 0,
        height: int = 0,
        num_channels: int = 0,
        dtype: Any = None,
        filter_mode: int | None = None,
        address_mode: AddressModes = TextureAddressMode.CLAMP,
        address_mode_u: int | None = None,
        address_mode_v: int | None = None,
        normalized_coords: bool = True,
        num_mip_levels: int = 1,
        mip_filter_mode: int | None = None,
        device: DeviceLike = None,
        surface_access: bool = False,
        cuda_array: int = 0,
    ) -> None:
        super().__init__(
            ndim=2,
            data=data,
            width=width,
            height=height,
            num_channels=num_channels,
            dtype=dtype,
            filter_mode=filter_mode,
            address_mode=address_mode,
            address_mode_u=address_mode_u,
            address_mode_v=address_mode_v,
            normalized_coords=normalized_coords,
            num_mip_levels=num_mip_levels,
            mip_filter_mode=mip_filter_mode,
            device=device,
            surface_access=surface_access,
            cuda_array=cuda_array,
        )


class Texture3D(Texture, ndim=3):
    """A `Texture` of three dimensions."""

    def __init__(
        self,
        data: Any = None,
        width: int = 0,
        height: int = 0,
        depth: int = 0,
        num_channels: int = 0,
        dtype: Any = None,
        filter_mode: int | None = None,
        address_mode: AddressModes = TextureAddressMode.CLAMP,
        address_mode_u: int | None = None,
        address_mode_v: int | None = None,
        address_mode_w: int | None = None,
        normalized_coords: bool = True,
        num_mip_levels: int = 1,
        mip_filter_mode: int | None = None,
        device: DeviceLike = None,
        surface_access: bool = False,
        cuda_array: int = 0,
    ) -> None:
        super().__init__(
            ndim=3,
            data=data,
            width=width,
            height=height,
            depth=depth,
            num_channels=num_channels,
            dtype=dtype,
            filter_mode=filter_mode,
            address_mode=address_mode,
            address_mode_u=address_mode_u,
            address_mode_v=address_mode_v,
            address_mode_w=address_mode_w,
            normalized_coords=normalized_coords,
            num_mip_levels=num_mip_levels,
            mip_filter_mode=mip_filter_mode,
            device=device,
            surface_access=surface_access,
            cuda_array=cuda_array,
        )


class GLTextureResource:
    """A texture of the current OpenGL context, which a GPU can map to a `Texture`."""

    def __init__(
        self,
        gl_tex_id: int | ctypes.c_uint,
        gl_tex_target: int,
        device: DeviceLike = None,
        flags: int = TextureResourceFlags.NONE,
    ) -> None:
        if not 0 <= flags <= sum(TextureResourceFlags):
            raise ValueError(f"expected a combination of TextureResourceFlags, but found {flags}")
        self.device = _core.get_device(device)
        self._handle = _core.texture_register_gl(
            name=gl_tex_id.value if isinstance(gl_tex_id, ctypes.c_uint) else int(gl_tex_id),
            target=gl_tex_target,
            device=self.device,
            access=flags & (TextureResourceFlags.READ_ONLY | TextureResourceFlags.WRITE_DISCARD),
            surface_access=bool(flags & TextureResourceFlags.SURFACE_LDST),
            gather=bool(flags & TextureResourceFlags.TEXTURE_GATHER),
        )
        self._mapped: object = None

    def map(self) -> Texture:
        """The first level as a texture, which can be used until `unmap`."""
        self._mapped = self._mapped or _core.texture_map_gl(self._handle)
        texture = Texture._from_handle(self._mapped)
        texture._owner = self
        return texture

    def unmap(self) -> None:
        """Gives the texture back to OpenGL, after the current stream's work."""
        _core.texture_unmap_gl(self._handle)
        self._mapped = None
