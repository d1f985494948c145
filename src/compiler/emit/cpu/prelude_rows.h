// Follows the prelude of the instructions, where each lane has up to four adjacent words of its own in
// memory: its row. Rows are moved whole, and turned to or from a vector for each word.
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
#define HALVES_AT(first, i, j, k, l) first + i, first + j, LANES + first + k, LANES + first + l
#define HALVES(x, y, i, j, k, l) PICK(x, y, FOR_QUARTETS(HALVES_AT, i, j, k, l))
#define ZIP_AT(first, i) first + i, LANES + first + i, first + i + 1, LANES + first + i + 1
#define ZIP(x, y, i) PICK(x, y, FOR_QUARTETS(ZIP_AT, i))
#if defined(__clang__) || !defined(__x86_64__)
#define WITH_THIRD(x, word) ((row){x[0], x[1], word, 0})
#else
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

// As in a gather, an inactive lane has the offset 0.
#define ROW(k) read(base + bytes[k])
#define DEFINE_READ_ROWS(count)                                                                              \
    HELPER words read_rows##count(char *base, vi32 bytes) {                                                  \
        row (*const read)(char *) = read##count;                                                             \
        KEEP_IN_MEMORY(bytes);                                                                               \
        vf32 p = JOINED(ROW, 0), q = JOINED(ROW, 1), r = JOINED(ROW, 2), s = JOINED(ROW, 3);                 \
        TURNED(p, q, r, s);                                                                                  \
        return turned;                                                                                       \
    }

#define PUT(k, v) put(base + bytes[k], ROW_AT(turned.v, k))
#define PUT_QUARTET(first, unused) PUT(first, a), PUT(first + 1, b), PUT(first + 2, c), PUT(first + 3, d)
// Writing is mostly a call, since there would be a copy of all this for each write.
#define DEFINE_WRITE_ROWS(linkage, name, count, value)                                                       \
    INLINE void name##_one##count(char *at, row x) { write##count(at, value); }                              \
    linkage void name##count(char *base, vi32 bytes, u32 bits, vf32 p, vf32 q, vf32 r, vf32 s) {             \
        void (*const put)(char *, row) = name##_one##count;                                                  \
        TURNED(p, q, r, s);                                                                                  \
        if (ALL_LANES(bits)) {                                                                               \
            KEEP_IN_MEMORY(bytes);                                                                           \
            FOR_QUARTETS(PUT_QUARTET, );                                                                     \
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

// Longer rows, of at least four words, to and from a vector for each word. They need the functions for four.
#define DEFINE_READ_LONG_ROWS                                                                                \
    FUNCTION void read_long_rows(char *base, vi32 bytes, vb8 mask, vf32 *to, i32 count) {                    \
        for (i32 done = 0; done < count; done += 4) {                                                        \
            i32 first = LESSER(done, count - 4);                                                             \
            *(words *)(to + first) = read_rows4(base, (bytes + 4 * first) & mask);                           \
        }                                                                                                    \
    }
#define DEFINE_STORE_LONG_ROWS                                                                               \
    FUNCTION void store_long_rows(char *base, vi32 bytes, u32 bits, const vf32 *from, i32 count) {           \
        for (i32 done = 0; done < count; done += 4) {                                                        \
            const vf32 *x = from + LESSER(done, count - 4);                                                  \
            store_rows4(base + 4 * (x - from), bytes, bits, x[0], x[1], x[2], x[3]);                         \
        }                                                                                                    \
    }

// Two to four bytes of each lane, as the low ones of a word. Four packed lanes have as many words.
typedef u8 vector_bytes __attribute__((vector_size(4 * LANES)));
#ifdef __clang__
#define PICK_BYTES(x, ...) __builtin_shufflevector(x, x, __VA_ARGS__)
#else
#define PICK_BYTES(x, ...) __builtin_shuffle(x, (vector_bytes){__VA_ARGS__})
#endif
#define BYTES_OF(k)                                                                                          \
    (count == 4 ? *(u32 *)(base + bytes[k])                                                                  \
                : *(u16 *)(base + bytes[k]) | (count == 3 ? *(u8 *)(base + bytes[k] + 2) << 16 : 0))
#define PACKED_BYTES(k) read(base + (k) * count)
#define BYTE_NUMBERS(k)                                                                                      \
    (k) / 4 * 16 + (k) % 4 * count, (k) / 4 * 16 + (k) % 4 * count + 1, (k) / 4 * 16 + (k) % 4 * count + 2,  \
        (k) / 4 * 16 + (k) % 4 * count + 3
#define DEFINE_READ_BYTES(byte_count)                                                                        \
    HELPER vu32 read_bytes##byte_count(char *base, vi32 bytes) {                                             \
        enum { count = byte_count };                                                                         \
        KEEP_IN_MEMORY(bytes);                                                                               \
        return (vu32){EACH_LANE(BYTES_OF)};                                                                  \
    }                                                                                                        \
    INLINE vu32 read_packed_bytes##byte_count(char *base, i64 unused_step) {                                 \
        enum { count = byte_count };                                                                         \
        row (*const read)(char *) = read##byte_count;                                                        \
        vector_bytes packed = (vector_bytes)JOINED(PACKED_BYTES, 0);                                         \
        return (vu32)PICK_BYTES(packed, EACH_LANE(BYTE_NUMBERS));                                            \
    }
