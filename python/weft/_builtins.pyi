# Made by `make builtins` from the compiler's tables.
# mypy: disable-error-code="overload-cannot-match, overload-overlap"

import builtins
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, TypeVar, overload

from weft._arrays.array import array
from weft._geometry.texture import Texture1D, Texture2D, Texture3D
from weft._shapes import Matrix, Quaternion, Transform, Vector

_T = TypeVar("_T")
_S = TypeVar("_S", bound=float)
_N = TypeVar("_N")
_M = TypeVar("_M")
_K = TypeVar("_K")

e: float
E: float
log2e: float
LOG2E: float
log10e: float
LOG10E: float
ln2: float
LN2: float
ln10: float
LN10: float
phi: float
PHI: float
pi: float
PI: float
half_pi: float
HALF_PI: float
tau: float
TAU: float
inf: float
INF: float
nan: float
NAN: float

bool: TypeAlias = builtins.bool
int8: TypeAlias = builtins.int
uint8: TypeAlias = builtins.int
int16: TypeAlias = builtins.int
uint16: TypeAlias = builtins.int
int32: TypeAlias = builtins.int
uint32: TypeAlias = builtins.int
int64: TypeAlias = builtins.int
uint64: TypeAlias = builtins.int
float16: TypeAlias = builtins.float
bfloat16: TypeAlias = builtins.float
float32: TypeAlias = builtins.float
float64: TypeAlias = builtins.float
Int: TypeAlias = int
Float: TypeAlias = float
Scalar: TypeAlias = Any
vec2: TypeAlias = Vector[float, Literal[2]]
vec2b: TypeAlias = Vector[int, Literal[2]]
vec2ub: TypeAlias = Vector[int, Literal[2]]
vec2s: TypeAlias = Vector[int, Literal[2]]
vec2us: TypeAlias = Vector[int, Literal[2]]
vec2i: TypeAlias = Vector[int, Literal[2]]
vec2ui: TypeAlias = Vector[int, Literal[2]]
vec2l: TypeAlias = Vector[int, Literal[2]]
vec2ul: TypeAlias = Vector[int, Literal[2]]
vec2h: TypeAlias = Vector[float, Literal[2]]
vec2f: TypeAlias = Vector[float, Literal[2]]
vec2d: TypeAlias = Vector[float, Literal[2]]
vec3: TypeAlias = Vector[float, Literal[3]]
vec3b: TypeAlias = Vector[int, Literal[3]]
vec3ub: TypeAlias = Vector[int, Literal[3]]
vec3s: TypeAlias = Vector[int, Literal[3]]
vec3us: TypeAlias = Vector[int, Literal[3]]
vec3i: TypeAlias = Vector[int, Literal[3]]
vec3ui: TypeAlias = Vector[int, Literal[3]]
vec3l: TypeAlias = Vector[int, Literal[3]]
vec3ul: TypeAlias = Vector[int, Literal[3]]
vec3h: TypeAlias = Vector[float, Literal[3]]
vec3f: TypeAlias = Vector[float, Literal[3]]
vec3d: TypeAlias = Vector[float, Literal[3]]
vec4: TypeAlias = Vector[float, Literal[4]]
vec4b: TypeAlias = Vector[int, Literal[4]]
vec4ub: TypeAlias = Vector[int, Literal[4]]
vec4s: TypeAlias = Vector[int, Literal[4]]
vec4us: TypeAlias = Vector[int, Literal[4]]
vec4i: TypeAlias = Vector[int, Literal[4]]
vec4ui: TypeAlias = Vector[int, Literal[4]]
vec4l: TypeAlias = Vector[int, Literal[4]]
vec4ul: TypeAlias = Vector[int, Literal[4]]
vec4h: TypeAlias = Vector[float, Literal[4]]
vec4f: TypeAlias = Vector[float, Literal[4]]
vec4d: TypeAlias = Vector[float, Literal[4]]
mat22: TypeAlias = Matrix[float, Literal[2], Literal[2]]
mat22h: TypeAlias = Matrix[float, Literal[2], Literal[2]]
mat22f: TypeAlias = Matrix[float, Literal[2], Literal[2]]
mat22d: TypeAlias = Matrix[float, Literal[2], Literal[2]]
mat33: TypeAlias = Matrix[float, Literal[3], Literal[3]]
mat33h: TypeAlias = Matrix[float, Literal[3], Literal[3]]
mat33f: TypeAlias = Matrix[float, Literal[3], Literal[3]]
mat33d: TypeAlias = Matrix[float, Literal[3], Literal[3]]
mat44: TypeAlias = Matrix[float, Literal[4], Literal[4]]
mat44h: TypeAlias = Matrix[float, Literal[4], Literal[4]]
mat44f: TypeAlias = Matrix[float, Literal[4], Literal[4]]
mat44d: TypeAlias = Matrix[float, Literal[4], Literal[4]]
quat: TypeAlias = Quaternion
quath: TypeAlias = Quaternion
quatf: TypeAlias = Quaternion
quatd: TypeAlias = Quaternion
transform: TypeAlias = Transform
transformh: TypeAlias = Transform
transformf: TypeAlias = Transform
transformd: TypeAlias = Transform
spatial_vector: TypeAlias = Vector[float, Literal[6]]
spatial_vectorh: TypeAlias = Vector[float, Literal[6]]
spatial_vectorf: TypeAlias = Vector[float, Literal[6]]
spatial_vectord: TypeAlias = Vector[float, Literal[6]]
spatial_matrix: TypeAlias = Matrix[float, Literal[6], Literal[6]]
spatial_matrixh: TypeAlias = Matrix[float, Literal[6], Literal[6]]
spatial_matrixf: TypeAlias = Matrix[float, Literal[6], Literal[6]]
spatial_matrixd: TypeAlias = Matrix[float, Literal[6], Literal[6]]

class BvhQuery:
    def __iter__(self) -> Iterator[int]: ...

class HashGridQuery:
    def __iter__(self) -> Iterator[int]: ...

HashGridQueryH: TypeAlias = HashGridQuery

HashGridQueryD: TypeAlias = HashGridQuery

class MeshQuery:
    def __iter__(self) -> Iterator[int]: ...

MeshQueryAABB: TypeAlias = MeshQuery

class MeshQueryPoint:
    result: bool
    sign: float
    face: int
    u: float
    v: float

class MeshQueryRay:
    result: bool
    sign: float
    face: int
    t: float
    u: float
    v: float
    normal: vec3

class BvhQueryTiled: ...

class MeshQueryAABBTiled: ...

adjoint: Any  # it is indexed, not called

@overload
def abs(x: int) -> int:
    """`abs(x: Int)`"""

@overload
def abs(x: Vector[int, _N]) -> Vector[int, _N]:
    """`abs(x: Vector[Int])`"""

@overload
def abs(x: _T) -> _T:
    """`abs(x)` takes a float."""

def acos(x: float) -> float:
    """`acos(x: Float)`"""

def add(a: _T, b: _T) -> _T:
    """`add(a, b)` takes two values of one type."""

def address_of(*args: Any, **keywords: Any) -> Any:
    """`address_of(...)` takes a variable, an array element or a part of one."""

def argmax(a: Vector[Any, Any]) -> uint32:
    """`argmax(a: Vector[Scalar])`"""

def argmin(a: Vector[Any, Any]) -> uint32:
    """`argmin(a: Vector[Scalar])`"""

def asin(x: float) -> float:
    """`asin(x: Float)`"""

def atan(x: float) -> float:
    """`atan(x)` takes a float."""

def atan2(y: float, x: float) -> float:
    """`atan2(y, x)` takes two floats of one type."""

