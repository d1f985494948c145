# Made by `make builtins` from the compiler's tables.
# mypy: disable-error-code="overload-cannot-match"

from typing import Any, overload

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
bool: Any
int8: Any
uint8: Any
int16: Any
uint16: Any
int32: Any
uint32: Any
int64: Any
uint64: Any
float16: Any
bfloat16: Any
float32: Any
float64: Any
Int: Any
Float: Any
Scalar: Any
vec2: Any
vec2b: Any
vec2ub: Any
vec2s: Any
vec2us: Any
vec2i: Any
vec2ui: Any
vec2l: Any
vec2ul: Any
vec2h: Any
vec2f: Any
vec2d: Any
vec3: Any
vec3b: Any
vec3ub: Any
vec3s: Any
vec3us: Any
vec3i: Any
vec3ui: Any
vec3l: Any
vec3ul: Any
vec3h: Any
vec3f: Any
vec3d: Any
vec4: Any
vec4b: Any
vec4ub: Any
vec4s: Any
vec4us: Any
vec4i: Any
vec4ui: Any
vec4l: Any
vec4ul: Any
vec4h: Any
vec4f: Any
vec4d: Any
mat22: Any
mat22h: Any
mat22f: Any
mat22d: Any
mat33: Any
mat33h: Any
mat33f: Any
mat33d: Any
mat44: Any
mat44h: Any
mat44f: Any
mat44d: Any
quat: Any
quath: Any
quatf: Any
quatd: Any
transform: Any
transformh: Any
transformf: Any
transformd: Any
spatial_vector: Any
spatial_vectorh: Any
spatial_vectorf: Any
spatial_vectord: Any
spatial_matrix: Any
spatial_matrixh: Any
spatial_matrixf: Any
spatial_matrixd: Any
BvhQuery: Any
HashGridQuery: Any
HashGridQueryH: Any
HashGridQueryD: Any
MeshQuery: Any
MeshQueryAABB: Any
MeshQueryPoint: Any
MeshQueryRay: Any

def abs(x: Any) -> Any:
    """abs(x): a float
    abs(x: Int)
    abs(x: Vector[Int])"""

def acos(x: Any) -> Any:
    """acos(x: Float)"""

def add(a: Any, b: Any) -> Any:
    """add(a, b): two values of one type"""

def address_of(*args: Any, **keywords: Any) -> Any:
    """address_of(...): a variable, an array element or a part of one"""

adjoint: Any

def argmax(a: Any) -> Any:
    """argmax(a: Vector[Scalar])"""

def argmin(a: Any) -> Any:
    """argmin(a: Vector[Scalar])"""

def asin(x: Any) -> Any:
    """asin(x: Float)"""

def atan(x: Any) -> Any:
    """atan(x): a float"""

def atan2(y: Any, x: Any) -> Any:
    """atan2(y, x): two floats of one type"""

def atomic_add(*args: Any, **keywords: Any) -> Any:
    """atomic_add(...): an array"""

def atomic_and(*args: Any, **keywords: Any) -> Any:
    """atomic_and(...): an array"""

def atomic_cas(*args: Any, **keywords: Any) -> Any:
    """atomic_cas(...): an array"""

def atomic_exch(*args: Any, **keywords: Any) -> Any:
    """atomic_exch(...): an array"""

def atomic_max(*args: Any, **keywords: Any) -> Any:
    """atomic_max(...): an array"""

def atomic_min(*args: Any, **keywords: Any) -> Any:
    """atomic_min(...): an array"""

def atomic_or(*args: Any, **keywords: Any) -> Any:
    """atomic_or(...): an array"""

def atomic_sub(*args: Any, **keywords: Any) -> Any:
    """atomic_sub(...): an array"""

def atomic_xor(*args: Any, **keywords: Any) -> Any:
    """atomic_xor(...): an array"""

def bit_and(a: Any, b: Any) -> Any:
    """bit_and(a, b): integers of one type"""

def bit_or(a: Any, b: Any) -> Any:
    """bit_or(a, b): integers of one type"""

def bit_xor(a: Any, b: Any) -> Any:
    """bit_xor(a, b): integers of one type"""

def block_dim() -> Any:
    """block_dim(...): no arguments"""

def breakpoint() -> Any:
    """breakpoint()"""

def bvh_get_group_root(id: Any, group: Any) -> Any:
    """bvh_get_group_root(id: uint64, group: int32)"""

def bvh_query_aabb(id: Any, low: Any, high: Any, root: Any = ...) -> Any:
    """bvh_query_aabb(id: uint64, low: vec3f, high: vec3f, root: int32 = -1)"""

def bvh_query_capsule(id: Any, start: Any, dir: Any, radius: Any, root: Any = ...) -> Any:
    """bvh_query_capsule(id: uint64, start: vec3f, dir: vec3f, radius: float32, root: int32 = -1)"""

