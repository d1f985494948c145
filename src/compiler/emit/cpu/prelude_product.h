// Matrix products of tiles on the CPU, after prelude_half.h. All but the addresses are constants where one is
// inlined.
enum { OF_f16, OF_bf16, OF_f32, OF_f64 };

typedef struct matrix {
    char *first;
    int type, row_stride, column_stride;
} matrix;

#ifdef __F16C__
typedef short eight_halves __attribute__((vector_size(16), aligned(2)));
typedef unsigned short eight_bits __attribute__((vector_size(16)));
typedef unsigned eight_words __attribute__((vector_size(32)));
INLINE wide_f32 widen_f32(const f16 *first, int type) {
    eight_halves x = *(const eight_halves *)first;
    if (type == OF_bf16) return (wide_f32)(__builtin_convertvector((eight_bits)x, eight_words) << 16);
    wide_f32 widened;
    __asm__("vcvtph2ps %1, %0" : "=x"(widened) : "xm"(x)); // not all compilers have a builtin for it
    return widened;
}
#define WIDENS_f32(type) (type == OF_f16 || type == OF_bf16)
#else
#define WIDENS_f32(type) 0
#define widen_f32(first, type)                                                                               \
    (wide_f32) { 0 }
#endif
#define WIDENS_f64(type) 0
#define widen_f64(first, type)                                                                               \
    (wide_f64) { 0 }
#define UNROLLED _Pragma("GCC unroll 4")
#define ELEMENT(type, m, i, j) ((type *)m.first)[(i64)(i) * m.row_stride + (i64)(j) * m.column_stride]

// A panel of the right factor is two vectors wide. It is copied side by side, and then meets four rows at a
// time.
#define DEFINE_PRODUCT(T)                                                                                    \
    typedef wide_##T loose_##T __attribute__((aligned(sizeof(T))));                                          \
    INLINE T get_##T(matrix m, int i, int j) {                                                               \
        return m.type == OF_f16    ? (T)from_f16(ELEMENT(f16, m, i, j))                                      \
               : m.type == OF_bf16 ? (T)from_bf16(ELEMENT(bf16, m, i, j))                                    \
               : m.type == OF_f32  ? (T)ELEMENT(f32, m, i, j)                                                \
                                   : (T)ELEMENT(f64, m, i, j);                                                \
    }                                                                                                        \
    INLINE void set_##T(matrix m, int i, int j, T x) {                                                       \
        if (m.type == OF_f16) ELEMENT(f16, m, i, j) = to_f16((f32)x);                                        \
        if (m.type == OF_bf16) ELEMENT(bf16, m, i, j) = to_bf16((f32)x);                                     \
        if (m.type == OF_f32) ELEMENT(f32, m, i, j) = (f32)x;                                                \
        if (m.type == OF_f64) ELEMENT(f64, m, i, j) = x;                                                     \
    }                                                                                                        \
    INLINE void copy_row_##T(T *to, matrix m, int i, int first, int count) {                                 \
        enum { WIDE = sizeof(wide_##T) / sizeof(T) };                                                        \
        int whole =                                                                                          \
            m.column_stride == 1 && (m.type == OF_##T || WIDENS_##T(m.type)) ? count / WIDE * WIDE : 0;      \
        UNROLLED for (int j = 0; j < whole; j += WIDE) * (loose_##T *)(to + j) =                             \
            m.type == OF_##T ? *(loose_##T *)&ELEMENT(T, m, i, first + j)                                    \
                             : widen_##T(&ELEMENT(f16, m, i, first + j), m.type);                            \
        for (int j = whole; j < count; j++) to[j] = get_##T(m, i, first + j);                                \
    }                                                                                                        \
    INLINE void put_row_##T(matrix c, int i, int first, int width, wide_##T left, wide_##T right, b8 adds) { \
        enum { WIDE = sizeof(wide_##T) / sizeof(T) };                                                        \
        if (c.type == OF_##T && c.column_stride == 1 && width == 2 * WIDE) {                                 \
            loose_##T *to = (loose_##T *)&ELEMENT(T, c, i, first);                                           \
            to[0] = adds ? to[0] + left : left;                                                              \
            to[1] = adds ? to[1] + right : right;                                                            \
            return;                                                                                          \
        }                                                                                                    \
        wide_##T sums[2] = {left, right};                                                                    \
        for (int j = 0; j < width; j++)                                                                      \
            set_##T(c, i, first + j, adds ? get_##T(c, i, first + j) + ((T *)sums)[j] : ((T *)sums)[j]);     \
    }                                                                                                        \
    INLINE void multiply_##T(matrix c, matrix a, matrix b, int rows, int columns, int depth, T factor,       \
                             b8 adds) {                                                                      \
        enum { WIDTH = 2 * sizeof(wide_##T) / sizeof(T), ROWS = 4, MOST_DEPTH = 256 };                       \
        wide_##T panel[MOST_DEPTH][2];                                                                       \
        for (int start = 0; start < depth; start += MOST_DEPTH) {                                            \
            int length = depth - start < MOST_DEPTH ? depth - start : MOST_DEPTH;                            \
            for (int j = 0; j < columns; j += WIDTH) {                                                       \
                int width = columns % WIDTH && columns - j < WIDTH ? columns - j : WIDTH;                    \
                for (int k = 0; k < length; k++) {                                                           \
                    if (width < WIDTH) panel[k][0] = panel[k][1] = (wide_##T){0};                            \
                    copy_row_##T((T *)panel[k], b, start + k, j, width);                                     \
                }                                                                                            \
                for (int i = 0; i < rows; i += ROWS) {                                                       \
                    wide_##T sums[ROWS][2];                                                                  \
                    T widened[ROWS][MOST_DEPTH];                                                             \
                    int row[ROWS];                                                                           \
                    UNROLLED for (int r = 0; r < ROWS; r++) {                                                \
                        row[r] = rows % ROWS && i + r >= rows ? i : i + r;                                   \
                        if (WIDENS_##T(a.type)) copy_row_##T(widened[r], a, row[r], start, length);          \
                    }                                                                                        \
                    UNROLLED for (int r = 0; r < ROWS; r++) sums[r][0] = sums[r][1] = (wide_##T){0};         \
                    for (int k = 0; k < length; k++) {                                                       \
                        UNROLLED for (int r = 0; r < ROWS; r++) {                                            \
                            T x = WIDENS_##T(a.type) ? widened[r][k] : get_##T(a, row[r], start + k);        \
                            sums[r][0] = FUSED_WIDE_##T(SPREAD_##T(x), panel[k][0], sums[r][0]);             \
                            sums[r][1] = FUSED_WIDE_##T(SPREAD_##T(x), panel[k][1], sums[r][1]);             \
                        }                                                                                    \
                    }                                                                                        \
                    UNROLLED for (int r = 0; r < ROWS; r++) {                                                \
                        if (rows % ROWS == 0 || i + r < rows)                                                \
                            put_row_##T(c, i + r, j, width, sums[r][0] * factor, sums[r][1] * factor,        \
                                        adds || start);                                                      \
                    }                                                                                        \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
    }
DEFINE_PRODUCT(f32)
DEFINE_PRODUCT(f64)
