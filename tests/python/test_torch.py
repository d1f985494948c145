"""Tensors, gradients, streams and graphs of PyTorch."""

import contextlib

import numpy as np
import pytest

import weft as wp

torch = pytest.importorskip("torch")


@wp.kernel
def double(x: wp.array[float]):
    x[wp.tid()] *= 2.0


@wp.kernel
def squared_length(x: wp.array[wp.vec3], y: wp.array[float]):
    i = wp.tid()
    y[i] = wp.dot(x[i], x[i])


@pytest.fixture
def place(device):
    if device.is_cuda and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    return wp.device_to_torch(device)


@pytest.fixture
def cuda(gpu):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    with wp.ScopedDevice(gpu):
        yield wp.device_to_torch(gpu)


@pytest.mark.parametrize("name", ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float64"])
def test_memory_is_shared_both_ways(device, place, name):
    tensor = torch.arange(24, device=place).to(getattr(torch, name)).reshape(4, 6)[1::2, ::3].T
    array = wp.from_torch(tensor)
    back = wp.to_torch(array)
    assert array.device == device == wp.device_from_torch(tensor.device)
    assert array.dtype is getattr(wp, name) and wp.dtype_to_torch(array.dtype) == tensor.dtype == back.dtype
    assert array.list() == tensor.flatten().tolist()
    assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())


def test_capacity_reaches_to_the_end_of_the_storage(place):
    assert wp.from_torch(torch.zeros(10, device=place)[2:5]).capacity == 8 * 4


def test_an_array_keeps_the_storage(place):
    tensor = torch.full((1 << 18,), 3.0, device=place)
    array = wp.from_torch(tensor)
    tensor.data = torch.zeros(1, device=place)
    torch.zeros(1 << 18, device=place)
    assert (array.numpy() == 3).all()


@pytest.mark.parametrize("has_dense_grad", [False, True])
def test_the_tape_fills_a_tensors_gradient(place, has_dense_grad):
    x = torch.arange(18.0, device=place).reshape(6, 3)[::2].requires_grad_()
    if has_dense_grad:
        x.grad = torch.ones(3, 3, device=place)
    y = wp.zeros(3, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(squared_length, 3, [wp.from_torch(x, wp.vec3), y])
    tape.backward(grads={y: wp.ones(3)})
    assert torch.equal(x.grad, 2 * x.detach() + has_dense_grad)


def test_autograd_fills_an_arrays_gradient(place):
    x = wp.array([[1, 2, 3], [4, 5, 6]], dtype=wp.vec3, requires_grad=True)
    (wp.to_torch(x) ** 2).sum().backward()
    np.testing.assert_array_equal(x.grad.numpy(), 2 * x.numpy())
    assert not wp.to_torch(x, requires_grad=False).requires_grad


def test_tensors_and_descriptors_are_launch_arguments_and_data(place):
    x, y = torch.ones(2, 3, device=place, requires_grad=True), torch.zeros(2, device=place)
    wp.launch(squared_length, 2, [x, y])
    copied, described = wp.array(y), wp.from_torch(y, return_ctype=True)
    wp.launch(double, 2, [described])
    assert y.tolist() == [6, 6] and copied.list() == [3, 3] and x.grad is None
    assert (described.data, described.grad) == (y.data_ptr(), 0)
    assert wp.array(x, dtype=wp.vec3d).numpy().tolist() == x.tolist()


def test_a_custom_function_leaves_its_grad_output_alone(place):
    class Length(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.x, context.y = x, torch.empty(len(x), device=place)
            wp.launch(squared_length, len(x), [x, context.y])
            return context.y

        @staticmethod
        def backward(context, given):
            found = torch.zeros(context.x.shape, device=place)
            wp.launch(squared_length, len(found), [context.x], [context.y], [found], [given], adjoint=True)
            return found

    x, weights = torch.arange(12.0, device=place).reshape(4, 3).requires_grad_(), torch.ones(4, device=place)
    Length.apply(x[::2]).sum().backward()
    (Length.apply(x) + Length.apply(x)).backward(weights)
    assert torch.equal(x.grad, x.detach() * torch.tensor([[6], [4], [6], [4]], device=place))
    assert weights.tolist() == [1] * 4


def test_values_are_made_of_tensors():
    assert wp.mat22(torch.arange(4.0).reshape(2, 2)) == wp.mat22(0, 1, 2, 3)
    assert wp.vec2i(torch.tensor([4, 5])) == wp.vec2i(torch.tensor(4), 5)


def test_what_cannot_be_shared(place):
    with pytest.raises(TypeError, match="no type"):
        wp.from_torch(torch.zeros(1, dtype=torch.complex64, device=place))
    with pytest.raises(RuntimeError, match="no device"):
        wp.from_torch(torch.zeros(1, device="meta"))
    with pytest.raises(RuntimeError, match=r"'x'.*float64"):
        wp.launch(double, 1, [torch.zeros(1, dtype=torch.float64, device=place)])
    with pytest.raises(ValueError, match="negative strides"):
        wp.to_torch(wp.zeros(3)[::-1])
    with pytest.raises(TypeError, match="vec3"):
        wp.dtype_to_torch(wp.vec3)


def test_streams_stand_for_each_other(cuda):
    ours, theirs = wp.Stream(), torch.cuda.Stream()
    assert wp.stream_from_torch(wp.stream_to_torch(ours)) is ours
    assert wp.stream_to_torch(wp.stream_from_torch(theirs)).cuda_stream == theirs.cuda_stream
    assert wp.stream_to_torch(wp.stream_from_torch()) == torch.cuda.default_stream()


@pytest.mark.parametrize("converts", [False, True])
def test_work_keeps_its_order_with_a_side_stream(cuda, converts):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 24, device=cuda)
        for _ in range(10):
            x += 1
            given = wp.from_torch(x) if converts else x
            wp.launch(double, len(x), [given])
            x = wp.to_torch(given) if converts else x
        assert x.min().item() == x.max().item() == 2046


@pytest.mark.parametrize("announces", [False, True])
def test_a_kernel_inside_pytorchs_graph(cuda, announces):
    x, graph = torch.zeros(1000, device=cuda), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        capture = wp.ScopedCapture(external=True) if announces else contextlib.nullcontext()
        with wp.ScopedStream(wp.stream_from_torch(), sync_enter=False), capture:
            temporary = wp.clone(wp.from_torch(x))
            wp.launch(double, 1000, [temporary])
            wp.copy(wp.from_torch(x), temporary)
            del temporary
            wp.launch(double, 1000, [x])
    wp.full(1000, -1.0)  # it would take the temporary's memory, if the graph had not kept that
    for _ in range(3):
        graph.replay()
    assert x.tolist() == [84] * 1000


def test_tensors_inside_wefts_graph(cuda):
    x = torch.ones(4, device=cuda)
    with wp.ScopedCapture() as capture:
        wp.launch(double, 4, [x])
        wp.launch(double, 4, [wp.from_dlpack(x)])
    wp.capture_launch(capture.graph)
    assert x.tolist() == [4] * 4
