// Follows prelude_cpu.h in a kernel with vectors: what needs no particular instructions. LANES is 4, 8 or 16.
#define VECTOR_OF(type, name, bits_type)                                                                     \
    typedef type v##name __attribute__((vector_size(LANES * sizeof(type))));                                 \
    typedef bits_type bits_##name __attribute__((vector_size(LANES * sizeof(type))));
VECTOR_OF(i32, b8, i32)
VECTOR_OF(i32, i32, i32)
VECTOR_OF(u32, u32, i32)
VECTOR_OF(i64, i64, i64)
VECTOR_OF(u64, u64, i64)
VECTOR_OF(f32, f32, i32)
VECTOR_OF(f64, f64, i64)
// A value of one or two bytes has a word in each lane too, as an int32 that is in its range.
VECTOR_OF(i32, i8, i32)
VECTOR_OF(i32, u8, i32)
VECTOR_OF(i32, i16, i32)
VECTOR_OF(i32, u16, i32)
VECTOR_OF(i32, f16, i32)
VECTOR_OF(i32, bf16, i32)
#define WRAP_i8(x) ((vi32)((vu32)(x) << 24) >> 24)
#define WRAP_u8(x) ((vi32)(x) & 0xff)
#define WRAP_i16(x) ((vi32)((vu32)(x) << 16) >> 16)
#define WRAP_u16(x) ((vi32)(x) & 0xffff)
#define WRAP_f16 WRAP_u16
#define WRAP_bf16 WRAP_u16

// FOR_QUARTETS lists `f` of the first of each four lanes.
#if LANES == 16
#define FOR_QUARTETS(f, ...) f(0, __VA_ARGS__), f(4, __VA_ARGS__), f(8, __VA_ARGS__), f(12, __VA_ARGS__)
#elif LANES == 8
#define FOR_QUARTETS(f, ...) f(0, __VA_ARGS__), f(4, __VA_ARGS__)
#else
#define FOR_QUARTETS(f, ...) f(0, __VA_ARGS__)
#endif
#define QUARTET(first, f) f(first), f(first + 1), f(first + 2), f(first + 3)
#define EACH_LANE(f) FOR_QUARTETS(QUARTET, f)
#define ITSELF(x) x
#define LANE_NUMBERS ((vi32){EACH_LANE(ITSELF)})
#define FOUR_TIMES(first, x) x, x, x, x
#define SPLAT(type, x) ((v##type){FOR_QUARTETS(FOUR_TIMES, x)})

#define CONVERT(x, type) __builtin_convertvector(x, v##type)
#define MASK(comparison) CONVERT(comparison, b8)
#define ALL_LANES(bits) __builtin_expect((bits) == (1 << LANES) - 1, 1)
#define FOR_LANES(bits) for (i32 left = bits, lane; left && (lane = __builtin_ctz(left), 1); left &= left - 1)
#define FOR_ALL_LANES _Pragma("GCC unroll 16") for (int lane = 0; lane < LANES; lane++)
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

// Doubles hold every quotient of two int32 closely enough to truncate it right.
INLINE vi32 quotient(vi32 a, vi32 b) {
    vf64 exact = CONVERT(a, f64) / CONVERT(b, f64);
#ifdef __x86_64__
    return CONVERT(exact, i32) & (b != 0);
#else
    return CONVERT(CONVERT(exact, i64), i32) & (b != 0); // so that 2^31 wraps
#endif
}

INLINE i32 least_lane(vi32 x, vb8 mask) {
    x = BLEND(i32, mask, x, SPLAT(i32, 0x7fffffff));
    i32 least = x[0];
    FOR_ALL_LANES least = x[lane] < least ? x[lane] : least;
    return least;
}

// A float as an integer of one or two bytes keeps its low bits, also where it is beyond an int32.
#define LOW_BITS(type, x) CONVERT((x) - ROUND_##type((x) * 0x1p-16f, 11) * 0x1p16f, i32)

// ---- Memory. Masked accesses never touch the elements of inactive lanes.

#define CONSECUTIVE(offsets, mask) (!BITS((mask) & ((offsets) != SPLAT(i32, (offsets)[0]) + LANE_NUMBERS)))
#define LOAD_ALL(type, address)                                                                              \
    ({                                                                                                       \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        (v##type) * (unaligned *)(address);                                                                  \
    })
// These give one or two bytes for each lane, extended with zeros.
#define LOAD_NARROW(size, type, address, bits)                                                               \
    ({                                                                                                       \
        const type *from = (const type *)(address);                                                          \
        vi32 loaded = {0};                                                                                   \
        if (ALL_LANES(bits))                                                                                 \
            loaded = LOAD_ALL##size(from);                                                                   \
        else                                                                                                 \
            FOR_LANES(bits) loaded[lane] = from[lane];                                                       \
        loaded;                                                                                              \
    })
#define LOAD1(address, mask, bits) LOAD_NARROW(1, u8, address, bits)
#define LOAD2(address, mask, bits) LOAD_NARROW(2, u16, address, bits)
#define STORE_NARROW(type, size, address, value, mask, bits)                                                 \
    do {                                                                                                     \
        vi32 stored = value;                                                                                 \
        if (ALL_LANES(bits))                                                                                 \
            STORE_ALL##size(address, stored);                                                                \
        else                                                                                                 \
            FOR_LANES(bits)((type *)(address))[lane] = stored[lane];                                         \
    } while (0)
// A masked store is slow on some processors.
#define STORE(type, size, address, value, mask, bits)                                                        \
    do {                                                                                                     \
        typedef v##type unaligned __attribute__((aligned(1)));                                               \
        v##type stored = value;                                                                              \
        if (ALL_LANES(bits))                                                                                 \
            *(unaligned *)(address) = stored;                                                                \
        else                                                                                                 \
            STORE##size(address, stored, mask, bits);                                                        \
    } while (0)

// Single loads are faster than the instruction for a gather, on most processors. They read for all lanes, so
// an inactive one has to have the offset 0.
#define GATHERED(k) *(element *)(base + (i64)offsets[k] * scale)
#define DEFINE_GATHER(name, type, bytes_per_offset)                                                          \
    HELPER v##type name(const char *base, vi32 offsets) {                                                    \
        typedef type element;                                                                                \
        enum { scale = bytes_per_offset };                                                                   \
        KEEP_IN_MEMORY(offsets);                                                                             \
        return (v##type){EACH_LANE(GATHERED)};                                                               \
    }

// Where each lane has a world, their tiles are interleaved: a vector has the same element of all.
#define IN_TILE(type, bytes) (*(v##type *)(tiles + (i64)(bytes) * LANES))
