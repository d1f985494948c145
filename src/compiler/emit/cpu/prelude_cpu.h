// What the generated code of a CPU kernel needs, after prelude_types.h. LANES is defined before it.
typedef _Bool b8;

#define FUNCTION static __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define ARGUMENTS const char *__restrict arguments
#define ARGUMENTS_ADDRESS arguments
#define ARGUMENTS_AT(address) (const char *)(address)
#define ARG(type, offset) (*(const type *)(arguments + (offset)))
#define AT(type, base, offset, scale, bytes) ((type *)((char *)(base) + (i64)(offset) * (scale) + (bytes)))
#define MEMORY(offset) ARG(u64, offset)
#define INFINITE __builtin_inf()
#define NOT_A_NUMBER __builtin_nan("")
#define MINIMUM(a, b) ((a) < (b) || (b) != (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) || (b) != (b) ? (a) : (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define PREFETCH(x, address) (__builtin_prefetch((const void *)(address)), x)
#define PRINT(offset) ((void (*)(i64, const char *, ...))ARG(u64, offset))
#define EXACT(name) __builtin_##name
#define MATH(name) math_##name
#define DIVIDE(type, a, b) ((a) / (b))
#define BITCAST(to, from, x)                                                                                 \
    ((union {                                                                                                \
        from given;                                                                                          \
        to wanted;                                                                                           \
    }){x})                                                                                                   \
        .wanted
#define CLAIM(address, number) __sync_bool_compare_and_swap(address, 0, number)

// glibc's vector math, always at its AVX2 width: the other widths round differently.
typedef f32 wide_f32 __attribute__((vector_size(32)));
typedef f64 wide_f64 __attribute__((vector_size(32)));
#define SPREAD_f32(x) ((wide_f32){x, x, x, x, x, x, x, x})
#define SPREAD_f64(x) ((wide_f64){x, x, x, x})
#define VECTOR_MATH1(name, type, symbol)                                                                     \
    __attribute__((const)) wide_##type symbol(wide_##type);                                                  \
    INLINE type math_##name(type x) { return symbol(SPREAD_##type(x))[0]; }
#define VECTOR_MATH2(name, type, symbol)                                                                     \
    __attribute__((const)) wide_##type symbol(wide_##type, wide_##type);                                     \
    INLINE type math_##name(type x, type y) { return symbol(SPREAD_##type(x), SPREAD_##type(y))[0]; }

// Multiply-adds of those vectors, which are fused where scalar ones are.
typedef f32 row __attribute__((vector_size(16))); // four lanes
#ifndef __has_builtin
#define __has_builtin(name) 0
#endif
#if defined(__aarch64__)
typedef f64 pair __attribute__((vector_size(16)));
typedef union register_pairs {
    wide_f32 wide_f32;
    wide_f64 wide_f64;
    row rows[2];
    pair pairs[2];
} register_pairs;
#define DEFINE_FUSED(type, shape, T)                                                                         \
    INLINE type fused_##type(type a, type b, type sum) {                                                     \
        __asm__("fmla %0." shape ", %1." shape ", %2." shape : "+w"(sum) : "w"(a), "w"(b));                  \
        return sum;                                                                                          \
    }                                                                                                        \
    INLINE wide_##T FUSED_WIDE_##T(wide_##T a, wide_##T b, wide_##T c) {                                     \
        register_pairs x = {.wide_##T = a}, y = {.wide_##T = b}, sum = {.wide_##T = c};                      \
        sum.type##s[0] = fused_##type(x.type##s[0], y.type##s[0], sum.type##s[0]);                           \
        sum.type##s[1] = fused_##type(x.type##s[1], y.type##s[1], sum.type##s[1]);                           \
        return sum.wide_##T;                                                                                 \
    }
DEFINE_FUSED(row, "4s", f32)
DEFINE_FUSED(pair, "2d", f64)
#elif !defined(__FMA__)
#define FUSED_WIDE_f32(a, b, c) ((a) * (b) + (c))
#define FUSED_WIDE_f64 FUSED_WIDE_f32
#elif __has_builtin(__builtin_elementwise_fma)
#define FUSED_WIDE_f32 __builtin_elementwise_fma
#define FUSED_WIDE_f64 __builtin_elementwise_fma
#else
#define FUSED_WIDE_f32 __builtin_ia32_vfmaddps256
#define FUSED_WIDE_f64 __builtin_ia32_vfmaddpd256
#endif

// What each atomic operation leaves in memory. `wide` and `narrow` convert a half, and are otherwise
// empty.
#define NEW_atomic_add(old, x) (old) + (x)
#define NEW_atomic_min(old, x) MINIMUM(old, x)
#define NEW_atomic_max(old, x) MAXIMUM(old, x)
#define NEW_atomic_and(old, x) (old) & (x)
#define NEW_atomic_or(old, x) (old) | (x)
#define NEW_atomic_xor(old, x) (old) ^ (x)
#define NEW_atomic_exch(old, x) (x)
#define NEW_atomic_cas(unused_old, unused_x) __builtin_memcmp(&old, &x, sizeof x) == 0 ? y : old
#define ATOMIC(name, type, unshared, address, x, y) name##_##type(unshared, address, x, y)
#define HALF_ATOMIC ATOMIC
#define DEFINE_ATOMIC(name, type, wide, narrow)                                                              \
    FUNCTION type shared_##name##_##type(type *address, type x, type y) {                                    \
        type old, new;                                                                                       \
        __atomic_load(address, &old, __ATOMIC_RELAXED);                                                      \
        do new = narrow(NEW_##name(wide(old), wide(x)));                                                     \
        while (!__atomic_compare_exchange(address, &old, &new, 1, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));      \
        return old;                                                                                          \
    }                                                                                                        \
    INLINE type name##_##type(u32 unshared, type *address, type x, type y) {                                 \
        if (__builtin_expect(!unshared, 0)) return shared_##name##_##type(address, x, y);                    \
        type old = *address;                                                                                 \
        *address = narrow(NEW_##name(wide(old), wide(x)));                                                   \
        return old;                                                                                          \
    }

#if LANES == 1
#define TOTAL(type, sum) (sum)
#endif
