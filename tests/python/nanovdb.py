"""NanoVDB files made with `struct` alone, with what Weft's own builds never have: values for whole regions,
inactive voxels, an unsorted root, names, feature arrays and several grids."""

import struct
import zlib

import numpy as np

ROOT, ENTRY, UPPER, LOWER, LEAF = 64, 32, 270400, 33856, 2144
BACKGROUND, ROOT_VALUE, UPPER_VALUE, LOWER_VALUE = 7.0, 1.0, 2.0, 3.0
LEAF_ORIGIN = (-4096 + 128, 8, 0)
LEAF_VALUES = np.arange(512, dtype=np.float32).reshape(8, 8, 8)
FEATURE = np.arange(8, dtype=np.int32) * 3


def grid(name=b"density", version=(32 << 21) | (6 << 10)):
    """A float grid with one node on each level. The root's region at (0, 4096, 0) has a value."""
    root = 736
    upper = root + ROOT + 2 * ENTRY
    lower, leaf, feature = upper + UPPER, upper + UPPER + LOWER, upper + UPPER + LOWER + LEAF
    data = bytearray(feature + 288 + FEATURE.nbytes)

    def put(offset, layout, *values):
        struct.pack_into("<" + layout, data, offset, *values)

    put(0, "8sQIIIIQ256s", b"NanoVDB0", 1234, version, 0, 0, 1, len(data), name)
    matrix = np.array([[0, 2, 0], [-1, 0, 0], [0, 0, 4]])
    numbers = [*matrix.flat, *np.linalg.inv(matrix).flat, 1, 2, 3, 1]
    put(296, "22f22d", *numbers, *numbers)
    put(608, "3dIIqI", 2, -1, 4, 0, 1, feature, 1)
    put(672, "4Q6IQ", leaf - 672, lower - 672, upper - 672, root - 672, 1, 1, 1, 0, 0, 0, 1)
    put(root, "6iIf", *LEAF_ORIGIN, *LEAF_ORIGIN, 2, BACKGROUND)
    put(root + ROOT, "QqIf", 1 << 21, 0, 1, ROOT_VALUE)
    put(root + ROOT + ENTRY, "Qq", 0xFFFFF << 42, upper - root)
    for node, mask, table, slots, value, slot, child in [
        (upper, 4128, 8256, 32768, UPPER_VALUE, 1 << 10, lower),
        (lower, 544, 1088, 4096, LOWER_VALUE, 1 << 4, leaf),
    ]:
        data[node + table : node + table + 8 * slots] = struct.pack("<f4x", value) * slots
        put(node + mask + slot // 8, "B", 1 << slot % 8)
        put(node + table + 8 * slot, "q", child - node)
    put(leaf, "3i4xQ", *LEAF_ORIGIN, 1)
    data[leaf + 96 : feature] = LEAF_VALUES.tobytes()
    put(feature, "qQ4I256s32s", 288, len(FEATURE), 4, 0, 0, 4, b"labels", FEATURE.tobytes())
    return bytes(data)


def expected(voxels):
    """The values of `grid()`."""
    voxels = np.asarray(voxels)
    values = np.full(len(voxels), BACKGROUND, np.float32)
    values[(voxels >> 12 == (0, 1, 0)).all(axis=1)] = ROOT_VALUE
    for shift, value in [(12, UPPER_VALUE), (7, LOWER_VALUE)]:
        values[(voxels >> shift == np.array(LEAF_ORIGIN) >> shift).all(axis=1)] = value
    inside = (voxels & ~7 == LEAF_ORIGIN).all(axis=1)
    values[inside] = LEAF_VALUES[tuple((voxels[inside] & 7).T)]
    return values


def segment(grids, codec=0, compress=zlib.compress):
    stored = [struct.pack("<Q", len(c)) + c for c in map(compress, grids)] if codec else grids
    records = [
        struct.pack("<QQ120xI36x", len(g), len(s), 2) + b"x\0" for g, s in zip(grids, stored, strict=True)
    ]
    return b"".join([struct.pack("<8sIHH", b"NanoVDB2", 32 << 21, len(grids), codec), *records, *stored])