def bvh_query_next(query: Any, index: Any, max_dist: Any = ...) -> Any:
    """bvh_query_next(query: BvhQuery, index: int32, max_dist: float32 = inf)"""

def bvh_query_ray(id: Any, start: Any, dir: Any, root: Any = ...) -> Any:
    """bvh_query_ray(id: uint64, start: vec3f, dir: vec3f, root: int32 = -1)"""

def bvh_query_sphere(id: Any, center: Any, radius: Any, root: Any = ...) -> Any:
    """bvh_query_sphere(id: uint64, center: vec3f, radius: float32, root: int32 = -1)"""

def cast(*args: Any, **keywords: Any) -> Any:
    """cast(...): a value and a type of its size"""

def cbrt(x: Any) -> Any:
    """cbrt(x): a float"""

def ceil(x: Any) -> Any:
    """ceil(x): a float"""

def clamp(x: Any, low: Any, high: Any) -> Any:
    """clamp(x: Scalar, low: Scalar, high: Scalar)"""

def closest_point_edge_edge(p1: Any, q1: Any, p2: Any, q2: Any, epsilon: Any) -> Any:
    """closest_point_edge_edge(p1: vector(3, Float), q1: vector(3, Float), p2: vector(3, Float), q2: vector(3, Float), epsilon: Float)"""

def copysign(x: Any, y: Any) -> Any:
    """copysign(x, y): two floats of one type"""

def cos(x: Any) -> Any:
    """cos(x): a float"""

def cosh(x: Any) -> Any:
    """cosh(x): a float"""

def cross(a: Any, b: Any) -> Any:
    """cross(a: vector(3, Scalar), b: vector(3, Scalar))"""

@overload
def curlnoise(state: Any, xy: Any, octaves: Any = ..., lacunarity: Any = ..., gain: Any = ...) -> Any:
    """curlnoise(state: uint32, xy: vec2f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)"""

@overload
def curlnoise(state: Any, xyz: Any, octaves: Any = ..., lacunarity: Any = ..., gain: Any = ...) -> Any:
    """curlnoise(state: uint32, xyz: vec3f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)"""

@overload
def curlnoise(state: Any, xyzt: Any, octaves: Any = ..., lacunarity: Any = ..., gain: Any = ...) -> Any:
    """curlnoise(state: uint32, xyzt: vec4f, octaves: uint32 = 1, lacunarity: float32 = 2, gain: float32 = 0.5)"""

def cw_div(a: Any, b: Any) -> Any:
    """cw_div(a, b): two values of one type"""

def cw_mul(a: Any, b: Any) -> Any:
    """cw_mul(a, b): two values of one type"""

def ddot(a: Any, b: Any) -> Any:
    """ddot(a: Matrix[Scalar], b: Matrix[Scalar])"""

def degrees(x: Any) -> Any:
    """degrees(x: Float)"""

def dense_chol(n: Any, A: Any, regularization: Any, L: Any) -> Any:
    """dense_chol(n: int32, A: array[float32], regularization: float32, L: array[float32])"""

def dense_gemm(m: Any, n: Any, p: Any, t1: Any, t2: Any, A: Any, B: Any, C: Any) -> Any:
    """dense_gemm(m: int32, n: int32, p: int32, t1: int32, t2: int32, A: array[float32], B: array[float32], C: array[float32])"""

def dense_solve(n: Any, A: Any, L: Any, b: Any, x: Any) -> Any:
    """dense_solve(n: int32, A: array[float32], L: array[float32], b: array[float32], x: array[float32])"""

def dense_subs(n: Any, L: Any, b: Any, x: Any) -> Any:
    """dense_subs(n: int32, L: array[float32], b: array[float32], x: array[float32])"""

def determinant(a: Any) -> Any:
    """determinant(a: Matrix[Scalar])"""

def diag(vec: Any) -> Any:
    """diag(vec: Vector[Scalar])"""

def div(a: Any, b: Any) -> Any:
    """div(a, b): two numbers of one type, or a vector or matrix and a number of its scalar type"""

def div_approx(a: Any, b: Any) -> Any:
    """div_approx(a: Any, b: Any)"""

def dot(a: Any, b: Any) -> Any:
    """dot(a: Quaternion[Float], b: Quaternion[Float])
    dot(a: Vector[Scalar], b: Vector[Scalar])"""

@overload
def eig3(A: Any) -> Any:
    """eig3(A: matrix((3, 3), Float))"""

@overload
def eig3(A: Any, Q: Any, d: Any) -> Any:
    """eig3(A: matrix((3, 3), Float), Q: matrix((3, 3), Float), d: vector(3, Float))"""

def erf(x: Any) -> Any:
    """erf(x): a float"""

def erfc(x: Any) -> Any:
    """erfc(x): a float"""

def erfcinv(x: Any) -> Any:
    """erfcinv(x: Float)"""

def erfinv(x: Any) -> Any:
    """erfinv(x: Float)"""

def exp(x: Any) -> Any:
    """exp(x): a float"""

