// Follows prelude_lanes.h, in place of prelude_x86.h: what takes the instructions of NEON. LANES is 4, so a
// vector of 64-bit values is two registers.
#define JOINED(f, k) f(k)
#define ROW_AT(v, first) (v)

// Compilers differ in their builtins for these, and kernels include no header.
#define NEON1(instruction, shape, x)                                                                         \
    ({                                                                                                       \
        __typeof__((x) + 0) result;                                                                          \
        __asm__(instruction " %0." shape ", %1." shape : "=w"(result) : "w"(x));                             \
        result;                                                                                              \
    })
#define ROUNDING_8 "frintn"
#define ROUNDING_9 "frintm"
#define ROUNDING_10 "frintp"
#define ROUNDING_11 "frintz"

INLINE u32 bits_of_mask(vi32 mask) {
    vu32 total;
    __asm__("addv %s0, %1.4s" : "=w"(total) : "w"((mask >> 31) & (vi32){1, 2, 4, 8}));
    return total[0];
}
#define BITS(mask) bits_of_mask((vi32)(mask))

#define FMA_f32 fused_row
#define SQRT_f32(x) NEON1("fsqrt", "4s", x)
#define ROUND_f32(x, mode) NEON1(ROUNDING_##mode, "4s", x)

#define IN_PAIRS(instruction, x)                                                                             \
    ({                                                                                                       \
        register_pairs given = {.wide_f64 = x},                                                              \
                       made = {.pairs = {NEON1(instruction, "2d", given.pairs[0]),                           \
                                         NEON1(instruction, "2d", given.pairs[1])}};                         \
        made.wide_f64;                                                                                       \
    })
#define FMA_f64 FUSED_WIDE_f64
#define SQRT_f64(x) IN_PAIRS("fsqrt", x)
#define ROUND_f64(x, mode) IN_PAIRS(ROUNDING_##mode, x)

// ---- Memory. NEON has no masked accesses.

#define LOAD_MASKED(type, address, bits)                                                                     \
    ({                                                                                                       \
        const type *from = (const type *)(address);                                                          \
        v##type loaded = {0};                                                                                \
        if (ALL_LANES(bits))                                                                                 \
            loaded = LOAD_ALL(type, from);                                                                   \
        else                                                                                                 \
            FOR_LANES(bits) loaded[lane] = from[lane];                                                       \
        loaded;                                                                                              \
    })
#define STORE_MASKED(type, address, value, bits)                                                             \
    ({                                                                                                       \
        v##type all = (v##type)(value);                                                                      \
        FOR_LANES(bits)((type *)(address))[lane] = all[lane];                                                \
    })
#define LOAD4(address, mask, bits) LOAD_MASKED(f32, address, bits)
#define LOAD8(address, mask, bits) LOAD_MASKED(f64, address, bits)
#define STORE4(address, value, mask, bits) STORE_MASKED(f32, address, value, bits)
#define STORE8(address, value, mask, bits) STORE_MASKED(f64, address, value, bits)

typedef u8 lane_bytes __attribute__((vector_size(LANES), aligned(1)));
typedef u16 lane_shorts __attribute__((vector_size(2 * LANES), aligned(1)));
#define LOAD_ALL1(address) __builtin_convertvector(*(const lane_bytes *)(address), vi32)
#define LOAD_ALL2(address) __builtin_convertvector(*(const lane_shorts *)(address), vi32)
#define STORE_ALL1(address, x) *(lane_bytes *)(address) = __builtin_convertvector(x, lane_bytes)
#define STORE_ALL2(address, x) *(lane_shorts *)(address) = __builtin_convertvector(x, lane_shorts)

// Where lanes meet, the last one wins.
INLINE void scatter_words(char *base, vi32 bytes, vf32 values, u32 bits) {
    FOR_LANES(bits) * (f32 *)(base + bytes[lane]) = values[lane];
}
