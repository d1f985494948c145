"""NanoVDB files, against ones that the tests put together themselves."""

import ctypes
import io
import struct
import zlib

import nanovdb
import numpy as np
import pytest

import weft as wp

GRID = nanovdb.grid()
UPPER = 736 + nanovdb.ROOT + 2 * nanovdb.ENTRY
LOWER = UPPER + nanovdb.UPPER
LEAF = LOWER + nanovdb.LOWER
FEATURE = LEAF + nanovdb.LEAF


def same_grid(volume, grid=GRID):
    """But for the checksum, and its place in the sequence."""
    found = volume.array().numpy().tobytes()[: len(grid)]
    return found[:8] + found[16:24] + found[32:] == grid[:8] + grid[16:24] + grid[32:]


def test_every_level_of_a_foreign_grid_gives_its_value(device):
    volume = wp.Volume.load_from_nvdb(nanovdb.segment([GRID]))
    for corner in [nanovdb.LEAF_ORIGIN, (-4096, 0, 0), (-5, 4090, -5), (-5, 0, 0)]:
        low = np.array(corner) - 3
        voxels = np.indices((14, 14, 14)).reshape(3, -1).T + low
        np.testing.assert_array_equal(volume.numpy(low, low + 13).ravel(), nanovdb.expected(voxels))
    assert volume.get_tiles().numpy().tolist() == [list(nanovdb.LEAF_ORIGIN)]
    assert volume.get_bounds() == (nanovdb.LEAF_ORIGIN,) * 2


def test_nodes_past_four_gibibytes_are_reached(cpu):
    gap = 1 << 32
    memory = np.zeros(gap + len(GRID), np.uint8)  # only the pages that are touched take room
    memory[:LEAF], memory[gap + LEAF :] = np.split(np.frombuffer(GRID, np.uint8), [LEAF])
    for offset in (32, 640, 672, LOWER + 1088 + 8 * 16):
        memory[offset : offset + 8].view(np.uint64)[0] += gap
    volume = wp.Volume.load_from_address(memory.ctypes.data)
    np.testing.assert_array_equal(volume.numpy(max=np.add(nanovdb.LEAF_ORIGIN, 7)), nanovdb.LEAF_VALUES)


def test_descriptions_and_feature_arrays(device):
    volume = wp.Volume.load_from_nvdb(GRID)
    info = volume.get_grid_info()
    assert info[:5] == ("density", len(GRID), 0, 1, "float")
    assert list(info.translation) == [1, 2, 3] and list(info.transform_matrix[0]) == [0, 2, 0]
    assert volume.dtype is wp.float32 and volume.device == device and volume.get_voxel_size() == (2, -1, 4)
    assert volume.get_active_stats() == (512, 1, 1, 1) and volume.get_feature_array_count() == 1
    feature = volume.feature_array(0)
    assert volume.get_feature_array_info(0) == ("labels", feature.ptr, 4, 8, "int32")
    with pytest.raises(RuntimeError, match="not an array of vec3f"):
        volume.feature_array(0, wp.vec3)
    with pytest.raises(RuntimeError, match="no feature array 1"):
        volume.feature_array(1)
    del volume
    np.testing.assert_array_equal(feature.numpy(), nanovdb.FEATURE)


def test_paths_files_buffers_and_addresses(device, tmp_path):
    path = tmp_path / "a b é.nvdb"
    path.write_bytes(file := nanovdb.segment([GRID], codec=1))
    for source in [path, str(path), io.BytesIO(file), bytearray(file), np.frombuffer(file, np.uint8)]:
        assert same_grid(wp.Volume.load_from_nvdb(source))
    data = wp.array(np.frombuffer(GRID, np.uint8))
    assert wp.Volume(data).array().ptr != data.ptr and same_grid(wp.Volume(data))
    assert wp.Volume(data, copy=False).array().ptr == data.ptr
    assert wp.Volume.load_from_address(data.ptr).array().size == len(GRID)
    with pytest.raises(FileNotFoundError):
        wp.Volume.load_from_nvdb(tmp_path / "none.nvdb")
    with pytest.raises(RuntimeError, match="claims"):
        wp.Volume(data[:-8], copy=False)
    with pytest.raises(ValueError, match="multiple of 8"):
        wp.Volume(data[1:], copy=False)


@pytest.mark.parametrize("codec", ["none", "zip", "blosc"])
def test_grids_of_several_segments_are_saved_together(device, tmp_path, codec):
    grids = [nanovdb.grid(name) for name in (b"a", b"b", b"c")]
    first = wp.Volume.load_from_nvdb(nanovdb.segment(grids[:2], codec=1) + nanovdb.segment(grids[2:]))
    first.save_to_nvdb(tmp_path / "all.nvdb", codec)
    volume = wp.Volume.load_from_nvdb(tmp_path / "all.nvdb")
    for index, grid in enumerate(grids):
        assert same_grid(volume, grid) and volume.get_grid_info()[2:4] == (index, 3)
        volume = volume.load_next_grid()
    assert volume is None
    with pytest.raises(RuntimeError, match="save the first"):
        first.load_next_grid().save_to_nvdb(tmp_path / "rest.nvdb")


