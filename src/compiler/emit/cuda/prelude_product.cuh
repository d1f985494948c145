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

// Neighbouring elements, which one instruction can move.
template <typename T, int COUNT> struct alignas(COUNT * sizeof(T) < 16 ? COUNT * sizeof(T) : 16) packet {
    T items[COUNT];
};

// IS_ALIGNED says that one stride is 1, and that each such row or column starts at a multiple of 16 bytes.
template <typename T, int ROW_STRIDE, int COLUMN_STRIDE, bool IS_ALIGNED> struct matrix {
    enum { row_stride = ROW_STRIDE, column_stride = COLUMN_STRIDE, is_aligned = IS_ALIGNED };
    enum { has_packets = IS_ALIGNED && COLUMN_STRIDE == 1 };
    T *first;
    __device__ T &operator()(int i, int j) const { return first[i * ROW_STRIDE + j * COLUMN_STRIDE]; }
    __device__ matrix<T, COLUMN_STRIDE, ROW_STRIDE, IS_ALIGNED> transposed() const { return {first}; }

    // `j` is a multiple of COUNT.
    template <int COUNT> __device__ packet<T, COUNT> get_packet(int i, int j) const {
        if (has_packets) return *(packet<T, COUNT> *)&(*this)(i, j);
        packet<T, COUNT> x;
#pragma unroll
        for (int n = 0; n < COUNT; n++) x.items[n] = (*this)(i, j + n);
        return x;
    }

    template <bool ADDS, int COUNT, typename Sum>
    __device__ void put_sums(int i, int j, const Sum *sums, Sum factor) const {
        packet<T, COUNT> x;
        if (ADDS) x = get_packet<COUNT>(i, j);
#pragma unroll
        for (int n = 0; n < COUNT; n++) {
            assign(x.items[n], ADDS ? fma(factor, sums[n], (Sum)value_of(x.items[n])) : factor * sums[n]);
            if (!has_packets) (*this)(i, j + n) = x.items[n];
        }
        if (has_packets) *(packet<T, COUNT> *)&(*this)(i, j) = x;
    }
};

// Each lane keeps the sums of TALL rows and WIDE columns in registers. Those lie side by side where they do
// in the factor, so that one load gets several; otherwise neighbouring lanes have neighbours, in different
// banks.
template <int ROWS, int COLUMNS, int DEPTH, bool ADDS, int TALL, int WIDE, typename Sum, typename C,
          typename A, typename B>
