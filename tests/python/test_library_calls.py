"""Each primitive, product, sparse call and solver can be captured, takes pooled scratch, and leaks nothing.

A case makes its arrays, and gives the call and an array that the call changes. Layouts are those that need
copies.
"""

import functools
import gc

import numpy as np
import pytest
from matrices import ints, random_matrix
from support import random, strided

import weft as wp
from weft import _core, sparse, utils
from weft.optim import linear

N = 9000  # more than one block of a GPU takes


def whole(size=N, limit=50):
    return np.random.default_rng(size).integers(0, limit, size, dtype=np.int32)


def floats(*shape, **options):
    return wp.array(np.round(4 * random(*shape)), **options)


def writing(out, function):
    return lambda: function(out), out


def sort(function, *bounds):
    values = floats(2 * N)
    return writing(ints(whole(2 * N)), lambda keys: function(keys, values, N, *bounds))


def scan():
    return writing(floats(N), lambda out: utils.array_scan(out, out))


def cast():
    return writing(floats(N), functools.partial(utils.array_cast, ints(whole())))


def inner():
    x = floats(4 * N)
    return writing(wp.zeros(1), lambda out: utils.array_inner(x, x, out))


def runs():
    values, kinds, count = ints(whole(limit=2)), ints(whole()), ints([0])
    return writing(ints(whole()), lambda out: utils.runlength_encode(values, kinds, out, count))


def coloring(algorithm):
    edges, colors = ints(whole(600, 200).reshape(-1, 2)), ints(whole(200))
    count, ratio, offsets = ints([0]), wp.zeros(1), ints(whole(9))

    def call(nodes):
        utils.graph_coloring_assign(edges, colors, algorithm, color_count=count)
        utils.graph_coloring_balance(edges, colors, count, 1.1, ratio=ratio)
        utils.graph_coloring_pack_groups(colors, nodes, offsets)

    return writing(ints(whole(200)), call)


def matmul():
    a = floats(2, 20, 40)[:, :, ::2]
    return writing(floats(2, 20, 20), lambda d: wp.batched_matmul(a, d, d, d, beta=1.0))


def matmul_adjoint():
    a = floats(20, 20)
    return writing(floats(20, 20), lambda adjoint: wp.adj_matmul(a, a, None, adjoint, None, None, adjoint))


def matrix():
    return random_matrix(np.random.default_rng(1), (30, 30), (2, 2), scalar=wp.float32)[0]


def into_matrix(function):
    """The destination has the room that any result needs."""
    x, z = matrix(), matrix()
    z.notify_nnz_changed(z.nnz, 900)
    z.values[z.nnz_sync() :].zero_()
    return lambda: function(x, z), z.values[:20]


def triplets():
    rows, columns, blocks = strided(whole(200, 30)), ints(whole(201, 30)[1:]), floats(200, 2, 2)
    return into_matrix(lambda _, z: sparse.bsr_set_from_triplets(z, rows, columns, blocks))


def set_diagonal():
    blocks = floats(60, 2, 2)[::2]
    return into_matrix(lambda _, z: sparse.bsr_set_diag(z, blocks))


def get_diagonal():
    return writing(wp.ones(60, dtype=wp.mat22)[::2], functools.partial(sparse.bsr_get_diag, matrix()))


def vector_product(transpose):
    a = matrix()
    return writing(floats(120)[::2], lambda y: sparse.bsr_mv(a, y, y, transpose=transpose))


def operator():
    a = linear.aslinearoperator(floats(60, 60))
    return writing(floats(120)[::2], lambda z: a.matvec(z, z, z, 1.0, 1.0))


def solver(method):
    a, b = matrix() + 40 * sparse.bsr_identity(30, wp.mat22), floats(120)[::2]
    m = linear.preconditioner(a)
    return writing(wp.zeros(120)[::2], lambda x: method(a, b, x, M=m, maxiter=3, check_every=0))


