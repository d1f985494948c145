// The types and functions of `wp::` that a snippet in C++ can use, on both targets. It follows
// prelude_native.h. The compiler takes each word of this file for a name that `wp::` has.
namespace wp {

typedef int8_t int8;
typedef uint8_t uint8;
typedef int16_t int16;
typedef uint16_t uint16;
typedef int32_t int32;
typedef uint32_t uint32;
typedef int64_t int64;
typedef uint64_t uint64;
typedef weft_half float16, bfloat16, half;
typedef float float32;
typedef double float64;

// Keeps an argument out of the deduction of T, so that `v * 2` works for floats.
template <typename T> struct same_as {
    typedef T type;
};
#define WEFT_NUMBER typename same_as<T>::type

// ---- Numbers

#define WEFT_REAL1(name)                                                                                     \
    WEFT_INLINE float name(float x) { return ::name##f(x); }                                                 \
    WEFT_INLINE double name(double x) { return ::name(x); }                                                  \
    template <typename T> WEFT_INLINE auto name(T x) -> decltype(::name(double(x % 1))) {                    \
        return ::name(double(x));                                                                            \
    }
#define WEFT_REAL2(name)                                                                                     \
    WEFT_INLINE float name(float x, float y) { return ::name##f(x, y); }                                     \
    template <typename X, typename Y> WEFT_INLINE double name(X x, Y y) {                                    \
        return ::name(double(x), double(y));                                                                 \
    }
// clang-format off
WEFT_REAL1(sqrt) WEFT_REAL1(cbrt) WEFT_REAL1(floor) WEFT_REAL1(ceil) WEFT_REAL1(trunc) WEFT_REAL1(round)
WEFT_REAL1(rint) WEFT_REAL1(exp) WEFT_REAL1(log) WEFT_REAL1(log2) WEFT_REAL1(log10) WEFT_REAL1(sin)
WEFT_REAL1(cos) WEFT_REAL1(tan) WEFT_REAL1(asin) WEFT_REAL1(acos) WEFT_REAL1(atan) WEFT_REAL1(sinh)
WEFT_REAL1(cosh) WEFT_REAL1(tanh) WEFT_REAL1(erf) WEFT_REAL1(erfc) WEFT_REAL2(pow) WEFT_REAL2(atan2)
WEFT_REAL2(copysign)
    // clang-format on

    template <typename X, typename Y>
    WEFT_INLINE auto min(X x, Y y) -> decltype(x < y ? +x : +y) {
    return x < y || y != y ? x : y;
}
template <typename X, typename Y> WEFT_INLINE auto max(X x, Y y) -> decltype(x < y ? +x : +y) {
    return x > y || y != y ? x : y;
}
template <typename T> WEFT_INLINE T abs(T x) { return x > 0 ? x : T(0) - x; }
template <typename T> WEFT_INLINE T sign(T x) { return x < 0 ? -1 : 1; }
template <typename T> WEFT_INLINE T clamp(T x, WEFT_NUMBER low, WEFT_NUMBER high) {
    return min(max(low, x), high);
}
template <typename T> WEFT_INLINE bool isnan(T x) { return x != x; }
template <typename T> WEFT_INLINE bool isinf(T x) { return abs(x) == INFINITY; }
template <typename T> WEFT_INLINE bool isfinite(T x) { return abs(x) < INFINITY; }

// ---- Vectors, matrices, quaternions and transforms

#define WEFT_EACH(i, count) for (int i = 0; i < int(count); i++)

template <unsigned N, typename T> struct vec_t {
    T c[N ? N : 1] = {};
    vec_t() = default;
    WEFT_MEMBER vec_t(T all) { WEFT_EACH(i, N) c[i] = all; }
    template <typename X, typename Y, typename... More>
    WEFT_MEMBER vec_t(X x, Y y, More... more) : c{T(x), T(y), T(more)...} {
        static_assert(2 + sizeof...(more) == N, "a vector takes all of its components, one for all, or none");
    }
    template <typename U> WEFT_MEMBER explicit vec_t(const vec_t<N, U> &other) {
        WEFT_EACH(i, N) c[i] = T(other[i]);
    }
    WEFT_MEMBER T &operator[](int i) { return c[i]; }
    WEFT_MEMBER const T &operator[](int i) const { return c[i]; }
};
template <unsigned N, typename T> using fixedarray_t = vec_t<N, T>;

template <unsigned R, unsigned C, typename T> struct mat_t {
    T data[R ? R : 1][C ? C : 1] = {};
    mat_t() = default;
    WEFT_MEMBER mat_t(T all) { WEFT_EACH(i, R * C) data[i / C][i % C] = all; }
    template <typename X, typename Y, typename... More>
    WEFT_MEMBER mat_t(X x, Y y, More... more) : data{T(x), T(y), T(more)...} {
        static_assert(2 + sizeof...(more) == R * C,
                      "a matrix takes all of its components, one for all, or none");
    }
    WEFT_MEMBER T *operator[](int i) { return data[i]; }
    WEFT_MEMBER const T *operator[](int i) const { return data[i]; }
};

template <typename T> struct quat_t {
    T x = {}, y = {}, z = {}, w = {};
    quat_t() = default;
    WEFT_MEMBER quat_t(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
    WEFT_MEMBER T &operator[](int i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
    WEFT_MEMBER T operator[](int i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

template <typename T> struct transform_t {
    vec_t<3, T> p;
    quat_t<T> q;
    transform_t() = default;
    WEFT_MEMBER transform_t(vec_t<3, T> p, quat_t<T> q) : p(p), q(q) {}
    WEFT_MEMBER transform_t(T x, T y, T z, T qx, T qy, T qz, T qw) : p(x, y, z), q(qx, qy, qz, qw) {}
    WEFT_MEMBER T &operator[](int i) { return i < 3 ? p[i] : q[i - 3]; }
    WEFT_MEMBER T operator[](int i) const { return i < 3 ? p[i] : q[i - 3]; }
};

#define WEFT_VEC vec_t<N, T>
#define WEFT_MAT mat_t<R, C, T>
#define WEFT_ON_VECTORS template <unsigned N, typename T> WEFT_INLINE
#define WEFT_ON_MATRICES template <unsigned R, unsigned C, typename T> WEFT_INLINE

// `head` has a parameter `a`, whose components are replaced by `result`.
#define WEFT_VECTOR_MAP(result, ...)                                                                         \
    WEFT_ON_VECTORS WEFT_VEC __VA_ARGS__ {                                                                   \
        WEFT_EACH(i, N) a[i] = result;                                                                       \
        return a;                                                                                            \
    }
#define WEFT_MATRIX_MAP(result, ...)                                                                         \
    WEFT_ON_MATRICES WEFT_MAT __VA_ARGS__ {                                                                  \
        WEFT_EACH(i, R) WEFT_EACH(j, C) a[i][j] = result;                                                    \
        return a;                                                                                            \
    }
WEFT_VECTOR_MAP(a[i] + b[i], operator+(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(a[i] - b[i], operator-(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(-a[i], operator-(WEFT_VEC a))
WEFT_VECTOR_MAP(a[i] * s, operator*(WEFT_VEC a, WEFT_NUMBER s))
WEFT_VECTOR_MAP(a[i] * s, operator*(WEFT_NUMBER s, WEFT_VEC a))
WEFT_VECTOR_MAP(a[i] / s, operator/(WEFT_VEC a, WEFT_NUMBER s))
WEFT_VECTOR_MAP(a[i] * b[i], cw_mul(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(a[i] / b[i], cw_div(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(min(a[i], b[i]), min(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(max(a[i], b[i]), max(WEFT_VEC a, WEFT_VEC b))
WEFT_VECTOR_MAP(abs(a[i]), abs(WEFT_VEC a))
WEFT_MATRIX_MAP(a[i][j] + b[i][j], operator+(WEFT_MAT a, const WEFT_MAT & b))
WEFT_MATRIX_MAP(a[i][j] - b[i][j], operator-(WEFT_MAT a, const WEFT_MAT & b))
WEFT_MATRIX_MAP(-a[i][j], operator-(WEFT_MAT a))
WEFT_MATRIX_MAP(a[i][j] * s, operator*(WEFT_MAT a, WEFT_NUMBER s))
WEFT_MATRIX_MAP(a[i][j] * s, operator*(WEFT_NUMBER s, WEFT_MAT a))
WEFT_MATRIX_MAP(a[i][j] / s, operator/(WEFT_MAT a, WEFT_NUMBER s))

#define WEFT_UPDATE(sign)                                                                                    \
    template <unsigned N, typename T, typename X>                                                            \
    WEFT_INLINE WEFT_VEC &operator sign##=(WEFT_VEC & a, X x) {                                              \
        return a = a sign x;                                                                                 \
    }                                                                                                        \
    template <unsigned R, unsigned C, typename T, typename X>                                                \
    WEFT_INLINE WEFT_MAT &operator sign##=(WEFT_MAT & a, X x) {                                              \
        return a = a sign x;                                                                                 \
    }
WEFT_UPDATE(+)
WEFT_UPDATE(-)
WEFT_UPDATE(*)
WEFT_UPDATE(/)

template <typename X, typename Y> WEFT_INLINE auto add(const X &x, const Y &y) { return x + y; }
template <typename X, typename Y> WEFT_INLINE auto sub(const X &x, const Y &y) { return x - y; }
template <typename X, typename Y> WEFT_INLINE auto mul(const X &x, const Y &y) { return x * y; }
template <typename X, typename Y> WEFT_INLINE auto div(const X &x, const Y &y) { return x / y; }
template <typename X> WEFT_INLINE X neg(const X &x) { return -x; }
template <typename X, typename T> WEFT_INLINE X lerp(const X &a, const X &b, T t) {
    return a * (1 - t) + b * t;
}

WEFT_ON_VECTORS bool operator==(WEFT_VEC a, WEFT_VEC b) {
    WEFT_EACH(i, N) if (a[i] != b[i]) return false;
    return true;
}
WEFT_ON_VECTORS bool operator!=(WEFT_VEC a, WEFT_VEC b) { return !(a == b); }
WEFT_ON_VECTORS bool isfinite(WEFT_VEC a) {
    WEFT_EACH(i, N) if (!isfinite(a[i])) return false;
    return true;
}
WEFT_ON_VECTORS T dot(WEFT_VEC a, WEFT_VEC b) {
    T sum = 0;
    WEFT_EACH(i, N) sum += a[i] * b[i];
    return sum;
}
WEFT_ON_VECTORS T length_sq(WEFT_VEC a) { return dot(a, a); }
WEFT_ON_VECTORS T length(WEFT_VEC a) { return sqrt(dot(a, a)); }
WEFT_ON_VECTORS WEFT_VEC normalize(WEFT_VEC a) { return length(a) > 0 ? a / length(a) : WEFT_VEC(); }
template <typename T> WEFT_INLINE vec_t<3, T> cross(vec_t<3, T> a, vec_t<3, T> b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

WEFT_ON_MATRICES mat_t<C, R, T> transpose(const WEFT_MAT &a) {
    mat_t<C, R, T> turned;
    WEFT_EACH(i, R) WEFT_EACH(j, C) turned[j][i] = a[i][j];
    return turned;
}
WEFT_ON_MATRICES WEFT_MAT outer(vec_t<R, T> a, vec_t<C, T> b) {
    WEFT_MAT product;
    WEFT_EACH(i, R) WEFT_EACH(j, C) product[i][j] = a[i] * b[j];
    return product;
}
WEFT_ON_MATRICES vec_t<R, T> operator*(const WEFT_MAT &a, vec_t<C, T> x) {
    vec_t<R, T> product;
    WEFT_EACH(i, R) WEFT_EACH(j, C) product[i] += a[i][j] * x[j];
    return product;
}
WEFT_ON_MATRICES vec_t<C, T> operator*(vec_t<R, T> x, const WEFT_MAT &a) { return transpose(a) * x; }
template <unsigned R, unsigned C, unsigned K, typename T>
WEFT_INLINE WEFT_MAT operator*(const mat_t<R, K, T> &a, const mat_t<K, C, T> &b) {
    WEFT_MAT product;
    WEFT_EACH(i, R) WEFT_EACH(j, C) WEFT_EACH(k, K) product[i][j] += a[i][k] * b[k][j];
    return product;
}

template <typename T> WEFT_INLINE quat_t<T> operator*(quat_t<T> a, quat_t<T> b) {
    vec_t<3, T> u(a.x, a.y, a.z), v(b.x, b.y, b.z), axis = v * a.w + u * b.w + cross(u, v);
    return {axis[0], axis[1], axis[2], a.w * b.w - dot(u, v)};
}
template <typename T> WEFT_INLINE quat_t<T> quat_inverse(quat_t<T> q) { return {-q.x, -q.y, -q.z, q.w}; }
template <typename T> WEFT_INLINE vec_t<3, T> quat_rotate(quat_t<T> q, vec_t<3, T> v) {
    vec_t<3, T> axis(q.x, q.y, q.z);
    return v * (2 * q.w * q.w - 1) + cross(axis, v) * (2 * q.w) + axis * (2 * dot(axis, v));
}
template <typename T> WEFT_INLINE vec_t<3, T> quat_rotate_inv(quat_t<T> q, vec_t<3, T> v) {
    return quat_rotate(quat_inverse(q), v);
}
template <typename T> WEFT_INLINE mat_t<3, 3, T> quat_to_matrix(quat_t<T> q) {
    mat_t<3, 3, T> m;
    WEFT_EACH(j, 3) {
        vec_t<3, T> column = quat_rotate(q, vec_t<3, T>(j == 0, j == 1, j == 2));
        WEFT_EACH(i, 3) m[i][j] = column[i];
    }
    return m;
}
template <typename T> WEFT_INLINE vec_t<3, T> transform_get_translation(const transform_t<T> &t) {
    return t.p;
}
template <typename T> WEFT_INLINE quat_t<T> transform_get_rotation(const transform_t<T> &t) { return t.q; }
template <typename T> WEFT_INLINE vec_t<3, T> transform_vector(const transform_t<T> &t, vec_t<3, T> v) {
    return quat_rotate(t.q, v);
}
template <typename T> WEFT_INLINE vec_t<3, T> transform_point(const transform_t<T> &t, vec_t<3, T> v) {
    return t.p + quat_rotate(t.q, v);
}

// ---- Arrays

struct shape_t {
    int dims[4];
    WEFT_MEMBER int &operator[](int d) { return dims[d]; }
    WEFT_MEMBER int operator[](int d) const { return dims[d]; }
};

template <typename T> struct array_t {
    T *data, *grad;
    shape_t shape;
    int strides[4];
    uint16_t ndim, flags;
    WEFT_MEMBER operator T *() const { return data; }
};

// A negative index counts from the end.
template <typename T, typename... Index> WEFT_INLINE T *address(const array_t<T> &a, Index... indices) {
    int at[] = {int(indices)...};
    int64_t offset = 0;
    WEFT_EACH(d, sizeof...(indices)) offset += int64_t(at[d] < 0 ? at[d] + a.shape[d] : at[d]) * a.strides[d];
    return (T *)((char *)a.data + offset);
}
template <typename T, typename... Index> WEFT_INLINE T &index(const array_t<T> &a, Index... indices) {
    return *address(a, indices...);
}

// ---- Tiles

template <int N> struct tile_coord_t {
    int indices[N];
};
template <typename... Index> WEFT_INLINE tile_coord_t<sizeof...(Index)> tile_coord(Index... indices) {
    return {{int(indices)...}};
}

// LAYOUT has the extent and the stride of each axis in turn.
template <typename T, int... LAYOUT> struct tile_t {
    enum { NDIM = sizeof...(LAYOUT) / 2 };
    struct {
        T *ptr;
        WEFT_MEMBER T &operator()(tile_coord_t<NDIM> at) const {
            const int layout[] = {LAYOUT...};
            int offset = 0;
            WEFT_EACH(d, NDIM) offset += at.indices[d] * layout[2 * d + 1];
            return ptr[offset];
        }
        WEFT_MEMBER T &operator()(int number) const {
            const int layout[] = {LAYOUT...};
            tile_coord_t<NDIM> at;
            for (int d = NDIM - 1; d >= 0; number /= layout[2 * d--])
                at.indices[d] = d ? number % layout[2 * d] : number;
            return (*this)(at);
        }
    } data;
};
template <typename T, int... LAYOUT, typename... Index>
WEFT_INLINE T tile_extract(const tile_t<T, LAYOUT...> &t, Index... indices) {
    return t.data(tile_coord(indices...));
}

} // namespace wp

#ifndef __CUDACC_RTC__
using wp::abs;
using wp::isfinite;
using wp::isinf;
using wp::isnan;
using wp::max;
using wp::min;
#endif