def expect_eq(a: Any, b: Any) -> Any:
    """expect_eq(a: Any, b: Any)"""

def expect_near(a: Any, b: Any, tolerance: Any = ...) -> Any:
    """expect_near(a: Any, b: Any, tolerance: Float = 1e-06)"""

def expect_neq(a: Any, b: Any) -> Any:
    """expect_neq(a: Any, b: Any)"""

def floor(x: Any) -> Any:
    """floor(x): a float"""

def floordiv(a: Any, b: Any) -> Any:
    """floordiv(a: Float, b: Float)
    floordiv(a: Int, b: Int)"""

def frac(x: Any) -> Any:
    """frac(x: Float)"""

def get_diag(mat: Any) -> Any:
    """get_diag(mat: Matrix[Scalar])"""

def hash_grid_point_id(id: Any, index: Any) -> Any:
    """hash_grid_point_id(id: uint64, index: int32)"""

@overload
def hash_grid_query(id: Any, point: Any, max_dist: Any) -> Any:
    """hash_grid_query(id: uint64, point: vector(3, Float), max_dist: Float)"""

@overload
def hash_grid_query(id: Any, point: Any, max_dist: Any, group: Any) -> Any:
    """hash_grid_query(id: uint64, point: vector(3, Float), max_dist: Float, group: int32)"""

def hash_grid_query_next(query: Any, index: Any) -> Any:
    """hash_grid_query_next(query: HashGridQuery, index: int32)"""

def identity(n: Any, dtype: Any) -> Any:
    """identity(n, dtype): a constant size and a scalar type"""

def intersect_tri_tri(v0: Any, v1: Any, v2: Any, u0: Any, u1: Any, u2: Any) -> Any:
    """intersect_tri_tri(v0: vector(3, Float), v1: vector(3, Float), v2: vector(3, Float), u0: vector(3, Float), u1: vector(3, Float), u2: vector(3, Float))"""

def inverse(a: Any) -> Any:
    """inverse(a: Matrix[Float])"""

def inverse_approx(a: Any) -> Any:
    """inverse_approx(a: Matrix[Float])"""

def invert(a: Any) -> Any:
    """invert(a): an integer"""

def isfinite(a: Any) -> Any:
    """isfinite(a: Any)
    isfinite(a: Float)"""

def isinf(a: Any) -> Any:
    """isinf(a: Any)
    isinf(a: Float)"""

def isnan(a: Any) -> Any:
    """isnan(a: Any)
    isnan(a: Float)"""

def len(a: Any) -> Any:
    """len(a): an array, a vector, a matrix or a tuple"""

def length(a: Any) -> Any:
    """length(a: Quaternion[Float])
    length(a: Vector[Float])"""

def length_sq(a: Any) -> Any:
    """length_sq(a: Quaternion[Float])
    length_sq(a: Vector[Scalar])"""

def lerp(a: Any, b: Any, t: Any) -> Any:
    """lerp(a: Any, b: Any, t: Float)"""

def log(x: Any) -> Any:
    """log(x): a float"""

def log10(x: Any) -> Any:
    """log10(x): a float"""

def log2(x: Any) -> Any:
    """log2(x): a float"""

@overload
def lower_bound(arr: Any, arr_begin: Any, arr_end: Any, value: Any) -> Any:
    """lower_bound(arr: array[Scalar], arr_begin: int32, arr_end: int32, value: Scalar)"""

@overload
def lower_bound(arr: Any, value: Any) -> Any:
    """lower_bound(arr: array[Scalar], value: Scalar)"""

def lshift(a: Any, b: Any) -> Any:
    """lshift(a, b): integers of one type"""

def matrix(*args: Any, **keywords: Any) -> Any:
    """matrix(...): components"""

def matrix_from_cols(*args: Any, **keywords: Any) -> Any:
    """matrix_from_cols(...): vectors of one type"""

def matrix_from_rows(*args: Any, **keywords: Any) -> Any:
    """matrix_from_rows(...): vectors of one type"""

@overload
def max(a: Any, b: Any) -> Any:
    """max(a, b): two values of one type"""

@overload
def max(a: Any) -> Any:
    """max(a: Vector[Scalar])"""

def mesh_eval_face_normal(id: Any, face: Any) -> Any:
    """mesh_eval_face_normal(id: uint64, face: int32)"""

def mesh_eval_position(id: Any, face: Any, bary_u: Any, bary_v: Any) -> Any:
    """mesh_eval_position(id: uint64, face: int32, bary_u: float32, bary_v: float32)"""

def mesh_eval_velocity(id: Any, face: Any, bary_u: Any, bary_v: Any) -> Any:
    """mesh_eval_velocity(id: uint64, face: int32, bary_u: float32, bary_v: float32)"""

def mesh_get(id: Any) -> Any:
    """mesh_get(id: uint64)"""

def mesh_get_bvh(id: Any) -> Any:
    """mesh_get_bvh(id: uint64)"""

