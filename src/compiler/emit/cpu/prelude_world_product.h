// Matrix products where each lane has a world, and so tiles of its own. They round as those of
// prelude_product.h do. A matrix is its first element and its two strides.
#define DEFINE_WORLD_PRODUCT(T)                                                                              \
    FUNCTION void multiply_worlds_##T(v##T *c, int c_row, int c_column, v##T *a, int a_row, int a_column,    \
                                      v##T *b, int b_row, int b_column, int rows, int columns, int depth,    \
                                      T factor, b8 adds, vb8 mask) {                                         \
        enum { WIDTH = 8, MOST_DEPTH = 256 };                                                                \
        for (int start = 0; start < depth; start += MOST_DEPTH) {                                            \
            for (int i = 0; i < rows; i++) {                                                                 \
                for (int j = 0; j < columns; j += WIDTH) {                                                   \
                    v##T sums[WIDTH] = {0};                                                                  \
                    for (int k = start; k < LESSER(depth, start + MOST_DEPTH); k++) {                        \
                        _Pragma("GCC unroll 8") for (int s = 0; s < WIDTH; s++) sums[s] =                    \
                            FMA_##T(a[i * a_row + k * a_column],                                             \
                                    b[k * b_row + LESSER(j + s, columns - 1) * b_column], sums[s]);          \
                    }                                                                                        \
                    _Pragma("GCC unroll 8") for (int s = 0; s < WIDTH; s++) {                                \
                        if (j + s >= columns) break;                                                         \
                        v##T *to = &c[i * c_row + (j + s) * c_column], x = sums[s] * factor;                 \
                        *to = BLEND(T, mask, adds || start ? *to + x : x, *to);                              \
                    }                                                                                        \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
    }
