// The columns of z + x y. On the CPU, a thread marks those of a row in a bitmap, and lists the words that it
// has touched. A bitmap of those words in turn puts them in order, unless they are few or far apart.
#include "sparse/bsr_device.h"
#include "sparse/parts.h"

typedef struct marks {
    uint64_t *words, *summary;
    bsr_key *touched, *spare;
} marks;

typedef struct product_job {
    bsr_row_arguments a;
    int64_t work;
    atomic_bool has_failed;
    uint64_t *memory[POOL_MAX_THREADS];
} product_job;

// Returns how many words are touched now, and adds the new columns to `*length`.
INLINE int mark(const marks *m, int touched, const int *columns, bsr_span blocks, int limit, int *length) {
    for (int j = blocks.begin; j < blocks.end; j++) {
        unsigned column = (unsigned)columns[j];
        if (column >= (unsigned)limit) continue;
        uint64_t word = m->words[column / 64];
        m->words[column / 64] = word | 1ull << column % 64;
        m->touched[touched] = column / 64;
        touched += !word;
        *length += (int)(~word >> column % 64 & 1);
    }
    return touched;
}

static void order_touched(const marks *m, int count) {
    bsr_key low = m->touched[0], high = low;
    for (int i = 1; i < count; i++) {
        low = m->touched[i] < low ? m->touched[i] : low;
        high = m->touched[i] > high ? m->touched[i] : high;
    }
    if (count < 12 || (high - low) / 64 > 16 * (bsr_key)count) {
        bsr_sort_keys(m->touched, m->spare, count);
        return;
    }
    for (int i = 0; i < count; i++) m->summary[m->touched[i] / 64] |= 1ull << m->touched[i] % 64;
    for (bsr_key s = low / 64, *at = m->touched; s <= high / 64; m->summary[s++] = 0) {
        for (uint64_t bits = m->summary[s]; bits; bits &= bits - 1)
            *at++ = 64 * s + (bsr_key)__builtin_ctzll(bits);
    }
}

INLINE void walk_product_row(const bsr_row_arguments *a, const marks *m, int row, bool only_counts) {
    int length = 0, limit = a->dest.column_count;
    int touched = mark(m, 0, a->z.columns, bsr_row(&a->z, row), limit, &length);
    bsr_span terms = bsr_stored_row(&a->x, row), out = {0, 0};
    for (int i = terms.begin; i < terms.end; i++) {
        if (bsr_is_below(a->x.columns[i], a->y.row_count))
            touched = mark(m, touched, a->y.columns, bsr_stored_row(&a->y, a->x.columns[i]), limit, &length);
    }
    if (only_counts) {
        a->lengths[row] = length;
    } else {
        out = bsr_stored_row(&a->dest, row);
        order_touched(m, touched);
    }
    for (int i = 0; i < touched; i++) {
        bsr_key w = m->touched[i];
        for (uint64_t bits = m->words[w]; bits && out.begin < out.end; bits &= bits - 1)
            a->dest.columns[out.begin++] = (int)(64 * w) + __builtin_ctzll(bits);
        m->words[w] = 0;
    }
}

static void product_task(void *context, int worker, int64_t begin, int64_t end) {
    product_job *job = context;
    const bsr_row_arguments a = job->a;
    size_t words = (size_t)a.dest.column_count / 64 + 2;
    if (!job->memory[worker]) job->memory[worker] = calloc(3 * words + 2, sizeof(uint64_t));
    uint64_t *memory = job->memory[worker];
    if (!memory) {
        job->has_failed = true;
        return;
    }
    bsr_key *lists = (bsr_key *)(memory + words + words / 64 + 1);
    const marks m = {memory, memory + words, lists, lists + words};
    for (int64_t row = begin; row < end && a.lengths; row++) walk_product_row(&a, &m, (int)row, true);
    for (int64_t row = begin; row < end && !a.lengths; row++) walk_product_row(&a, &m, (int)row, false);
}

static weft_status run_on_cpu(const void *context) {
    product_job job = {0};
    memcpy(&job, context, offsetof(product_job, has_failed));
    bsr_spread(product_task, &job, job.a.grid.items, job.work);
    for (int i = 0; i < pool_size(); i++) free(job.memory[i]);
    return job.has_failed ? OUT_OF_MEMORY() : WEFT_OK;
}

weft_status bsr_product_rows(routine *r, const bsr_row_arguments *arguments, int64_t work) {
    product_job job = {*arguments, work};
    if (!r->device->info.is_cuda)
        return routine_on_cpu(r, run_on_cpu, &job, offsetof(product_job, has_failed));
    job.a.grid.block_lanes = 32;
    return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", "bsr_product_row"}), job.a, work);
}