def test_a_saved_file_has_the_layout_of_the_format(cpu, tmp_path):
    volume = wp.Volume.load_from_nvdb(GRID)
    volume.save_to_nvdb(tmp_path / "a.nvdb", "zip")
    file = (tmp_path / "a.nvdb").read_bytes()
    assert struct.unpack_from("<8s4xHHQQ", file) == (b"NanoVDB0", 1, 1, len(GRID), len(file) - 200)
    assert struct.unpack_from("<5I", file, 152) == (8, 1, 1, 1, 1) and file[192:200] == b"density\0"
    assert zlib.decompress(file[208:]) == volume.array().numpy().tobytes()


def test_blosc_agrees_with_its_library(cpu, tmp_path):
    try:
        blosc = ctypes.CDLL("libblosc.so.1")
    except OSError:
        pytest.skip("needs libblosc")
    rng = np.random.default_rng(0)
    values = np.tile(rng.integers(0, 99, (5, 24, 24)), (5, 1, 1)) + (rng.random((25, 24, 24)) < 0.01)
    values[20:] = rng.integers(0, 2**31, (5, 24, 24))
    volume = wp.Volume.load_from_numpy(values, bg_value=0)
    grid, size = volume.array().numpy().tobytes(), ctypes.c_size_t
    out = ctypes.create_string_buffer(len(grid) + 16)

    def load(codec, shuffle, element, block=0):
        sizes = size(element), size(len(grid))
        length = blosc.blosc_compress_ctx(
            9, shuffle, *sizes, grid, out, size(len(out)), codec, size(block), 1
        )
        return wp.Volume.load_from_nvdb(nanovdb.segment([grid], 2, lambda _: out.raw[:length]))

    for codec in (b"blosclz", b"lz4", b"lz4hc", b"zlib"):
        for options in [(0, 1), (1, 4), (1, 8, 5000), (1, 7), (1, 32)]:
            assert same_grid(load(codec, *options), grid)
    with pytest.raises(NotImplementedError, match="shuffle of bits"):
        load(b"lz4", 2, 4)

    volume.save_to_nvdb(tmp_path / "a.nvdb", "blosc")
    chunk = (tmp_path / "a.nvdb").read_bytes()[201:]
    assert blosc.blosc_decompress_ctx(chunk, out, size(len(out)), 1) == len(grid) > 4 * len(chunk)
    assert out.raw[: len(grid)] == grid


@pytest.mark.parametrize(
    ("offset", "layout", "value", "message"),
    [
        (0, "B", 0, "start with"),
        (16, "I", 29 << 21, "version 29"),
        (32, "Q", 1 << 40, "claims"),
        (636, "I", 99, "code of a value type"),
        (636, "I", 6, "no room"),
        (640, "q", -8, "feature arrays"),
        (672, "Q", LOWER - 672, "no room for the leaves"),
        (696, "Q", 1 << 63, "no room for the root"),
        (704, "I", 1 << 31, "no room for the leaves"),
        (736 + 24, "I", 1 << 30, "no room for the root"),
        (736 + nanovdb.ROOT + 8, "q", UPPER - 736, "does not lead|another place"),
        (736 + nanovdb.ROOT + nanovdb.ENTRY + 8, "q", -736, "does not lead to one of the upper"),
        (UPPER + 4128, "B", 1, "does not lead to one of the lower"),
        (LOWER + 1088 + 8 * 16, "q", nanovdb.LOWER + 8, "does not lead to one of the leaves"),
        (LOWER + 544 + 2, "B", 0, "leads to 0 of 1 leaves"),
        (LEAF, "i", 0, "another place"),
        (FEATURE, "q", -nanovdb.LEAF, "feature array 0"),
        (FEATURE + 8, "Q", 1 << 62, "feature array 0"),
    ],
)
def test_a_damaged_grid_is_refused(cpu, offset, layout, value, message):
    damaged = bytearray(GRID)
    struct.pack_into("<" + layout, damaged, offset, value)
    for grids in ([damaged], [GRID, damaged]):
        with pytest.raises(RuntimeError, match=message):
            wp.Volume.load_from_nvdb(nanovdb.segment(grids))


def test_what_is_no_nanovdb_file_is_refused(cpu):
    for file, message in [
        (b"", "early"),
        (b" BDV" + bytes(99), "OpenVDB"),
        (nanovdb.segment([]), "no grids"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            wp.Volume.load_from_nvdb(file)


def test_a_file_that_git_lfs_has_not_fetched_is_named_as_one(cpu):
    with pytest.raises(RuntimeError, match="Git LFS pointer"):
        wp.Volume.load_from_nvdb(b"version https://git-lfs.github.com/spec/v1\noid sha256:5c\nsize 8\n")
