// CUDA's keywords and intrinsics for a host compiler. It comes after threads.hpp, and before a kernel's
// source.
#define __CUDACC_RTC__
#define __global__ inline
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __trap __builtin_trap
#define __builtin_assume(condition) ((void)0)

static const emulated::index &threadIdx = emulated::thread, &blockIdx = emulated::block,
                             &blockDim = emulated::block_size, &gridDim = emulated::grid_size;
static const int warpSize = emulated::WARP;

typedef unsigned long size_t;
extern "C" void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);
extern "C" int printf(const char *, ...);

#define EMULATED_VECTORS(name, T)                                                                            \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                                       \
    struct name##3 { T x, y, z; };                                                                           \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                            \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                               \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                       \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATED_VECTORS(uchar, unsigned char)
EMULATED_VECTORS(ushort, unsigned short)
EMULATED_VECTORS(int, int)
EMULATED_VECTORS(uint, unsigned)
EMULATED_VECTORS(longlong, long long)
EMULATED_VECTORS(ulonglong, unsigned long long)
EMULATED_VECTORS(float, float)
EMULATED_VECTORS(double, double)

// A texture object of the double is the address of its function.
template <typename... T> inline float4 texture_unit(unsigned long long sampler, T... place) {
    typedef void sample(unsigned long long, int, const float *, float *);
    float numbers[] = {place...}, found[4];
    (*(sample **)sampler)(sampler, sizeof...(place) - 1, numbers, found);
    return {found[0], found[1], found[2], found[3]};
}

// ---- Numbers

#define EMULATED_MATH(name, ...)                                                                             \
    template <typename... T> inline float name##f(T... x) { return __builtin_##name##f(x...); }              \
    template <typename... T> inline auto name(T... x) {                                                      \
        if constexpr (__is_same(decltype((x + ...)), float))                                                 \
            return name##f(x...);                                                                            \
        else                                                                                                 \
            return __builtin_##name(x...);                                                                   \
    }
// clang-format off
EMULATED_MATH(sin) EMULATED_MATH(cos) EMULATED_MATH(tan) EMULATED_MATH(asin) EMULATED_MATH(acos)
EMULATED_MATH(atan) EMULATED_MATH(atan2) EMULATED_MATH(sinh) EMULATED_MATH(cosh) EMULATED_MATH(tanh)
EMULATED_MATH(exp) EMULATED_MATH(exp2) EMULATED_MATH(log) EMULATED_MATH(log2) EMULATED_MATH(log10)
EMULATED_MATH(pow) EMULATED_MATH(sqrt) EMULATED_MATH(cbrt) EMULATED_MATH(erf) EMULATED_MATH(erfc)
EMULATED_MATH(floor) EMULATED_MATH(ceil) EMULATED_MATH(trunc) EMULATED_MATH(round) EMULATED_MATH(rint)
EMULATED_MATH(fabs) EMULATED_MATH(fmin) EMULATED_MATH(fmax) EMULATED_MATH(fmod) EMULATED_MATH(fma)
EMULATED_MATH(copysign) EMULATED_MATH(hypot) EMULATED_MATH(nextafter) EMULATED_MATH(ldexp)
EMULATED_MATH(ilogb) EMULATED_MATH(llround)
// clang-format on
#define frexp __builtin_frexp
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
#define __sinf __builtin_sinf
#define __cosf __builtin_cosf
#define __tanf __builtin_tanf
#define __expf __builtin_expf
#define __logf __builtin_logf
#define __log2f __builtin_log2f
#define __log10f __builtin_log10f
#define __powf __builtin_powf
#define __fmaf_rn __builtin_fmaf
                                inline float __fdividef(float a, float b) {
    return a / b;
}
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
template <typename A, typename B> inline auto min(A a, B b) { return b < a || a != a ? b : a; }
template <typename A, typename B> inline auto max(A a, B b) { return b > a || a != a ? b : a; }
template <typename T> inline T abs(T x) { return x < 0 ? -x : x; }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __ffs __builtin_ffs
#define __ffsll __builtin_ffsll
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int i = 0; i < 32; i++) reversed |= (x >> i & 1) << (31 - i);
    return reversed;
}

// ---- Memory. One thread runs at a time, so every access is atomic.

template <typename T> struct emulated_same {
    typedef T type;
};
template <typename T> inline T __ldg(const T *address) { return *address; }
template <typename T> inline void __stcg(T *address, typename emulated_same<T>::type x) { *address = x; }
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg
#define __ldcv __ldg
#define __stcs __stcg
#define __stwt __stcg
inline void __threadfence() { asm volatile("" ::: "memory"); }
// These two let the other threads of the block run.
inline void __threadfence_block() { emulated::pause(emulated::NAPPING); }
inline void __nanosleep(unsigned) { __threadfence_block(); }

