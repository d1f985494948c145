"""Mesh files as tools write them, and damaged ones."""

import io
import struct

import numpy as np
import pytest

import weft as wp

POINTS = [[0, 0, 0], [1.5, 0, 0], [1.5, -0.25, 0], [0, -0.25, 0], [0, 0, 1000]]
FACES = [[0, 1, 2, 3], [0, 4, 1]]
TRIANGLES = [[0, 1, 2], [0, 2, 3], [0, 4, 1]]

OBJ = """# Würfel
mtllib a b.mtl
o part\\
v 0 0 0
v 1.5 0 -0.0 1.0
v\t+1.5  -.25 0. 0.5 0.5 0.5 # with a colour
v 0 \\
  -2.5E-001 0
vt 0 0
vn -1.#IND 0 1
usemtl None
s off
f 1/1/1 2//1 -2/1 -1
f 1 5 2
l 1 2
v 0 0 1e3
"""


def text_stl():
    facets = [
        "facet normal nan 0 -1.#IND\n outer loop\n"
        + "".join("  vertex {:e} {:e} {:e}\n".format(*POINTS[i]) for i in triangle)
        + " endloop\nendfacet\n"
        for triangle in TRIANGLES
    ]
    return f"solid a b\n{facets[0]}endsolid a b\n\nSOLID\n{''.join(facets[1:]).upper()}END SOLID\n"


def binary_stl(title=b"solid part", attribute=bytes(2)):
    rows = [struct.pack("<12x9f", *np.take(POINTS, triangle, 0).flat) + attribute for triangle in TRIANGLES]
    return title.ljust(80) + struct.pack("<I", len(rows)) + b"".join(rows)


