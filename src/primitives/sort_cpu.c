// A stable radix sort. A range is split by the highest bits in which its keys differ until its parts fit the
// cache and have few bits left. Those are then sorted from the lowest digit up. So memory is crossed about
// twice, however wide the keys are.
#include "primitives/sort_cpu.h"

#include "base/pool.h"

enum {
    FEW_PAIRS = 24,         // are sorted by insertion
    CACHED_PAIRS = 1 << 15, // fit the cache, with their spare room
    THREAD_PAIRS = 1 << 13, // are worth a thread
    SPLIT_BITS = 8,
    SPLIT_DIGITS = 1 << SPLIT_BITS,
    WIDEST_BITS = 11,
    MOST_PASSES = 4,
    MOST_PIECES = 32,
};

// Pairs in one of the two sets of memory. Each sort of a range leaves it in the first.
typedef struct range {
    int side;
    uint32_t begin, end;
} range;

typedef struct digit_place {
    int shift, bits;
} digit_place;

// ---- Loops, each built for every layout

typedef struct layout {
    int key_bytes, value_bytes;
    bool is_float;
    uint64_t flip, mask;
} layout;

#define LOOP static inline __attribute__((always_inline))
#define WITH(k, v, f, a, loop, ...) loop((layout){k, v, f, (a)->flip, (a)->mask}, a, __VA_ARGS__)
#define WITH_KEYS(k, v, a, ...)                                                                              \
    ((a)->is_float ? WITH(k, v, true, a, __VA_ARGS__) : WITH(k, v, false, a, __VA_ARGS__))
#define FOR_KEYS(v, a, ...)                                                                                  \
    ((a)->key_bytes == 4 ? WITH_KEYS(4, v, a, __VA_ARGS__) : WITH_KEYS(8, v, a, __VA_ARGS__))
#define FOR_PAIRS(a, ...) ((a)->value_bytes == 4 ? FOR_KEYS(4, a, __VA_ARGS__) : FOR_KEYS(8, a, __VA_ARGS__))

typedef uint32_t any32 __attribute__((aligned(1), may_alias));
typedef uint64_t any64 __attribute__((aligned(1), may_alias));

LOOP uint64_t get(const void *items, int bytes, size_t i) {
    return bytes == 4 ? ((const any32 *)items)[i] : ((const any64 *)items)[i];
}

LOOP void put(void *items, int bytes, size_t i, uint64_t item) {
    if (bytes == 4)
        ((any32 *)items)[i] = (uint32_t)item;
    else
        ((any64 *)items)[i] = item;
}

// Negating the bits of a negative float makes the two zeros equal.
LOOP uint64_t order_of(layout l, uint64_t key) {
    if (!l.is_float) return (key ^ l.flip) & l.mask;
    uint64_t negative = -(key >> (8 * l.key_bytes - 1));
    return (((key ^ negative) - negative) ^ (l.flip & ~negative)) & l.mask;
}

LOOP uint64_t differences_loop(layout l, const sort_arguments *a, range r, uint32_t model) {
    const void *keys = a->keys[r.side];
    uint64_t first = order_of(l, get(keys, l.key_bytes, model)), bits = 0;
#pragma GCC unroll 4
    for (size_t i = r.begin; i < r.end; i++) bits |= order_of(l, get(keys, l.key_bytes, i)) ^ first;
    return bits;
}

LOOP void count_loop(layout l, const sort_arguments *a, range r, digit_place d, uint32_t *counts) {
    const void *keys = a->keys[r.side];
    uint64_t mask = (1u << d.bits) - 1;
#pragma GCC unroll 4
    for (size_t i = r.begin; i < r.end; i++)
        counts[order_of(l, get(keys, l.key_bytes, i)) >> d.shift & mask]++;
}

LOOP void scatter_loop(layout l, const sort_arguments *a, range r, digit_place d, uint32_t *places,
                       bool is_far) {
    const void *keys = a->keys[r.side], *values = a->values[r.side];
    char *to_keys = a->keys[!r.side], *to_values = a->values[!r.side];
    uint64_t mask = (1u << d.bits) - 1;
#pragma GCC unroll 2
    for (size_t i = r.begin; i < r.end; i++) {
        uint64_t key = get(keys, l.key_bytes, i), value = get(values, l.value_bytes, i);
        size_t place = places[order_of(l, key) >> d.shift & mask]++;
        put(to_keys, l.key_bytes, place, key);
        put(to_values, l.value_bytes, place, value);
        if (!is_far) continue;
        __builtin_prefetch(to_keys + place * (size_t)l.key_bytes + 64, 1);
        __builtin_prefetch(to_values + place * (size_t)l.value_bytes + 64, 1);
    }
}