// A GPU has no atomic operations on a thread's local memory.
inline bool is_on_own_stack(const void *address) {
    return (unsigned long)((const char *)address - emulated::fibres[threadIdx.x].stack) <
           emulated::STACK_BYTES;
}

#define EMULATED_ATOMIC(name, result)                                                                        \
    template <typename T>                                                                                    \
    inline T name(T *address, typename emulated_same<T>::type x, typename emulated_same<T>::type y = {}) {   \
        if (is_on_own_stack(address)) __trap();                                                              \
        T old = *address;                                                                                    \
        *address = result;                                                                                   \
        return old;                                                                                          \
    }
EMULATED_ATOMIC(atomicAdd, old + x)
EMULATED_ATOMIC(atomicSub, old - x)
EMULATED_ATOMIC(atomicMin, min(old, x))
EMULATED_ATOMIC(atomicMax, max(old, x))
EMULATED_ATOMIC(atomicAnd, x &old)
EMULATED_ATOMIC(atomicOr, old | x)
EMULATED_ATOMIC(atomicXor, old ^ x)
EMULATED_ATOMIC(atomicExch, x)
EMULATED_ATOMIC(atomicCAS, old == x ? y : old)
EMULATED_ATOMIC(atomicInc, old >= x ? 0 : old + 1)

// ---- Blocks and warps

inline int __syncthreads_count(int vote) {
    emulated::pause(emulated::AT_BARRIER, 0, vote != 0);
    return emulated::barrier_votes;
}
inline void __syncthreads() { __syncthreads_count(0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return !__syncthreads_count(!vote); }

// Offers a value to the lanes of the mask, and holds what they offered.
template <typename T> struct emulated_exchange {
    static_assert(sizeof(T) <= 8);
    int lane = threadIdx.x % 32;
    const emulated::fibre *lanes = emulated::fibres + (threadIdx.x - lane);
    unsigned present;

    emulated_exchange(unsigned mask, T x) {
        unsigned long long bits = 0;
        memcpy(&bits, &x, sizeof x);
        if (mask && !(mask >> lane & 1)) __trap();
        emulated::pause(emulated::IN_EXCHANGE, mask, bits);
        present = lanes[lane].mask;
    }
    // An absent lane gives junk.
    T operator[](int i) const {
        unsigned long long bits = present >> i & 1 ? lanes[i].shown : 0xa5a5a5a5a5a5a5a5;
        T x;
        memcpy(&x, &bits, sizeof x);
        return x;
    }
    template <typename Result, typename Step> Result fold(Result result, Step step) const {
        for (int i = 0; i < 32; i++) result = present >> i & 1 ? step(result, i, (*this)[i]) : result;
        return result;
    }
};

#define EMULATED_SHUFFLE(name, source)                                                                       \
    template <typename T> inline T name(unsigned mask, T x, int n, int width = 32) {                         \
        emulated_exchange<T> all(mask, x);                                                                   \
        int at = all.lane % width, from = source;                                                            \
        return from >= 0 && from < width ? all[all.lane - at + from] : x;                                    \
    }
EMULATED_SHUFFLE(__shfl_sync, (width - 1) & n)
EMULATED_SHUFFLE(__shfl_up_sync, at - n)
EMULATED_SHUFFLE(__shfl_down_sync, at + n)
EMULATED_SHUFFLE(__shfl_xor_sync, at ^ n)

#define EMULATED_FOLD(name, Result, first, step)                                                             \
    template <typename T> inline Result name(unsigned mask, T x) {                                           \
        return emulated_exchange<T>(mask, x).fold((Result)(first),                                           \
                                                  [&](Result r, int i, T y) { return step; });               \
    }
EMULATED_FOLD(__ballot_sync, unsigned, 0, r | (unsigned)(y != 0) << i)
EMULATED_FOLD(__match_any_sync, unsigned, 0, r | (unsigned)(y == x) << i)
EMULATED_FOLD(__any_sync, int, 0, r || y)
EMULATED_FOLD(__all_sync, int, 1, r &&y)
EMULATED_FOLD(__reduce_add_sync, T, 0, r + y)
EMULATED_FOLD(__reduce_or_sync, T, 0, r | y)
EMULATED_FOLD(__reduce_and_sync, T, x, r &y)
EMULATED_FOLD(__reduce_min_sync, T, x, min(r, y))
EMULATED_FOLD(__reduce_max_sync, T, x, max(r, y))
inline void __syncwarp(unsigned mask = ~0u) { emulated_exchange<int>(mask, 0); }
__attribute__((noinline)) inline unsigned __activemask() {
    return emulated_exchange<void *>(0, __builtin_return_address(0)).present;
}