def mesh_get_group_root(id: Any, group: Any) -> Any:
    """mesh_get_group_root(id: uint64, group: int32)"""

def mesh_get_index(id: Any, index: Any) -> Any:
    """mesh_get_index(id: uint64, index: int32)"""

def mesh_get_point(id: Any, index: Any) -> Any:
    """mesh_get_point(id: uint64, index: int32)"""

def mesh_get_velocity(id: Any, index: Any) -> Any:
    """mesh_get_velocity(id: uint64, index: int32)"""

def mesh_query_aabb(id: Any, low: Any, high: Any) -> Any:
    """mesh_query_aabb(id: uint64, low: vec3f, high: vec3f)"""

def mesh_query_aabb_next(query: Any, index: Any) -> Any:
    """mesh_query_aabb_next(query: MeshQuery, index: int32)"""

@overload
def mesh_query_furthest_point_no_sign(id: Any, point: Any, min_dist: Any) -> Any:
    """mesh_query_furthest_point_no_sign(id: uint64, point: vec3f, min_dist: float32)"""

@overload
def mesh_query_furthest_point_no_sign(id: Any, point: Any, min_dist: Any, face: Any, bary_u: Any, bary_v: Any) -> Any:
    """mesh_query_furthest_point_no_sign(id: uint64, point: vec3f, min_dist: float32, face: int32, bary_u: float32, bary_v: float32)"""

def mesh_query_next(query: Any, index: Any) -> Any:
    """mesh_query_next(query: MeshQuery, index: int32)"""

@overload
def mesh_query_point(id: Any, point: Any, max_dist: Any) -> Any:
    """mesh_query_point(id: uint64, point: vec3f, max_dist: float32)"""

@overload
def mesh_query_point(id: Any, point: Any, max_dist: Any, inside: Any, face: Any, bary_u: Any, bary_v: Any) -> Any:
    """mesh_query_point(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32)"""

@overload
def mesh_query_point_no_sign(id: Any, point: Any, max_dist: Any) -> Any:
    """mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32)"""

@overload
def mesh_query_point_no_sign(id: Any, point: Any, max_dist: Any, face: Any, bary_u: Any, bary_v: Any) -> Any:
    """mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32, face: int32, bary_u: float32, bary_v: float32)"""

@overload
def mesh_query_point_sign_normal(id: Any, point: Any, max_dist: Any, epsilon: Any = ...) -> Any:
    """mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, epsilon: float32 = 0.001)"""

@overload
def mesh_query_point_sign_normal(id: Any, point: Any, max_dist: Any, inside: Any, face: Any, bary_u: Any, bary_v: Any, epsilon: Any = ...) -> Any:
    """mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, epsilon: float32 = 0.001)"""

@overload
def mesh_query_point_sign_parity(id: Any, point: Any, max_dist: Any, n_sample: Any = ..., perturbation_scale: Any = ...) -> Any:
    """mesh_query_point_sign_parity(id: uint64, point: vec3f, max_dist: float32, n_sample: int32 = 1, perturbation_scale: float32 = 0.1)"""

@overload
def mesh_query_point_sign_parity(id: Any, point: Any, max_dist: Any, inside: Any, face: Any, bary_u: Any, bary_v: Any, n_sample: Any = ..., perturbation_scale: Any = ...) -> Any:
    """mesh_query_point_sign_parity(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, n_sample: int32 = 1, perturbation_scale: float32 = 0.1)"""

@overload
def mesh_query_point_sign_winding_number(id: Any, point: Any, max_dist: Any, accuracy: Any = ..., threshold: Any = ...) -> Any:
    """mesh_query_point_sign_winding_number(id: uint64, point: vec3f, max_dist: float32, accuracy: float32 = 2, threshold: float32 = 0.5)"""

@overload
def mesh_query_point_sign_winding_number(id: Any, point: Any, max_dist: Any, inside: Any, face: Any, bary_u: Any, bary_v: Any, accuracy: Any = ..., threshold: Any = ...) -> Any:
    """mesh_query_point_sign_winding_number(id: uint64, point: vec3f, max_dist: float32, inside: float32, face: int32, bary_u: float32, bary_v: float32, accuracy: float32 = 2, threshold: float32 = 0.5)"""

@overload
def mesh_query_ray(id: Any, start: Any, dir: Any, max_t: Any, root: Any = ...) -> Any:
    """mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32, root: int32 = -1)"""

@overload
def mesh_query_ray(id: Any, start: Any, dir: Any, max_t: Any, t: Any, bary_u: Any, bary_v: Any, sign: Any, normal: Any, face: Any, root: Any = ...) -> Any:
    """mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32, t: float32, bary_u: float32, bary_v: float32, sign: float32, normal: vec3f, face: int32, root: int32 = -1)"""

