// Matrix products of tiles on the CPU, after prelude_half.h. All but the addresses are constants where one is
// inlined.
enum { OF_f16, OF_bf16, OF_f32, OF_f64 };

typedef struct matrix {
    char *first;
    int type, row_stride, column_stride;
} matrix;

#ifdef __FMA__
#define PRODUCT_FMA_f32 __builtin_ia32_vfmaddps256
#define PRODUCT_FMA_f64 __builtin_ia32_vfmaddpd256
#else
#define PRODUCT_FMA_f32(a, b, c) ((a) * (b) + (c))
#define PRODUCT_FMA_f64 PRODUCT_FMA_f32
#endif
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
    INLINE void copy_panel_row_##T(wide_##T *to, matrix b, int k, int first, int width) {                    \
        enum { WIDE = sizeof(wide_##T) / sizeof(T) };                                                        \
        if (b.type == OF_##T && b.column_stride == 1 && width == 2 * WIDE) {                                 \
            UNROLLED for (int v = 0; v < 2; v++) to[v] = *(loose_##T *)&ELEMENT(T, b, k, first + v * WIDE);  \
            return;                                                                                          \
        }                                                                                                    \
        to[0] = to[1] = (wide_##T){0};                                                                       \
        for (int j = 0; j < width; j++) ((T *)to)[j] = get_##T(b, k, first + j);                             \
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
                for (int k = 0; k < length; k++) copy_panel_row_##T(panel[k], b, start + k, j, width);       \
                for (int i = 0; i < rows; i += ROWS) {                                                       \
                    wide_##T sums[ROWS][2];                                                                  \
                    UNROLLED for (int r = 0; r < ROWS; r++) sums[r][0] = sums[r][1] = (wide_##T){0};         \
                    for (int k = 0; k < length; k++) {                                                       \
                        UNROLLED for (int r = 0; r < ROWS; r++) {                                            \
                            T x = get_##T(a, rows % ROWS && i + r >= rows ? i : i + r, start + k);           \
                            sums[r][0] = PRODUCT_FMA_##T(SPREAD_##T(x), panel[k][0], sums[r][0]);            \
                            sums[r][1] = PRODUCT_FMA_##T(SPREAD_##T(x), panel[k][1], sums[r][1]);            \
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
