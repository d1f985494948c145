"""One of each thing that can be pickled. `store(path)` writes them, for `pickles/`."""

import pickle
from typing import Any

import numpy as np

import weft as wp
from weft import sparse
from weft.optim import Adam, linear


@wp.struct
class Particle:
    position: wp.vec3
    mass: wp.float64
    trail: wp.array[float]


@wp.func
def twice(x: float):
    return 2.0 * x


@wp.kernel
def fill(out: wp.array[Any], value: Any):
    out[wp.tid()] = value


def cpu_array(values, dtype, **options):
    return wp.array(values, dtype=dtype, device="cpu", **options)


def particle():
    made = Particle()
    made.position, made.mass, made.trail = wp.vec3(1, 2, 3), 4.5, cpu_array([6, 7], float)
    return made


def with_gradient():
    made = cpu_array(np.arange(6.0).reshape(2, 3), wp.vec3, requires_grad=True)
    made.grad.fill_(0.5)
    return made


def matrix():
    places = cpu_array([1, 0], int)
    return sparse.bsr_from_triplets(2, 2, places, places, cpu_array([2, 8], float))


def work_arrays():
    made = sparse.bsr_mm_work_arrays()
    sparse.bsr_mm(matrix(), matrix(), work_arrays=made)
    return made


def solver():
    return linear.cg(matrix(), cpu_array([8, 8], float), cpu_array([0, 0], float), run=False)


def raised(call):
    try:
        call()
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


MAKERS = {
    "array": with_gradient,
    "unnamed dtype": lambda: wp.ones(2, dtype=wp.types.vector(5, wp.float16), device="cpu"),
    "indexed": lambda: cpu_array([5, 6, 7], int)[cpu_array([2, 0], int)],
    "struct array": lambda: cpu_array([particle()], Particle),
    "unallocated": lambda: wp.array(dtype=wp.vec2, ndim=2),
    "struct": particle,
    "values": lambda: [
        wp.float16(0.5),
        wp.mat22(1, 2, 3, 4),
        wp.transform_identity(),
        wp.types.vector(7, int)(3),
    ],
    "classes": lambda: [wp.float64, wp.vec3, wp.array, wp.Mesh, wp.Tape, wp.Volume, wp.types.vector],
    "annotations": lambda: [
        wp.array2d[wp.vec3],
        wp.indexedarray[int],
        wp.fixedarray(float, 3),
        wp.ref[float],
    ],
    "device": lambda: wp.get_device("cpu"),
    "definitions": lambda: [fill, twice, sparse.bsr_row_index],
    "overload": lambda: wp.overload(fill, [wp.array[int], int]),
    "signature": lambda: wp.overload(fill, [wp.array[int], int]).adj,
    "builtin": lambda: wp.sqrt,
    "markers": lambda: [wp.grad(twice), wp.static],
    "functions": lambda: [wp.clone, wp.zeros, wp.capture_if, wp.utils.array_sum, sparse.bsr_mv, linear.cg],
    "enums": lambda: [
        wp.MemoryKind.PINNED,
        wp.CaptureMode.RELAXED,
        wp.Event.Flags.BLOCKING_SYNC,
        wp.DeterministicMode.RUN_TO_RUN,
        wp.utils.GraphColoringAlgorithm.GREEDY,
    ],
    "texture enums": lambda: [wp.TextureFilterMode.LINEAR, wp.TextureAddressMode.MIRROR],
    "records": lambda: wp.Volume.ActiveStats(1, 2, 3, 4),
    "errors": lambda: [
        raised(lambda: wp.set_module_options({"nothing": 1})),
        raised(lambda: setattr(Particle(), "nothing", 1)),
        raised(lambda: Particle().assign(1)),
        raised(lambda: wp.from_paddle(1)),
    ],
    "helpers": lambda: [
        wp.get_logger(),
        wp.get_device_allocator("cpu"),
        wp.ScopedTimer("t"),
        wp.MarchingCubes(2, 3, 4),
    ],
    "sparse": matrix,
    "multiple": lambda: 3 * matrix(),
    "work arrays": work_arrays,
    "solver": solver,
    "solve result": lambda: solver()(),
    "optimizer": lambda: Adam([cpu_array([1, 2], float)], lr=0.25),
}


def store(path):
    """Leaves out what this version of Weft does not have, or cannot pickle."""
    pickles = {}
    for name, make in MAKERS.items():
        try:
            pickles[name] = pickle.dumps(make(), protocol=4)
        except (AttributeError, TypeError, pickle.PicklingError) as error:
            print(f"left out {name}: {error}")
    with open(path, "wb") as file:
        pickle.dump(pickles, file, protocol=4)