@overload
def atomic_add(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_add(...)` takes an array."""

@overload
def atomic_add(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_add(...)` takes an array."""

@overload
def atomic_add(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_add(...)` takes an array."""

@overload
def atomic_add(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_add(...)` takes an array."""

@overload
def atomic_and(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_and(...)` takes an array."""

@overload
def atomic_and(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_and(...)` takes an array."""

@overload
def atomic_and(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_and(...)` takes an array."""

@overload
def atomic_and(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_and(...)` takes an array."""

@overload
def atomic_cas(arr: Any, i: Any, compare: Any, value: Any) -> Any:
    """`atomic_cas(...)` takes an array."""

@overload
def atomic_cas(arr: Any, i: Any, j: Any, compare: Any, value: Any) -> Any:
    """`atomic_cas(...)` takes an array."""

@overload
def atomic_cas(arr: Any, i: Any, j: Any, k: Any, compare: Any, value: Any) -> Any:
    """`atomic_cas(...)` takes an array."""

@overload
def atomic_cas(arr: Any, i: Any, j: Any, k: Any, l: Any, compare: Any, value: Any) -> Any:
    """`atomic_cas(...)` takes an array."""

@overload
def atomic_exch(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_exch(...)` takes an array."""

@overload
def atomic_exch(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_exch(...)` takes an array."""

@overload
def atomic_exch(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_exch(...)` takes an array."""

@overload
def atomic_exch(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_exch(...)` takes an array."""

@overload
def atomic_max(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_max(...)` takes an array."""

@overload
def atomic_max(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_max(...)` takes an array."""

@overload
def atomic_max(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_max(...)` takes an array."""

@overload
def atomic_max(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_max(...)` takes an array."""

@overload
def atomic_min(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_min(...)` takes an array."""

@overload
def atomic_min(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_min(...)` takes an array."""

@overload
def atomic_min(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_min(...)` takes an array."""

@overload
def atomic_min(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_min(...)` takes an array."""

@overload
def atomic_or(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_or(...)` takes an array."""

@overload
def atomic_or(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_or(...)` takes an array."""

@overload
def atomic_or(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_or(...)` takes an array."""

@overload
def atomic_or(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_or(...)` takes an array."""

@overload
def atomic_sub(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_sub(...)` takes an array."""

@overload
def atomic_sub(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_sub(...)` takes an array."""

@overload
def atomic_sub(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_sub(...)` takes an array."""

@overload
def atomic_sub(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_sub(...)` takes an array."""

@overload
def atomic_xor(arr: Any, i: Any, value: Any) -> Any:
    """`atomic_xor(...)` takes an array."""

@overload
def atomic_xor(arr: Any, i: Any, j: Any, value: Any) -> Any:
    """`atomic_xor(...)` takes an array."""

@overload
def atomic_xor(arr: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """`atomic_xor(...)` takes an array."""

@overload
def atomic_xor(arr: Any, i: Any, j: Any, k: Any, l: Any, value: Any) -> Any:
    """`atomic_xor(...)` takes an array."""

def bit_and(a: _T, b: _T) -> _T:
    """`bit_and(a, b)` takes integers of one type."""

def bit_count(x: int) -> int:
    """`bit_count(x: Int)`"""

def bit_or(a: _T, b: _T) -> _T:
    """`bit_or(a, b)` takes integers of one type."""

def bit_xor(a: _T, b: _T) -> _T:
    """`bit_xor(a, b)` takes integers of one type."""

def block_dim() -> int:
    """`block_dim(...)` takes no arguments."""

def breakpoint() -> None:
    """`breakpoint()`"""

def bvh_get_group_root(id: uint64, group: int) -> int:
    """`bvh_get_group_root(id: uint64, group: int32)`"""

def bvh_query_aabb(id: uint64, low: vec3, high: vec3, root: int = -1) -> BvhQuery:
    """`bvh_query_aabb(id: uint64, low: vec3f, high: vec3f, root: int32 = -1)`"""

def bvh_query_aabb_tiled(id: Any, low: Any, high: Any) -> Any:
    """`bvh_query_aabb_tiled(id: uint64, low: vec3f, high: vec3f)`"""

def bvh_query_capsule(id: uint64, start: vec3, dir: vec3, radius: float, root: int = -1) -> BvhQuery:
    """`bvh_query_capsule(id: uint64, start: vec3f, dir: vec3f, radius: float32, root: int32 = -1)`"""

def bvh_query_next(query: BvhQuery, index: int, max_dist: float = ...) -> bool:
    """`bvh_query_next(query: BvhQuery, index: int32, max_dist: float32 = inf)`"""

def bvh_query_next_tiled(query: Any) -> Any:
    """`bvh_query_next_tiled(query: BvhQueryTiled)`"""

def bvh_query_ray(id: uint64, start: vec3, dir: vec3, root: int = -1) -> BvhQuery:
    """`bvh_query_ray(id: uint64, start: vec3f, dir: vec3f, root: int32 = -1)`"""

def bvh_query_ray_tiled(id: Any, start: Any, dir: Any) -> Any:
    """`bvh_query_ray_tiled(id: uint64, start: vec3f, dir: vec3f)`"""

def bvh_query_sphere(id: uint64, center: vec3, radius: float, root: int = -1) -> BvhQuery:
    """`bvh_query_sphere(id: uint64, center: vec3f, radius: float32, root: int32 = -1)`"""

def cast(*args: Any, **keywords: Any) -> Any:
    """`cast(...)` takes a value and a type of its size."""

def cbrt(x: float) -> float:
    """`cbrt(x)` takes a float."""

def ceil(x: float) -> float:
    """`ceil(x)` takes a float."""

def clamp(x: _S, low: _S, high: _S) -> _S:
    """`clamp(x: Scalar, low: Scalar, high: Scalar)`"""

def closest_point_edge_edge(p1: vec3, q1: vec3, p2: vec3, q2: vec3, epsilon: float) -> vec3:
    """`closest_point_edge_edge(p1: vector(3, Float), q1: vector(3, Float), p2: vector(3, Float), q2: vector(3, Float), epsilon: Float)`"""

def copysign(x: float, y: float) -> float:
    """`copysign(x, y)` takes two floats of one type."""

def cos(x: float) -> float:
    """`cos(x)` takes a float."""

def cosh(x: float) -> float:
    """`cosh(x)` takes a float."""

def cross(a: Vector[_S, Literal[3]], b: Vector[_S, Literal[3]]) -> Vector[_S, Literal[3]]:
    """`cross(a: vector(3, Scalar), b: vector(3, Scalar))`"""

@overload
def curlnoise(state: uint32, xy: vec2, octaves: uint32 = 1, lacunarity: float = 2, gain: float = 0.5) -> vec2:
    """`curlnoise(state: uint32, xy: vec2f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)`"""

@overload
def curlnoise(state: uint32, xyz: vec3, octaves: uint32 = 1, lacunarity: float = 2, gain: float = 0.5) -> vec3:
    """`curlnoise(state: uint32, xyz: vec3f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)`"""

@overload
def curlnoise(state: uint32, xyzt: vec4, octaves: uint32 = 1, lacunarity: float = 2, gain: float = 0.5) -> vec3:
    """`curlnoise(state: uint32, xyzt: vec4f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)`"""

def cw_div(a: _T, b: _T) -> _T:
    """`cw_div(a, b)` takes two values of one type."""

def cw_mul(a: _T, b: _T) -> _T:
    """`cw_mul(a, b)` takes two values of one type."""

def ddot(a: Matrix[_S, _N, _M], b: Matrix[_S, _N, _M]) -> _S:
    """`ddot(a: Matrix[Scalar], b: Matrix[Scalar])`"""

def degrees(x: float) -> float:
    """`degrees(x: Float)`"""

def dense_chol(n: int, A: array, regularization: float, L: array) -> None:
    """`dense_chol(n: int32, A: array[float32], regularization: float32, L: array[float32])`"""

def dense_gemm(m: int, n: int, p: int, t1: int, t2: int, A: array, B: array, C: array) -> None:
    """`dense_gemm(m: int32, n: int32, p: int32, t1: int32, t2: int32, A: array[float32], B: array[float32], C: array[float32])`"""

def dense_solve(n: int, A: array, L: array, b: array, x: array) -> None:
    """`dense_solve(n: int32, A: array[float32], L: array[float32], b: array[float32], x: array[float32])`"""

def dense_subs(n: int, L: array, b: array, x: array) -> None:
    """`dense_subs(n: int32, L: array[float32], b: array[float32], x: array[float32])`"""

def determinant(a: Matrix[_S, _N, _N]) -> _S:
    """`determinant(a: Matrix[Scalar])`"""

def diag(vec: Vector[_S, _N]) -> Matrix[_S, _N, _N]:
    """`diag(vec: Vector[Scalar])`"""

def div(a: Any, b: Any) -> Any:
    """`div(a, b)` takes two numbers of one type, or a vector or matrix and a number of its scalar type."""

def div_approx(a: Any, b: Any) -> Any:
    """`div_approx(a: Any, b: Any)`"""

@overload
def dot(a: quat, b: quat) -> float:
    """`dot(a: Quaternion[Float], b: Quaternion[Float])`"""

@overload
def dot(a: Vector[_S, _N], b: Vector[_S, _N]) -> _S:
    """`dot(a: Vector[Scalar], b: Vector[Scalar])`"""

@overload
def eig3(A: mat33) -> tuple[mat33, vec3]:
    """`eig3(A: matrix((3, 3), Float))`"""

@overload
def eig3(A: mat33, Q: mat33, d: vec3) -> None:
    """`eig3(A: matrix((3, 3), Float), Q: matrix((3, 3), Float), d: vector(3, Float))`"""

def erf(x: float) -> float:
    """`erf(x)` takes a float."""

def erfc(x: float) -> float:
    """`erfc(x)` takes a float."""

def erfcinv(x: float) -> float:
    """`erfcinv(x: Float)`"""

def erfinv(x: float) -> float:
    """`erfinv(x: Float)`"""

def exp(x: float) -> float:
    """`exp(x)` takes a float."""

def expect_eq(a: Any, b: Any) -> None:
    """`expect_eq(a: Any, b: Any)`"""

@overload
def expect_near(a: float64, b: float, tolerance: float = 1e-06) -> None:
    """`expect_near(a: float64, b: float32, tolerance: Float = 1e-06)`"""

@overload
def expect_near(a: _T, b: _T, tolerance: float = 1e-06) -> None:
    """`expect_near(a: Any, b: Any, tolerance: Float = 1e-06)`"""

def expect_neq(a: Any, b: Any) -> None:
    """`expect_neq(a: Any, b: Any)`"""

def floor(x: float) -> float:
    """`floor(x)` takes a float."""

@overload
def floordiv(a: float, b: float) -> float:
    """`floordiv(a: Float, b: Float)`"""

@overload
def floordiv(a: int, b: int) -> int:
    """`floordiv(a: Int, b: Int)`"""

def frac(x: float) -> float:
    """`frac(x: Float)`"""

def get_diag(mat: Matrix[_S, _N, _N]) -> Vector[_S, _N]:
    """`get_diag(mat: Matrix[Scalar])`"""

def hash_grid_point_id(id: uint64, index: int) -> int:
    """`hash_grid_point_id(id: uint64, index: int32)`"""

@overload
def hash_grid_query(id: uint64, point: vec3, max_dist: float) -> HashGridQuery:
    """`hash_grid_query(id: uint64, point: vector(3, Float), max_dist: Float)`"""

@overload
def hash_grid_query(id: uint64, point: vec3, max_dist: float, group: int) -> HashGridQuery:
    """`hash_grid_query(id: uint64, point: vector(3, Float), max_dist: Float, group: int32)`"""

def hash_grid_query_next(query: HashGridQuery, index: int) -> bool:
    """`hash_grid_query_next(query: HashGridQuery, index: int32)`"""

def identity(n: int, dtype: builtins.type[_S]) -> Matrix[_S, Any, Any]:
    """`identity(n, dtype)` takes a constant size and a scalar type."""

def intersect_tri_tri(v0: vec3, v1: vec3, v2: vec3, u0: vec3, u1: vec3, u2: vec3) -> int:
    """`intersect_tri_tri(v0: vector(3, Float), v1: vector(3, Float), v2: vector(3, Float), u0: vector(3, Float), u1: vector(3, Float), u2: vector(3, Float))`"""

def inverse(a: Matrix[float, _N, _N]) -> Matrix[float, _N, _N]:
    """`inverse(a: Matrix[Float])`"""

def inverse_approx(a: Matrix[float, _N, _N]) -> Matrix[float, _N, _N]:
    """`inverse_approx(a: Matrix[Float])`"""

def invert(a: _T) -> _T:
    """`invert(a)` takes an integer."""

@overload
def isfinite(a: float) -> bool:
    """`isfinite(a: Float)`"""

@overload
def isfinite(a: Any) -> bool:
    """`isfinite(a: Any)`"""

@overload
def isinf(a: float) -> bool:
    """`isinf(a: Float)`"""

@overload
def isinf(a: Any) -> bool:
    """`isinf(a: Any)`"""

@overload
def isnan(a: float) -> bool:
    """`isnan(a: Float)`"""

@overload
def isnan(a: Any) -> bool:
    """`isnan(a: Any)`"""

def len(a: Any) -> int:
    """`len(a)` takes an array, a vector, a matrix or a tuple."""

@overload
def length(a: quat) -> float:
    """`length(a: Quaternion[Float])`"""

@overload
def length(a: Vector[float, Any]) -> float:
    """`length(a: Vector[Float])`"""

@overload
def length_sq(a: quat) -> float:
    """`length_sq(a: Quaternion[Float])`"""

@overload
def length_sq(a: Vector[_S, Any]) -> _S:
    """`length_sq(a: Vector[Scalar])`"""

def lerp(a: _T, b: _T, t: float) -> _T:
    """`lerp(a: Any, b: Any, t: Float)`"""

def log(x: float) -> float:
    """`log(x)` takes a float."""

def log10(x: float) -> float:
    """`log10(x)` takes a float."""

def log2(x: float) -> float:
    """`log2(x)` takes a float."""

@overload
def lower_bound(arr: array, arr_begin: int, arr_end: int, value: Any) -> int:
    """`lower_bound(arr: array[Scalar], arr_begin: int32, arr_end: int32, value: Scalar)`"""

@overload
def lower_bound(arr: array, value: Any) -> int:
    """`lower_bound(arr: array[Scalar], value: Scalar)`"""

def lshift(a: _T, b: _T) -> _T:
    """`lshift(a, b)` takes integers of one type."""

def matrix(*components: Any, **keywords: Any) -> Matrix[Any, Any, Any]:
    """`matrix(...)` takes components."""

def matrix_from_cols(*columns: Vector[_S, _N]) -> Matrix[_S, _N, Any]:
    """`matrix_from_cols(...)` takes vectors of one type."""

def matrix_from_rows(*rows: Vector[_S, _N]) -> Matrix[_S, Any, _N]:
    """`matrix_from_rows(...)` takes vectors of one type."""

@overload
def max(a: Vector[_S, Any]) -> _S:
    """`max(a: Vector[Scalar])`"""

@overload
def max(a: _T, b: _T) -> _T:
    """`max(a, b)` takes two values of one type."""

def mesh_eval_face_normal(id: uint64, face: int) -> vec3:
    """`mesh_eval_face_normal(id: uint64, face: int32)`"""

def mesh_eval_position(id: uint64, face: int, bary_u: float, bary_v: float) -> vec3:
    """`mesh_eval_position(id: uint64, face: int32, bary_u: float32, bary_v: float32)`"""

def mesh_eval_velocity(id: uint64, face: int, bary_u: float, bary_v: float) -> vec3:
    """`mesh_eval_velocity(id: uint64, face: int32, bary_u: float32, bary_v: float32)`"""

def mesh_get(id: uint64) -> Any:
    """`mesh_get(id: uint64)`"""

def mesh_get_bvh(id: uint64) -> uint64:
    """`mesh_get_bvh(id: uint64)`"""

def mesh_get_group_root(id: uint64, group: int) -> int:
    """`mesh_get_group_root(id: uint64, group: int32)`"""

def mesh_get_index(id: uint64, index: int) -> int:
    """`mesh_get_index(id: uint64, index: int32)`"""

def mesh_get_point(id: uint64, index: int) -> vec3:
    """`mesh_get_point(id: uint64, index: int32)`"""

def mesh_get_velocity(id: uint64, index: int) -> vec3:
    """`mesh_get_velocity(id: uint64, index: int32)`"""

def mesh_query_aabb(id: uint64, low: vec3, high: vec3) -> MeshQuery:
    """`mesh_query_aabb(id: uint64, low: vec3f, high: vec3f)`"""

def mesh_query_aabb_next(query: MeshQuery, index: int) -> bool:
    """`mesh_query_aabb_next(query: MeshQuery, index: int32)`"""

def mesh_query_aabb_next_tiled(query: Any) -> Any:
    """`mesh_query_aabb_next_tiled(query: MeshQueryAABBTiled)`"""

def mesh_query_aabb_tiled(id: Any, low: Any, high: Any) -> Any:
    """`mesh_query_aabb_tiled(id: uint64, low: vec3f, high: vec3f)`"""

@overload
def mesh_query_furthest_point_no_sign(id: uint64, point: vec3, min_dist: float) -> MeshQueryPoint:
    """`mesh_query_furthest_point_no_sign(id: uint64, point: vec3f, min_dist: float32)`"""

@overload
def mesh_query_furthest_point_no_sign(id: uint64, point: vec3, min_dist: float, face: int, bary_u: float, bary_v: float) -> bool:
    """`mesh_query_furthest_point_no_sign(id: uint64, point: vec3f, min_dist: float32, face: int32, bary_u: float32, bary_v: float32)`"""

def mesh_query_next(query: MeshQuery, index: int) -> bool:
    """`mesh_query_next(query: MeshQuery, index: int32)`"""

@overload
def mesh_query_point(id: uint64, point: vec3, max_dist: float) -> MeshQueryPoint:
    """`mesh_query_point(id: uint64, point: vec3f, max_dist: float32)`"""

@overload
def mesh_query_point(id: uint64, point: vec3, max_dist: float, inside: float, face: int, bary_u: float, bary_v: float) -> bool:
    """`mesh_query_point(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32)`"""

@overload
def mesh_query_point_no_sign(id: uint64, point: vec3, max_dist: float) -> MeshQueryPoint:
    """`mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32)`"""

@overload
def mesh_query_point_no_sign(id: uint64, point: vec3, max_dist: float, face: int, bary_u: float, bary_v: float) -> bool:
    """`mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32, face: int32, bary_u: float32, bary_v: float32)`"""

@overload
def mesh_query_point_sign_normal(id: uint64, point: vec3, max_dist: float, epsilon: float = 0.001) -> MeshQueryPoint:
    """`mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, epsilon: float32 = 0.001)`"""

@overload
def mesh_query_point_sign_normal(id: uint64, point: vec3, max_dist: float, inside: float, face: int, bary_u: float, bary_v: float, epsilon: float = 0.001) -> bool:
    """`mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, epsilon: float32 = 0.001)`"""

@overload
def mesh_query_point_sign_parity(id: uint64, point: vec3, max_dist: float, n_sample: int = 1, perturbation_scale: float = 0.1) -> MeshQueryPoint:
    """`mesh_query_point_sign_parity(id: uint64, point: vec3f, max_dist: float32, n_sample: int32 = 1, perturbation_scale: float32 = 0.1)`"""

@overload
def mesh_query_point_sign_parity(id: uint64, point: vec3, max_dist: float, inside: float, face: int, bary_u: float, bary_v: float, n_sample: int = 1, perturbation_scale: float = 0.1) -> bool:
    """`mesh_query_point_sign_parity(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, n_sample: int32 = 1, perturbation_scale: float32 = 0.1)`"""

@overload
def mesh_query_point_sign_winding_number(id: uint64, point: vec3, max_dist: float, accuracy: float = 2, threshold: float = 0.5) -> MeshQueryPoint:
    """`mesh_query_point_sign_winding_number(id: uint64, point: vec3f, max_dist: float32, accuracy: float32 = 2, threshold: float32 = 0.5)`"""

@overload
def mesh_query_point_sign_winding_number(id: uint64, point: vec3, max_dist: float, inside: float, face: int, bary_u: float, bary_v: float, accuracy: float = 2, threshold: float = 0.5) -> bool:
    """`mesh_query_point_sign_winding_number(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, accuracy: float32 = 2, threshold: float32 = 0.5)`"""

@overload
def mesh_query_ray(id: uint64, start: vec3, dir: vec3, max_t: float, root: int = -1) -> MeshQueryRay:
    """`mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32, root: int32 = -1)`"""

@overload
def mesh_query_ray(id: uint64, start: vec3, dir: vec3, max_t: float, t: float, bary_u: float, bary_v: float, sign: float, normal: vec3, face: int, root: int = -1) -> bool:
    """`mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32, t: float32, bary_u: float32, bary_v: float32, sign: float32, normal: vec3f, face: int32, root: int32 = -1)`"""

def mesh_query_ray_anyhit(id: uint64, start: vec3, dir: vec3, max_t: float, root: int = -1) -> bool:
    """`mesh_query_ray_anyhit(id: uint64, start: vec3f, dir: vec3f, max_t: float32, root: int32 = -1)`"""

def mesh_query_ray_count_intersections(id: uint64, start: vec3, dir: vec3, root: int = -1) -> int:
    """`mesh_query_ray_count_intersections(id: uint64, start: vec3f, dir: vec3f, root: int32 = -1)`"""

def mesh_query_sphere(id: uint64, center: vec3, radius: float) -> MeshQuery:
    """`mesh_query_sphere(id: uint64, center: vec3f, radius: float32)`"""

@overload
def min(a: Vector[_S, Any]) -> _S:
    """`min(a: Vector[Scalar])`"""

@overload
def min(a: _T, b: _T) -> _T:
    """`min(a, b)` takes two values of one type."""

def mod(a: _T, b: _T) -> _T:
    """`mod(a, b)` takes two values of one type."""

@overload
def mul(a: Matrix[_S, _N, _M], b: Vector[_S, _M]) -> Vector[_S, _N]:
    """`mul(a: Matrix[Scalar], b: Vector[Scalar])`"""

@overload
def mul(a: Vector[_S, _N], b: Matrix[_S, _N, _M]) -> Vector[_S, _M]:
    """`mul(a: Vector[Scalar], b: Matrix[Scalar])`"""

@overload
def mul(a: Matrix[_S, _N, _M], b: Matrix[_S, _M, _K]) -> Matrix[_S, _N, _K]:
    """`mul(a: Matrix[Scalar], b: Matrix[Scalar])`"""

@overload
def mul(a: quat, b: quat) -> quat:
    """`mul(a: Quaternion[Float], b: Quaternion[Float])`"""

@overload
def mul(a: transform, b: transform) -> transform:
    """`mul(a: Transform[Float], b: Transform[Float])`"""

@overload
def mul(a: Any, b: Any) -> Any:
    """`mul(a, b)` takes two numbers of one type, or a vector or matrix and a number of its scalar type."""

def neg(x: _T) -> _T:
    """`neg(x)` takes a number, a vector or a matrix."""

@overload
def noise(state: uint32, x: float) -> float:
    """`noise(state: uint32, x: float32)`"""

@overload
def noise(state: uint32, xy: vec2) -> float:
    """`noise(state: uint32, xy: vec2f)`"""

@overload
def noise(state: uint32, xyz: vec3) -> float:
    """`noise(state: uint32, xyz: vec3f)`"""

@overload
def noise(state: uint32, xyzt: vec4) -> float:
    """`noise(state: uint32, xyzt: vec4f)`"""

def nonzero(x: _S) -> _S:
    """`nonzero(x: Scalar)`"""

def norm_huber(v: Vector[float, Any], delta: float = 1) -> float:
    """`norm_huber(v: Vector[Float], delta: Float = 1)`"""

def norm_l1(v: Vector[float, Any]) -> float:
    """`norm_l1(v: Vector[Float])`"""

def norm_l2(v: Vector[float, Any]) -> float:
    """`norm_l2(v: Vector[Float])`"""

def norm_pseudo_huber(v: Vector[float, Any], delta: float = 1) -> float:
    """`norm_pseudo_huber(v: Vector[Float], delta: Float = 1)`"""

@overload
def normalize(a: quat) -> quat:
    """`normalize(a: Quaternion[Float])`"""

@overload
def normalize(a: Vector[float, _N]) -> Vector[float, _N]:
    """`normalize(a: Vector[Float])`"""

def outer(a: Vector[_S, _N], b: Vector[_S, _M]) -> Matrix[_S, _N, _M]:
    """`outer(a: Vector[Scalar], b: Vector[Scalar])`"""

@overload
def pnoise(state: uint32, x: float, px: int) -> float:
    """`pnoise(state: uint32, x: float32, px: int32)`"""

@overload
def pnoise(state: uint32, xy: vec2, px: int, py: int) -> float:
    """`pnoise(state: uint32, xy: vec2f, px: int32, py: int32)`"""

@overload
def pnoise(state: uint32, xyz: vec3, px: int, py: int, pz: int) -> float:
    """`pnoise(state: uint32, xyz: vec3f, px: int32, py: int32, pz: int32)`"""

@overload
def pnoise(state: uint32, xyzt: vec4, px: int, py: int, pz: int, pt: int) -> float:
    """`pnoise(state: uint32, xyzt: vec4f, px: int32, py: int32, pz: int32, pt: int32)`"""

def poisson(state: uint32, lam: float) -> uint32:
    """`poisson(state: uint32, lam: float32)`"""

def pos(x: _T) -> _T:
    """`pos(x: Any)`"""

def pow(x: float, y: float) -> float:
    """`pow(x, y)` takes two floats of one type."""

def print(value: object, /) -> None:
    """`print(...)` takes one value or a string."""

def printf(format: str, /, *arguments: object) -> None:
    """`printf(...)` takes a format and its arguments."""

@overload
def qr3(A: mat33) -> tuple[mat33, mat33]:
    """`qr3(A: matrix((3, 3), Float))`"""

@overload
def qr3(A: mat33, Q: mat33, R: mat33) -> None:
    """`qr3(A: matrix((3, 3), Float), Q: matrix((3, 3), Float), R: matrix((3, 3), Float))`"""

def quat_between_vectors(a: vec3, b: vec3) -> quat:
    """`quat_between_vectors(a: vector(3, Float), b: vector(3, Float))`"""

def quat_from_axis_angle(axis: vec3, angle: float) -> quat:
    """`quat_from_axis_angle(axis: vector(3, Float), angle: Float)`"""

def quat_from_euler(e: vec3, i: int, j: int, k: int) -> quat:
    """`quat_from_euler(e: vector(3, Float), i: int32, j: int32, k: int32)`"""

@overload
def quat_from_matrix(mat: mat33) -> quat:
    """`quat_from_matrix(mat: matrix((3, 3), Float))`"""

@overload
def quat_from_matrix(mat: mat44) -> quat:
    """`quat_from_matrix(mat: matrix((4, 4), Float))`"""

def quat_from_rotation_vector(vec: vec3) -> quat:
    """`quat_from_rotation_vector(vec: vector(3, Float))`"""

def quat_identity(dtype: builtins.type[Any] = ...) -> Quaternion:
    """`quat_identity(dtype: Any = ...)`"""

def quat_inverse(quat: quat) -> quat:
    """`quat_inverse(quat: Quaternion[Float])`"""

def quat_rotate(quat: quat, vec: vec3) -> vec3:
    """`quat_rotate(quat: Quaternion[Float], vec: vector(3, Float))`"""

def quat_rotate_inv(quat: quat, vec: vec3) -> vec3:
    """`quat_rotate_inv(quat: Quaternion[Float], vec: vector(3, Float))`"""

def quat_rpy(roll: float, pitch: float, yaw: float) -> quat:
    """`quat_rpy(roll: Float, pitch: Float, yaw: Float)`"""

def quat_slerp(a: quat, b: quat, t: float) -> quat:
    """`quat_slerp(a: Quaternion[Float], b: Quaternion[Float], t: Float)`"""

@overload
def quat_to_axis_angle(quat: quat) -> tuple[vec3, float]:
    """`quat_to_axis_angle(quat: Quaternion[Float])`"""

@overload
def quat_to_axis_angle(quat: quat, axis: vec3, angle: float) -> None:
    """`quat_to_axis_angle(quat: Quaternion[Float], axis: vector(3, Float), angle: Float)`"""

def quat_to_euler(q: quat, i: int, j: int, k: int) -> vec3:
    """`quat_to_euler(q: Quaternion[Float], i: int32, j: int32, k: int32)`"""

def quat_to_matrix(quat: quat) -> mat33:
    """`quat_to_matrix(quat: Quaternion[Float])`"""

def quat_to_rotation_vector(quat: quat) -> vec3:
    """`quat_to_rotation_vector(quat: Quaternion[Float])`"""

def quat_to_rpy(q: quat) -> vec3:
    """`quat_to_rpy(q: Quaternion[Float])`"""

def quat_twist(axis: vec3, q: quat) -> quat:
    """`quat_twist(axis: vector(3, Float), q: Quaternion[Float])`"""

def quat_twist_angle(axis: vec3, q: quat) -> float:
    """`quat_twist_angle(axis: vector(3, Float), q: Quaternion[Float])`"""

def quat_twist_angle_signed(axis: vec3, q: quat) -> float:
    """`quat_twist_angle_signed(axis: vector(3, Float), q: Quaternion[Float])`"""

def quaternion(*components: Any, **keywords: Any) -> Quaternion:
    """`quaternion(...)` takes components."""

def radians(x: float) -> float:
    """`radians(x: Float)`"""

@overload
def rand_init(seed: int) -> uint32:
    """`rand_init(seed: int32)`"""

@overload
def rand_init(seed: int, offset: int) -> uint32:
    """`rand_init(seed: int32, offset: int32)`"""

@overload
def randf(state: uint32) -> float:
    """`randf(state: uint32)`"""

@overload
def randf(state: uint32, low: float, high: float) -> float:
    """`randf(state: uint32, low: float32, high: float32)`"""

@overload
def randi(state: uint32) -> int:
    """`randi(state: uint32)`"""

@overload
def randi(state: uint32, low: int, high: int) -> int:
    """`randi(state: uint32, low: int32, high: int32)`"""

def randn(state: uint32) -> float:
    """`randn(state: uint32)`"""

@overload
def randu(state: uint32) -> uint32:
    """`randu(state: uint32)`"""

@overload
def randu(state: uint32, low: uint32, high: uint32) -> uint32:
    """`randu(state: uint32, low: uint32, high: uint32)`"""

def range(start: int, end: int = ..., step: int = ...) -> builtins.range:
    """`range(start, end, step)` takes one to three integers."""

def reversed(range: builtins.range) -> builtins.range:
    """`reversed(range)` takes a range."""

def rint(x: float) -> float:
    """`rint(x)` takes a float."""

def round(x: float) -> float:
    """`round(x: Float)`"""

def rshift(a: _T, b: _T) -> _T:
    """`rshift(a, b)` takes integers of one type."""

def sample_cdf(state: uint32, cdf: array) -> int:
    """`sample_cdf(state: uint32, cdf: array[float32])`"""

def sample_triangle(state: uint32) -> vec2:
    """`sample_triangle(state: uint32)`"""

def sample_unit_cube(state: uint32) -> vec3:
    """`sample_unit_cube(state: uint32)`"""

def sample_unit_disk(state: uint32) -> vec2:
    """`sample_unit_disk(state: uint32)`"""

def sample_unit_hemisphere(state: uint32) -> vec3:
    """`sample_unit_hemisphere(state: uint32)`"""

def sample_unit_hemisphere_surface(state: uint32) -> vec3:
    """`sample_unit_hemisphere_surface(state: uint32)`"""

def sample_unit_ring(state: uint32) -> vec2:
    """`sample_unit_ring(state: uint32)`"""

def sample_unit_sphere(state: uint32) -> vec3:
    """`sample_unit_sphere(state: uint32)`"""

def sample_unit_sphere_surface(state: uint32) -> vec3:
    """`sample_unit_sphere_surface(state: uint32)`"""

def sample_unit_square(state: uint32) -> vec2:
    """`sample_unit_square(state: uint32)`"""

def select(cond: Any, value_if_false: _T, value_if_true: _T) -> _T:
    """`select(cond: Any, value_if_false: Any, value_if_true: Any)`"""

@overload
def sign(x: _S) -> _S:
    """`sign(x: Scalar)`"""

@overload
def sign(x: Vector[_S, _N]) -> Vector[_S, _N]:
    """`sign(x: Vector[Scalar])`"""

def sin(x: float) -> float:
    """`sin(x)` takes a float."""

def sinh(x: float) -> float:
    """`sinh(x)` takes a float."""

def skew(vec: Vector[_S, Literal[3]]) -> Matrix[_S, Literal[3], Literal[3]]:
    """`skew(vec: vector(3, Scalar))`"""

def slice(start: int | None, stop: int | None = ..., step: int | None = ...) -> builtins.slice:
    """`slice(start, stop, step)` takes one to three integers."""

def smooth_normalize(v: Vector[float, _N], delta: float = 1) -> Vector[float, _N]:
    """`smooth_normalize(v: Vector[Float], delta: Float = 1)`"""

def smoothstep(a: float, b: float, x: float) -> float:
    """`smoothstep(a: Float, b: Float, x: Float)`"""

def spatial_adjoint(r: mat33, s: mat33) -> spatial_matrix:
    """`spatial_adjoint(r: matrix((3, 3), Float), s: matrix((3, 3), Float))`"""

def spatial_bottom(svec: spatial_vector) -> vec3:
    """`spatial_bottom(svec: vector(6, Float))`"""

def spatial_cross(a: spatial_vector, b: spatial_vector) -> spatial_vector:
    """`spatial_cross(a: vector(6, Float), b: vector(6, Float))`"""

def spatial_cross_dual(a: spatial_vector, b: spatial_vector) -> spatial_vector:
    """`spatial_cross_dual(a: vector(6, Float), b: vector(6, Float))`"""

def spatial_dot(a: spatial_vector, b: spatial_vector) -> float:
    """`spatial_dot(a: vector(6, Float), b: vector(6, Float))`"""

def spatial_top(svec: spatial_vector) -> vec3:
    """`spatial_top(svec: vector(6, Float))`"""

def sqrt(x: float) -> float:
    """`sqrt(x)` takes a float."""

def step(x: _S) -> _S:
    """`step(x: Scalar)`"""

def sub(a: _T, b: _T) -> _T:
    """`sub(a, b)` takes two values of one type."""

@overload
def svd2(A: mat22) -> tuple[mat22, vec2, mat22]:
    """`svd2(A: matrix((2, 2), Float))`"""

@overload
def svd2(A: mat22, U: mat22, sigma: vec2, V: mat22) -> None:
    """`svd2(A: matrix((2, 2), Float), U: matrix((2, 2), Float), sigma: vector(2, Float), V: matrix((2, 2), Float))`"""

@overload
def svd3(A: mat33) -> tuple[mat33, vec3, mat33]:
    """`svd3(A: matrix((3, 3), Float))`"""

@overload
def svd3(A: mat33, U: mat33, sigma: vec3, V: mat33) -> None:
    """`svd3(A: matrix((3, 3), Float), U: matrix((3, 3), Float), sigma: vector(3, Float), V: matrix((3, 3), Float))`"""

def tan(x: float) -> float:
    """`tan(x)` takes a float."""

def tanh(x: float) -> float:
    """`tanh(x)` takes a float."""

@overload
def texture_sample(tex: Texture1D, u: float, dtype: builtins.type[_T], lod: float = -1) -> _T:
    """`texture_sample(tex: Texture1D, u: float32, dtype: Any, lod: float32 = -1)`"""

@overload
def texture_sample(tex: Texture2D, uv: vec2, dtype: builtins.type[_T], lod: float = -1) -> _T:
    """`texture_sample(tex: Texture2D, uv: vec2f, dtype: Any, lod: float32 = -1)`"""

@overload
def texture_sample(tex: Texture2D, u: float, v: float, dtype: builtins.type[_T], lod: float = -1) -> _T:
    """`texture_sample(tex: Texture2D, u: float32, v: float32, dtype: Any, lod: float32 = -1)`"""

@overload
def texture_sample(tex: Texture3D, uvw: vec3, dtype: builtins.type[_T], lod: float = -1) -> _T:
    """`texture_sample(tex: Texture3D, uvw: vec3f, dtype: Any, lod: float32 = -1)`"""

@overload
def texture_sample(tex: Texture3D, u: float, v: float, w: float, dtype: builtins.type[_T], lod: float = -1) -> _T:
    """`texture_sample(tex: Texture3D, u: float32, v: float32, w: float32, dtype: Any, lod: float32 = -1)`"""

def tid() -> Any:
    """`tid(...)` takes no arguments."""

def tile_arange(*args: Any, **keywords: Any) -> Any:
    """`tile_arange(...)` takes one to three constant numbers, and the dtype of a number."""

def tile_argmax(a: Any) -> Any:
    """`tile_argmax(a)` takes a tile."""

def tile_argmin(a: Any) -> Any:
    """`tile_argmin(a)` takes a tile."""

def tile_assign(dst: Any, src: Any, offset: Any = ...) -> Any:
    """`tile_assign(dst, src, offset=...)` takes two tiles."""

def tile_astype(t: Any, dtype: Any) -> Any:
    """`tile_astype(t, dtype)` takes a tile and a type."""

def tile_atomic_add(a: Any, t: Any, offset: Any = ..., bounds_check: Any = ...) -> Any:
    """`tile_atomic_add(a, t, offset=..., bounds_check=...)` takes an array and a tile."""

def tile_atomic_add_indexed(a: Any, indices: Any, t: Any, offset: Any = ..., axis: Any = ...) -> Any:
    """`tile_atomic_add_indexed(a, indices, t, offset=..., axis=...)` takes an array, a tile of indices and a tile."""

def tile_axpy(alpha: Any, src: Any, dest: Any) -> Any:
    """`tile_axpy(alpha, src, dest)` takes a number and two tiles."""

def tile_broadcast(a: Any, shape: Any) -> Any:
    """`tile_broadcast(a, shape)` takes a tile and a constant shape."""

def tile_bvh_query_aabb(id: Any, low: Any, high: Any) -> Any:
    """`tile_bvh_query_aabb(id: uint64, low: vec3f, high: vec3f)`"""

def tile_bvh_query_next(query: Any) -> Any:
    """`tile_bvh_query_next(query: BvhQueryTiled)`"""

def tile_bvh_query_ray(id: Any, start: Any, dir: Any) -> Any:
    """`tile_bvh_query_ray(id: uint64, start: vec3f, dir: vec3f)`"""

def tile_cholesky(A: Any, fill_mode: Any = ...) -> Any:
    """`tile_cholesky(A: Tile, fill_mode: Any = ...)`"""

def tile_cholesky_inplace(A: Any, fill_mode: Any = ..., zero_opposite: Any = ...) -> Any:
    """`tile_cholesky_inplace(A: Tile, fill_mode: Any = ..., zero_opposite: bool = True)`"""

def tile_cholesky_solve(L: Any, y: Any, fill_mode: Any = ...) -> Any:
    """`tile_cholesky_solve(L: Tile, y: Tile, fill_mode: Any = ...)`"""

def tile_cholesky_solve_inplace(L: Any, y: Any, fill_mode: Any = ...) -> Any:
    """`tile_cholesky_solve_inplace(L: Tile, y: Tile, fill_mode: Any = ...)`"""

def tile_diag_add(a: Any, d: Any) -> Any:
    """`tile_diag_add(a: Tile, d: Tile)`"""

def tile_dot(a: Any, b: Any) -> Any:
    """`tile_dot(a, b)` takes two tiles of one numeric type."""

def tile_empty(shape: Any, dtype: Any = ..., storage: Any = ...) -> Any:
    """`tile_empty(shape, dtype=..., storage=...)` takes a constant shape."""

def tile_extract(*args: Any, **keywords: Any) -> Any:
    """`tile_extract(...)` takes a tile and an index for each of its axes."""

def tile_fft(inout: Any) -> Any:
    """`tile_fft(inout: Tile)`"""

def tile_from_thread(shape: Any, value: Any, thread_idx: Any, storage: Any = ...) -> Any:
    """`tile_from_thread(shape, value, thread_idx, storage=...)` takes a constant shape, a value and a lane."""

def tile_full(shape: Any, value: Any, dtype: Any = ..., storage: Any = ...) -> Any:
    """`tile_full(shape, value, dtype=..., storage=...)` takes a constant shape and a value."""

def tile_ifft(inout: Any) -> Any:
    """`tile_ifft(inout: Tile)`"""

def tile_ldlt(A: Any, fill_mode: Any = ...) -> Any:
    """`tile_ldlt(A: Tile, fill_mode: Any = ...)`"""

def tile_load(a: Any, shape: Any, offset: Any = ..., storage: Any = ..., bounds_check: Any = ..., aligned: Any = ...) -> Any:
    """`tile_load(a, shape, offset=..., storage=..., bounds_check=..., aligned=...)` takes an array and a constant shape."""

def tile_load_indexed(a: Any, indices: Any, shape: Any, offset: Any = ..., axis: Any = ..., storage: Any = ...) -> Any:
    """`tile_load_indexed(a, indices, shape, offset=..., axis=..., storage=...)` takes an array, a tile of indices and a constant shape."""

def tile_lower_solve(L: Any, y: Any) -> Any:
    """`tile_lower_solve(L: Tile, y: Tile)`"""

def tile_lower_solve_inplace(L: Any, y: Any) -> Any:
    """`tile_lower_solve_inplace(L: Tile, y: Tile)`"""

def tile_lu(A: Any) -> Any:
    """`tile_lu(A: Tile)`"""

def tile_map(*args: Any, **keywords: Any) -> Any:
    """`tile_map(...)` takes a function, and tiles or values for its arguments."""

def tile_matmul(*args: Any, **keywords: Any) -> Any:
    """`tile_matmul(...)` takes two tiles, and perhaps one for the result."""

def tile_max(a: Any) -> Any:
    """`tile_max(a)` takes a tile."""

def tile_mesh_query_aabb(id: Any, low: Any, high: Any) -> Any:
    """`tile_mesh_query_aabb(id: uint64, low: vec3f, high: vec3f)`"""

def tile_mesh_query_aabb_next(query: Any) -> Any:
    """`tile_mesh_query_aabb_next(query: MeshQueryAABBTiled)`"""

def tile_min(a: Any) -> Any:
    """`tile_min(a)` takes a tile."""

def tile_ones(shape: Any, dtype: Any = ..., storage: Any = ...) -> Any:
    """`tile_ones(shape, dtype=..., storage=...)` takes a constant shape."""

def tile_query_valid(query: Any) -> Any:
    """`tile_query_valid(query: BvhQueryTiled)`

    `tile_query_valid(query: MeshQueryAABBTiled)`"""

def tile_randf(*args: Any, **keywords: Any) -> Any:
    """`tile_randf(...)` takes a constant shape, a uint32 state, and perhaps the least value and the end."""

def tile_randi(*args: Any, **keywords: Any) -> Any:
    """`tile_randi(...)` takes a constant shape, a uint32 state, and perhaps the least value and the end."""

def tile_reduce(op: Any, a: Any, axis: Any = ...) -> Any:
    """`tile_reduce(op, a, axis=...)` takes a function and a tile."""

def tile_reshape(t: Any, shape: Any) -> Any:
    """`tile_reshape(t, shape)` takes a tile and a constant shape."""

def tile_scan_exclusive(a: Any) -> Any:
    """`tile_scan_exclusive(a: Tile)`"""

def tile_scan_inclusive(a: Any) -> Any:
    """`tile_scan_inclusive(a: Tile)`"""

def tile_scan_max_inclusive(a: Any) -> Any:
    """`tile_scan_max_inclusive(a: Tile)`"""

def tile_scan_min_inclusive(a: Any) -> Any:
    """`tile_scan_min_inclusive(a: Tile)`"""

def tile_scatter_add(*args: Any, **keywords: Any) -> Any:
    """`tile_scatter_add(...)` takes a tile, an index for each of its axes, a value and whether there is one."""

def tile_scatter_masked(*args: Any, **keywords: Any) -> Any:
    """`tile_scatter_masked(...)` takes a tile, an index for each of its axes, a value and whether there is one."""

def tile_slice_indexed(t: Any, indices: Any) -> Any:
    """`tile_slice_indexed(t, indices)` takes a tile and a tile of indices."""

def tile_sort(keys: Any, values: Any) -> Any:
    """`tile_sort(keys: Tile, values: Tile)`"""

def tile_squeeze(t: Any, axis: Any = ...) -> Any:
    """`tile_squeeze(t, axis=...)` takes a tile."""

def tile_stack_clear(s: Any) -> Any:
    """`tile_stack_clear(s: TileStack)`"""

def tile_stack_count(s: Any) -> Any:
    """`tile_stack_count(s: TileStack)`"""

def tile_stack_pop(s: Any) -> Any:
    """`tile_stack_pop(s: TileStack)`"""

def tile_stack_push(s: Any, value: Any, has_value: Any) -> Any:
    """`tile_stack_push(s: TileStack, value: Any, has_value: bool)`"""

def tile_store(a: Any, t: Any, offset: Any = ..., bounds_check: Any = ..., aligned: Any = ...) -> Any:
    """`tile_store(a, t, offset=..., bounds_check=..., aligned=...)` takes an array and a tile."""

def tile_store_indexed(a: Any, indices: Any, t: Any, offset: Any = ..., axis: Any = ...) -> Any:
    """`tile_store_indexed(a, indices, t, offset=..., axis=...)` takes an array, a tile of indices and a tile."""

def tile_sum(a: Any, axis: Any = ...) -> Any:
    """`tile_sum(a, axis=...)` takes a tile."""

def tile_transpose(a: Any) -> Any:
    """`tile_transpose(a)` takes a tile."""

def tile_upper_solve(U: Any, z: Any) -> Any:
    """`tile_upper_solve(U: Tile, z: Tile)`"""

def tile_upper_solve_inplace(U: Any, z: Any) -> Any:
    """`tile_upper_solve_inplace(U: Tile, z: Tile)`"""

def tile_view(t: Any, offset: Any, shape: Any = ...) -> Any:
    """`tile_view(t, offset, shape=...)` takes a tile and an offset."""

def tile_zeros(shape: Any, dtype: Any = ..., storage: Any = ...) -> Any:
    """`tile_zeros(shape, dtype=..., storage=...)` takes a constant shape."""

def trace(a: Matrix[_S, _N, _N]) -> _S:
    """`trace(a: Matrix[Scalar])`"""

def transform_compose(position: vec3, rotation: quat, scale: vec3) -> mat44:
    """`transform_compose(position: vector(3, Float), rotation: Quaternion[Float], scale: vector(3, Float))`"""

def transform_decompose(m: mat44) -> tuple[vec3, quat, vec3]:
    """`transform_decompose(m: matrix((4, 4), Float))`"""

def transform_from_matrix(mat: mat44) -> transform:
    """`transform_from_matrix(mat: matrix((4, 4), Float))`"""

def transform_get_rotation(xform: transform) -> quat:
    """`transform_get_rotation(xform: Transform[Float])`"""

def transform_get_translation(xform: transform) -> vec3:
    """`transform_get_translation(xform: Transform[Float])`"""

def transform_identity(dtype: builtins.type[Any] = ...) -> Transform:
    """`transform_identity(dtype: Any = ...)`"""

def transform_inverse(xform: transform) -> transform:
    """`transform_inverse(xform: Transform[Float])`"""

def transform_multiply(a: transform, b: transform) -> transform:
    """`transform_multiply(a: Transform[Float], b: Transform[Float])`"""

@overload
def transform_point(xform: transform, point: vec3) -> vec3:
    """`transform_point(xform: Transform[Float], point: vector(3, Float))`"""

@overload
def transform_point(mat: mat44, point: vec3) -> vec3:
    """`transform_point(mat: matrix((4, 4), Float), point: vector(3, Float))`"""

@overload
def transform_point(xform: mat44, point: vec3) -> vec3:
    """`transform_point(xform: matrix((4, 4), Float), point: vector(3, Float))`"""

def transform_set_rotation(xform: transform, q: quat) -> None:
    """`transform_set_rotation(xform: Transform[Float], q: Quaternion[Float])`"""

def transform_set_translation(xform: transform, p: vec3) -> None:
    """`transform_set_translation(xform: Transform[Float], p: vector(3, Float))`"""

def transform_to_matrix(xform: transform) -> mat44:
    """`transform_to_matrix(xform: Transform[Float])`"""

def transform_twist(t: transform, x: spatial_vector) -> spatial_vector:
    """`transform_twist(t: Transform[Float], x: vector(6, Float))`"""

@overload
def transform_vector(xform: transform, vec: vec3) -> vec3:
    """`transform_vector(xform: Transform[Float], vec: vector(3, Float))`"""

@overload
def transform_vector(mat: mat44, vec: vec3) -> vec3:
    """`transform_vector(mat: matrix((4, 4), Float), vec: vector(3, Float))`"""

@overload
def transform_vector(xform: mat44, vec: vec3) -> vec3:
    """`transform_vector(xform: matrix((4, 4), Float), vec: vector(3, Float))`"""

def transform_wrench(t: transform, x: spatial_vector) -> spatial_vector:
    """`transform_wrench(t: Transform[Float], x: vector(6, Float))`"""

def transformation(*components: Any, **keywords: Any) -> Transform:
    """`transformation(...)` takes components."""

def transpose(a: Matrix[_S, _N, _M]) -> Matrix[_S, _M, _N]:
    """`transpose(a: Matrix[Scalar])`"""

def trunc(x: float) -> float:
    """`trunc(x)` takes a float."""

def type(a: Any) -> Any:
    """`type(a)` takes one value."""

def unot(a: Any) -> bool:
    """`unot(a)` takes one value."""

def untile(a: Any) -> Any:
    """`untile(a)` takes a tile."""

def value(x: float) -> float:
    """`value(x: Float)`"""

def vector(*components: Any, **keywords: Any) -> Vector[Any, Any]:
    """`vector(...)` takes components."""

def velocity_at_point(qd: spatial_vector, r: vec3) -> vec3:
    """`velocity_at_point(qd: vector(6, Float), r: vector(3, Float))`"""

def volume_index_to_world(id: uint64, uvw: vec3) -> vec3:
    """`volume_index_to_world(id: uint64, uvw: vector(3, Float))`"""

def volume_index_to_world_dir(id: uint64, uvw: vec3) -> vec3:
    """`volume_index_to_world_dir(id: uint64, uvw: vector(3, Float))`"""

def volume_lookup(id: uint64, i: int, j: int, k: int, dtype: builtins.type[_T]) -> _T:
    """`volume_lookup(id: uint64, i: int32, j: int32, k: int32, dtype: Any)`"""

def volume_lookup_f(id: uint64, i: int, j: int, k: int) -> float:
    """`volume_lookup_f(id: uint64, i: int32, j: int32, k: int32)`"""

def volume_lookup_i(id: uint64, i: int, j: int, k: int) -> int:
    """`volume_lookup_i(id: uint64, i: int32, j: int32, k: int32)`"""

def volume_lookup_index(id: uint64, i: int, j: int, k: int) -> int:
    """`volume_lookup_index(id: uint64, i: int32, j: int32, k: int32)`"""

def volume_lookup_v(id: uint64, i: int, j: int, k: int) -> vec3:
    """`volume_lookup_v(id: uint64, i: int32, j: int32, k: int32)`"""

def volume_sample(id: uint64, uvw: vec3, sampling_mode: int, dtype: builtins.type[_T]) -> _T:
    """`volume_sample(id: uint64, uvw: vec3f, sampling_mode: int32, dtype: Any)`"""

def volume_sample_f(id: uint64, uvw: vec3, sampling_mode: int) -> float:
    """`volume_sample_f(id: uint64, uvw: vec3f, sampling_mode: int32)`"""

def volume_sample_grad(id: uint64, uvw: vec3, sampling_mode: int, grad: Any, dtype: builtins.type[_T]) -> _T:
    """`volume_sample_grad(id: uint64, uvw: vec3f, sampling_mode: int32, grad: Any, dtype: Any)`"""

def volume_sample_grad_f(id: uint64, uvw: vec3, sampling_mode: int, grad: vec3) -> float:
    """`volume_sample_grad_f(id: uint64, uvw: vec3f, sampling_mode: int32, grad: vec3f)`"""

def volume_sample_grad_index(id: uint64, uvw: vec3, sampling_mode: int, voxel_data: array, background: _T, grad: Any) -> _T:
    """`volume_sample_grad_index(id: uint64, uvw: vec3f, sampling_mode: int32, voxel_data: array[Any], background: Any, grad: Any)`"""

def volume_sample_i(id: uint64, uvw: vec3) -> int:
    """`volume_sample_i(id: uint64, uvw: vec3f)`"""

def volume_sample_index(id: uint64, uvw: vec3, sampling_mode: int, voxel_data: array, background: _T) -> _T:
    """`volume_sample_index(id: uint64, uvw: vec3f, sampling_mode: int32, voxel_data: array[Any], background: Any)`"""

def volume_sample_v(id: uint64, uvw: vec3, sampling_mode: int) -> vec3:
    """`volume_sample_v(id: uint64, uvw: vec3f, sampling_mode: int32)`"""

def volume_store(id: uint64, i: int, j: int, k: int, value: Any) -> None:
    """`volume_store(id: uint64, i: int32, j: int32, k: int32, value: Any)`"""

def volume_store_f(id: uint64, i: int, j: int, k: int, value: float) -> None:
    """`volume_store_f(id: uint64, i: int32, j: int32, k: int32, value: float32)`"""

def volume_store_i(id: uint64, i: int, j: int, k: int, value: int) -> None:
    """`volume_store_i(id: uint64, i: int32, j: int32, k: int32, value: int32)`"""

def volume_store_v(id: uint64, i: int, j: int, k: int, value: vec3) -> None:
    """`volume_store_v(id: uint64, i: int32, j: int32, k: int32, value: vec3f)`"""

def volume_voxel_count(id: uint64) -> int:
    """`volume_voxel_count(id: uint64)`"""

def volume_world_to_index(id: uint64, xyz: vec3) -> vec3:
    """`volume_world_to_index(id: uint64, xyz: vector(3, Float))`"""

def volume_world_to_index_dir(id: uint64, xyz: vec3) -> vec3:
    """`volume_world_to_index_dir(id: uint64, xyz: vector(3, Float))`"""

def where(cond: Any, value_if_true: _T, value_if_false: _T) -> _T:
    """`where(cond, value_if_true, value_if_false)` takes a condition and two values of one type."""
