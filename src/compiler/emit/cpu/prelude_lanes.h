// Follows prelude_cpu.h in a kernel with 8 lanes, or with 4 if it has vectors of 64-bit values. Needs AVX2
// and FMA.
#define VECTOR_OF(type, name, bits_type)                                                                     \
    typedef type v##name __attribute__((vector_size(LANES * sizeof(type))));                                 \
    typedef bits_type bits_##name __attribute__((vector_size(LANES * sizeof(type))));
VECTOR_OF(i32, b8, i32)
VECTOR_OF(i8, i8, i8)
VECTOR_OF(u8, u8, i8)
VECTOR_OF(i16, i16, i16)
VECTOR_OF(u16, u16, i16)
VECTOR_OF(i32, i32, i32)
VECTOR_OF(u32, u32, i32)
VECTOR_OF(i64, i64, i64)
VECTOR_OF(u64, u64, i64)
VECTOR_OF(f16, f16, i16)
VECTOR_OF(bf16, bf16, i16)
VECTOR_OF(f32, f32, i32)
VECTOR_OF(f64, f64, i64)

// X86(name) is the instruction for a vector of 32-bit lanes.
#if LANES == 8
#define LANE_NUMBERS ((vi32){0, 1, 2, 3, 4, 5, 6, 7})
#define SPLAT(type, x) ((v##type){x, x, x, x, x, x, x, x})
#define X86(name) __builtin_ia32_##name##256
#define WIDEN_f32(x) (x)
#define NARROW_f32(x) (x)
#define GATHER4_INSTRUCTION(...) __builtin_ia32_gathersiv8sf(__VA_ARGS__)
#else
#define LANE_NUMBERS ((vi32){0, 1, 2, 3})
#define SPLAT(type, x) ((v##type){x, x, x, x})
#define X86(name) __builtin_ia32_##name
#define WIDEN_f32(x) ((wide_f32){x[0], x[1], x[2], x[3], x[0], x[1], x[2], x[3]})
#define NARROW_f32(x) __builtin_ia32_vextractf128_ps256(x, 0)
#define GATHER4_INSTRUCTION(...) __builtin_ia32_gathersiv4sf(__VA_ARGS__)
#endif
#define WIDEN_f64(x) (x)
#define NARROW_f64(x) (x)
#define GATHER8_INSTRUCTION(...) __builtin_ia32_gathersiv4df(__VA_ARGS__)
#ifdef __clang__
#undef GATHER4_INSTRUCTION
#undef GATHER8_INSTRUCTION
#define GATHER4_INSTRUCTION(...) X86(gatherd_ps)(__VA_ARGS__)
#define GATHER8_INSTRUCTION(...) __builtin_ia32_gatherd_pd256(__VA_ARGS__)
#endif

