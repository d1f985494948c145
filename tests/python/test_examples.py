"""The examples, run at a small size as a user runs them, and checked against NumPy or physics."""

import importlib.util
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import central_differences

import weft as wp

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = Path(wp._core.__file__).parents[2] / "examples"

# Open MPI refuses root, and more ranks than cores. With these, it and MPICH also keep off the network.
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "HYDRA_IFACE": "lo",
}


def read_picture(path):
    data, chunks = path.read_bytes(), {}
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    data = data[8:]
    while data:
        end = 8 + int.from_bytes(data[:4], "big")
        assert zlib.crc32(data[4:end]) == int.from_bytes(data[end : end + 4], "big")
        chunks[data[4:8]], data = data[8:end], data[end + 4 :]
    width, height = struct.unpack(">2I", chunks[b"IHDR"][:8])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1)
    assert set(rows[:, 0]) in ({0}, {2})
    pixels = np.cumsum(rows[:, 1:], axis=0, dtype=np.uint8) if rows[0, 0] else rows[:, 1:]
    return pixels.reshape(height, width, 3) / 255


def numbers_after(label, text):
    return np.array(re.findall(label + r" (\S+)", text), dtype=float)


def program(name):
    if not (PROGRAMS / name).exists():
        pytest.skip(f"{name} is not built")
    return PROGRAMS / name


