// What the generated code of a CUDA kernel needs, after prelude_types.h.
typedef bool b8;

#define FUNCTION static __device__ __noinline__
#define INLINE static __device__ __forceinline__
#define ARG(type, offset) (*(type const *)((const char *)&arguments + (offset)))
#define AT(type, base, offset, scale, bytes) ((type *)((char *)(base) + (i64)(offset) * (scale) + (bytes)))
// Read as a pointer, an argument is known to point into global memory.
#define MEMORY(offset) ((u64)ARG(char *, offset))
#define LOAD_CONSTANT(address) __ldg(address)
#define INFINITE __longlong_as_double(0x7ff0000000000000ll)
#define NOT_A_NUMBER __longlong_as_double(0x7ff8000000000000ll)
#define MINIMUM(a, b) fmin(a, b)
#define MAXIMUM(a, b) fmax(a, b)
#define EXACT(name) name
#define MATH(name) name

// Lane 0 of each warp gets the warp's total, and the others get 0.
template <typename T> INLINE T warp_total(T sum) {
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    return threadIdx.x % 32 ? 0 : sum;
}
#define TOTAL(type, sum) warp_total(sum)

// The unsigned type that holds a T, and conversions that keep the bits.
template <int bytes> struct word_of {
    typedef u32 type;
};
template <> struct word_of<8> {
    typedef u64 type;
};
#define WORD typename word_of<sizeof(T)>::type
template <typename To, typename From> INLINE To same_bits(From x) { return (To)x; }
template <> __device__ __forceinline__ u32 same_bits<u32, f32>(f32 x) { return __float_as_uint(x); }
template <> __device__ __forceinline__ f32 same_bits<f32, u32>(u32 x) { return __uint_as_float(x); }
template <> __device__ __forceinline__ u64 same_bits<u64, f64>(f64 x) { return __double_as_longlong(x); }
template <> __device__ __forceinline__ f64 same_bits<f64, u64>(u64 x) { return __longlong_as_double(x); }

template <bool wants_least, typename T> INLINE T float_extreme(T *address, T x) {
    for (T old = *address;;) {
        WORD before = same_bits<WORD>(old),
             after = same_bits<WORD>(wants_least ? fmin(old, x) : fmax(old, x));
        WORD found = atomicCAS((WORD *)address, before, after);
        if (found == before) return old;
        old = same_bits<T>(found);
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
    T old = same_bits<T>(atomicExch((WORD *)address, same_bits<WORD>(x)));
    fence_for<T>();
    return old;
}
template <typename T> INLINE T atomic_cas(T *address, T x, T y) {
    fence_for<T>();
    T old = same_bits<T>(atomicCAS((WORD *)address, same_bits<WORD>(x), same_bits<WORD>(y)));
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