def mesh_query_ray_anyhit(id: Any, start: Any, dir: Any, max_t: Any, root: Any = ...) -> Any:
    """mesh_query_ray_anyhit(id: uint64, start: vec3f, dir: vec3f, max_t: float32, root: int32 = -1)"""

def mesh_query_ray_count_intersections(id: Any, start: Any, dir: Any, root: Any = ...) -> Any:
    """mesh_query_ray_count_intersections(id: uint64, start: vec3f, dir: vec3f, root: int32 = -1)"""

def mesh_query_sphere(id: Any, center: Any, radius: Any) -> Any:
    """mesh_query_sphere(id: uint64, center: vec3f, radius: float32)"""

@overload
def min(a: Any, b: Any) -> Any:
    """min(a, b): two values of one type"""

@overload
def min(a: Any) -> Any:
    """min(a: Vector[Scalar])"""

def mod(a: Any, b: Any) -> Any:
    """mod(a, b): two values of one type"""

def mul(a: Any, b: Any) -> Any:
    """mul(a, b): two numbers of one type, or a vector or matrix and a number of its scalar type
    mul(a: Matrix[Scalar], b: Vector[Scalar])
    mul(a: Vector[Scalar], b: Matrix[Scalar])
    mul(a: Matrix[Scalar], b: Matrix[Scalar])
    mul(a: Quaternion[Float], b: Quaternion[Float])
    mul(a: Transform[Float], b: Transform[Float])"""

def neg(x: Any) -> Any:
    """neg(x): a number, a vector or a matrix"""

@overload
def noise(state: Any, x: Any) -> Any:
    """noise(state: uint32, x: float32)"""

@overload
def noise(state: Any, xy: Any) -> Any:
    """noise(state: uint32, xy: vec2f)"""

@overload
def noise(state: Any, xyz: Any) -> Any:
    """noise(state: uint32, xyz: vec3f)"""

@overload
def noise(state: Any, xyzt: Any) -> Any:
    """noise(state: uint32, xyzt: vec4f)"""

def nonzero(x: Any) -> Any:
    """nonzero(x: Scalar)"""

def norm_huber(v: Any, delta: Any = ...) -> Any:
    """norm_huber(v: Vector[Float], delta: Float = 1)"""

def norm_l1(v: Any) -> Any:
    """norm_l1(v: Vector[Float])"""

def norm_l2(v: Any) -> Any:
    """norm_l2(v: Vector[Float])"""

def norm_pseudo_huber(v: Any, delta: Any = ...) -> Any:
    """norm_pseudo_huber(v: Vector[Float], delta: Float = 1)"""

def normalize(a: Any) -> Any:
    """normalize(a: Quaternion[Float])
    normalize(a: Vector[Float])"""

def outer(a: Any, b: Any) -> Any:
    """outer(a: Vector[Scalar], b: Vector[Scalar])"""

@overload
def pnoise(state: Any, x: Any, px: Any) -> Any:
    """pnoise(state: uint32, x: float32, px: int32)"""

@overload
def pnoise(state: Any, xy: Any, px: Any, py: Any) -> Any:
    """pnoise(state: uint32, xy: vec2f, px: int32, py: int32)"""

@overload
def pnoise(state: Any, xyz: Any, px: Any, py: Any, pz: Any) -> Any:
    """pnoise(state: uint32, xyz: vec3f, px: int32, py: int32, pz: int32)"""

@overload
def pnoise(state: Any, xyzt: Any, px: Any, py: Any, pz: Any, pt: Any) -> Any:
    """pnoise(state: uint32, xyzt: vec4f, px: int32, py: int32, pz: int32, pt: int32)"""

def poisson(state: Any, lam: Any) -> Any:
    """poisson(state: uint32, lam: float32)"""

def pos(x: Any) -> Any:
    """pos(x: Any)"""

def pow(x: Any, y: Any) -> Any:
    """pow(x, y): two floats of one type"""

def print(*args: Any, **keywords: Any) -> Any:
    """print(...): one value or a string"""

def printf(*args: Any, **keywords: Any) -> Any:
    """printf(...): a format and its arguments"""

@overload
def qr3(A: Any) -> Any:
    """qr3(A: matrix((3, 3), Float))"""

@overload
def qr3(A: Any, Q: Any, R: Any) -> Any:
    """qr3(A: matrix((3, 3), Float), Q: matrix((3, 3), Float), R: matrix((3, 3), Float))"""

def quat_between_vectors(a: Any, b: Any) -> Any:
    """quat_between_vectors(a: vector(3, Float), b: vector(3, Float))"""

def quat_from_axis_angle(axis: Any, angle: Any) -> Any:
    """quat_from_axis_angle(axis: vector(3, Float), angle: Float)"""

def quat_from_euler(e: Any, i: Any, j: Any, k: Any) -> Any:
    """quat_from_euler(e: vector(3, Float), i: int32, j: int32, k: int32)"""

def quat_from_matrix(mat: Any) -> Any:
    """quat_from_matrix(mat: matrix((3, 3), Float))
    quat_from_matrix(mat: matrix((4, 4), Float))"""