INLINE void multiply_in_lanes(C c, A a, B b, Sum factor) {
    constexpr int DOWN = (ROWS + TALL - 1) / TALL, ALONG = (COLUMNS + WIDE - 1) / WIDE;
    constexpr int PACKET = B::column_stride == 1 && COLUMNS % WIDE == 0 ? WIDE : 1;
    constexpr int STEP = A::has_packets && DEPTH % 4 == 0 && sizeof(Sum) == 4 ? 4 : 1;
#pragma unroll 1
    for (u32 part = threadIdx.x; part < DOWN * ALONG; part += BLOCK) {
        int down = part / ALONG, along = part % ALONG;
        auto row = [&](int i) { return A::row_stride == 1 ? down * TALL + i : down + i * DOWN; };
        auto column = [&](int j) { return PACKET > 1 ? along * WIDE + j : along + j * ALONG; };
        auto has_row = [&](int i) { return ROWS % TALL == 0 || row(i) < ROWS; };
        auto has_column = [&](int j) { return COLUMNS % WIDE == 0 || column(j) < COLUMNS; };
        Sum sums[TALL][WIDE] = {};
#pragma unroll 8 / STEP
        for (int start = 0; start < DEPTH; start += STEP) {
            Sum right[STEP][WIDE];
#pragma unroll
            for (int n = 0; n < STEP * WIDE; n += PACKET) {
                int k = n / WIDE, j = n % WIDE;
                auto x = b.template get_packet<PACKET>(start + k, has_column(j) ? column(j) : 0);
#pragma unroll
                for (int r = 0; r < PACKET; r++) right[k][j + r] = value_of(x.items[r]);
            }
#pragma unroll
            for (int i = 0; i < TALL; i++) {
                auto left = a.template get_packet<STEP>(has_row(i) ? row(i) : 0, start);
#pragma unroll
                for (int n = 0; n < STEP * WIDE; n++) {
                    int k = n / WIDE, j = n % WIDE;
                    sums[i][j] = fma((Sum)value_of(left.items[k]), right[k][j], sums[i][j]);
                }
            }
        }
#pragma unroll
        for (int n = 0; n < TALL * WIDE; n += PACKET) {
            int i = n / WIDE, j = n % WIDE;
            if (has_row(i) && has_column(j))
                c.template put_sums<ADDS, PACKET>(row(i), column(j), &sums[i][j], factor);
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

// A warp loads COUNT squares of 8 rows of 4 words, down and then along. Each lane gets one word of each.
template <int COUNT, int DOWN, typename M> INLINE void load_squares(u32 *words, M m, int row, int column) {
    constexpr int PER_WORD = 4 / sizeof *m.first;
    int lane = threadIdx.x % 32;
    auto top = [&](int square) { return row + square % DOWN * 8; };
    auto left = [&](int square) { return column + square / DOWN * 4 * PER_WORD; };
    if (PER_WORD == 1 || !M::is_aligned) {
#pragma unroll
        for (int n = 0; n < COUNT; n++)
            words[n] = word_at(&m(top(n) + lane / 4, left(n) + lane % 4 * PER_WORD), M::column_stride);
        return;
    }
    // Eight lanes give the addresses of a square's rows or columns.
    int square = lane / 8 % COUNT;
    u32 address = __cvta_generic_to_shared(M::has_packets ? &m(top(square) + lane % 8, left(square))
                                                          : &m(top(square), left(square) + lane % 8));
#define LOAD_SQUARES(form, targets, ...)                                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " targets:__VA_ARGS__                       \
                 : "r"(address)                                                                              \
                 : "memory")
#define LOAD_TWO(form) LOAD_SQUARES("x2" form, "{%0, %1}, [%2];", "=r"(words[0]), "=r"(words[1]))
#define LOAD_FOUR(form)                                                                                      \
    LOAD_SQUARES("x4" form, "{%0, %1, %2, %3}, [%4];", "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),       \
                 "=r"(words[3]))
    if (COUNT == 2 && M::has_packets) LOAD_TWO("");
    if (COUNT == 2 && !M::has_packets) LOAD_TWO(".trans");
    if (COUNT == 4 && M::has_packets) LOAD_FOUR("");
    if (COUNT == 4 && !M::has_packets) LOAD_FOUR(".trans");
}

// Each warp has TALL by WIDE of those fragments, which divide the result.
template <int ROWS, int COLUMNS, int DEPTH, bool ADDS, int TALL, int WIDE, typename C, typename A, typename B>
INLINE void multiply_in_warps(C c, A a, B b, f32 factor) {
    constexpr int DOWN = ROWS / (16 * TALL), ALONG = COLUMNS / (8 * WIDE), PER_WORD = 4 / sizeof *a.first;
    int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
#pragma unroll 1
    for (u32 part = threadIdx.x / 32; part < DOWN * ALONG; part += WARPS) {
        int row = part / ALONG * 16 * TALL, column = part % ALONG * 8 * WIDE;
        f32 sums[TALL][WIDE][4] = {};
#pragma unroll 4
        for (int k = 0; k < DEPTH; k += 8 * PER_WORD) {
            u32 left[TALL][4], right[WIDE][2];
#pragma unroll
            for (int i = 0; i < TALL; i++) load_squares<4, 2>(left[i], a, row + 16 * i, k);
#pragma unroll
            for (int j = 0; j < WIDE; j++) load_squares<2, 1>(right[j], b.transposed(), column + 8 * j, k);
#pragma unroll
            for (int n = 0; n < TALL * WIDE; n++)
                add_fragment_product(a.first, sums[n / WIDE][n % WIDE], left[n / WIDE], right[n % WIDE]);
        }
#pragma unroll
        for (int n = 0; n < 2 * TALL * WIDE; n++) {
            int i = n / 2 / WIDE, j = n / 2 % WIDE, half = n % 2;
            c.template put_sums<ADDS, 2>(row + 16 * i + 8 * half + group, column + 8 * j + 2 * member,
                                         &sums[i][j][2 * half], factor);
        }
    }
}
#endif
