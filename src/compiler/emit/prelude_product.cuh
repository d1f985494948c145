// Matrix products of tiles on a GPU, after prelude_block.cuh.
struct of_f16 {
    u16 bits;
};
struct of_bf16 {
    u16 bits;
};
typedef f32 of_f32;
typedef f64 of_f64;

template <typename T> INLINE T value_of(T x) { return x; }
INLINE f32 value_of(of_f16 x) { return from_f16(x.bits); }
INLINE f32 value_of(of_bf16 x) { return from_bf16(x.bits); }
template <typename T, typename Sum> INLINE void assign(T &to, Sum x) { to = x; }
template <typename Sum> INLINE void assign(of_f16 &to, Sum x) { to.bits = to_f16(x); }
template <typename Sum> INLINE void assign(of_bf16 &to, Sum x) { to.bits = to_bf16(x); }

template <typename T, int ROW_STRIDE, int COLUMN_STRIDE> struct matrix {
    enum { row_stride = ROW_STRIDE, column_stride = COLUMN_STRIDE };
    T *first;
    __device__ T &operator()(int i, int j) const { return first[i * ROW_STRIDE + j * COLUMN_STRIDE]; }
};

template <bool ADDS, typename T, typename Sum> INLINE void put_sum(T &to, Sum sum, Sum factor) {
    assign(to, ADDS ? fma(factor, sum, (Sum)value_of(to)) : factor * sum);
}

// Each lane keeps the sums of TALL rows and WIDE columns in registers. Those lie side by side where they do
// in the factor, so that one load gets several; otherwise neighbouring lanes have neighbours, in different
// banks.
template <int ROWS, int COLUMNS, int DEPTH, bool ADDS, int TALL, int WIDE, typename Sum, typename C,
          typename A, typename B>
INLINE void multiply_in_lanes(C c, A a, B b, Sum factor) {
    constexpr int DOWN = (ROWS + TALL - 1) / TALL, ALONG = (COLUMNS + WIDE - 1) / WIDE;
#pragma unroll 1
    for (u32 part = threadIdx.x; part < DOWN * ALONG; part += BLOCK) {
        int down = part / ALONG, along = part % ALONG;
        auto row = [&](int i) { return A::row_stride == 1 ? down * TALL + i : down + i * DOWN; };
        auto column = [&](int j) { return B::column_stride == 1 ? along * WIDE + j : along + j * ALONG; };
        auto has_row = [&](int i) { return ROWS % TALL == 0 || row(i) < ROWS; };
        auto has_column = [&](int j) { return COLUMNS % WIDE == 0 || column(j) < COLUMNS; };
        Sum sums[TALL][WIDE] = {};
#pragma unroll 8
        for (int k = 0; k < DEPTH; k++) {
            Sum left[TALL], right[WIDE];
#pragma unroll
            for (int i = 0; i < TALL; i++) left[i] = value_of(a(has_row(i) ? row(i) : 0, k));
#pragma unroll
            for (int j = 0; j < WIDE; j++) right[j] = value_of(b(k, has_column(j) ? column(j) : 0));
#pragma unroll
            for (int n = 0; n < TALL * WIDE; n++)
                sums[n / WIDE][n % WIDE] = fma(left[n / WIDE], right[n % WIDE], sums[n / WIDE][n % WIDE]);
        }
#pragma unroll
        for (int n = 0; n < TALL * WIDE; n++) {
            int i = n / WIDE, j = n % WIDE;
            if (has_row(i) && has_column(j)) put_sum<ADDS>(c(row(i), column(j)), sums[i][j], factor);
        }
    }
}

// ---- Tensor cores. A warp multiplies 16 rows by 8 columns; a word has two 16-bit numbers or one in TF32.
#if __CUDA_ARCH__ >= 800

#define DEFINE_FRAGMENT_PRODUCT(T, instruction)                                                              \
    INLINE void add_fragment_product(T *, f32 *sums, const u32 *a, const u32 *b) {                           \
        asm("mma.sync.aligned." instruction                                                                  \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                               \
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                     \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                             \
    }
DEFINE_FRAGMENT_PRODUCT(of_f16, "m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_FRAGMENT_PRODUCT(of_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32")
DEFINE_FRAGMENT_PRODUCT(of_f32, "m16n8k8.row.col.f32.tf32.tf32.f32")

template <typename T> INLINE u32 word_at(const T *first, int stride) {
    return first->bits | (u32)first[stride].bits << 16;
}
INLINE u32 word_at(const f32 *first, int) {
    u32 word;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(*first));
    return word;
}

// Each warp has TALL by WIDE of those fragments, which divide the result.
template <int ROWS, int COLUMNS, int DEPTH, bool ADDS, int TALL, int WIDE, typename C, typename A, typename B>
INLINE void multiply_in_warps(C c, A a, B b, f32 factor) {
    constexpr int DOWN = ROWS / (16 * TALL), ALONG = COLUMNS / (8 * WIDE), PER_WORD = 4 / sizeof *a.first;
    int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
#pragma unroll 1
    for (u32 part = threadIdx.x / 32; part < DOWN * ALONG; part += WARPS) {
        int row = part / ALONG * 16 * TALL + group, column = part % ALONG * 8 * WIDE;
        f32 sums[TALL][WIDE][4] = {};
#pragma unroll 4
        for (int start = 0; start < DEPTH; start += 8 * PER_WORD) {
            int k = start + member * PER_WORD;
            u32 left[TALL][4], right[WIDE][2];
#pragma unroll
            for (int n = 0; n < 4 * TALL; n++)
                left[n / 4][n % 4] =
                    word_at(&a(row + n / 4 * 16 + n % 2 * 8, k + n % 4 / 2 * 4 * PER_WORD), A::column_stride);
#pragma unroll
            for (int n = 0; n < 2 * WIDE; n++)
                right[n / 2][n % 2] =
                    word_at(&b(k + n % 2 * 4 * PER_WORD, column + n / 2 * 8 + group), B::row_stride);
#pragma unroll
            for (int n = 0; n < TALL * WIDE; n++)
                add_fragment_product(a.first, sums[n / WIDE][n % WIDE], left[n / WIDE], right[n % WIDE]);
        }
#pragma unroll
        for (int n = 0; n < 4 * TALL * WIDE; n++) {
            int i = n / 4 / WIDE, j = n / 4 % WIDE;
            put_sum<ADDS>(c(row + 16 * i + n % 4 / 2 * 8, column + 8 * j + 2 * member + n % 2),
                          sums[i][j][n % 4], factor);
        }
    }
}
#endif