LOOP void insertion_loop(layout l, const sort_arguments *a, range r) {
    const void *from_keys = a->keys[r.side], *from_values = a->values[r.side];
    void *keys = a->keys[0], *values = a->values[0];
    for (size_t i = r.begin; i < r.end; i++) {
        uint64_t key = get(from_keys, l.key_bytes, i), value = get(from_values, l.value_bytes, i);
        size_t j = i;
        for (; j > r.begin && order_of(l, get(keys, l.key_bytes, j - 1)) > order_of(l, key); j--) {
            put(keys, l.key_bytes, j, get(keys, l.key_bytes, j - 1));
            put(values, l.value_bytes, j, get(values, l.value_bytes, j - 1));
        }
        put(keys, l.key_bytes, j, key);
        put(values, l.value_bytes, j, value);
    }
}

// The bits in which any key differs from the one at `model`.
static uint64_t differences(const sort_arguments *a, range r, uint32_t model) {
    return FOR_KEYS(4, a, differences_loop, r, model);
}

static void count_digits(const sort_arguments *a, range r, digit_place d, uint32_t *counts) {
    memset(counts, 0, sizeof *counts << d.bits);
    FOR_KEYS(4, a, count_loop, r, d, counts);
}

// To the other side. Each of `places` moves to the end of its digit's pairs.
static void scatter(const sort_arguments *a, range r, digit_place d, uint32_t *places, bool is_far) {
    if (is_far)
        FOR_PAIRS(a, scatter_loop, r, d, places, true);
    else
        FOR_PAIRS(a, scatter_loop, r, d, places, false);
}

static void insert_each(const sort_arguments *a, range r) { FOR_PAIRS(a, insertion_loop, r); }

// ---- One thread

static void bring_home(const sort_arguments *a, range r) {
    if (!r.side) return;
    size_t k = (size_t)a->key_bytes, v = (size_t)a->value_bytes, count = r.end - r.begin;
    memcpy((char *)a->keys[0] + r.begin * k, (char *)a->keys[1] + r.begin * k, count * k);
    memcpy((char *)a->values[0] + r.begin * v, (char *)a->values[1] + r.begin * v, count * v);
}

static void sort_by_digit(const sort_arguments *a, range r, digit_place d, uint32_t *places) {
    count_digits(a, r, d, places);
    for (uint32_t digit = 0, place = r.begin; digit < 1u << d.bits; digit++) {
        uint32_t count = places[digit];
        places[digit] = place;
        place += count;
    }
    scatter(a, r, d, places, r.end - r.begin > CACHED_PAIRS);
}

static __attribute__((noinline)) void sort_upward(const sort_arguments *a, range r, int low, int high,
                                                  int passes) {
    uint32_t places[1 << WIDEST_BITS];
    for (; passes; passes--, r.side = !r.side) {
        digit_place d = {low, (high - low + passes - 1) / passes};
        sort_by_digit(a, r, d, places);
        low += d.bits;
    }
    bring_home(a, r);
}

static digit_place highest_digit(uint64_t differing, int most_bits) {
    int high = 64 - __builtin_clzll(differing),
        bits = (int)min_i64(most_bits, high - __builtin_ctzll(differing));
    return (digit_place){high - bits, bits};
}

static void sort_alone(const sort_arguments *a, range r) {
    uint32_t count = r.end - r.begin;
    uint64_t differing = count > FEW_PAIRS ? differences(a, r, r.begin) : 0;
    if (!differing) {
        (count > FEW_PAIRS ? bring_home : insert_each)(a, r);
        return;
    }
    int low = __builtin_ctzll(differing), high = 64 - __builtin_clzll(differing);
    int widest = (int)min_i64(WIDEST_BITS, 32 - __builtin_clz(count)), passes = (high - low - 1) / widest + 1;
    if (count <= CACHED_PAIRS && passes <= MOST_PASSES) {
        sort_upward(a, r, low, high, passes);
        return;
    }

    uint32_t ends[SPLIT_DIGITS];
    digit_place d = highest_digit(differing, (int)min_i64(SPLIT_BITS, widest));
    sort_by_digit(a, r, d, ends);
    // Neighbours that are all small take one run of insertions.
    range small = {!r.side, r.begin, r.begin};
    for (int digit = 0; digit < 1 << d.bits; small.end = ends[digit++]) {
        if (ends[digit] - small.end <= FEW_PAIRS) continue;
        insert_each(a, small);
        sort_alone(a, (range){small.side, small.end, ends[digit]});
        small.begin = ends[digit];
    }
    insert_each(a, small);
}

// ---- All threads

typedef struct split {
    const sort_arguments *a;
    range whole;
    int piece_count;
    digit_place digit;
    _Atomic uint64_t differing;
    uint32_t (*places)[SPLIT_DIGITS]; // for each piece
    uint32_t starts[SPLIT_DIGITS + 1];
    uint32_t largest_alone; // a larger part is worth all threads
} split;

static range pieces_of(const split *s, int64_t begin, int64_t end) {
    int64_t count = s->whole.end - s->whole.begin;
    return (range){s->whole.side, s->whole.begin + (uint32_t)(count * begin / s->piece_count),
                   s->whole.begin + (uint32_t)(count * end / s->piece_count)};
}

static void compare_pieces(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    split *s = context;
    s->differing |= differences(s->a, pieces_of(s, begin, end), s->whole.begin);
}

