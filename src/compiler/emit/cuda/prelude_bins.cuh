// Sums of floats that do not depend on the order of their terms, after prelude_half.h. BINS_PER_FLOAT and
// BINS_PER_DOUBLE are defined before it.
//
// All powers of two that a float can have are cut into *bins* of BIN_BITS, and so a term into a whole number
// for each bin that it reaches. Those add up exactly. A sum has N words, and word j has the highest bin so
// far whose number is j modulo N: a higher one replaces it, and a lower one is dropped. So in any order the
// words end the same, and have the N highest bins. The idea of fixed bins is that of Demmel and Nguyen,
// "Parallel reproducible summation", 2015.
//
// A word is a *tag*, which is the bin's number plus one, above its total, which is biased to be positive. The
// two highest tags stand for an infinity, negative in word 1, and for NaN.
enum { BIN_BITS = 24 };

template <typename T> struct binning {
    static constexpr bool IS_WIDE = sizeof(T) == 8;
    static constexpr int WORDS = IS_WIDE ? BINS_PER_DOUBLE : BINS_PER_FLOAT;
    static constexpr int FRACTION_BITS = IS_WIDE ? 52 : 23, SPECIAL_EXPONENT = IS_WIDE ? 2047 : 255;
    static constexpr int LEAST_POWER = IS_WIDE ? -1074 : -149, TAG_SHIFT = IS_WIDE ? 57 : 60;
    static constexpr u32 NAN_TAG = ~0ull >> TAG_SHIFT, INFINITE_TAG = NAN_TAG - 1;
    static constexpr i64 BIAS = 1ll << (TAG_SHIFT - 1);
};

template <typename T> INLINE u32 tag_of(u64 word) { return word >> binning<T>::TAG_SHIFT; }
template <typename T> INLINE i64 total_of(u64 word) {
    return (i64)(word & (2 * binning<T>::BIAS - 1)) - binning<T>::BIAS;
}

// What goes to one word. With a tag of 0, nothing does.
struct piece {
    u32 tag;
    i32 amount;
};

template <typename T> INLINE piece piece_of(T x, int word) {
    typedef binning<T> B;
    u64 bits = bitcast<WORD>(x), fraction = bits & ((1ull << B::FRACTION_BITS) - 1);
    int exponent = bits >> B::FRACTION_BITS & B::SPECIAL_EXPONENT;
    bool is_negative = bits >> (8 * sizeof(T) - 1);
    if (exponent == B::SPECIAL_EXPONENT)
        return {word != is_negative ? 0u : fraction ? (u32)B::NAN_TAG : (u32)B::INFINITE_TAG, 0};
    u64 digits = exponent ? fraction | 1ull << B::FRACTION_BITS : fraction;
    u32 place = exponent ? exponent - 1 : 0, lowest = place / BIN_BITS;
    u32 bin = lowest + (word + B::WORDS - lowest % B::WORDS) % B::WORDS;
    int shift = (int)(bin * BIN_BITS) - (int)place;
    i32 amount = (shift < 0 ? digits << -shift : shift < 64 ? digits >> shift : 0) & ((1 << BIN_BITS) - 1);
    return {amount ? bin + 1 : 0, is_negative ? -amount : amount};
}

// `seen` is what the word has held at some time. Its tag only rises.
template <typename T> INLINE void add_piece(u64 *word, u64 seen, piece own) {
    typedef binning<T> B;
    i64 amount = own.amount;
    while (tag_of<T>(seen) < own.tag) {
        u64 found = atomicCAS(word, seen, ((u64)own.tag << B::TAG_SHIFT) + (u64)(B::BIAS + amount));
        if (found == seen) return;
        seen = found;
    }
    if (tag_of<T>(seen) > own.tag || !amount) return;

    // A higher bin may have taken the word meanwhile. Then the amount is taken out of it again, and that too
    // is undone if it reaches a still higher one.
    seen = atomicAdd(word, (u64)amount);
    for (u32 meant = own.tag; tag_of<T>(seen) != meant; seen = atomicAdd(word, (u64)amount)) {
        meant = tag_of<T>(seen);
        amount = -amount;
    }
    // Long before a total would run into the tag, the sum becomes NaN.
    if (total_of<T>(seen) > B::BIAS / 2 || total_of<T>(seen) < -B::BIAS / 2)
        atomicMax(word, ((u64)B::NAN_TAG << B::TAG_SHIFT) + (u64)B::BIAS);
}