#define MASK(comparison) __builtin_convertvector(comparison, vb8)
#define MASK8(mask) __builtin_convertvector(mask, vi64)
#define BITS(mask) X86(movmskps)((vf32)(mask))
#define FOR_LANES(bits) for (i32 left = bits, lane; left && (lane = __builtin_ctz(left), 1); left &= left - 1)
#define FOR_ALL_LANES _Pragma("GCC unroll 8") for (int lane = 0; lane < LANES; lane++)
// Reading a lane from memory is cheaper than shuffling it out of a register.
#define KEEP_IN_MEMORY(x) __asm__("" : "+m"(x))
#define BLEND(type, mask, a, b)                                                                              \
    ({                                                                                                       \
        bits_##type chosen = __builtin_convertvector(mask, bits_##type);                                     \
        (v##type)((chosen & (bits_##type)(a)) | (~chosen & (bits_##type)(b)));                               \
    })
#define WITH_SIGN(type, size, sign)                                                                          \
    ((v##type)(((bits_##type)(size) & ~(bits_##type)SPLAT(type, -0.0f)) |                                    \
               ((bits_##type)(sign) & (bits_##type)SPLAT(type, -0.0f))))
#define TOTAL(type, sum)                                                                                     \
    ({                                                                                                       \
        v##type parts = sum;                                                                                 \
        type total = 0;                                                                                      \
        for (int lane = 0; lane < LANES; lane++) total += parts[lane];                                       \
        total;                                                                                               \
    })

#define FMA_f32 X86(vfmaddps)
#define FMA_f64 __builtin_ia32_vfmaddpd256
#define SQRT_f32 X86(sqrtps)
#define SQRT_f64 __builtin_ia32_sqrtpd256
#define ROUND_f32 X86(roundps)
#define ROUND_f64 __builtin_ia32_roundpd256
#define LANES_MATH1(name, type, symbol)                                                                      \
    INLINE v##type lanes_##name(v##type x) { return NARROW_##type(symbol(WIDEN_##type(x))); }
#define LANES_MATH2(name, type, symbol)                                                                      \
    INLINE v##type lanes_##name(v##type x, v##type y) {                                                      \
        return NARROW_##type(symbol(WIDEN_##type(x), WIDEN_##type(y)));                                      \
    }

// Doubles hold every quotient of two int32 closely enough to truncate it right.
INLINE vi32 quotient(vi32 a, vi32 b) {
    return __builtin_convertvector(__builtin_convertvector(a, vf64) / __builtin_convertvector(b, vf64),
                                   vi32) &
           (b != 0);
}

INLINE i32 least_lane(vi32 x, vb8 mask) {
    x = BLEND(i32, mask, x, SPLAT(i32, 0x7fffffff));
    i32 least = x[0];
    FOR_ALL_LANES least = x[lane] < least ? x[lane] : least;
    return least;
}

// Masked accesses never touch the elements of inactive lanes.
#define CONSECUTIVE(offsets, mask) (!BITS((mask) & ((offsets) != SPLAT(i32, (offsets)[0]) + LANE_NUMBERS)))
#define LOAD_NARROW(type, address, mask)                                                                     \
    ({                                                                                                       \
        const type *from = (const type *)(address);                                                          \
        v##type loaded = {0};                                                                                \
        if (__builtin_expect(BITS(mask) == (1 << LANES) - 1, 1))                                             \
            loaded = LOAD_ALL(type, from);                                                                   \
        else                                                                                                 \
            FOR_LANES(BITS(mask)) loaded[lane] = from[lane];                                                 \
        loaded;                                                                                              \
    })
#define LOAD1(address, mask) LOAD_NARROW(u8, address, mask)
#define LOAD2(address, mask) LOAD_NARROW(u16, address, mask)
#define LOAD4(address, mask) X86(maskloadps)((const vf32 *)(address), mask)
#define LOAD8(address, mask) __builtin_ia32_maskloadpd256((const vf64 *)(address), MASK8(mask))
#define GATHER4(base, bytes, mask) GATHER4_INSTRUCTION((vf32){0}, (const f32 *)(base), bytes, (vf32)(mask), 1)
#define GATHER_WORDS(base, indices, mask)                                                                    \
    GATHER4_INSTRUCTION((vf32){0}, (const f32 *)(base), indices, (vf32)(mask), 4)
#define GATHER8(base, bytes, mask)                                                                           \
    GATHER8_INSTRUCTION((vf64){0}, (const f64 *)(base), bytes, (vf64)MASK8(mask), 1)
#define STORE1(address, value, mask) FOR_LANES(BITS(mask))(address)[lane] = (value)[lane]
#define STORE2 STORE1
#define STORE4(address, value, mask) X86(maskstoreps)((vf32 *)(address), mask, (vf32)(value))
#define STORE8(address, value, mask)                                                                         \
    __builtin_ia32_maskstorepd256((vf64 *)(address), MASK8(mask), (vf64)(value))
#define LOAD_ALL(type, address)                                                                              \
    ({                                                                                                       \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        (v##type) * (unaligned *)(address);                                                                  \
    })
// An output too large to stay in the caches goes past them, which saves reading it first.
// `STREAM_BITS` are those of an address that must be zero for that.
#define STREAM_BITS(element_bytes, total) ((total) >= (24 << 20) / (element_bytes) ? 31ull : ~0ull)
#define STREAM(type, address, value, bits)                                                                   \
    do {                                                                                                     \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        unaligned *to = (unaligned *)(address);                                                              \
        v##type stored = value;                                                                              \
        if (__builtin_expect(!((u64)to & (bits)), 0))                                                        \
            __asm__("vmovntps %1, %0" : "=m"(*to) : "x"(stored));                                            \
        else                                                                                                 \
            *to = stored;                                                                                    \
    } while (0)
// A masked store is slow on some processors.
#define STORE(type, size, address, value, mask, bits)                                                        \
    do {                                                                                                     \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        v##type stored = value;                                                                              \
        if (__builtin_expect((bits) == (1 << LANES) - 1, 1))                                                 \
            *(unaligned *)(address) = stored;                                                                \
        else                                                                                                 \
            STORE##size(address, stored, mask);                                                              \
    } while (0)
