"""Checks that no include and no call of the C code points upward, and that the back-end table is the only way
to a back end.

    python tools/check_layers.py BUILD_FOLDER

Includes are read from the sources, and calls from the symbols of the objects in the build folder.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent

# From the bottom up. A part may use the parts of earlier rows, but not its neighbours in a row.
LAYERS = (
    ("base",),
    ("compiler", "backend"),
    ("runtime",),  # the files that are in no room
    ("runtime/queues",),
    ("runtime/arrays",),
    ("runtime/kernels", "runtime/routines"),
    ("runtime/objects",),
    ("runtime/launches",),
    ("runtime/graphs", "runtime/indirect", "runtime/maps"),
    ("runtime/tape", "runtime/interop"),
    ("primitives",),
    ("sparse", "geometry", "volume", "texture", "optim", "gradcheck", "xla"),
    ("linear", "fem"),
    ("bundle",),
    ("saved",),
)
HEIGHTS = {part: height for height, row in enumerate(LAYERS) for part in row}
# These may use nothing but the public API.
CLIENTS = ("cli", "python/ext")
# The one file outside their folders that may name back ends.
BACKEND_LIST = "src/backend/backends.c"


class Use(NamedTuple):
    """The file `user` needs `what` from the file `owner`. Both paths start at the root."""

    user: str
    owner: str
    what: str


def part_of(path: str) -> str:
    folders = Path(path).parent.parts[1:]
    return "/".join(folders[:2]) if folders[0] == "runtime" else folders[0]


def backend_of(path: str) -> str | None:
    match = re.match(r"src/backend/(\w+)/", path)
    return match[1] if match else None


def fault_of(use: Use) -> str | None:
    if use.user.startswith(CLIENTS):
        return None if use.what.startswith("weft_") and not backend_of(use.owner) else "is not the public API"
    if backend_of(use.owner) not in (None, backend_of(use.user)) and use.user != BACKEND_LIST:
        return "goes past the back-end table"
    user, owner = part_of(use.user), part_of(use.owner)
    for part in (user, owner):
        if part not in HEIGHTS:
            return f"involves {part}, which has no layer"
    return None if user == owner or HEIGHTS[owner] < HEIGHTS[user] else "does not point downward"


def sources(root: Path) -> Iterator[Path]:
    for folder in ("src", *CLIENTS):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".c", ".h", ".cu", ".cuh"):
                yield path


def includes(root: Path) -> Iterator[Use]:
    for path in sources(root):
        for name in re.findall(r'^#include "(.+)"', path.read_text(encoding="utf-8"), re.MULTILINE):
            if (root / "src" / name).exists():
                yield Use(path.relative_to(root).as_posix(), f"src/{name}", name)


def symbols(object_file: Path, option: str) -> list[str]:
    listing = subprocess.run(["nm", "-gP", option, object_file], check=True, capture_output=True, text=True)
    return [line.split()[0] for line in listing.stdout.splitlines()]


def calls(root: Path, build: Path) -> Iterator[Use]:
    folders = {
        "src": build / "CMakeFiles/weft_objects.dir/src",
        "cli": build / "CMakeFiles/weft_command.dir/cli",
        "python/ext": build / "python/CMakeFiles/_core.dir/ext",
    }
    objects = {
        path.relative_to(root).as_posix(): built / f"{path.relative_to(root / folder)}.o"
        for folder, built in folders.items()
        for path in sorted((root / folder).rglob("*.c"))
    }
    owners = {
        name: source
        for source, object_file in objects.items()
        if source.startswith("src/")
        for name in symbols(object_file, "--defined-only")
    }
    for source, object_file in objects.items():
        for name in symbols(object_file, "--undefined-only"):
            if name in owners:
                yield Use(source, owners[name], name)


def questions_about_cuda(root: Path) -> Iterator[str]:
    """`is_cuda` is for the callers of the public API. The library asks what a device is able to do."""
    for path in sources(root):
        name = path.relative_to(root).as_posix()
        is_above = name.startswith("src/") and not name.startswith("src/backend/")
        if is_above and re.search(r"\bis_cuda\b", path.read_text(encoding="utf-8")):
            yield f"{name}: asks whether a device is CUDA"


def find_faults(root: Path, build: Path) -> list[str]:
    faults = list(questions_about_cuda(root))
    for use in (*includes(root), *calls(root, build)):
        if fault := fault_of(use):
            faults.append(f"{use.user}: {use.what} of {use.owner} {fault}")
    return faults


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    faults = find_faults(ROOT, Path(sys.argv[1]))
    print("\n".join(faults) or "The layers hold.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
