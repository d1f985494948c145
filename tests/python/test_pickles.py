"""Pickles of earlier versions load, and new ones hold only names that will last.

`pickles/release.pickle` is of the release fa4bed7, and `pickles/flat.pickle` of the last version whose
private modules were not grouped. `pickles/names.txt` has the paths that those two give in pickles: of every
public class and function, and of the private classes and reconstructors behind their values.
"""

import importlib
import inspect
import io
import pickle
from pathlib import Path

import numpy as np
import pickled
import pytest

import weft as wp
from weft import sparse

FOLDER = Path(__file__).with_name("pickles")
STORED = {path.stem: pickle.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.pickle"))}
PUBLIC = [
    "weft",
    *(
        f"weft.{name}"
        for name in (
            "autograd",
            "config",
            "geometry",
            "optim",
            "optim.linear",
            "render",
            "sparse",
            "types",
            "utils",
        )
    ),
]
LASTING = {
    *PUBLIC,
    "weft._core",
    "weft._errors",
    "weft._pickles",
    "weft.sparse._matrix",
    "weft.optim._operators",
}


def contents(thing):
    """Plain data that is equal for equal things."""
    if isinstance(thing, list | tuple):
        return type(thing), [contents(item) for item in thing]
    if isinstance(thing, dict):
        return {key: contents(item) for key, item in thing.items()}
    if isinstance(thing, sparse.BsrMatrix):
        return type(thing), sparse.bsr_to_dense(thing).numpy().tolist()
    if isinstance(thing, pickled.Particle):
        return contents([thing.position, thing.mass, thing.trail])
    if isinstance(thing, wp.array | wp.indexedarray):
        return type(thing), thing.dtype, thing.shape, contents(thing.list()), contents(thing.grad)
    if isinstance(thing, Exception):
        return type(thing), thing.args
    if isinstance(thing, sparse.bsr_mm_work_arrays):
        product = sparse.bsr_mm(pickled.matrix(), pickled.matrix(), work_arrays=thing, reuse_topology=True)
        return contents(product)
    if thing is None or hasattr(thing, "__qualname__") or type(thing).__eq__ is not object.__eq__:
        return type(thing), thing
    return type(thing), contents(vars(thing))


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in STORED for name in STORED[v]])
def test_a_stored_pickle_loads(cpu, version, name):
    assert contents(pickle.loads(STORED[version][name])) == contents(pickled.MAKERS[name]())


@pytest.mark.parametrize("version", STORED)
def test_what_was_stored_still_works(cpu, version):
    def load(name):
        return pickle.loads(STORED[version][name])

    assert load("array").numpy().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (load("multiple") @ wp.ones(2)).list() == [24, 6]


def test_a_stored_solver_still_solves(cpu):
    x = wp.zeros(2)
    assert pickle.loads(STORED["flat"]["solver"])(x=x).converged
    np.testing.assert_allclose(x.numpy(), [1, 4], rtol=1e-5)


def test_a_new_process_loads_an_old_pickle_without_importing_weft_first(run_python, tmp_path):
    (tmp_path / "old").write_bytes(STORED["release"]["indexed"])
    assert run_python("-c", "import pickle; print(pickle.load(open('old', 'rb')).list())") == "[7, 5]\n"


def test_every_old_name_is_found():
    unpickler = pickle.Unpickler(io.BytesIO(pickle.dumps(None, protocol=4)))
    unpickler.load()  # which sets the protocol, and with it allows dotted names
    renamed = {}
    for line in (FOLDER / "names.txt").read_text().splitlines():
        module, *names = line.split()
        found = {name: unpickler.find_class(module, name).__qualname__ for name in names}
        renamed |= {old: new for old, new in found.items() if old != new}
    assert renamed == {
        "IsoSurfaceMarchingCubes": "MarchingCubes",
        "_ArrayAnnotation": "ArrayAnnotation",
        "_device_named": "restore_device",
        "_restore": "restore_composite",
        "_unpickle": "restore_array",
    }
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("weft._never")


@pytest.mark.parametrize("name", pickled.MAKERS)
def test_a_new_pickle_holds_names_that_last(cpu, name):
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    thing = pickled.MAKERS[name]()
    assert contents(Watcher(io.BytesIO(pickle.dumps(thing))).load()) == contents(thing)
    assert {module for module in modules if module.startswith("weft")} <= LASTING


@pytest.mark.parametrize("module", PUBLIC)
def test_public_classes_and_functions_name_a_module_that_lasts(module):
    module = importlib.import_module(module)
    things = [getattr(module, name) for name in getattr(module, "__all__", dir(module)) if name[0] != "_"]
    named = [thing for thing in things if inspect.isclass(thing) or inspect.isfunction(thing)]
    homes = {thing.__name__: thing.__module__ for thing in named if thing.__module__.startswith("weft")}
    helpers = {"class_of", "composite_name", "require_type"}  # which `weft.types` only imports
    assert homes and {name for name, home in homes.items() if home not in LASTING} <= helpers