@pytest.fixture
def run(tmp_path, device):
    """Gives what a command printed, and its picture."""

    def run_command(*command, fails=False):
        out = tmp_path / "out.png"
        out.unlink(missing_ok=True)
        with subprocess.Popen(
            [*map(str, command), "--device", device.alias, "--out", out],
            env=os.environ | MPI_SETTINGS | {"WEFT_ALSO_BUILD_FOR": "", "WEFT_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                text = process.communicate(timeout=120)[0]
            finally:
                process.send_signal(signal.SIGTERM)  # which mpiexec passes on to the ranks
        assert (process.returncode != 0) == fails, text
        return text, None if fails else read_picture(out)

    return run_command


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


@pytest.fixture
def main(example, monkeypatch, capsys, tmp_path, device):
    """As `run`, but in this process."""

    def run_main(name, *arguments):
        out = tmp_path / "out.png"
        monkeypatch.setattr(
            sys, "argv", [name, *map(str, [*arguments, "--device", device.alias, "--out", out])]
        )
        example(name).main()
        return capsys.readouterr().out, read_picture(out)

    return run_main


def test_cloth_finds_the_wind(main):
    text, picture = main("cloth", "--size", 6)
    found = re.findall(r"wind ([-\d.]+) (\S+)", text)[-1]
    np.testing.assert_allclose(np.array(found, dtype=float), [1.0, 1.8], atol=0.03)
    first, fitted, seen = np.hsplit(picture, 3)
    assert np.abs(fitted - seen).mean() < np.abs(first - seen).mean() / 10


def test_cloth_has_the_gradient_of_finite_differences(example, device):
    simulate = example("cloth").simulate
    wind = wp.array([[0.5, 1.0]], dtype=wp.vec2, requires_grad=True)
    with wp.Tape() as tape:
        x = simulate(6, wind)
    tape.backward(grads={x: wp.full(x.shape, wp.vec3(1.0))})
    expected = central_differences(
        lambda w: simulate(6, wp.array(w, dtype=wp.vec2)).numpy().sum(dtype=float), wind.numpy(), 0.01
    )
    np.testing.assert_allclose(wind.grad.numpy(), expected, rtol=0.02)


def test_sph_water_spreads_and_loses_energy(main):
    text, picture = main("sph", "--size", 10)
    energy = numbers_after("energy", text)
    # It starts with its centre 0.45 high. At rest it would be about a third as deep.
    assert energy[0] == pytest.approx(9.81 * 0.45, rel=0.01)
    assert 9.81 * 0.08 < energy[-1] < 0.7 * energy[0]
    assert 0.95 < numbers_after("density", text)[-1] < 1.2
    frames = [frame for row in np.vsplit(picture[..., 2] > 0.4, 2) for frame in np.hsplit(row, 3)]
    fronts = [3 * np.nonzero(frame)[1].max() / frame.shape[1] for frame in frames]
    assert 1.3 < fronts[0] < 1 + 0.3 * 2 * 9.81**0.5  # Ritter's front, which has no friction
    assert fronts[2] > 2.9


def test_shape_becomes_the_disc_of_saint_venant(main):
    text, picture = main("shape", "--size", 5, "--iterations", 15)
    rigidity = numbers_after("rigidity", text)
    assert rigidity[0] < 0.8
    assert 0.995 < rigidity[-1] <= 1
    y, x = np.nonzero(np.hsplit(picture, 3)[2][..., 2] > 0.1)
    assert np.hypot(x - x.mean(), y - y.mean()).max() == pytest.approx(np.sqrt(len(x) / np.pi), rel=0.04)


def test_raycast_shows_the_outline_of_a_file(main, tmp_path):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    (tmp_path / "a square.obj").write_text(
        "".join(f"v {x + 5} {y} {z}\n" for x, y, z in corners) + "f 1 2 3 4\n"
    )
    _, picture = main("raycast", tmp_path / "a square.obj", "--size", 64, "--samples", 1)

    eye = np.array([1.2, 1.8, 3.4])
    ahead = -eye / np.linalg.norm(eye)
    right = np.cross(ahead, [0, 1, 0]) / np.hypot(ahead[0], ahead[2])
    rays = corners / 2**0.5 - eye
    x, y = (rays @ axis / (rays @ ahead) / 0.3 for axis in (right, np.cross(right, ahead)))
    area = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
    is_mesh = picture[..., 0] > picture[..., 2]
    assert is_mesh.mean() == pytest.approx(area / 4, rel=0.02)
    assert picture[~is_mesh].min() < 0.7 < picture[~is_mesh].max()  # the floor has a shadow


def test_raycast_makes_a_mesh_or_says_what_is_wrong(main, tmp_path, capsys):
    text, picture = main("raycast", "--size", 16, "--samples", 1)
    assert "76800 triangles" in text
    assert 0.15 < (picture[..., 0] > picture[..., 2]).mean() < 0.5
    with pytest.raises(SystemExit):
        main("raycast", tmp_path / "absent.obj")
    assert "absent.obj" in capsys.readouterr().err


@pytest.fixture
def torch(device):
    module = pytest.importorskip("torch")
    if device.is_cuda and not module.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    return module


def test_torch_layer_is_its_formula(torch, example, device):
    torch.manual_seed(1)
    place = wp.device_to_torch(device)
    layer = example("torch_layer").Blobs(5).to(place)
    line, weights = torch.linspace(-1, 1, 9, device=place), torch.randn(9, 9, 3, device=place)
    offsets = torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=2)[:, :, None] - layer.centres
    spread = (layer.shapes * offsets[..., None, :]).sum(dim=-1).square().sum(dim=-1)
    images = layer(9), (torch.exp(-spread)[..., None] * layer.colours).sum(dim=2)
    torch.testing.assert_close(*images)
    gradients = [torch.autograd.grad(image, list(layer.parameters()), weights) for image in images]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_torch_layer_fits_the_image(torch, main):
    _, picture = main("torch_layer", "--size", 24, "--blobs", 24, "--iterations", 60)
    first, fitted, target = np.hsplit(picture, 3)
    assert np.mean((fitted - target) ** 2) < np.mean((first - target) ** 2) / 10


def laplacian(field):
    return sum(np.roll(field, step, axis) for step in (-1, 1) for axis in (0, 1)) - 4 * field


def green(values):
    return 0.92 * np.clip(values, 0, 1) + 0.06


def test_waves_in_a_graph_follow_the_equation(run):
    n, steps = 64, 113  # two replays, and an odd number of plain steps
    text, picture = run(program("waves"), "--size", n, "--steps", steps)
    y, x = np.mgrid[:n, :n] / n
    damping = 4000 * np.maximum(0.1 - np.min([x, 1 - x, y, 1 - y], axis=0), 0) ** 2 / n
    now = before = np.zeros((n, n))
    for step in range(steps):
        later = (2 * now - (1 - damping) * before + laplacian(now) / 4) / (1 + damping)
        later[:, n // 8] += np.pi * 20 / n * np.sin(np.pi * 20 / n * step)
        later[(x == 0.25) & (np.abs(np.abs(y - 0.5) - 0.08) > 0.02)] = 0
        before, now = now, np.pad(later[1:-1, 1:-1], 1)
    assert numbers_after("height", text) == pytest.approx([np.sqrt(np.mean(now**2))], rel=1e-3)
    np.testing.assert_allclose(picture[..., 1], green(0.45 + 0.7 * now), atol=0.004)


@pytest.mark.parametrize(
    "arguments", [["--size", "3"], ["--size", "8x"], ["--steps", "-1"], ["--sizes", "8"]]
)
def test_c_examples_refuse_bad_options(run, arguments):
    assert "usage" in run(program("waves"), *arguments, fails=True)[0]


@pytest.mark.parametrize("language", ["c", "python"])
def test_one_two_and_four_ranks_give_one_answer(run, language):
    if not shutil.which("mpiexec"):
        pytest.skip("needs MPI")
    if language == "python" and not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    command = [program("reaction_mpi")] if language == "c" else [sys.executable, EXAMPLES / "reaction_mpi.py"]
    n, steps = 26, 25  # four ranks get unequal strips, and the pattern crosses all their edges
    a, b = np.mgrid[:n, :n] // 6
    v = 0.25 * ((7 * a * a + 13 * b * b + 5 * a * b + 3 * a) % 47 == 0)
    u = 1 - 2 * v
    for _ in range(steps):
        rate = u * v * v
        u, v = u + 0.2 * laplacian(u) - rate + 0.037 * (1 - u), v + 0.1 * laplacian(v) + rate - 0.097 * v
    assert v[[0, 6, 13, 19]].max(axis=1).min() > 0.001

    means = set()
    for ranks in 1, 2, 4:
        text, picture = run("mpiexec", "-n", ranks, *command, "--size", n, "--steps", steps)
        assert f"{ranks} ranks" in text
        np.testing.assert_allclose(picture[..., 1], green(2.5 * v), atol=0.004)
        means.update(numbers_after("concentration", text))
    assert list(means) == pytest.approx([v.mean()], rel=1e-5)