def quat_identity(dtype: Any = ...) -> Any:
    """quat_identity(dtype: Any = ...)"""

def quat_inverse(quat: Any) -> Any:
    """quat_inverse(quat: Quaternion[Float])"""

def quat_rotate(quat: Any, vec: Any) -> Any:
    """quat_rotate(quat: Quaternion[Float], vec: vector(3, Float))"""

def quat_rotate_inv(quat: Any, vec: Any) -> Any:
    """quat_rotate_inv(quat: Quaternion[Float], vec: vector(3, Float))"""

def quat_rpy(roll: Any, pitch: Any, yaw: Any) -> Any:
    """quat_rpy(roll: Float, pitch: Float, yaw: Float)"""

def quat_slerp(a: Any, b: Any, t: Any) -> Any:
    """quat_slerp(a: Quaternion[Float], b: Quaternion[Float], t: Float)"""

@overload
def quat_to_axis_angle(quat: Any) -> Any:
    """quat_to_axis_angle(quat: Quaternion[Float])"""

@overload
def quat_to_axis_angle(quat: Any, axis: Any, angle: Any) -> Any:
    """quat_to_axis_angle(quat: Quaternion[Float], axis: vector(3, Float), angle: Float)"""

def quat_to_euler(q: Any, i: Any, j: Any, k: Any) -> Any:
    """quat_to_euler(q: Quaternion[Float], i: int32, j: int32, k: int32)"""

def quat_to_matrix(quat: Any) -> Any:
    """quat_to_matrix(quat: Quaternion[Float])"""

def quat_to_rpy(q: Any) -> Any:
    """quat_to_rpy(q: Quaternion[Float])"""

def quat_twist(axis: Any, q: Any) -> Any:
    """quat_twist(axis: vector(3, Float), q: Quaternion[Float])"""

def quat_twist_angle(axis: Any, q: Any) -> Any:
    """quat_twist_angle(axis: vector(3, Float), q: Quaternion[Float])"""

def quat_twist_angle_signed(axis: Any, q: Any) -> Any:
    """quat_twist_angle_signed(axis: vector(3, Float), q: Quaternion[Float])"""

def quaternion(*args: Any, **keywords: Any) -> Any:
    """quaternion(...): components"""

def radians(x: Any) -> Any:
    """radians(x: Float)"""

@overload
def rand_init(seed: Any) -> Any:
    """rand_init(seed: int32)"""

@overload
def rand_init(seed: Any, offset: Any) -> Any:
    """rand_init(seed: int32, offset: int32)"""

@overload
def randf(state: Any) -> Any:
    """randf(state: uint32)"""

@overload
def randf(state: Any, low: Any, high: Any) -> Any:
    """randf(state: uint32, low: float32, high: float32)"""

@overload
def randi(state: Any) -> Any:
    """randi(state: uint32)"""

@overload
def randi(state: Any, low: Any, high: Any) -> Any:
    """randi(state: uint32, low: int32, high: int32)"""

def randn(state: Any) -> Any:
    """randn(state: uint32)"""

@overload
def randu(state: Any) -> Any:
    """randu(state: uint32)"""

@overload
def randu(state: Any, low: Any, high: Any) -> Any:
    """randu(state: uint32, low: uint32, high: uint32)"""

range: Any

def reversed(range: Any) -> Any:
    """reversed(range): a range"""

def rint(x: Any) -> Any:
    """rint(x): a float"""

def round(x: Any) -> Any:
    """round(x: Float)"""

def rshift(a: Any, b: Any) -> Any:
    """rshift(a, b): integers of one type"""

def sample_cdf(state: Any, cdf: Any) -> Any:
    """sample_cdf(state: uint32, cdf: array[float32])"""

def sample_triangle(state: Any) -> Any:
    """sample_triangle(state: uint32)"""

def sample_unit_cube(state: Any) -> Any:
    """sample_unit_cube(state: uint32)"""

def sample_unit_disk(state: Any) -> Any:
    """sample_unit_disk(state: uint32)"""

def sample_unit_hemisphere(state: Any) -> Any:
    """sample_unit_hemisphere(state: uint32)"""

def sample_unit_hemisphere_surface(state: Any) -> Any:
    """sample_unit_hemisphere_surface(state: uint32)"""

def sample_unit_ring(state: Any) -> Any:
    """sample_unit_ring(state: uint32)"""

def sample_unit_sphere(state: Any) -> Any:
    """sample_unit_sphere(state: uint32)"""

def sample_unit_sphere_surface(state: Any) -> Any:
    """sample_unit_sphere_surface(state: uint32)"""

def sample_unit_square(state: Any) -> Any:
    """sample_unit_square(state: uint32)"""

def select(cond: Any, value_if_false: Any, value_if_true: Any) -> Any:
    """select(cond: Any, value_if_false: Any, value_if_true: Any)"""

