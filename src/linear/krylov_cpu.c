// The passes of the solvers on the CPU. The parts do not depend on the threads, so neither do the sums.
#include "base/pool.h"
#include "linear/krylov.h"
#include "linear/lanes.h"

#include <math.h>

typedef lanes lane_sums;
#define GET(vector) lanes_load(type, vector, i, count)
#define PUT(vector, value) lanes_store(type, vector, i, count, (lanes[]){value})
#define DOT(n, x, y) (sums[n] += (x) * (y))
#define COUNT(place, change) (*(place) += (change))
#define RAISE(place, value) (*(place) = *(place) > (value) ? *(place) : (value))

#include "linear/krylov_scalars_device.h"

static const struct {
    int systems;
    bool concludes;
} passes[] = {
#define X(name, systems, concludes) {FOR_##systems, concludes},
    KRYLOV_PASSES(X)
#undef X
};

typedef struct stretch {
    coefficients c;
    int64_t begin, end;
    lane_sums sums[KRYLOV_SUMS];
} stretch;

// It works on copies, which no store to a vector can change, and leaves the last few elements.
INLINE void update_whole_lanes(int pass, int type, const krylov_arguments *given, stretch *s) {
    const krylov_arguments k = *given;
    const coefficients c = s->c;
    lane_sums sums[KRYLOV_SUMS] = {0};
    int64_t i = s->begin;
    for (const int64_t end = s->end; i + LANE_COUNT <= end; i += LANE_COUNT)
        update_elements(pass, type, &k, &c, i, LANE_COUNT, sums);
    s->begin = i;
    s->sums[0] = sums[0];
    s->sums[1] = sums[1];
}

INLINE void update_usual_type(const krylov_arguments *k, stretch *s) {
    switch (k->pass) {
#define X(name, systems, concludes)                                                                          \
    case PASS_##name:                                                                                        \
        k->type == FLOAT_32 ? update_whole_lanes(PASS_##name, FLOAT_32, k, s)                                \
                            : update_whole_lanes(PASS_##name, FLOAT_64, k, s);                               \
        break;
        KRYLOV_PASSES(X)
#undef X
    default: break;
    }
}

WIDE static void update_wide(const krylov_arguments *k, stretch *s) { update_usual_type(k, s); }
static void update_narrow(const krylov_arguments *k, stretch *s) { update_usual_type(k, s); }

static void update_parts(void *context, int worker, int64_t begin, int64_t end) {
    enum { ALIGNMENT = 32 }; // elements; threads keep to cache lines of their own
    (void)worker;
    const krylov_arguments *k = context;
    for (int64_t part = begin; part < end; part++) {
        if (!takes_part(passes[k->pass].systems, &k->systems[part / k->parts])) continue;
        stretch s = {coefficients_of(k, part / k->parts)};
        int64_t share = divide_up(max_i64(0, s.c.end - s.c.begin), (int64_t)k->parts * ALIGNMENT) * ALIGNMENT;
        s.begin = s.c.begin + part % k->parts * share;
        s.end = min_i64(s.begin + share, s.c.end);
        if (k->type >= FLOAT_32) (cpu_is_wide() ? update_wide : update_narrow)(k, &s);
        for (int64_t i = s.begin; i < s.end; i += LANE_COUNT)
            update_elements(k->pass, k->type, k, &s.c, i, (int)min_i64(LANE_COUNT, s.end - i), s.sums);
        for (int n = 0; n < KRYLOV_SUMS; n++) k->partial_sums[part * KRYLOV_SUMS + n] = lanes_sum(&s.sums[n]);
    }
}

weft_status krylov_pass_on_cpu(const void *arguments) {
    enum { LENGTH_PER_THREAD = 8192 };
    const krylov_arguments *k = arguments;
    pool_run(update_parts, (void *)k, k->system_count * k->parts, 1,
             (int)min_i64(pool_size(), k->length / LENGTH_PER_THREAD));
    for (int64_t system = 0; passes[k->pass].concludes && system < k->system_count; system++) {
        if (!takes_part(passes[k->pass].systems, &k->systems[system])) continue;
        const double *partial = k->partial_sums + system * k->parts * KRYLOV_SUMS;
        double sums[KRYLOV_SUMS] = {0};
        for (int i = 0; i < k->parts * KRYLOV_SUMS; i++) sums[i % KRYLOV_SUMS] += partial[i];
        conclude(k->pass, k, system, sums[0], sums[1]);
    }
    return WEFT_OK;
}
