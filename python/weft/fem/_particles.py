"""Particles as quadrature points, for particle-in-cell methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from weft import _core
from weft._arrays.array import array
from weft._errors import MismatchError
from weft._runtime import DeviceLike
from weft._types.classes import vector
from weft.fem._domains import GeometryDomain
from weft.fem._indices import index_array, is_readable
from weft.fem._quadrature import Quadrature, QuadratureView, weighted_sample
from weft.fem._types import ElementKind, make_free_sample
from weft.fem._views import View, method, run, view, wp
from weft.fem.geometry._environments import check_list
from weft.types import type_is_int


class _PicView(QuadratureView):
    """Fields: the `places` of the domain's elements, and the particles' arrays, sorted by *row*.

    An element's row is its place in the domain if the constant `by_place` is set, and else its index.
    """

    @method
    def row(self, domain: Any, i: int) -> Any:
        return i if self.by_place else domain.element_index(i)

    @method
    def count(self, domain: Any, i: int) -> Any:
        if domain.element_index(i) < 0:
            return 0
        row = self.row(domain, i)
        return self.cell_particle_offsets[row + 1] - self.cell_particle_offsets[row]

    @method
    def number(self, domain: Any, i: int, q: int) -> Any:
        return self.cell_particle_offsets[self.row(domain, i)] + q

    @method
    def entry(self, element: int, point: int) -> Any:
        coords, weight = self.cell_particle_coords[point], self.cell_particle_fraction[point]
        return weighted_sample(element, coords, self.cell_particle_indices[point], weight)

    @method
    def sample(self, domain: Any, i: int, q: int) -> Any:
        return self.entry(domain.element_index(i), self.number(domain, i, q))

    @method
    def numbered(self, domain: Any, point: int) -> Any:
        element = self.rows[point]
        if self.by_place and element >= 0:
            element = domain.element_index(element)
        return self.entry(element, point), element >= 0 and self.places.rank(element) >= 0


class _InDomainView(View):
    """A filter for look-ups. Fields: `places`."""

    is_bounded = True

    @method
    def __call__(self, cell: int) -> Any:
        return self.places.rank(cell) >= 0


def _locate(
    cells: Any, accepts: Any, positions: Any, envs: Any, max_dist: Any, by_place: bool, rows: Any, coords: Any
) -> None:
    i = wp.tid()
    environment = int(envs[i]) if cells.has_environments else 0
    s = cells.search(positions[i], max_dist, environment, accepts)
    rows[i] = wp.where(by_place, accepts.places.rank(s.element_index), s.element_index)
    if s.element_index >= 0:  # a particle beside its cell keeps its position
        s.element_coords = cells.coordinates(s.element_index, positions[i])
    coords[i] = s.element_coords


def _gather(domain: Any, given: Any, order: Any, pic: Any) -> None:
    """`given` has `per_particle` entries for each particle. Its `shares` and `measures` may be empty."""
    point = wp.tid()
    entry, s = order[point], domain.geometry.reference.nowhere()
    row, particle, weight = int(-1), int(-1), type(s.qp_weight)(0)
    if entry >= 0:
        row, particle = given.rows[entry], entry // given.per_particle
        s = make_free_sample(domain.element_index(row) if pic.by_place else row, given.coords[entry])
    if s.element_index >= 0:
        weight = type(weight)(1)
        if len(given.shares) > 0:
            weight = given.shares[entry]
        if len(given.measures) > 0:
            weight *= type(weight)(given.measures[particle]) / domain.measure(s)
        else:
            weight /= type(weight)(pic.cell_particle_offsets[row + 1] - pic.cell_particle_offsets[row])
    pic.rows[point], pic.cell_particle_indices[point] = row, particle
    pic.cell_particle_coords[point], pic.cell_particle_fraction[point] = s.element_coords, weight


def _mark_elements(domain: Any, pic: Any, mask: Any) -> None:
    i = wp.tid()
    if pic.count(domain, i) > 0:
        mask[domain.element_index(i)] = mask.dtype(1)


class PicQuadrature(Quadrature):
    """Particles as the points, each with its index as `qp_index`. One that is in no element is not sampled.

    `positions` are those in the world, which are looked up within `max_dist` and in their `env_indices`. Or
    they are a tuple of elements and coordinates, in which -1 stands for no element. With a row of both for
    each particle, and a third array of shares, a particle spans several elements.
    `use_domain_element_indices` makes the elements places in the domain. Without `measures`, those in an
    element share its measure equally.
    """

    def __init__(
        self,
        domain: GeometryDomain,
        positions: array | tuple[array, ...],
        measures: array | None = None,
        env_indices: array | None = None,
        requires_grad: bool = False,
        max_dist: float = 0.0,
        use_domain_element_indices: bool = False,
        temporary_store: Any = None,
    ) -> None:
        self._use_domain_element_indices = by_place = bool(use_domain_element_indices)
        super().__init__(domain)
        geometry, parts = domain.geometry, positions if isinstance(positions, tuple | list) else (positions,)
        if not 1 <= len(parts) <= 3 or not all(isinstance(part, array) for part in parts):
            raise TypeError("expected an array, or a tuple of two or three, as positions")
        device = self._device = geometry.pick_device(parts[0].device)
        self._particle_count, self._made_at = len(parts[0]), geometry.base.rebuild_count
        if measures is not None:
            scalar = wp.float32 if getattr(measures, "dtype", None) is wp.float32 else geometry.scalar_type
            check_list(measures, "measures", scalar, self._particle_count, "particle", device)
        is_taped = _core.recording_tape() is not None
        requires_grad = requires_grad or (
            is_taped and any(getattr(a, "requires_grad", False) for a in (*parts, measures))
        )
        options: dict[str, Any] = {"device": device, "requires_grad": requires_grad}

        self._row_count = domain.element_count() if by_place else domain.geometry_element_count()
        if len(parts) == 1:
            parts = self._look_up(parts[0], env_indices, max_dist, options)
        else:
            self._check_entries(parts)
        self.cell_indices, self.particle_coords = parts[:2]
        rows, count = parts[0].contiguous().flatten(), parts[0].size
        order, self._rows, self.cell_particle_indices = (index_array(count, device) for _ in range(3))
        self.cell_particle_offsets = index_array(self._row_count + 1, device)
        _core.fem_group(keys=rows, offsets=self.cell_particle_offsets, items=order, ranks=None)

        # Newton reorders the particles of a cell, through these names.
        self._cell_particle_offsets = self.cell_particle_offsets
        self._cell_particle_indices = self.cell_particle_indices
        self._cell_particle_coords = _core.empty(count, dtype=geometry.coords_type, **options)
        self._cell_particle_fraction = _core.empty(count, dtype=geometry.scalar_type, **options)
        nothing = _core.empty(0, dtype=geometry.scalar_type, device=device)
        given = view(
            View,
            {},
            per_particle=count // max(self._particle_count, 1),
            rows=rows,
            coords=parts[1].contiguous().flatten(),
            shares=parts[2].contiguous().flatten() if len(parts) == 3 else nothing,
            measures=nothing if measures is None else measures,
        )
        run(_gather, count, domain.view(device), given, order, self.arg_value(device), device=device)

    def _look_up(
        self, positions: array, envs: Any, max_dist: float, options: dict[str, Any]
    ) -> tuple[array, array]:
        geometry, count, device = self.domain.geometry, len(positions), self._device
        if self.domain.element_kind is not ElementKind.CELL:
            raise ValueError(
                "positions are looked up in cells; on sides, pass the elements and the coordinates"
            )
        if positions.ndim != 1 or positions.dtype is not vector(geometry.dimension, geometry.scalar_type):
            raise TypeError(
                "expected a list of vectors with the geometry's dimension and precision as positions"
            )
        if not geometry.supports_cell_lookup(device):
            raise RuntimeError("positions need look-ups; call build_bvh() on the geometry first")
        if envs is not None:
            if not isinstance(envs, array) or not type_is_int(envs.dtype):
                raise ValueError("expected an array with an integer dtype as env_indices")
            check_list(envs, "env_indices", envs.dtype, count, "particle position", device)
            _check_range(envs, "env_indices", geometry.environment_count())
        elif geometry.environment_count() > 1:
            raise ValueError(
                "the geometry has several environments, so positions need their environment indices"
            )
        rows, coords = index_array(count, device), _core.empty(count, dtype=geometry.coords_type, **options)
        run(
            _locate,
            count,
            geometry.cell_arg_value(device),
            view(_InDomainView, {}, places=self.domain.places(device)),
            positions,
            index_array(0, device) if envs is None else envs,
            geometry.scalar_type(max_dist),
            self._use_domain_element_indices,
            rows,
            coords,
            device=device,
        )
        return rows, coords

    def _check_entries(self, parts: Any) -> None:
        geometry = self.domain.geometry
        types = wp.int32, geometry.coords_type, geometry.scalar_type
        if any(part.dtype is not dtype for part, dtype in zip(parts, types, strict=False)):
            raise TypeError("expected int32 elements, and coordinates and shares in the geometry's precision")
        shapes = [part.shape for part in parts]
        if len(set(shapes)) > 1 or len(shapes[0]) != len(parts) - 1:
            raise ValueError(
                f"expected two lists or three tables of one shape as positions, but found {shapes}"
            )
        _check_range(parts[0], "the list of the particles' elements", self._row_count)

    @property
    def domain(self) -> GeometryDomain:
        """It can be set to another part of the geometry, unless the elements are places in this one."""
        return self._domain

    @domain.setter
    def domain(self, domain: GeometryDomain) -> None:
        old = getattr(self, "_domain", domain)
        if domain.element_kind is not old.element_kind or not domain.geometry.has_cells_of(old.geometry):
            raise MismatchError("the particles are in elements of another kind or geometry than the domain")
        if self._use_domain_element_indices and not domain.has_elements_of(old):
            raise MismatchError("with use_domain_element_indices, particles cannot move to another domain")
        self._domain = domain

    def total_point_count(self) -> int:
        return self._particle_count

    def evaluation_point_count(self) -> int:
        return len(self._rows)

    def _counts(self) -> Any:
        if self._device.is_capturing:
            raise RuntimeError("the particles in a cell cannot be counted during a capture")
        return np.diff(self.cell_particle_offsets.numpy())

    def active_cell_count(self) -> int:
        """Waits for the device, and counts the elements that have a particle."""
        return int(np.count_nonzero(self._counts()))

    def max_points_per_element(self) -> int:
        """Waits for the device."""
        return int(self._counts().max(initial=0))

    def fill_element_mask(self, mask: array) -> None:
        """Sets each entry to whether that element of the geometry is in the domain and has a particle."""
        count, device = self.domain.geometry_element_count(), self._device
        if mask.ndim != 1 or len(mask) < count:
            raise ValueError(
                f"expected a list of {count} entries as the mask, but found the shape {mask.shape}"
            )
        mask.zero_()
        arguments = self.domain.view(device), self.arg_value(device), mask
        run(_mark_elements, self.domain.element_count(), *arguments, device=device)

    def arg_value(self, device: DeviceLike) -> Any:
        if device is not None and _core.get_device(device) != self._device:
            raise MismatchError(f"the particles are on {self._device}, but the work is on {device}")
        self.domain.geometry.check_current(self._made_at, "a PicQuadrature on it")
        if self._use_domain_element_indices and self.domain.element_count() != self._row_count:
            raise MismatchError("the domain has changed; make the PicQuadrature anew")
        return self._view(
            _PicView,
            {"by_place": self._use_domain_element_indices},
            places=self.domain.places(self._device),
            rows=self._rows,
            cell_particle_offsets=self.cell_particle_offsets,
            cell_particle_indices=self.cell_particle_indices,
            cell_particle_coords=self._cell_particle_coords,
            cell_particle_fraction=self._cell_particle_fraction,
        )


def _check_range(indices: array, name: str, count: int) -> None:
    """Those that are negative stand for none."""
    if is_readable(indices.device) and indices.size and (highest := indices.numpy().max()) >= count:
        raise ValueError(f"{name} has {highest}, but the indices end before {count}")
