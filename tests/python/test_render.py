"""UsdRenderer, read back through USD's own transforms and bounds, and the assets of Warp's examples."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weft as wp

ORIGIN, UNTURNED = (0, 0, 0), (0, 0, 0, 1)
X_TO_Y = (0, 0, 0.5**0.5, 0.5**0.5)
CORNERS = np.float32([[0, 0, 0], [1, 0, 0], [0, 2, 0]])


@pytest.fixture
def usd():
    names = ("Usd", "UsdGeom")
    return SimpleNamespace(**{name: pytest.importorskip(f"pxr.{name}") for name in names})


@pytest.fixture
def renderer(usd):
    return wp.render.UsdRenderer(usd.Usd.Stage.CreateInMemory(), fps=10)


def read(stage, path, attribute, frame=0):
    return np.array(stage.GetPrimAtPath(f"/root/{path}").GetAttribute(attribute).Get(frame))


def bounds(usd, stage, path, frame=0):
    box = usd.UsdGeom.BBoxCache(frame, ["default"]).ComputeWorldBound(stage.GetPrimAtPath(f"/root{path}"))
    return np.array([box.ComputeAlignedRange().min, box.ComputeAlignedRange().max])


@pytest.mark.parametrize(
    ("shape", "sizes", "low", "high"),
    [
        ("sphere", [2], (-2, -2, -2), (2, 2, 2)),
        ("box", [(1, 2, 3)], (-2, -1, -3), (2, 1, 3)),
        ("capsule", [1, 2], (-3, -1, -1), (3, 1, 1)),
        ("cylinder", [1, 2], (-2, -1, -1), (2, 1, 1)),
        ("cone", [1, 2], (-2, -1, -1), (2, 1, 1)),
        ("arrow", [1, 2], (-6, -2, -2), (0, 2, 2)),
        ("plane", [1, 2], (0, -1, -2), (0, 1, 2)),
    ],
)
def test_shapes_fill_their_bounds(usd, renderer, shape, sizes, low, high):
    draw = getattr(renderer, f"render_{shape}")
    template = draw("template", (5, 5, 5), X_TO_Y, *sizes, is_template=True)
    renderer.register_body("body")
    draw("direct", wp.vec3(1, 2, 3), wp.quat(*X_TO_Y), *sizes, parent_body="body")
    renderer.add_shape_instance("instance", template, None, (1, 2, 3), X_TO_Y)
    for path in ("/body/direct", "/instance", ""):
        assert_allclose(bounds(usd, renderer.stage, path), np.add([low, high], (1, 2, 3)), atol=1e-5)


def test_frames_reach_the_file(usd, tmp_path, device):
    path = tmp_path / "a scène.usd"
    earlier = wp.render.UsdRenderer(path)
    earlier.render_sphere("stale", ORIGIN, UNTURNED, 1)
    renderer = wp.render.UsdRenderer(path, up_axis="z", fps=10, scaling=2)
    for frame in (1, 2, 3):
        renderer.begin_frame(frame * 0.1)
        points = wp.array(CORNERS[:frame], dtype=wp.vec3, device=device)
        renderer.render_points("drops", points, np.arange(frame) + 1, colors=CORNERS[:frame])
        renderer.render_points("dots", points, 0.5, as_spheres=False, visible=frame != 2)
        renderer.render_mesh("kept", CORNERS * frame, np.roll([0, 1, 2], frame), colors=(1, 0, 0))
        renderer.render_mesh("changed", CORNERS, np.roll([0, 1, 2], frame), update_topology=True)
        renderer.end_frame()
    renderer.save()
    del earlier, renderer

    stage = usd.Usd.Stage.Open(str(path))
    assert (stage.GetEndTimeCode(), stage.GetTimeCodesPerSecond()) == (3, 10)
    assert usd.UsdGeom.GetStageUpAxis(stage) == "Z"
    assert not stage.GetPrimAtPath("/root/stale")
    for frame in (1, 2, 3):
        assert_array_equal(read(stage, "drops", "positions", frame), CORNERS[:frame])
        assert_array_equal(read(stage, "drops", "protoIndices", frame), [0] * frame)
        assert_array_equal(read(stage, "drops", "scales", frame)[:, 1], np.arange(frame) + 1)
        assert_array_equal(read(stage, "drops", "primvars:displayColor", frame), CORNERS[:frame])
        assert read(stage, "dots", "widths", frame) == [1]
        assert (read(stage, "dots", "visibility", frame) == "invisible") == (frame == 2)
        assert_array_equal(read(stage, "kept", "faceVertexIndices", frame), [2, 0, 1])
        assert_array_equal(read(stage, "changed", "faceVertexIndices", frame), np.roll([0, 1, 2], frame))
        assert_allclose(bounds(usd, stage, "/kept", frame)[1], (2 * frame, 4 * frame, 0))


def test_lines_join_their_vertices(usd, renderer):
    vertices = np.float32([[0, 0, 0], [1, 2, 3], [1, 2, -1], [1, 2, -1], [1, 2, 0], [-1, 0, 0]])
    renderer.render_line_strip("strip", vertices)
    lines = usd.UsdGeom.PointInstancer.Get(renderer.stage, "/root/strip")
    matrices = np.array(lines.ComputeInstanceTransformsAtTime(0, 0))
    assert_allclose(([0, 0, -0.5, 1] @ matrices)[:, :3], vertices[:-1], atol=5e-3)
    assert_allclose(([0, 0, 0.5, 1] @ matrices)[:, :3], vertices[1:], atol=5e-3)


def test_points_of_16_bits_and_indexed_points(renderer, device):
    given = [
        [wp.vec3h(corner) for corner in CORNERS],
        wp.array(CORNERS, dtype=wp.types.vector(3, wp.bfloat16)),
        wp.array(CORNERS[::-1], dtype=wp.vec3)[wp.array([2, 1, 0], dtype=int)],
    ]
    for number, points in enumerate(given):
        renderer.render_points(f"points{number}", points, 1)
        assert_array_equal(read(renderer.stage, f"points{number}", "positions"), CORNERS)


def test_nothing_to_draw(renderer):
    renderer.render_points("points", [], 1)
    renderer.render_mesh("mesh", [], [])
    renderer.render_line_strip("strip", [ORIGIN])
    for path, attribute in (("points", "positions"), ("mesh", "points"), ("strip", "positions")):
        assert read(renderer.stage, path, attribute).size == 0


def test_the_ground_lies_in_its_plane(usd, renderer):
    renderer.render_ground(5)
    assert_allclose(bounds(usd, renderer.stage, "/ground"), [(-5, 0, -5), (5, 0, 5)], atol=1e-5)
    renderer.render_ground(5, (1, 2, 3, 4))
    matrix = usd.UsdGeom.Mesh.Get(renderer.stage, "/root/ground").ComputeLocalToWorldTransform(0)
    corners = np.c_[read(renderer.stage, "ground", "points"), np.ones(4)] @ np.array(matrix)
    assert_allclose(corners @ (1, 2, 3, 4), 0, atol=1e-5)


def test_a_reference_is_placed_and_coloured(usd, renderer, tmp_path):
    asset = usd.Usd.Stage.CreateNew(str(tmp_path / "asset.usda"))
    top = usd.UsdGeom.Xform.Define(asset, "/top")
    top.AddScaleOp(usd.UsdGeom.XformOp.PrecisionDouble).Set((9, 9, 9))
    usd.UsdGeom.Cube.Define(asset, "/top/cube")
    asset.SetDefaultPrim(top.GetPrim())
    asset.Save()
    renderer.render_ref("copy", tmp_path / "asset.usda", (1, 0, 0), X_TO_Y, (1, 2, 3), color=(0, 1, 0))
    assert_allclose(bounds(usd, renderer.stage, "/copy"), [(-1, -1, -3), (3, 1, 3)], atol=1e-5)
    assert_array_equal(read(renderer.stage, "copy/cube", "primvars:displayColor"), [(0, 1, 0)])


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ("sphere", ["a b", ORIGIN, UNTURNED, 1], "cannot name"),
        ("sphere", ["new", ORIGIN, ORIGIN, 1], "rot takes 4"),
        ("box", ["ball", ORIGIN, UNTURNED, (1, 1, 1)], "is a Sphere"),
        ("cone", ["new", ORIGIN, UNTURNED, 1, 1, None, False, 3], "up_axis"),
        ("mesh", ["new", CORNERS, [0, 1, 3]], "index 3 is outside"),
        ("mesh", ["new", CORNERS, [0, 1]], "multiple of 3"),
        ("points", ["new", CORNERS[:, :2], 1], "triples"),
        ("points", ["new", CORNERS, [1, 2]], "2 radii"),
        ("points", ["new", CORNERS, 1, CORNERS[:2]], "2 colours"),
        ("ground", [1, (0, 0, 0, 1)], "no normal"),
    ],
)
def test_a_mistake_changes_nothing(renderer, shape, arguments, message):
    renderer.render_sphere("ball", ORIGIN, UNTURNED, 1)
    before = renderer.stage.ExportToString()
    with pytest.raises(ValueError, match=message):
        getattr(renderer, f"render_{shape}")(*arguments)
    assert renderer.stage.ExportToString() == before


def test_stages_that_cannot_be_written(renderer, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="cannot create"):
        wp.render.UsdRenderer(tmp_path / "file" / "scene.usd")
    with pytest.raises(ValueError, match="ends in"):
        wp.render.UsdRenderer(tmp_path / "scene.txt")
    with pytest.raises(ValueError, match="in memory"):
        renderer.save()


def test_there_is_no_window():
    with pytest.raises(NotImplementedError, match="not built"):
        wp.render.OpenGLRenderer()


PROGRAM = """
import sys
sys.modules["pxr"] = None
import warp as wp, warp.examples.core, warp.render, warp.tests.helpers
assert warp.tests.helpers.wp is wp
print(wp.__name__, warp.examples.FOLDER, warp.examples.core.__name__)
wp.render.UsdRenderer("scene.usd")
"""


def test_examples_are_found_without_running_warp(run_python, tmp_path):
    examples = tmp_path / "site" / "warp" / "examples"
    (examples / "core").mkdir(parents=True)
    (examples.parent / "__init__.py").write_text("raise SystemExit(9)")
    (examples.parent / "tests").mkdir()
    (examples.parent / "tests" / "__init__.py").touch()
    (examples.parent / "tests" / "helpers.py").write_text("import warp as wp")
    (examples / "__init__.py").write_text("FOLDER = __path__[0]")
    (tmp_path / "program.py").write_text(PROGRAM)
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    printed = run_python("-m", "weft", "program.py", status=1, PYTHONPATH=path)
    assert printed.startswith(f"weft {examples} warp.examples.core\n")
    assert "pip install usd-core" in printed