def ply(order=None, newline="\n", faces=FACES, name="face"):
    """With faces first, wide and extra properties, and an element that is no part of the mesh."""
    kind = {None: "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = f"""ply\nformat {kind} 1.0\ncomment end_header #1\nobj_info x
element {name} {len(faces)}\nproperty list uint8 int16 vertex_index\nproperty list int float texcoord
element vertex 5\nproperty uchar red\nproperty double z\nproperty float32 x\nproperty float y
element edge 1\nproperty int vertex1\nend_header\n"""
    rows = [(f"B{len(f)}hi2f", len(f), *f, 2, 0.5, 0.25) for f in faces]
    rows += [("Bdff", 10, z, x, y) for x, y, z in POINTS] + [("i", 7)]
    if order is None:
        return (header + "".join(" ".join(map(str, row[1:])) + " \n" for row in rows)).encode()
    return header.replace("\n", newline).encode() + b"".join(struct.pack(order + r[0], *r[1:]) for r in rows)


def read(data, format=None):
    points, indices = wp.read_mesh(data, format)
    assert (points.dtype, indices.dtype) == (wp.vec3, wp.int32)
    return points.numpy().tolist(), indices.numpy().reshape(-1, 3).tolist()


@pytest.mark.parametrize("text", [OBJ, text_stl(), ply().decode()], ids=["obj", "stl", "ply"])
def test_text_as_any_system_saves_it(cpu, text):
    for newline in "\n", "\r\n", "\r", " \n":
        for encoding in "utf-8", "utf-8-sig", "latin-1", "utf-16":
            assert read(text.replace("\n", newline).encode(encoding)) == (POINTS, TRIANGLES)
    assert read(text.rstrip().replace(".", ",").replace("#IND", "").encode()) == (POINTS, TRIANGLES)


def test_binary_files(device):
    for data in binary_stl(), binary_stl() + b"\n", binary_stl(b"ply"), ply("<"), ply(">"), ply("<", "\r\n"):
        assert read(data) == (POINTS, TRIANGLES)
    assert wp.read_mesh(io.BytesIO(ply(">")))[0].device == device


@pytest.mark.parametrize("padding", [b"\0", bytes(7), bytes(512), b"\r\n\0", b"\0\n", b"\x1a"])
def test_padding_at_the_end(cpu, padding):
    for data in (
        OBJ.encode(),
        text_stl().encode(),
        ply(),
        ply("<"),
        binary_stl(),
        binary_stl(attribute=b"\x1f\x80"),
    ):
        assert read(data + padding) == (POINTS, TRIANGLES)
    assert read(OBJ.rstrip().encode() + padding) == (POINTS, TRIANGLES)


@pytest.mark.parametrize(
    "attribute", [b"\x01\0a", b"\x04\0abcd", b"\x40\0" + bytes(64), b"\x04\0", b"\xff\xff"]
)
def test_stl_has_attribute_bytes_where_its_size_says_so(cpu, attribute):
    for title in b"solid part", b"made by a scanner":
        assert read(binary_stl(title, attribute)) == (POINTS, TRIANGLES)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"obj_info x", b"Created by Modeller 2 on 3 May\n\n# 5 points\n3D scan"),
        (b"\n10 ", b"\n1.#QNAN "),
        (b"\n10 ", b"\n-nan(ind) "),
        (b"0.5 0.25 ", b"-1.#IND00 1e999"),
        (b"property list int float texcoord\n", b""),
        (b" 2 0.5 0.25", b""),
        (b"property float y\n", b"property float y\nproperty float quality\n"),
    ],
)
def test_what_is_not_read_of_text_ply_need_not_be_as_declared(cpu, old, new):
    assert old in ply() and read(ply().replace(old, new)) == (POINTS, TRIANGLES)


@pytest.mark.parametrize(
    "line",
    ["f 1 2", "f 3", "f", "Kd 1 1 1", "tex_layer 0 \\", "vx 1 2 3", "mrgb ff00ff", "vn 1.#INF -nan(ind) 0"],
)
def test_obj_has_short_faces_and_unknown_statements(cpu, line):
    assert read(OBJ.replace("vt 0 0", line).replace("0.5 0.5 0.5", "1.#QNAN -1.#IND nan").encode()) == (
        POINTS,
        TRIANGLES,
    )


def test_strips_and_point_clouds(cpu):
    strips = ply("<", faces=[[0, 1, 2, 3, 3, -1, 4, 0, 1]], name="tristrips")
    assert read(strips)[1] == [[0, 1, 2], [2, 1, 3], [4, 0, 1]]
    assert read(ply(faces=[])) == (POINTS, [])


def test_equal_corners_of_stl_become_one_point(cpu):
    corners = np.random.default_rng(0).integers(-5, 5, (2000, 3, 3)) * np.float32(-1)
    corners[::2] += 0  # which has no negative zeros
    rows = b"".join(struct.pack("<12x9f2x", *each.flat) for each in corners)
    points, triangles = read(struct.pack("<80xI", len(corners)) + rows)
    assert len(points) == len(np.unique(corners.reshape(-1, 3), axis=0))
    assert (np.array(points)[triangles] == corners).all()


def test_concave_polygons_are_covered_once(cpu):
    rng = np.random.default_rng(0)
    ring = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
    outlines = [np.array(ring, float), np.array([(0, 0), (1, 0), (2, 0), (2, 2), (1, 1), (0, 2)], float)]
    for count in range(4, 40):
        angles = (np.arange(count) + rng.random(count) * 0.9) * 2 * np.pi / count
        outlines.append(np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.1, 1, (count, 1)))
    for outline in outlines:
        frame = np.linalg.qr(rng.normal(size=(3, 3)))[0][:2] if len(outline) > 10 else np.eye(3)[[2, 1]]
        text = "".join("v {} {} {}\n".format(*p) for p in outline @ frame)
        triangles = read(f"{text}f {' '.join(map(str, range(1, len(outline) + 1)))}".encode())[1]
        areas = np.linalg.det(outline[triangles][:, 1:] - outline[triangles][:, :1])
        whole = np.linalg.det(np.stack([outline, np.roll(outline, -1, 0)], 1)).sum()
        assert len(triangles) == len(outline) - 2 and np.abs(areas).sum() == pytest.approx(whole)


@pytest.mark.parametrize("format", ["obj", "ply", "ply_text"])
def test_every_float_survives_a_round_trip(device, tmp_path, format):
    rng = np.random.default_rng(0)
    points = rng.integers(0, 2**32, (3000, 3), np.uint32).view(np.float32)
    points[1000:], points[0] = rng.normal(size=(2000, 3)), (np.inf, -0.0, np.nan)
    indices, path = rng.integers(0, 3000, (50, 3), np.int32), tmp_path / f"pièce 1.{format[:3].upper()}"
    wp.write_mesh(path, wp.array(points[::-1], wp.vec3)[::-1], indices, format if "_" in format else None)
    got = wp.read_mesh(path)
    np.testing.assert_array_equal(got[0].numpy(), points)
    assert got[1].list() == indices.flatten().tolist()
    wp.write_mesh(path, got[0][:0], got[1][:0], format)
    assert read(path) == ([], [])


def test_a_mesh_loads_and_saves(device, tmp_path):
    mesh = wp.Mesh.load(binary_stl(), bvh_leaf_size=2)
    mesh.save(tmp_path / "part.obj")
    assert mesh.device == device and read(str(tmp_path / "part.obj")) == (POINTS, TRIANGLES)


def test_written_files_have_the_usual_form(cpu):
    points, files = [[0, 0, 0], [1, 0, 0], [0, 0.5, 0]], {"obj": io.BytesIO(), "ply": io.BytesIO()}
    for format, file in files.items():
        wp.write_mesh(file, points, [2, 0, 1], format)
    assert files["obj"].getvalue().splitlines()[1:] == [b"v 0 0 0", b"v 1 0 0", b"v 0 0.5 0", b"f 3 1 2"]
    data = struct.pack("<9fB3i", *np.ravel(points), 3, 2, 0, 1)
    assert files["ply"].getvalue().endswith(b"end_header\n" + data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"v 0 0 0\nv 1 2", ":2: expected a number, but the file ends"),
        (b"v 0 0 0\r\nv 1 2 3x\r\n", ":2: expected a number, but found '3x'"),
        (b"v 0 0 1e39", ":1: a coordinate is too large"),
        (b"v 0 0 1e999", ":1: expected a number that float32 holds"),
        (b"v 0 0 0\nf 1 1 2\nf 1 1 1", ":2: a face has the index 2, but the file has 1 points"),
        (b"v 0 0 0\nf 1 1 -2", ":2: a face has the index -2"),
        (b"v 0 0 0\nf 1 1 4294967297", ":2: a face has the index 4294967297"),
        (b"v 0 0 0\nf 0 1 1", ":2: .* counts from 1"),
        (b"v 0 0 0\nf 1 1/x 1", ":2: expected a corner"),
        (b"v 0 0 0\nf 1 1", ":2: expected at least three corners, but the file ends"),
        (b"v 0 0 0 v 1 0 0\n", ":1: expected a number, but found 'v'"),
        (b"v 0 0 0\nv1 0 0\n", ":2: expected a statement of OBJ"),
        (b"v 0 0 0\n\xef\xbb\xbfv 1 0 0\n", ":2: expected a statement of OBJ"),
        (b"v 0 0 1.#QNAN\n", ":1: expected a number"),
        (b"\nDear reader,\nthe mesh is attached.\n", ":2: expected a statement of OBJ"),
        (b"v 0 0 0\ncall other.obj\n", ":2: .* `call`"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:5c\nsize 8\n", "Git LFS"),
        (binary_stl(attribute=b"\x04\0abcd") + b"\n", "colours or further attribute bytes"),
        (ply().replace(b"property uchar red", b"propert uchar red"), ":9: expected 'element'"),
        (ply().replace(b"element vertex", b"elemnt vertex"), ":8: expected 'element'"),
        (ply().replace(b"\nend_header", b""), ":15: expected 'element'"),
        (ply().replace(b"1000 0 0", b"1000 0 0 1"), ":22: this point has 5 fields, and the first has 4"),
        (ply(">") + b"\0\1", "fields that it does not declare"),
        (b"<html>", ":1: expected a statement of OBJ"),
        (b"surf 0 1 0 1", ":1: .* free-form"),
        (binary_stl()[:-1], "byte 184: .* counts 3 triangles, but the file ends after 2"),
        (binary_stl() + bytes(50), "byte 234: .* has room for 4"),
        (text_stl().encode()[:-10], ":26: expected 'facet' or 'endsolid', but the file ends"),
        (
            ply().replace(b"3 0 4 1", b"3 0 5 1"),
            ":17: expected the index of a point from 0 to 4, but found 5",
        ),
        (ply().replace(b"float y", b"float w"), "needs the properties x, y and z"),
        (ply().replace(b"vertex 5", b"vertex 99999999999"), ":23: expected a number, but the line ends"),
        (ply() + b"8\n", ":24: the file goes on"),
        (ply(">")[:-1], r"byte \d+: the file ends before"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_gets_a_located_error(data, message):
    with pytest.raises(ValueError, match=f"^<mesh>.*{message}"):
        wp.read_mesh(data, device="cpu")


def test_bad_arguments_write_nothing(cpu, tmp_path):
    for error, message, name, indices in [
        (IndexError, "triangle 1 has the index 5", "a.obj", [0, 1, 2, 3, 4, 5]),
        (ValueError, "indices as triples", "a.obj", [0, 1]),
        (ValueError, r"ends in \.obj or \.ply", "a.txt", [0, 1, 2]),
        (NotImplementedError, "not STL", "a.stl", [0, 1, 2]),
    ]:
        with pytest.raises(error, match=message):
            wp.write_mesh(tmp_path / name, POINTS, indices)
    assert not list(tmp_path.iterdir())
    with pytest.raises(FileNotFoundError):
        wp.read_mesh(tmp_path / "a.obj")