def backward():
    x, loss = floats(N, requires_grad=True), wp.zeros(1, requires_grad=True)
    y = wp.zeros_like(x)
    with wp.Tape() as tape:
        utils.array_scan(x, y)
        utils.array_sum(y, loss)
    return lambda: tape.backward(loss), x.grad


def sparse_backward():
    x = matrix()
    x.values.requires_grad = True
    with wp.Tape() as tape:
        loss = utils.array_sum(((x @ x) @ floats(60)).view(float).flatten(), axis=0)
    return lambda: tape.backward(loss), x.values.grad[:20]


CASES = {
    "scan": scan,
    "cast": cast,
    "inner": inner,
    "backward": backward,
    "sort": lambda: sort(utils.radix_sort_pairs),
    "segmented sort": lambda: sort(utils.segmented_sort_pairs, ints([0, 5, N])),
    "runs": runs,
    **{order.name: functools.partial(coloring, order) for order in utils.GraphColoringAlgorithm},
    "matmul": matmul,
    "matmul adjoint": matmul_adjoint,
    "triplets": triplets,
    "transpose": lambda: into_matrix(lambda _, z: sparse.bsr_set_transpose(z, z)),
    "assign": lambda: into_matrix(lambda x, z: sparse.bsr_assign(z, 2 * x)),
    "scale": lambda: into_matrix(lambda _, z: sparse.bsr_scale(z, 2)),
    "axpy": lambda: into_matrix(sparse.bsr_axpy),
    "mm": lambda: into_matrix(lambda x, z: sparse.bsr_mm(x, z, z, max_new_nnz=900)),
    "compress": lambda: into_matrix(lambda _, z: sparse.bsr_compress(sparse.bsr_scale(z, 2))),
    "set diagonal": set_diagonal,
    "get diagonal": get_diagonal,
    "mv": lambda: vector_product(False),
    "transposed mv": lambda: vector_product(True),
    "sparse backward": sparse_backward,
    "operator": operator,
    **{name: functools.partial(solver, getattr(linear, name)) for name in ("cg", "cr", "bicgstab", "gmres")},
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def live_bytes():
    wp.synchronize()
    return _core.statistics()["live_array_bytes"]


def check_capture(case):
    (call, out), (direct_call, expected) = case(), case()
    before = out.numpy().copy()
    with wp.ScopedCapture() as capture:
        call()
    assert np.array_equal(out.numpy(), before)
    wp.capture_launch(capture.graph)
    direct_call()
    assert np.array_equal(out.numpy()[:N], expected.numpy()[:N]) and not np.array_equal(out.numpy(), before)


@each_case
def test_a_graph_does_the_same_and_nothing_leaks(device, case):
    gc.collect()
    before = live_bytes()
    check_capture(case)
    gc.collect()
    assert live_bytes() == before


def test_dense_conversions_in_a_graph(device):
    given = wp.zeros((6, 4))
    with wp.ScopedCapture() as capture:
        back = sparse.bsr_to_dense(sparse.bsr_from_dense(given, (3, 2)))
    for values in np.eye(6, 4), np.eye(6, 4, -4):
        given.assign(values)
        wp.capture_launch(capture.graph)
        assert np.array_equal(back.numpy(), values)


class Recorder:
    def __init__(self, inner):
        self.inner, self.sizes, self.deallocate = inner, [0], inner.deallocate

    def allocate(self, size_in_bytes):
        self.sizes.append(size_in_bytes)
        return self.inner.allocate(size_in_bytes)


@each_case
def test_scratch_passes_by_the_allocator_of_arrays(gpu, case):
    with wp.ScopedDevice(gpu):
        call, _ = case()
        recorder = Recorder(wp.get_device_allocator(gpu))
        with wp.ScopedAllocator(gpu, recorder):
            call()
    assert max(recorder.sizes) <= 4  # a solver's results, or a matrix's status