static void count_pieces(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const split *s = context;
    for (int64_t p = begin; p < end; p++) count_digits(s->a, pieces_of(s, p, p + 1), s->digit, s->places[p]);
}

// A piece's places end where those of the next begin.
static void scatter_pieces(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const split *s = context;
    scatter(s->a, pieces_of(s, begin, end), s->digit, s->places[begin], true);
}

static void sort_parts(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const split *s = context;
    for (int64_t digit = begin; digit < end; digit++) {
        range part = {!s->whole.side, s->starts[digit], s->starts[digit + 1]};
        if (part.end - part.begin <= s->largest_alone) sort_alone(s->a, part);
    }
}

static uint32_t largest_alone(int64_t count) {
    int threads = pool_size();
    return (uint32_t)(threads == 1 ? count : max_i64(CACHED_PAIRS, count / 2 / threads));
}

static void sort_together(const sort_arguments *a, range r, uint32_t (*places)[SPLIT_DIGITS]) {
    int64_t count = r.end - r.begin;
    int threads = (int)min_i64(pool_size(), count / THREAD_PAIRS);
    split s = {a, r, (int)min_i64(MOST_PIECES, 2 * (int64_t)threads), .places = places,
               .largest_alone = largest_alone(count)};
    pool_run(compare_pieces, &s, s.piece_count, 1, threads);
    if (!s.differing) {
        bring_home(a, r);
        return;
    }
    // Parts of a few thousand pairs make the best use of wide digits.
    s.digit = highest_digit(s.differing, (int)min_i64(SPLIT_BITS, 52 - __builtin_clzll((uint64_t)count) + 1));
    int digits = 1 << s.digit.bits;
    pool_run(count_pieces, &s, s.piece_count, 1, threads);
    s.starts[0] = r.begin;
    for (int digit = 0; digit < digits; digit++) {
        uint32_t place = s.starts[digit];
        for (int p = 0; p < s.piece_count; p++) {
            uint32_t piece_total = places[p][digit];
            places[p][digit] = place;
            place += piece_total;
        }
        s.starts[digit + 1] = place;
    }
    pool_run(scatter_pieces, &s, s.piece_count, 1, threads);
    pool_run(sort_parts, &s, digits, 1, threads);
    for (int digit = 0; digit < digits; digit++) {
        range part = {!r.side, s.starts[digit], s.starts[digit + 1]};
        if (part.end - part.begin > s.largest_alone) sort_together(a, part, places);
    }
}

static void number_values(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const sort_arguments a = *(const sort_arguments *)context;
    for (int64_t i = begin; i < end; i++) put(a.values[0], a.value_bytes, (size_t)i, (uint64_t)i);
}

weft_status sort_on_cpu(const void *arguments) {
    const sort_arguments *a = arguments;
    if (a->numbers_values) pool_run(number_values, (void *)a, a->count, 1 << 16, pool_size());
    range all = {0, 0, (uint32_t)a->count};
    _Alignas(64) uint32_t places[MOST_PIECES][SPLIT_DIGITS];
    if (all.end > largest_alone(a->count))
        sort_together(a, all, places);
    else
        sort_alone(a, all);
    return WEFT_OK;
}

// ---- Segments

static range segment(const sort_arguments *a, int64_t i) {
    int32_t begin = a->starts[i], end = a->ends[i];
    return begin < end ? (range){0, (uint32_t)begin, (uint32_t)end} : (range){0};
}

static void sort_short_segments(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const sort_arguments *a = context;
    uint32_t largest = largest_alone(a->count);
    for (int64_t i = begin; i < end; i++) {
        range r = segment(a, i);
        if (r.end - r.begin <= largest) sort_alone(a, r);
    }
}

// Threads on ranges that overlap would change each other's counts, and then write out of bounds. Ranges in
// ascending order cannot overlap.
static weft_status check_segments(const sort_arguments *a, bool *out_ascend) {
    *out_ascend = true;
    for (int64_t i = 0, reached = 0; i < a->segment_count; i++) {
        if (a->starts[i] >= a->ends[i]) continue;
        if (a->starts[i] < 0 || a->ends[i] > a->count)
            return FAIL(WEFT_MISMATCH, "segment %lld goes from %d to %d, but there are %d pairs to sort",
                        (long long)i, a->starts[i], a->ends[i], a->count);
        *out_ascend &= a->starts[i] >= reached;
        reached = a->ends[i];
    }
    return WEFT_OK;
}

weft_status sort_segments_on_cpu(const void *arguments) {
    const sort_arguments *a = arguments;
    bool ascend;
    WEFT_TRY(check_segments(a, &ascend));
    int threads = ascend ? (int)min_i64(pool_size(), a->count / THREAD_PAIRS) : 1;
    pool_run(sort_short_segments, (void *)a, a->segment_count, 1, threads);
    uint32_t largest = largest_alone(a->count);
    _Alignas(64) uint32_t places[MOST_PIECES][SPLIT_DIGITS];
    for (int64_t i = 0; i < a->segment_count; i++) {
        range r = segment(a, i);
        if (r.end - r.begin > largest) sort_together(a, r, places);
    }
    return WEFT_OK;
}
