"""Reading and writing the files of triangle meshes."""

from __future__ import annotations

import os
from typing import IO, Any, Literal

from weft import _core
from weft._arrays.array import array
from weft._runtime import DeviceLike

MeshFormat = Literal["obj", "stl", "ply", "ply_text"]
MeshFile = str | os.PathLike[str] | IO[bytes]
_FORMATS = {
    None: _core.SURFACE_AUTO,
    "obj": _core.SURFACE_OBJ,
    "stl": _core.SURFACE_STL,
    "ply": _core.SURFACE_PLY,
    "ply_text": _core.SURFACE_PLY_TEXT,
}


def _format_number(format: MeshFormat | None) -> int:
    if format not in _FORMATS:
        raise ValueError(
            f"expected one of {', '.join(map(repr, _FORMATS))} as the format, but found {format!r}"
        )
    return _FORMATS[format]


def _name_of(file: object) -> str | None:
    """For messages, and for its extension."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return name.encode(errors="replace").decode() if isinstance(name, str) else None


def read_mesh(
    file: MeshFile | bytes, format: MeshFormat | None = None, device: DeviceLike = None
) -> tuple[array, array]:
    """The points and flat indices of an OBJ, STL or PLY file: a path, an open file, or its bytes."""
    number, data = _format_number(format), file
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as opened:
            data = opened.read()
    elif hasattr(file, "read"):
        data = file.read()
    return _core.surface_decode(data=data, name=_name_of(file), format=number, device=device)


def write_mesh(file: MeshFile, points: Any, indices: Any, format: MeshFormat | None = None) -> None:
    """Writes OBJ or PLY, by `format` or else the extension. The data may also be NumPy's, or lists."""
    if not isinstance(points, array):
        points = array(points, float, device="cpu")
    if not isinstance(indices, array):
        indices = array(indices, int, device="cpu")
    data = _core.surface_encode(
        points=points, indices=indices, name=_name_of(file), format=_format_number(format)
    )
    if isinstance(file, str | os.PathLike):
        with open(file, "wb") as opened:
            opened.write(data)
    else:
        file.write(data)
