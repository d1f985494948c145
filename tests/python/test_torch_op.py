"""Functions that launch kernels as operators of PyTorch, against the same mathematics in PyTorch."""

import gc

import pytest

import weft as wp

torch = pytest.importorskip("torch")
Points, Reals = wp.array[wp.vec3d], wp.array[wp.float64]


@wp.kernel
def turn(x: Points, rates: Reals, steps: int):
    i = wp.tid()
    for _ in range(steps):
        x[i] += wp.sin(rates[i] * x[i][0]) * wp.vec3d(x[i][1], x[i][2], x[i][0])


@wp.kernel
def measure(x: Points, total: Reals, is_far: wp.array[int]):
    i = wp.tid()
    total[0] += wp.length_sq(x[i])
    is_far[i] = int(x[i][0] > wp.float64(0.5))


@wp.torch_op
def turned(x: Points, rates, steps=2):
    moved, total, is_far = wp.clone(x, requires_grad=False), wp.zeros(1, wp.float64), wp.empty(len(x), int)
    wp.launch(turn, len(x), [moved, rates, steps])
    wp.launch(measure, len(x), [moved, total, is_far])
    return moved, is_far, total


def turned_in_torch(x, rates, steps=2):
    for _ in range(steps):
        x = x + torch.sin(rates * x[:, 0])[:, None] * x.roll(-1, 1)
    return x, (x[:, 0] > 0.5).int(), (x * x).sum().reshape(1)


@pytest.fixture
def random(device):
    if device.is_cuda and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    torch.manual_seed(0)
    place = wp.device_to_torch(device)
    return lambda *shape: torch.rand(shape, dtype=torch.float64, device=place, requires_grad=True)


def assert_alike(use, *inputs):
    torch.testing.assert_close(use(turned, *inputs), use(turned_in_torch, *inputs))


def gradients(operator, *inputs):
    moved, _, total = operator(*inputs)
    return torch.autograd.grad(moved.sin().sum() + total, [x for x in inputs if x.requires_grad])


@pytest.mark.parametrize("count", [0, 1, 50])
def test_values_and_gradients(random, count):
    x, rates = random(count, 3), random(count)
    assert_alike(lambda operator: operator(rates=rates, x=x, steps=3))
    assert_alike(gradients, x, rates)
    assert_alike(gradients, x.detach(), rates)


def test_both_modes_match_finite_differences(random):
    assert torch.autograd.gradcheck(
        lambda *inputs: turned(*inputs)[::2],
        (random(4, 3), random(4)),
        check_forward_ad=True,
        nondet_tol=1e-12,
    )


def test_views_and_shared_memory(random):
    x = random(3, 5).T
    assert_alike(gradients, x, random(1).expand(5))
    x = random(1, 3)
    assert_alike(gradients, x, x[:, 0])


def test_a_number_and_a_result_that_is_the_argument(random):
    same, x = wp.torch_op(lambda x: x), random()
    result = same(x)
    assert result.tolist() == [x.item()] and result.data_ptr() != x.data_ptr()
    assert torch.autograd.grad(3 * result, x)[0].tolist() == 3


@pytest.mark.parametrize("transform", ["jacrev", "jacfwd"])
def test_jacobians_of_torch_func(random, transform):
    def jacobians(operator, *inputs):
        return getattr(torch.func, transform)(lambda x, rates: operator(x, rates)[0], (0, 1))(*inputs)

    assert_alike(jacobians, random(2, 3), random(2))


def test_vmap(random):
    assert_alike(
        lambda operator, *inputs: torch.vmap(operator, (1, None))(*inputs), random(4, 2, 3), random(4)
    )


def test_under_torch_compile(random):
    def compiled_gradients(operator, x, rates):
        def loss(x, rates):
            return operator(x.cos(), 2 * rates)[0].square().sum()

        return torch.autograd.grad(torch.compile(loss, backend="aot_eager")(x, rates), (x, rates))

    assert_alike(compiled_gradients, random(6, 3), random(6))


def test_a_rollout_shares_its_scratch_and_keeps_no_memory(random):
    scratch = wp.zeros(7, wp.vec3d)

    @wp.torch_op
    def step(x: Points, rates: Reals):
        wp.copy(scratch, x)
        wp.launch(turn, len(x), [scratch, rates, 1])
        return scratch

    start, rates, live_bytes = random(7, 3), random(7), set()
    expected = torch.autograd.grad(turned_in_torch(start, rates / 9, 9)[0].sum(), (start, rates))
    gc.collect()
    for _ in range(10):
        x = start
        for _ in range(9):
            x = step(x, rates / 9)
        torch.testing.assert_close(torch.autograd.grad(x.sum(), (start, rates)), expected)
        live_bytes.add(wp.statistics()["live_array_bytes"])
    assert len(live_bytes) == 1


def test_work_keeps_its_order_on_a_side_stream(random, device):
    if not device.is_cuda:
        pytest.skip("needs streams")
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_alike(gradients, random(1 << 20, 3).cos(), random(1 << 20).cos())


def test_what_would_give_a_wrong_gradient_is_an_error(random):
    x, rates, offset = random(2, 3), random(2), wp.zeros(2, wp.float64)

    @wp.torch_op
    def in_place(x: Points, rates: Reals):
        wp.launch(turn, len(x), [x, rates, 1])
        return x

    with pytest.raises(RuntimeError, match="read-only"):
        in_place(x, rates)
    with pytest.raises(ValueError, match="gradient of this tensor would be lost"):
        wp.torch_op(lambda x: wp.from_torch(2 * rates))(x)

    shifted = wp.torch_op(lambda rates: rates * offset)(rates)
    offset.fill_(1.0)
    with pytest.raises(RuntimeError, match="result 0 changed"):
        shifted.sum().backward()

    (slope,) = torch.autograd.grad(turned(x, rates)[2], x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivatives"):
        slope.sum().backward()


def test_bad_arguments_and_results(random):
    with pytest.raises((TypeError, ValueError, RuntimeError), match="turned, argument 'x'"):
        turned(random(2, 4), random(2))
    with pytest.raises(ValueError, match="found no tensor"):
        turned(None, None)
    with pytest.raises(TypeError, match="to return a Weft array"):
        wp.torch_op(lambda x: None)(random(1))
    with pytest.raises(ValueError, match="tolerance"):
        wp.torch_op(tolerance=-1)
