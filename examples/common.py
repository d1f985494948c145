"""What the Python examples share: their options, a progress line, and PNG files with no library."""

import argparse
import struct
import sys
import time
import zlib
from pathlib import Path

import numpy as np


def at_least(smallest):
    def count(text):
        if int(text) < smallest:
            raise argparse.ArgumentTypeError(f"must be at least {smallest}")
        return int(text)

    return count


def options_parser(description, size, size_means):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--size", type=at_least(4), default=size, help=size_means)
    parser.add_argument("--device", help="cpu, cuda or cuda:N; None is a GPU if there is one")
    parser.add_argument("--out", default=Path(sys.argv[0]).stem + ".png", help="the picture")
    return parser


def progress(count, status=lambda: ""):
    """Counts like `range`, and prints a line after the first trip, the last, and once a second."""
    start, shown = time.monotonic(), -np.inf
    for trip in range(count):
        yield trip
        if trip == count - 1 or time.monotonic() > shown + 1:
            shown = time.monotonic()
            print(f"{trip + 1:6}/{count}  {shown - start:5.1f} s  {status()}", flush=True)


def ramp(values):
    """Colours for values from 0 to 1: night blue, teal, white. picture.c has the same."""
    return np.clip(values, 0, 1)[..., None] ** np.array([2.2, 1.0, 0.6]) * 0.92 + 0.06


def save_picture(path, rgb):
    """`rgb` has the shape (height, width, 3), and values from 0 to 1."""
    height, width, _ = rgb.shape
    rows = np.rint(255 * np.clip(rgb, 0, 1)).astype(np.uint8).reshape(height, -1)
    # Filter 2 stores each row as its difference from the row above.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    header = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    with open(path, "wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in b"IHDR" + header, b"IDAT" + zlib.compress(filtered.tobytes(), 9), b"IEND":
            file.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
    print("wrote", path)
