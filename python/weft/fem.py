"""Weft has no finite elements. Names can be imported from here, and say so when they are used."""

from weft._unbuilt import Unbuilt as _Unbuilt


def __getattr__(name: str) -> _Unbuilt:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Unbuilt(f"Weft has no finite elements, and so no 'fem.{name}'")
