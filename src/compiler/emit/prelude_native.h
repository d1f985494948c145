// What a native snippet may use, on both targets. It comes before the other preludes.
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t, uintptr_t;
typedef struct weft_half {
    uint16_t u;
} weft_half;
#ifndef NULL
#define NULL nullptr
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define FLT_MAX 3.40282346638528859812e+38f
#define FLT_MIN 1.17549435082228750797e-38f
#define FLT_EPSILON 1.1920928955078125e-7f
#define DBL_MAX 1.79769313486231570815e+308
#define DBL_MIN 2.22507385850720138309e-308
#define DBL_EPSILON 2.22044604925031308085e-16

#ifdef __CUDACC_RTC__
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define WEFT_INLINE static __device__ __forceinline__
#define WEFT_MEMBER __device__ __forceinline__
#define WEFT_ENTRY WEFT_INLINE
#define WEFT_EXPORT static __device__
#define WP_TILE_SYNC() __syncthreads()
#define weft_stop_in_debugger() ((void)0) // with no debugger, a trap would end the context
#else
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define WEFT_INLINE static inline __attribute__((always_inline))
#define WP_TILE_SYNC() ((void)0)
typedef __SIZE_TYPE__ size_t;
#ifdef __cplusplus
#define WEFT_MEMBER inline __attribute__((always_inline))
#define WEFT_EXPORT extern "C" __attribute__((visibility("hidden")))
#define WEFT_ENTRY WEFT_EXPORT
extern "C" {
#else
#define WEFT_EXPORT __attribute__((visibility("hidden")))
#define WEFT_ENTRY WEFT_INLINE
typedef _Bool bool;
enum { false, true };
#define nullptr ((void *)0)
#define constexpr const
#define WEFT_PICK(a, sign, b)                                                                                \
    ({                                                                                                       \
        __auto_type weft_pair = (struct { __typeof__((a) + (b)) x, y; }){a, b};                              \
        weft_pair.x sign weft_pair.y ? weft_pair.x : weft_pair.y;                                            \
    })
#define min(a, b) WEFT_PICK(a, <, b)
#define max(a, b) WEFT_PICK(a, >, b)
#define abs(x)                                                                                               \
    ({                                                                                                       \
        __auto_type weft_x = +(x);                                                                           \
        weft_x > 0 ? weft_x : 0 - weft_x;                                                                    \
    })
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#endif
int printf(const char *, ...);
void *memcpy(void *, const void *, size_t), *memset(void *, int, size_t);

// With no debugger, the signal would end the process.
static inline void weft_stop_in_debugger(void) {
    int open(const char *, int, ...), close(int), raise(int);
    long read(int, void *, size_t);
    enum { READ_ONLY = 0, TRAP = 5 };
    char status[1024] = {0};
    int file = open("/proc/self/status", READ_ONLY);
    if (file < 0) return;
    bool is_traced = read(file, status, sizeof status - 1) > 0 && __builtin_strstr(status, "TracerPid:") &&
                     !__builtin_strstr(status, "TracerPid:\t0");
    close(file);
    if (is_traced) raise(TRAP);
}

// clang-format off
#define WEFT_MATH1(name) double name(double); float name##f(float);
#define WEFT_MATH2(name) double name(double, double); float name##f(float, float);
WEFT_MATH1(sqrt) WEFT_MATH1(cbrt) WEFT_MATH1(fabs) WEFT_MATH1(floor) WEFT_MATH1(ceil) WEFT_MATH1(trunc)
WEFT_MATH1(round) WEFT_MATH1(rint) WEFT_MATH1(exp) WEFT_MATH1(exp2) WEFT_MATH1(expm1) WEFT_MATH1(log)
WEFT_MATH1(log2) WEFT_MATH1(log10) WEFT_MATH1(log1p) WEFT_MATH1(sin) WEFT_MATH1(cos) WEFT_MATH1(tan)
WEFT_MATH1(asin) WEFT_MATH1(acos) WEFT_MATH1(atan) WEFT_MATH1(sinh) WEFT_MATH1(cosh) WEFT_MATH1(tanh)
WEFT_MATH1(erf) WEFT_MATH1(erfc) WEFT_MATH2(pow) WEFT_MATH2(atan2) WEFT_MATH2(fmod) WEFT_MATH2(fmin)
WEFT_MATH2(fmax) WEFT_MATH2(hypot) WEFT_MATH2(copysign) WEFT_MATH2(nextafter)
WEFT_MATH1(asinh) WEFT_MATH1(acosh) WEFT_MATH1(atanh) WEFT_MATH1(tgamma) WEFT_MATH1(lgamma) WEFT_MATH1(logb)
WEFT_MATH1(nearbyint) WEFT_MATH2(remainder) WEFT_MATH2(fdim)
double fma(double, double, double); float fmaf(float, float, float);
double ldexp(double, int), scalbn(double, int), frexp(double, int *), modf(double, double *);
float ldexpf(float, int), scalbnf(float, int), frexpf(float, int *), modff(float, float *);
int ilogb(double), ilogbf(float);
long lrint(double), lrintf(float), lround(double), lroundf(float);
long long llrint(double), llrintf(float), llround(double), llroundf(float);
// clang-format on
#ifdef __cplusplus
}
#endif
#endif
