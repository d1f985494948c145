// Pairs half-edges on the CPU.
//
// They are dealt out to bins that fit the cache, by their vertices. One thread then pairs those of a bin
// through a hash table, with no atomics. The time is linear whatever the number of edges at a vertex.
#include "base/pool.h"
#include "geometry/tools/adjacency.h"

enum { BIN_TRIANGLES = 1024, MOST_BINS = 2048, CHUNK_TRIANGLES = 4096, MOST_CHUNKS = 64 };
enum { SLOTS_PER_ENTRY = 6, VACANT = 0 };

typedef struct bin_entry {
    edge_ends ends;
    int half_edge;
} bin_entry;

typedef struct binned_pairing {
    pairing pairs;
    int bin_count, chunk_count;
    int *cursors; // for each chunk of triangles and each bin: first its size, then where its next entry goes
    int *starts;  // of the bins, and their end
    bin_entry *entries;
    atomic_bool lacks_memory;
} binned_pairing;

// ---- Dealing

// Edges between nearby vertices stay together, and so do the writes of their twins.
static inline uint32_t bin_of(const binned_pairing *b, edge_ends ends) {
    uint32_t hash = (ends.low >> 8) * 0x9e3779b9u + (ends.high >> 8) * 0x85ebca6bu;
    return (uint32_t)((uint64_t)hash * (uint32_t)b->bin_count >> 32);
}

EDGE_FUNCTION void deal_chunk(binned_pairing b, int64_t chunk, bool only_counts) {
    int *cursors = b.cursors + chunk * b.bin_count;
    int64_t count = b.pairs.triangles.count;
    int end = (int)(count * (chunk + 1) / b.chunk_count);
    for (int triangle = (int)(count * chunk / b.chunk_count); triangle < end; triangle++) {
        edge_ends ends[3];
        bool counts = edges_of(&b.pairs, triangle, ends);
#pragma GCC unroll 3
        for (int j = 0; j < 3; j++) {
            if (!counts) {
                b.pairs.twins[3 * triangle + j] = NO_TWIN;
                continue;
            }
            int at = cursors[bin_of(&b, ends[j])]++;
            if (!only_counts) b.entries[at] = (bin_entry){ends[j], 3 * triangle + j};
        }
    }
}

static void count_chunks(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    for (int64_t chunk = begin; chunk < end; chunk++) deal_chunk(*(binned_pairing *)context, chunk, true);
}

static void deal_chunks(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    for (int64_t chunk = begin; chunk < end; chunk++) deal_chunk(*(binned_pairing *)context, chunk, false);
}

static void place_bins(const binned_pairing *b) {
    int total = 0;
    for (int bin = 0; bin < b->bin_count; bin++) {
        b->starts[bin] = total;
        for (int chunk = 0; chunk < b->chunk_count; chunk++) {
            int *cursor = &b->cursors[chunk * b->bin_count + bin], size = *cursor;
            *cursor = total;
            total += size;
        }
    }
    b->starts[b->bin_count] = total;
}

// ---- Pairing

static inline uint64_t key_of(edge_ends ends) { return (uint64_t)ends.high << 32 | ends.low; }

static inline uint32_t first_slot(uint64_t key, uint32_t slot_count) {
    uint64_t mixed = key * 0x9e3779b97f4a7c15u;
    return (uint32_t)(((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93u >> 32) * slot_count >> 32);
}

static uint32_t slots_for(const binned_pairing *b, int64_t bin) {
    return (uint32_t)min_i64((int64_t)SLOTS_PER_ENTRY * (b->starts[bin + 1] - b->starts[bin]), UINT32_MAX);
}

// A slot holds the number of an edge's first entry, from 1, which is negated when a second comes. Whether an
// entry is the first is as good as random, so that takes no branch: the first stands in for its own
// forerunner.
static void pair_bin(const binned_pairing *b, int64_t bin, int *slots) {
    const bin_entry *entries = b->entries + b->starts[bin];
    int count = b->starts[bin + 1] - b->starts[bin], *twins = b->pairs.twins;
    uint32_t slot_count = slots_for(b, bin);
    memset(slots, VACANT, slot_count * sizeof *slots);
    for (int i = 0; i < count; i++) {
        uint64_t key = key_of(entries[i].ends);
        uint32_t slot = first_slot(key, slot_count);
        int held, first;
        for (;; slot = slot + 1 < slot_count ? slot + 1 : 0) {
            held = slots[slot];
            first = abs(held) - 1 + (held == VACANT) * (i + 1);
            if (key_of(entries[first].ends) == key) break;
        }
        int own = entries[i].half_edge, other = entries[first].half_edge;
        if (held < 0 && twins[other] != NO_TWIN) twins[twins[other]] = NO_TWIN; // a third parts the two
        int unless_second = held > 0 ? 0 : NO_TWIN;                             // which has all bits
        twins[own] = other | unless_second;
        twins[other] = own | unless_second;
        slots[slot] = (first + 1) * (2 * (held == VACANT) - 1);
    }
}

// The bins of a range take turns with one table.
static void pair_bins(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    binned_pairing *b = context;
    int64_t most_slots = 1;
    for (int64_t bin = begin; bin < end; bin++) most_slots = max_i64(most_slots, slots_for(b, bin));
    int *slots = malloc((size_t)most_slots * sizeof *slots);
    if (!slots) b->lacks_memory = true;
    for (int64_t bin = begin; slots && bin < end; bin++) pair_bin(b, bin, slots);
    free(slots);
}

static void name_triangles(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const pairing p = *(const pairing *)context;
    for (int64_t half_edge = 3 * begin; half_edge < 3 * end; half_edge++) name_triangle(&p, (int)half_edge);
}

static weft_status pair_all(const void *job) {
    binned_pairing b = *(const binned_pairing *)job;
    int threads = (int)min_i64(pool_size(), b.chunk_count);
    memset(b.cursors, 0, (size_t)b.chunk_count * (size_t)b.bin_count * sizeof *b.cursors);
    pool_run_apart(count_chunks, &b, b.chunk_count, 1, threads);
    place_bins(&b);
    pool_run_apart(deal_chunks, &b, b.chunk_count, 1, threads);
    pool_run(pair_bins, &b, b.bin_count, 1, threads);
    if (b.lacks_memory) return OUT_OF_MEMORY();
    if (b.pairs.names_triangles)
        pool_run_apart(name_triangles, &b.pairs, b.pairs.triangles.count, CHUNK_TRIANGLES, threads);
    return WEFT_OK;
}

weft_status pair_edges_on_cpu(routine *r, const pairing *p) {
    int count = p->triangles.count;
    binned_pairing b = {*p, (int)min_i64(count / BIN_TRIANGLES + 1, MOST_BINS),
                        (int)min_i64(count / CHUNK_TRIANGLES + 1, MOST_CHUNKS)};
    size_t half_edges = 3 * (size_t)count, bins = (size_t)b.bin_count;
    WEFT_TRY(routine_scratch(r, (size_t)b.chunk_count * bins * sizeof *b.cursors, &b.cursors));
    WEFT_TRY(routine_scratch(r, (bins + 1) * sizeof *b.starts, &b.starts));
    WEFT_TRY(routine_scratch(r, half_edges * sizeof *b.entries, &b.entries));
    return routine_on_cpu(r, pair_all, &b, sizeof b);
}