def sign(x: Any) -> Any:
    """sign(x: Scalar)
    sign(x: Vector[Scalar])"""

def sin(x: Any) -> Any:
    """sin(x): a float"""

def sinh(x: Any) -> Any:
    """sinh(x): a float"""

def skew(vec: Any) -> Any:
    """skew(vec: vector(3, Scalar))"""

def smooth_normalize(v: Any, delta: Any = ...) -> Any:
    """smooth_normalize(v: Vector[Float], delta: Float = 1)"""

def smoothstep(a: Any, b: Any, x: Any) -> Any:
    """smoothstep(a: Float, b: Float, x: Float)"""

def spatial_adjoint(r: Any, s: Any) -> Any:
    """spatial_adjoint(r: matrix((3, 3), Float), s: matrix((3, 3), Float))"""

def spatial_bottom(svec: Any) -> Any:
    """spatial_bottom(svec: vector(6, Float))"""

def spatial_cross(a: Any, b: Any) -> Any:
    """spatial_cross(a: vector(6, Float), b: vector(6, Float))"""

def spatial_cross_dual(a: Any, b: Any) -> Any:
    """spatial_cross_dual(a: vector(6, Float), b: vector(6, Float))"""

def spatial_dot(a: Any, b: Any) -> Any:
    """spatial_dot(a: vector(6, Float), b: vector(6, Float))"""

def spatial_top(svec: Any) -> Any:
    """spatial_top(svec: vector(6, Float))"""

def sqrt(x: Any) -> Any:
    """sqrt(x): a float"""

def step(x: Any) -> Any:
    """step(x: Scalar)"""

def sub(a: Any, b: Any) -> Any:
    """sub(a, b): two values of one type"""

@overload
def svd2(A: Any) -> Any:
    """svd2(A: matrix((2, 2), Float))"""

@overload
def svd2(A: Any, U: Any, sigma: Any, V: Any) -> Any:
    """svd2(A: matrix((2, 2), Float), U: matrix((2, 2), Float), sigma: vector(2, Float), V: matrix((2, 2), Float))"""

@overload
def svd3(A: Any) -> Any:
    """svd3(A: matrix((3, 3), Float))"""

@overload
def svd3(A: Any, U: Any, sigma: Any, V: Any) -> Any:
    """svd3(A: matrix((3, 3), Float), U: matrix((3, 3), Float), sigma: vector(3, Float), V: matrix((3, 3), Float))"""

def tan(x: Any) -> Any:
    """tan(x): a float"""

def tanh(x: Any) -> Any:
    """tanh(x): a float"""

def tid() -> Any:
    """tid(...): no arguments"""

def trace(a: Any) -> Any:
    """trace(a: Matrix[Scalar])"""

def transform_compose(position: Any, rotation: Any, scale: Any) -> Any:
    """transform_compose(position: vector(3, Float), rotation: Quaternion[Float], scale: vector(3, Float))"""

def transform_decompose(m: Any) -> Any:
    """transform_decompose(m: matrix((4, 4), Float))"""

def transform_from_matrix(mat: Any) -> Any:
    """transform_from_matrix(mat: matrix((4, 4), Float))"""

def transform_get_rotation(xform: Any) -> Any:
    """transform_get_rotation(xform: Transform[Float])"""

def transform_get_translation(xform: Any) -> Any:
    """transform_get_translation(xform: Transform[Float])"""

def transform_identity(dtype: Any = ...) -> Any:
    """transform_identity(dtype: Any = ...)"""

def transform_inverse(xform: Any) -> Any:
    """transform_inverse(xform: Transform[Float])"""

def transform_multiply(a: Any, b: Any) -> Any:
    """transform_multiply(a: Transform[Float], b: Transform[Float])"""

@overload
def transform_point(xform: Any, point: Any) -> Any:
    """transform_point(xform: Transform[Float], point: vector(3, Float))"""

@overload
def transform_point(mat: Any, point: Any) -> Any:
    """transform_point(mat: matrix((4, 4), Float), point: vector(3, Float))"""

def transform_set_rotation(xform: Any, q: Any) -> Any:
    """transform_set_rotation(xform: Transform[Float], q: Quaternion[Float])"""

def transform_set_translation(xform: Any, p: Any) -> Any:
    """transform_set_translation(xform: Transform[Float], p: vector(3, Float))"""

def transform_to_matrix(xform: Any) -> Any:
    """transform_to_matrix(xform: Transform[Float])"""

def transform_twist(t: Any, x: Any) -> Any:
    """transform_twist(t: Transform[Float], x: vector(6, Float))"""

@overload
def transform_vector(xform: Any, vec: Any) -> Any:
    """transform_vector(xform: Transform[Float], vec: vector(3, Float))"""

@overload
def transform_vector(mat: Any, vec: Any) -> Any:
    """transform_vector(mat: matrix((4, 4), Float), vec: vector(3, Float))"""

