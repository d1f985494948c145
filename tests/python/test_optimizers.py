"""Adam and SGD against NumPy models."""

import numpy as np
import pytest
from support import random

import weft as wp


def adam_model(x, grads, lr, betas=(0.9, 0.999), eps=1e-8, rounded=lambda x: x):
    m = v = 0.0
    for t, g in enumerate(grads, 1):
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g * g
        x = rounded(x - lr * m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps))
    return x


def sgd_model(x, grads, lr, momentum=0, dampening=0, weight_decay=0, nesterov=False, rounded=lambda x: x):
    b = None
    for g in grads:
        g = g + weight_decay * x
        if momentum:
            b = g if b is None else momentum * b + (1 - dampening) * g
            g = g + momentum * b if nesterov else b
        x = rounded(x - lr * g)
    return x


both = pytest.mark.parametrize(
    ("optimizer", "model", "settings"),
    [
        (wp.optim.Adam, adam_model, {"lr": 0.1, "betas": (0.8, 0.95), "eps": 0.01}),
        (wp.optim.SGD, sgd_model, {"lr": 0.1, "momentum": 0.9, "dampening": 0.25, "weight_decay": 0.5}),
    ],
    ids=["adam", "sgd"],
)


def numbers(array):
    return array._numbers().astype(np.float64)


@both
@pytest.mark.parametrize(
    ("scalar", "tolerance"),
    [(wp.float16, 1e-3), (wp.bfloat16, 8e-3), (wp.float32, 1e-6), (wp.float64, 1e-14)],
)
def test_every_float_type(device, optimizer, model, settings, scalar, tolerance):
    kinds = [
        (scalar, (37,)),
        (wp.types.vector(3, scalar), (5, 2, 3)),
        (wp.types.matrix((2, 3), scalar), (2, 3, 2, 2, 3)),
        (wp.types.quaternion(scalar), (2, 1, 3, 2, 4)),
        (wp.types.transformation(scalar), (3, 7)),
    ]
    params = [wp.array(random(*shape, dtype=np.float64), dtype) for dtype, shape in kinds]
    steps = [[wp.array(np.sin(numbers(p) * (3 + t)), p.dtype) for p in params] for t in range(4)]
    starts = [numbers(p) for p in params]
    made = optimizer(params, **settings)
    for grads in steps:
        made.step(grads)
    assert made.t == 4

    def rounded(x):
        return numbers(wp.array(x.ravel(), scalar)).reshape(x.shape)

    for i, param in enumerate(params):
        grads = [numbers(grads[i]) for grads in steps]
        expected = model(starts[i], grads, **settings, rounded=rounded)
        np.testing.assert_allclose(numbers(param), expected, atol=tolerance)


@both
@pytest.mark.parametrize(
    "cut", [np.s_[::-2, 1, 0, 2], np.s_[1, :, 1:, 0], np.s_[0, ::2], np.s_[::2, ::2, ::-1, 1::2]], ids="1234"
)
def test_strided_arrays(device, optimizer, model, settings, cut):
    values, slopes = random(4, 3, 3, 5, 2), np.cos(random(4, 3, 3, 5, 2) * 9)
    whole, dense = wp.array(values, wp.vec2), wp.array(values[cut], wp.vec2)
    made = optimizer([whole[cut], dense], **settings)
    for _ in range(3):
        made.step([wp.array(slopes[cut], wp.vec2), wp.array(slopes, wp.vec2)[cut]])
    values[cut] = model(values[cut], [slopes[cut]] * 3, **settings)
    np.testing.assert_allclose(whole.numpy(), values, atol=1e-6)
    np.testing.assert_array_equal(dense.numpy(), whole.numpy()[cut])


@pytest.mark.parametrize(
    "settings", [{}, {"weight_decay": 0.1, "dampening": 0.5}, {"momentum": 0.5, "nesterov": True}]
)
def test_kinds_of_descent(device, settings):
    x, grads = wp.array(random(70_000)), [np.sin(random(70_000) * t) for t in (2, 3, 4)]
    made = wp.optim.SGD([x], 0.1, **settings)
    for grad in grads:
        made.step([wp.array(grad)])
    np.testing.assert_allclose(x.numpy(), sgd_model(random(70_000), grads, 0.1, **settings), atol=1e-6)


def test_halves_keep_their_state_in_float32(device):
    x, grad = wp.zeros(3, wp.vec2h), wp.full(3, 1e-5, wp.vec2h)  # its square is no float16
    made = wp.optim.Adam([x], 0.5)
    made.step([grad])
    assert made.m[0].dtype is made.v[0].dtype is wp.optim.SGD([x]).b[0].dtype is wp.vec2f
    np.testing.assert_allclose(x.numpy(), -0.5, rtol=2e-3)


def test_state_can_be_kept_moved_and_reset(device):
    x, grad = wp.array(random(5)), wp.ones(5)
    first = wp.optim.Adam()
    with pytest.raises(RuntimeError, match="set_params"):
        first.step([grad])
    first.set_params([x, wp.zeros(0)])
    first.step([grad, wp.zeros(0)])

    second = wp.optim.Adam([x])
    second.m, second.v, second.t = first.m[:1], first.v[:1], first.t
    second.set_params([x])
    second.step([x])
    moved = adam_model(random(5), [1.0], 0.001)
    np.testing.assert_allclose(x.numpy(), adam_model(random(5), [1.0, moved], 0.001), atol=1e-6)

    second.reset_internal_state()
    assert second.t == 0 and not second.m[0].numpy().any() and not second.v[0].numpy().any()
    second.set_params([wp.zeros(2, wp.vec3d)])
    assert (second.m[0].shape, second.m[0].dtype) == ((2,), wp.vec3d)


