// Follows prelude_lanes.h: what takes the instructions of AVX2 and FMA, or of AVX-512 where a vector has 64
// bytes.

#ifdef __clang__
#define WIDEN_ROW(x) __builtin_shufflevector(x, (row){0}, 0, 1, 2, 3, -1, -1, -1, -1)
#else
#define WIDEN_ROW __builtin_ia32_ps256_ps
#endif
#define JOIN_ROWS(low, high) __builtin_ia32_vinsertf128_ps256(WIDEN_ROW(low), high, 1)

// Compilers differ in their builtins for these.
#define UNARY_512(instruction, x)                                                                            \
    ({                                                                                                       \
        __typeof__((x) + 0) result;                                                                          \
        __asm__(instruction " %1, %0" : "=v"(result) : "v"(x));                                              \
        result;                                                                                              \
    })
#define HALF_512(type, x, half)                                                                              \
    ({                                                                                                       \
        wide_##type result;                                                                                  \
        __asm__("vextractf32x8 $" #half ", %1, %0" : "=v"(result) : "v"(x));                                 \
        result;                                                                                              \
    })
#define JOIN_512(type, low, high)                                                                            \
    ({                                                                                                       \
        v##type result;                                                                                      \
        __asm__("vinsertf32x8 $1, %2, %g1, %0" : "=v"(result) : "v"(low), "vm"(high));                       \
        result;                                                                                              \
    })

// MATH_OF applies a function of glibc's to vectors. That always has 32 bytes.
#define MATH_OF_HALVES(type, symbol, operands)                                                               \
    JOIN_512(type, symbol(operands(HALF_512, type, 0)), symbol(operands(HALF_512, type, 1)))
#define AS_IT_IS(type, x, half) x
#define TWICE(type, x, half) JOIN_ROWS(x, x)
#define ONE_OPERAND(part, type, half) part(type, x, half)
#define TWO_OPERANDS(part, type, half) part(type, x, half), part(type, y, half)
#define LANES_MATH1(name, type, symbol)                                                                      \
    INLINE v##type lanes_##name(v##type x) { return MATH_OF_##type(symbol, ONE_OPERAND); }
#define LANES_MATH2(name, type, symbol)                                                                      \
    INLINE v##type lanes_##name(v##type x, v##type y) { return MATH_OF_##type(symbol, TWO_OPERANDS); }

// ---- Lanes of 32 bits. JOINED is the vector of the rows f(k), f(k + 4) and so on.

#if LANES == 16
#define BITS(mask) (u32) __builtin_ia32_cvtd2mask512((vi32)(mask))
#define FMA_f32(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)
#define SQRT_f32(x) UNARY_512("vsqrtps", x)
#define ROUND_f32(x, mode) UNARY_512("vrndscaleps $" #mode ",", x)
#define MATH_OF_f32(symbol, operands) MATH_OF_HALVES(f32, symbol, operands)
#define LOAD4(address, mask, bits) __builtin_ia32_loadups512_mask((void *)(address), (vf32){0}, bits)
#define STORE4(address, value, mask, bits)                                                                   \
    __builtin_ia32_storeups512_mask((void *)(address), (vf32)(value), bits)
#define SCATTER_INSTRUCTION __builtin_ia32_scattersiv16sf
#define JOINED(f, k) JOIN_512(f32, JOIN_ROWS(f(k), f(k + 4)), JOIN_ROWS(f(k + 8), f(k + 12)))
#define ROW_AT(v, first) ((row *)&v)[(first) / 4]
#else
#if LANES == 8
#define X86(name) __builtin_ia32_##name##256
#define MATH_OF_f32(symbol, operands) symbol(operands(AS_IT_IS, f32, 0))
#define SCATTER_INSTRUCTION __builtin_ia32_scattersiv8sf
#define JOINED(f, k) JOIN_ROWS(f(k), f(k + 4))
#define ROW_AT(v, first) __builtin_ia32_vextractf128_ps256(v, (first) / 4)
#else
#define X86(name) __builtin_ia32_##name
#define MATH_OF_f32(symbol, operands) __builtin_ia32_vextractf128_ps256(symbol(operands(TWICE, f32, 0)), 0)
#define SCATTER_INSTRUCTION __builtin_ia32_scattersiv4sf
#define JOINED(f, k) f(k)
#define ROW_AT(v, first) (v)
#endif
#define BITS(mask) X86(movmskps)((vf32)(mask))
#if __has_builtin(__builtin_elementwise_sqrt) // Clang 22 has only these
#define FMA_f32 __builtin_elementwise_fma
#define SQRT_f32 __builtin_elementwise_sqrt
#else
#define FMA_f32 X86(vfmaddps)
#define SQRT_f32 X86(sqrtps)
#endif
#define ROUND_f32 X86(roundps)
#define LOAD4(address, mask, bits) X86(maskloadps)((const vf32 *)(address), mask)
#define STORE4(address, value, mask, bits) X86(maskstoreps)((vf32 *)(address), mask, (vf32)(value))
#endif

typedef struct lane_bytes {
    u8 of[LANES];
} lane_bytes;
typedef struct lane_shorts {
    u16 of[LANES];
} lane_shorts;
#define EXTEND(instruction, type, address)                                                                   \
    ({                                                                                                       \
        vi32 extended;                                                                                       \
        __asm__(instruction " %1, %0" : "=v"(extended) : "m"(*(const type *)(address)));                     \
        extended;                                                                                            \
    })
#define LOAD_ALL1(address) EXTEND("vpmovzxbd", lane_bytes, address)
#define LOAD_ALL2(address) EXTEND("vpmovzxwd", lane_shorts, address)
#ifdef __AVX512F__
#define STORE_ALL1(address, x) __asm__("vpmovdb %1, %0" : "=m"(*(lane_bytes *)(address)) : "v"(x))
#define STORE_ALL2(address, x) __asm__("vpmovdw %1, %0" : "=m"(*(lane_shorts *)(address)) : "v"(x))
#else
// Packing saturates, so the high bits go first. With four lanes, the second half is a copy.
typedef i32 row_ints __attribute__((vector_size(16)));
#define PACK(x)                                                                                              \
    ({                                                                                                       \
        vf32 low_bits = (vf32)(x);                                                                           \
        __builtin_ia32_packusdw128((row_ints)ROW_AT(low_bits, 0), (row_ints)ROW_AT(low_bits, 4));            \
    })
#define STORE_FIRST(type, address, x)                                                                        \
    ({                                                                                                       \
        __auto_type packed = x;                                                                              \
        __builtin_memcpy(address, &packed, sizeof(type));                                                    \
    })
#define STORE_ALL1(address, x)                                                                               \
    STORE_FIRST(lane_bytes, address, __builtin_ia32_packuswb128(PACK(WRAP_u8(x)), PACK(WRAP_u8(x))))
#define STORE_ALL2(address, x) STORE_FIRST(lane_shorts, address, PACK(WRAP_u16(x)))
#endif

// Where lanes meet, the last one wins.
INLINE void scatter_words(char *base, vi32 bytes, vf32 values, u32 bits) {
#ifdef __AVX512F__
    SCATTER_INSTRUCTION(base, bits, bytes, values, 1);
#else
    FOR_LANES(bits) * (f32 *)(base + bytes[lane]) = values[lane];
#endif
}

// ---- Lanes of 64 bits

#if LANES == 8
#define FMA_f64(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)
#define SQRT_f64(x) UNARY_512("vsqrtpd", x)
#define ROUND_f64(x, mode) UNARY_512("vrndscalepd $" #mode ",", x)
#define MATH_OF_f64(symbol, operands) MATH_OF_HALVES(f64, symbol, operands)
#define LOAD8(address, mask, bits) __builtin_ia32_loadupd512_mask((void *)(address), (vf64){0}, bits)
#define STORE8(address, value, mask, bits)                                                                   \
    __builtin_ia32_storeupd512_mask((void *)(address), (vf64)(value), bits)
#elif LANES == 4
#define MASK8(mask) __builtin_convertvector(mask, vi64)
#define FMA_f64 FUSED_WIDE_f64
#if __has_builtin(__builtin_elementwise_sqrt)
#define SQRT_f64 __builtin_elementwise_sqrt
#else
#define SQRT_f64 __builtin_ia32_sqrtpd256
#endif
#define ROUND_f64 __builtin_ia32_roundpd256
#define MATH_OF_f64(symbol, operands) symbol(operands(AS_IT_IS, f64, 0))
#define LOAD8(address, mask, bits) __builtin_ia32_maskloadpd256((const vf64 *)(address), MASK8(mask))
#define STORE8(address, value, mask, bits)                                                                   \
    __builtin_ia32_maskstorepd256((vf64 *)(address), MASK8(mask), (vf64)(value))
#endif

// An output too large to stay in the caches goes past them, which saves reading it first.
// `STREAM_BITS` are those of an address that must be zero for that.
#define STREAM_BITS(element_bytes, total)                                                                    \
    ((total) >= (24 << 20) / (element_bytes) ? LANES * (element_bytes) - 1ull : ~0ull)
#define STREAM(type, address, value, bits)                                                                   \
    do {                                                                                                     \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        unaligned *to = (unaligned *)(address);                                                              \
        v##type stored = value;                                                                              \
        if (__builtin_expect(!((u64)to & (bits)), 0))                                                        \
            __asm__("vmovntps %1, %0" : "=m"(*to) : "v"(stored));                                            \
        else                                                                                                 \
            *to = stored;                                                                                    \
    } while (0)
