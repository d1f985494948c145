"""Weft under Warp's name: the package `warp`, its old module paths, and private names that libraries use.

`weft.compat.enable()` has `import warp` give Weft from then on. The settings and calls that Weft itself has
only for Warp's sake are in `weft._shims`.
"""

import os
import sys

from weft import config
from weft.compat._finder import STARTUP_FOLDER, WarpFinder
from weft.compat._views import WARP_VERSION

__all__ = ["enable"]


def enable() -> None:
    """Has `import warp` give Weft, in this process and in the Python processes that it starts."""
    if any(isinstance(finder, WarpFinder) for finder in sys.meta_path):
        return
    if "warp" in sys.modules:
        raise ImportError(
            "Warp has already been imported, so Weft cannot take its place; "
            "call weft.compat.enable() first, or start the program with `python -m weft`"
        )
    sys.meta_path.insert(0, WarpFinder())
    config.version = WARP_VERSION

    # Other programs get the variable, and the workers of multiprocessing get the list.
    inherited = [
        path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path != STARTUP_FOLDER
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join([STARTUP_FOLDER, *(inherited if any(inherited) else [])])
    if STARTUP_FOLDER not in sys.path:
        sys.path.insert(1, STARTUP_FOLDER)
