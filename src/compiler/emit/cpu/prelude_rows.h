// Follows prelude_lanes.h where each lane has up to four adjacent words of its own in memory: its row. Rows
// are moved whole, and turned to or from a vector for each word.
typedef f32 row __attribute__((vector_size(16)));
typedef u32 row_u32 __attribute__((vector_size(16)));
typedef f64 row_halves __attribute__((vector_size(16)));
typedef f32 loose_row __attribute__((vector_size(16), aligned(4)));
typedef f64 loose_half __attribute__((aligned(4)));
typedef row row_f32;
typedef row_u32 row_i32; // whose sums wrap
typedef struct words {
    vf32 a, b, c, d;
} words;

#ifdef __clang__
#define PICK(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define PICK(x, y, ...) __builtin_shuffle(x, y, (vi32){__VA_ARGS__})
#endif
// Words i and j of x, and k and l of y, in each four lanes; and x and y interleaved from word i.
#if LANES == 8
#define HALVES(x, y, i, j, k, l) PICK(x, y, i, j, k + 8, l + 8, i + 4, j + 4, k + 12, l + 12)
#define ZIP(x, y, i) PICK(x, y, i, i + 8, i + 1, i + 9, i + 4, i + 12, i + 5, i + 13)
#define ROWS(k) __builtin_ia32_vinsertf128_ps256(WIDEN_ROW(ROW(k)), ROW(k + 4), 1)
#define PUT(k, v) put(base + bytes[k], __builtin_ia32_vextractf128_ps256(turned.v, (k) / 4))
#define PUT_ALL PUT(0, a), PUT(1, b), PUT(2, c), PUT(3, d), PUT(4, a), PUT(5, b), PUT(6, c), PUT(7, d)
#else
#define HALVES(x, y, i, j, k, l) PICK(x, y, i, j, k + 4, l + 4)
#define ZIP(x, y, i) PICK(x, y, i, i + 4, i + 1, i + 5)
#define ROWS(k) ROW(k)
#define PUT(k, v) put(base + bytes[k], turned.v)
#define PUT_ALL PUT(0, a), PUT(1, b), PUT(2, c), PUT(3, d)
#endif
#ifdef __clang__
#define WIDEN_ROW(x) __builtin_shufflevector(x, (row){0}, 0, 1, 2, 3, -1, -1, -1, -1)
#define WITH_THIRD(x, word) ((row){x[0], x[1], word, 0})
#else
#define WIDEN_ROW __builtin_ia32_ps256_ps
#define WITH_THIRD(x, word) __builtin_ia32_vec_set_v4sf(x, word, 2)
#endif

#define TURNED(p, q, r, s)                                                                                   \
    vf32 low = ZIP(p, q, 0), high = ZIP(p, q, 2), next_low = ZIP(r, s, 0), next_high = ZIP(r, s, 2);         \
    words turned = {HALVES(low, next_low, 0, 1, 0, 1), HALVES(low, next_low, 2, 3, 2, 3),                    \
                    HALVES(high, next_high, 0, 1, 0, 1), HALVES(high, next_high, 2, 3, 2, 3)}

// Nothing outside a row is touched.
INLINE row read2(char *at) { return (row)(row_halves){*(loose_half *)at}; }
INLINE row read3(char *at) {
    row x = read2(at);
    return WITH_THIRD(x, ((f32 *)at)[2]);
}
INLINE row read4(char *at) { return *(loose_row *)at; }
INLINE void write2(char *at, row x) { *(loose_half *)at = ((row_halves)x)[0]; }
INLINE void write3(char *at, row x) { write2(at, x), ((f32 *)at)[2] = x[2]; }
INLINE void write4(char *at, row x) { *(loose_row *)at = x; }

#define ALL_LANES(bits) __builtin_expect((bits) == (1 << LANES) - 1, 1)

// An inactive lane reads the row of an active one.
#define ROW(k) read(base + bytes[k])
#define DEFINE_READ_ROWS(count)                                                                              \
    INLINE words read_rows##count(char *base, vi32 bytes, vb8 mask, u32 bits) {                              \
        row (*const read)(char *) = read##count;                                                             \
        if (!ALL_LANES(bits)) {                                                                              \
            vi32 copy = bytes;                                                                               \
            i32 first = copy[__builtin_ctz(bits)];                                                           \
            bytes = BLEND(i32, mask, bytes, SPLAT(i32, first));                                              \
        }                                                                                                    \
        vf32 p = ROWS(0), q = ROWS(1), r = ROWS(2), s = ROWS(3);                                             \
        TURNED(p, q, r, s);                                                                                  \
        return turned;                                                                                       \
    }

// Writing is mostly a call, since there would be a copy of all this for each write.
#define DEFINE_WRITE_ROWS(linkage, name, count, value)                                                       \
    INLINE void name##_one##count(char *at, row x) { write##count(at, value); }                              \
    linkage void name##count(char *base, vi32 bytes, u32 bits, vf32 p, vf32 q, vf32 r, vf32 s) {             \
        void (*const put)(char *, row) = name##_one##count;                                                  \
        TURNED(p, q, r, s);                                                                                  \
        if (ALL_LANES(bits)) {                                                                               \
            PUT_ALL;                                                                                         \
            return;                                                                                          \
        }                                                                                                    \
        words copy = turned;                                                                                 \
        vi32 places = bytes;                                                                                 \
        FOR_LANES(bits) put(base + places[lane], ((row *)&copy)[lane % 4u * (LANES / 4) + lane / 4u]);       \
    }
#define DEFINE_STORE_ROWS(count) DEFINE_WRITE_ROWS(FUNCTION, store_rows, count, x)
#define ROW_SUM(type, count) (row)((row_##type)read##count(at) + (row_##type)x)
#define DEFINE_ADD_ROWS(type, count)                                                                         \
    DEFINE_WRITE_ROWS(FUNCTION, add_##type##_rows, count, ROW_SUM(type, count))
#define DEFINE_ADD_PAIRS(type) DEFINE_WRITE_ROWS(INLINE, add_##type##_pairs, 2, ROW_SUM(type, 2))
#define DEFINE_ADD_SHARED(type)                                                                              \
    FUNCTION void add_shared_##type(char *base, vi32 bytes, u32 bits, i32 count, v##type *values) {          \
        FOR_LANES(bits) {                                                                                    \
            for (i32 i = 0; i < count; i++)                                                                  \
                shared_atomic_add_##type((type *)(base + bytes[lane]) + i, values[i][lane], 0);              \
        }                                                                                                    \
    }
