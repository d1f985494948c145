"""Reads and writes the records of saved graphs, as docs/saved-graphs.md describes them."""

import struct

LIBRARY, BLOCK, CODE, KERNEL, BODY, GRAPH, PARAM = range(1, 8)


def records_of(data):
    at, records = 16, []
    while at < len(data) - 8:
        kind, name_bytes, data_bytes = struct.unpack_from("<IIQ", data, at)
        name_end = at + 16 + name_bytes
        records.append((kind, data[at + 16 : name_end], data[name_end : name_end + data_bytes]))
        at = name_end + data_bytes
    return records


def file_of(records, version=1):
    data = b"WEFTGRPH" + struct.pack("<Q", version)
    data += b"".join(
        struct.pack("<IIQ", kind, len(name), len(body)) + name + body for kind, name, body in records
    )
    checksum = len(data)
    for (word,) in struct.iter_unpack("<Q", data + bytes(-len(data) % 8)):
        checksum = (checksum ^ word) * 0x9E3779B97F4A7C15 % 2**64
        checksum ^= checksum >> 32
    return data + struct.pack("<Q", checksum)


def encoded(*items):
    return b"".join(
        struct.pack("<Q", len(item)) + item if isinstance(item, bytes) else struct.pack("<q", item)
        for item in items
    )
