// What the generated code of a CUDA kernel needs, after prelude_types.h.
typedef bool b8;

#define FUNCTION static __device__ __noinline__
#define INLINE static __device__ __forceinline__
#if 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1204
#define MOST_REGISTERS(count) __maxnreg__(count)
#else
#define MOST_REGISTERS(count)
#endif
#define ARGUMENTS const argument_block &arguments
#define ARGUMENTS_ADDRESS &arguments
#define ARGUMENTS_AT(address) *(const argument_block *)(address)
#define ARG(type, offset) (*(type const *)((const char *)&arguments + (offset)))
#define AT(type, base, offset, scale, bytes) ((type *)((char *)(base) + (i64)(offset) * (scale) + (bytes)))
// Read as a pointer, an argument is known to point into global memory.
#define MEMORY(offset) ((u64)ARG(char *, offset))
#define LOAD_CONSTANT(address) __ldg(address)
#define INFINITE __longlong_as_double(0x7ff0000000000000ll)
#define NOT_A_NUMBER __longlong_as_double(0x7ff8000000000000ll)
#define MINIMUM(a, b) fmin(a, b)
#define MAXIMUM(a, b) fmax(a, b)
#define LESSER MINIMUM
#define GREATER MAXIMUM
#define PREFETCH(x, address) x
#define EXACT(name) name
#define CLAIM(address, number) (atomicCAS((u64 *)(address), 0, number) == 0)

template <typename To, typename From> INLINE To bitcast(From x) {
    To y;
    memcpy(&y, &x, sizeof y);
    return y;
}
#define BITCAST(to, from, x) bitcast<to, from>(x)

struct quad {
    u32 words[4];
};

INLINE quad load_quad(const char *address) {
#ifdef __CUDA_ARCH__
    uint4 loaded = __ldg((const uint4 *)address);
    return {{loaded.x, loaded.y, loaded.z, loaded.w}};
#else
    return *(const quad *)address;
#endif
}

#ifdef __CUDA_ARCH__
// The assembler takes the result of a 16-bit negation for sign-extended, which -32768 is not, and the
// compiler before it makes one of whatever computes the same. So that must not see that a result is cut
// short.
INLINE u16 low_half(u32 x) {
    u16 half;
    asm("cvt.u16.u32 %0, %1;" : "=h"(half) : "r"(x));
    return half;
}
#define ROUGH(name, instruction)                                                                             \
    INLINE f32 name(f32 x) {                                                                                 \
        asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x));                                                \
        return x;                                                                                            \
    }
ROUGH(rough_root, "sqrt")
ROUGH(rough_inverse_root, "rsqrt")
#else
#define low_half(x) (u16)(x)
#define rough_root sqrtf
#define rough_inverse_root 1 / sqrtf
#endif

#if FAST_MATH
#define sinf __sinf
#define cosf __cosf
#define tanf __tanf
#define expf __expf
#define logf __logf
#define log2f __log2f
#define log10f __log10f
#define powf __powf
#define DIVIDE(type, a, b) (sizeof(type) == 4 ? (type)__fdividef(a, b) : (a) / (b))
#else
#define DIVIDE(type, a, b) ((a) / (b))
#endif

// Lane 0 of each warp gets the warp's total, and the others get 0.
template <typename T> INLINE T warp_total(T sum) {
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    return threadIdx.x % 32 ? 0 : sum;
}
#define TOTAL(type, sum) warp_total(sum)

// The unsigned type that holds a T.
template <int bytes> struct word_of {
    typedef u32 type;
};
template <> struct word_of<8> {
    typedef u64 type;
};
#define WORD typename word_of<sizeof(T)>::type

template <bool wants_least, typename T> INLINE T float_extreme(T *address, T x) {
    for (T old = *address;;) {
        WORD before = bitcast<WORD>(old), after = bitcast<WORD>(wants_least ? fmin(old, x) : fmax(old, x));
        WORD found = atomicCAS((WORD *)address, before, after);
        if (found == before) return old;
        old = bitcast<T>(found);
    }
}

#define ATOMIC(name, type, unshared, address, x, y) name(address, (type)(x), (type)(y))
#define ON_WORDS(name, instruction)                                                                          \
    template <typename T> INLINE T name(T *address, T x, T) { return instruction((WORD *)address, (WORD)x); }
ON_WORDS(atomic_add, atomicAdd)
ON_WORDS(atomic_and, atomicAnd)
ON_WORDS(atomic_or, atomicOr)
ON_WORDS(atomic_xor, atomicXor)
template <typename T> INLINE T atomic_min(T *address, T x, T) { return atomicMin(address, x); }
template <typename T> INLINE T atomic_max(T *address, T x, T) { return atomicMax(address, x); }
#define ON_FLOATS(T)                                                                                         \
    INLINE T atomic_add(T *address, T x, T) { return atomicAdd(address, x); }                                \
    INLINE T atomic_min(T *address, T x, T) { return float_extreme<true>(address, x); }                      \
    INLINE T atomic_max(T *address, T x, T) { return float_extreme<false>(address, x); }
ON_FLOATS(f32)
ON_FLOATS(f64)

// Programs build locks from these two, so on integers they order the thread's other accesses.
template <typename T> INLINE void fence_for() {
    if ((T)0.5 == 0) __threadfence();
}
template <typename T> INLINE T atomic_exch(T *address, T x, T) {
    fence_for<T>();
    T old = bitcast<T>(atomicExch((WORD *)address, bitcast<WORD>(x)));
    fence_for<T>();
    return old;
}
template <typename T> INLINE T atomic_cas(T *address, T x, T y) {
    fence_for<T>();
    T old = bitcast<T>(atomicCAS((WORD *)address, bitcast<WORD>(x), bitcast<WORD>(y)));
    fence_for<T>();
    return old;
}

template <typename Update> INLINE u16 update_half(u16 *address, Update update) {
    for (u16 old = *address, found;; old = found) {
        found = atomicCAS(address, old, update(old));
        if (found == old) return old;
    }
}
#define HALF_atomic_add(old, x) (old) + (x)
#define HALF_atomic_min fminf
#define HALF_atomic_max fmaxf
#define HALF_atomic_exch(old, x) (x)
#define HALF_ATOMIC(name, type, unshared, address, x, y)                                                     \
    update_half(address, [&](u16 old) { return to_##type(HALF_##name(from_##type(old), from_##type(x))); })