// A whole warp gathers the pieces of neighbouring lanes that have one sum in the first of them.
template <int N> INLINE void gather_pieces(const u64 *words, piece (&own)[N]) {
    __syncwarp();
    u32 lane = threadIdx.x % 32;
    u32 firsts = __ballot_sync(~0u, __shfl_up_sync(~0u, (u64)words, 1) != (u64)words) | 1;
    int followers = __ffs((firsts >> 1 | 1u << 31) >> lane) - 1;
#pragma unroll 1
    for (int distance = 1; __any_sync(~0u, followers >= distance); distance *= 2) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            piece other = {__shfl_down_sync(~0u, own[i].tag, distance),
                           __shfl_down_sync(~0u, own[i].amount, distance)};
            if (followers < distance || other.tag < own[i].tag) continue;
            own[i] = {other.tag, other.amount + (other.tag == own[i].tag ? own[i].amount : 0)};
        }
    }
#pragma unroll
    for (int i = 0; i < N; i++) own[i] = firsts >> lane & 1 ? own[i] : piece{0, 0};
}

// Adds to the sum that is `index` scalars from the one at `bins`.
template <typename T> FUNCTION void add_to_bins(u64 *bins, i64 index, T x) {
    enum { N = binning<T>::WORDS };
    u64 *words = bins + index * N, seen[N];
#ifdef __CUDA_ARCH__
    __builtin_assume(__isGlobal(words));
#endif
    piece own[N];
#pragma unroll
    for (int i = 0; i < N; i++) own[i] = piece_of(x, i);
    bool is_whole_warp = __activemask() == ~0u;
    if (is_whole_warp) gather_pieces(words, own);
#pragma unroll
    for (int i = 0; i < N; i++) seen[i] = own[i].tag ? *(volatile u64 *)(words + i) : 0;
#pragma unroll
    for (int i = 0; i < N; i++) add_piece<T>(words + i, seen[i], own[i]);
    if (is_whole_warp) __syncwarp(); // so that it is whole for the next term too
}

// `old` plus the sum, with the rounding errors kept apart until the end.
template <typename T> INLINE T add_bins_to(T old, const u64 *words) {
    typedef binning<T> B;
    f64 sum = old, error = 0;
#pragma unroll
    for (int i = 0; i < B::WORDS; i++) {
        u32 tag = tag_of<T>(words[i]);
        if (!tag) continue;
        f64 term = tag == B::NAN_TAG ? NOT_A_NUMBER
                   : tag == B::INFINITE_TAG
                       ? (i ? -INFINITE : INFINITE)
                       : ldexp((f64)total_of<T>(words[i]), (int)(tag - 1) * BIN_BITS + B::LEAST_POWER);
        f64 next = sum + term;
        error += fabs(sum) < fabs(term) ? term - next + sum : sum - next + term;
        sum = next;
    }
    return (T)(fabs(sum) < INFINITE ? sum + error : sum);
}

// The memory that a view spans, in bytes from its first element.
struct span_of_view {
    i64 low, high;
    // `dims` has the extent and the stride of each dimension.
    __device__ span_of_view(const i64 *dims, int ndim, i64 element_bytes) : low(0), high(element_bytes) {
        for (int d = 0; d < ndim; d++) {
            i64 reach = (dims[2 * d] - 1) * dims[2 * d + 1];
            if (reach < 0)
                low += reach;
            else
                high += reach;
        }
    }
};

// Adds the sums, whose terms are of type T, to the scalars that they are for. Others are not touched.
template <typename T, typename Stored, typename Add>
INLINE void fold_bins(const u64 *bins, Stored *first, span_of_view span, Add add) {
    enum { N = binning<T>::WORDS };
    const i64 size = sizeof(Stored), stride = (i64)gridDim.x * blockDim.x;
    if (!bins) return;
    for (i64 i = span.low / size + (i64)blockIdx.x * blockDim.x + threadIdx.x; i < span.high / size;
         i += stride) {
        u64 words[N], any = 0;
#pragma unroll
        for (int k = 0; k < N; k++) any |= words[k] = bins[i * N + k];
        if (any) first[i] = add(first[i], words);
    }
}
#define FOLD_BINS(type, bins, first, span)                                                                   \
    fold_bins<type>(bins, (type *)(first), span,                                                             \
                    [](type old, const u64 *words) { return add_bins_to(old, words); })
#define HALF_FOLD_BINS(type, bins, first, span)                                                              \
    fold_bins<f32>(bins, (type *)(first), span, [](type old, const u64 *words) {                             \
        return to_##type(add_bins_to(from_##type(old), words));                                              \
    })