def test_steps_on_single_arrays(device):
    x, y, grad = wp.ones(2), wp.ones(2), wp.full(2, 2.0)
    wp.optim.Adam.step_detail(grad, wp.zeros(2), wp.zeros(2), 0.25, 0.9, 0.99, 0, 0.0, x)
    wp.optim.SGD.step_detail(grad, wp.ones(2), 0.25, 0.5, 0.0, 0.0, False, 1, y)
    np.testing.assert_allclose([x.numpy(), y.numpy()], [[0.75] * 2, [0.375] * 2], rtol=1e-6)


@both
def test_a_refused_step_changes_nothing(device, optimizer, model, settings):
    x, both_halves, good = wp.ones(4), wp.ones(5), wp.ones(4)
    made = optimizer([x, both_halves[:4]], **settings)
    for grads, error, text in [
        ([good, wp.ones(3)], RuntimeError, r"(?s)found float32 with shape \(3,\).*parameter 1"),
        ([good, wp.ones(4, wp.float64)], RuntimeError, "found float64"),
        ([good, both_halves[1:]], RuntimeError, "shares memory"),
        ([good, None], TypeError, "NoneType"),
        ([good], RuntimeError, "expected 2 gradients"),
        (wp.ones((2, 4)), TypeError, "put it in a list"),
    ]:
        with pytest.raises(error, match=text):
            made.step(grads)
    made.lr = float("nan")
    with pytest.raises(ValueError, match="finite lr"):
        made.step([good, good])
    assert made.t == 0 and x.list() == [1] * 4


def test_bad_parameters_and_settings(cpu):
    with pytest.raises(RuntimeError, match="found vec2i"):
        wp.optim.Adam([wp.zeros(2, wp.vec2i)])
    fixed, x = np.ones(2, np.float32), wp.ones(2)
    fixed.flags.writeable = False
    for param, settings, error, text in [
        (wp.array(fixed, copy=False), {}, RuntimeError, "read-only"),
        (wp.array(ptr=x.ptr, dtype=float, shape=2, strides=(0,)), {}, RuntimeError, "overlap each other"),
        (x, {"betas": (1.0, 0.5)}, ValueError, "beta1"),
        (x, {"betas": (0.5, -0.5)}, ValueError, "beta2"),
        (x, {"eps": -1.0}, ValueError, "eps"),
    ]:
        with pytest.raises(error, match=text):
            wp.optim.Adam([param], **settings).step([wp.ones(2)])


@wp.kernel
def cubes(x: wp.array[wp.vec2], loss: wp.array[float]):
    v = x[wp.tid()]
    wp.atomic_add(loss, 0, v[0] * v[0] * v[0] + v[1] * v[1] * v[1])


@both
@pytest.mark.parametrize("stride", [1, 2])
def test_a_tape_sees_the_overwrite_but_not_the_step(device, optimizer, model, settings, stride):
    x = wp.array(random(6, 2), wp.vec2, requires_grad=True)[::stride]
    grad, loss = wp.ones(len(x), wp.vec2, requires_grad=True), wp.zeros(1, requires_grad=True)
    before = x.numpy().copy()
    with wp.Tape() as tape:
        wp.launch(cubes, len(x), [x, loss])
        optimizer([x], **settings).step([grad])
        wp.launch(cubes, len(x), [x, loss])
    tape.backward(loss)
    after = model(before, [1.0], **settings)
    np.testing.assert_allclose(x.numpy(), after, atol=1e-6)
    np.testing.assert_allclose(x.grad.numpy(), 3 * before**2 + 3 * after**2, atol=1e-5)
    assert not grad.grad.numpy().any()


def test_subpackages_load_on_first_use(run_python, tmp_path):
    (tmp_path / "program.py").write_text(
        "import sys, warp as wp\n"
        "print('weft.optim' in sys.modules, 'weft.autograd' in sys.modules)\n"
        "adam = wp.optim.Adam\n"
        "import warp.optim\n"
        "from warp.optim import Adam\n"
        "print(adam is Adam is wp.optim.Adam)\n"
    )
    assert run_python("-m", "weft", "program.py").split() == ["False", "False", "True"]


def test_state_follows_a_parameter_to_another_device(gpu):
    adam = wp.optim.Adam([wp.zeros(2, device="cpu")])
    adam.m[0].fill_(3.0)
    adam.set_params([wp.zeros(2, device=gpu)])
    assert adam.m[0].device == gpu and adam.m[0].list() == [3, 3]


@pytest.mark.parametrize(
    ("make", "warning"),
    [
        (lambda x: wp.optim.Adam([x], lr=0.1), "bias correction"),
        (lambda x: wp.optim.SGD([x], lr=0.1, momentum=0.9), "never gathers momentum"),
    ],
)
def test_capturing_a_step_that_depends_on_its_number_warns(device, make, warning):
    x, g = wp.ones(4), wp.ones(4)
    optimizer = make(x)
    with pytest.warns(UserWarning, match=warning), wp.ScopedCapture():
        optimizer.step([g])


@pytest.mark.filterwarnings("error")
def test_a_later_step_of_sgd_can_be_captured(device):
    x, g = wp.ones(4), wp.ones(4)
    optimizer = wp.optim.SGD([x], lr=0.1, momentum=0.9)
    optimizer.step([g])
    with wp.ScopedCapture() as capture:
        optimizer.step([g])
    for _ in range(9):
        wp.capture_launch(capture.graph)
    np.testing.assert_allclose(x.numpy(), sgd_model(np.ones(4), [1.0] * 10, 0.1, momentum=0.9), rtol=1e-5)