def transform_wrench(t: Any, x: Any) -> Any:
    """transform_wrench(t: Transform[Float], x: vector(6, Float))"""

def transformation(*args: Any, **keywords: Any) -> Any:
    """transformation(...): components"""

def transpose(a: Any) -> Any:
    """transpose(a: Matrix[Scalar])"""

def trunc(x: Any) -> Any:
    """trunc(x): a float"""

def type(a: Any) -> Any:
    """type(a): one value"""

def unot(a: Any) -> Any:
    """unot(a): one value"""

def vector(*args: Any, **keywords: Any) -> Any:
    """vector(...): components"""

def velocity_at_point(qd: Any, r: Any) -> Any:
    """velocity_at_point(qd: vector(6, Float), r: vector(3, Float))"""

def volume_index_to_world(id: Any, uvw: Any) -> Any:
    """volume_index_to_world(id: uint64, uvw: vector(3, Float))"""

def volume_index_to_world_dir(id: Any, uvw: Any) -> Any:
    """volume_index_to_world_dir(id: uint64, uvw: vector(3, Float))"""

def volume_lookup(id: Any, i: Any, j: Any, k: Any, dtype: Any) -> Any:
    """volume_lookup(id: uint64, i: int32, j: int32, k: int32, dtype: Any)"""

def volume_lookup_f(id: Any, i: Any, j: Any, k: Any) -> Any:
    """volume_lookup_f(id: uint64, i: int32, j: int32, k: int32)"""

def volume_lookup_i(id: Any, i: Any, j: Any, k: Any) -> Any:
    """volume_lookup_i(id: uint64, i: int32, j: int32, k: int32)"""

def volume_lookup_index(id: Any, i: Any, j: Any, k: Any) -> Any:
    """volume_lookup_index(id: uint64, i: int32, j: int32, k: int32)"""

def volume_lookup_v(id: Any, i: Any, j: Any, k: Any) -> Any:
    """volume_lookup_v(id: uint64, i: int32, j: int32, k: int32)"""

def volume_sample(id: Any, uvw: Any, sampling_mode: Any, dtype: Any) -> Any:
    """volume_sample(id: uint64, uvw: vec3f, sampling_mode: int32, dtype: Any)"""

def volume_sample_f(id: Any, uvw: Any, sampling_mode: Any) -> Any:
    """volume_sample_f(id: uint64, uvw: vec3f, sampling_mode: int32)"""

def volume_sample_grad(id: Any, uvw: Any, sampling_mode: Any, grad: Any, dtype: Any) -> Any:
    """volume_sample_grad(id: uint64, uvw: vec3f, sampling_mode: int32, grad: Any, dtype: Any)"""

def volume_sample_grad_f(id: Any, uvw: Any, sampling_mode: Any, grad: Any) -> Any:
    """volume_sample_grad_f(id: uint64, uvw: vec3f, sampling_mode: int32, grad: vec3f)"""

def volume_sample_grad_index(id: Any, uvw: Any, sampling_mode: Any, voxel_data: Any, background: Any, grad: Any) -> Any:
    """volume_sample_grad_index(id: uint64, uvw: vec3f, sampling_mode: int32, voxel_data: array[Any], background: Any, grad: Any)"""

def volume_sample_i(id: Any, uvw: Any) -> Any:
    """volume_sample_i(id: uint64, uvw: vec3f)"""

def volume_sample_index(id: Any, uvw: Any, sampling_mode: Any, voxel_data: Any, background: Any) -> Any:
    """volume_sample_index(id: uint64, uvw: vec3f, sampling_mode: int32, voxel_data: array[Any], background: Any)"""

def volume_sample_v(id: Any, uvw: Any, sampling_mode: Any) -> Any:
    """volume_sample_v(id: uint64, uvw: vec3f, sampling_mode: int32)"""

def volume_store(id: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """volume_store(id: uint64, i: int32, j: int32, k: int32, value: Any)"""

def volume_store_f(id: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """volume_store_f(id: uint64, i: int32, j: int32, k: int32, value: float32)"""

def volume_store_i(id: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """volume_store_i(id: uint64, i: int32, j: int32, k: int32, value: int32)"""

def volume_store_v(id: Any, i: Any, j: Any, k: Any, value: Any) -> Any:
    """volume_store_v(id: uint64, i: int32, j: int32, k: int32, value: vec3f)"""

def volume_voxel_count(id: Any) -> Any:
    """volume_voxel_count(id: uint64)"""

def volume_world_to_index(id: Any, xyz: Any) -> Any:
    """volume_world_to_index(id: uint64, xyz: vector(3, Float))"""

def volume_world_to_index_dir(id: Any, xyz: Any) -> Any:
    """volume_world_to_index_dir(id: uint64, xyz: vector(3, Float))"""

def where(cond: Any, value_if_true: Any, value_if_false: Any) -> Any:
    """where(cond, value_if_true, value_if_false): a condition and two values of one type"""
