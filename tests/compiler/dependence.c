// The dependence analysis, against brute force: two stores in a loop, with indices that are drawn at random.
#include "compiler/ir/dependence.h"
#include "ir_text.h"

enum { PAIRS = 20000, THREADS = 3, TRIPS = 4, LARGEST_SIZE = 3 };

// tid * per_thread + counter * (per_trip + size * per_trip_and_size) + size * per_size + constant
typedef struct drawn_index {
    int per_thread, per_trip, per_trip_and_size, per_size, constant;
} drawn_index;

typedef struct pair {
    drawn_index indices[2];
    int step;
} pair;

// The second index is mostly the first but for its constant, since others are seldom apart.
static pair draw_pair(uint64_t *state) {
    pair p = {.step = draw(state, 0, 1) ? 1 : draw(state, -2, 2)};
    for (int i = 0; i < 2; i++) {
        p.indices[i] =
            (drawn_index){draw(state, -2, 4), draw(state, -2, 2), !draw(state, 0, 7), draw(state, -1, 2)};
        if (i && draw(state, 0, 3)) p.indices[1] = p.indices[0];
        p.indices[i].constant = draw(state, -3, 3);
    }
    return p;
}

static const char *spell(arena *a, drawn_index x) {
    return arena_format(a, "add add add mul tid 0 %d mul %%k add %d mul size %d mul size %d %d", x.per_thread,
                        x.per_trip, x.per_trip_and_size, x.per_size, x.constant);
}

static int evaluate(drawn_index x, int tid, int counter, int size) {
    return tid * x.per_thread + counter * (x.per_trip + size * x.per_trip_and_size) + size * x.per_size +
           x.constant;
}

typedef enum question { NOW, ACROSS, EVER, QUESTION_COUNT } question;

static bool asks_about(question q, const int *tids, const int *trips) {
    return q == EVER || (tids[0] == tids[1] && (q == NOW ? trips[0] == trips[1] : trips[0] < trips[1]));
}

static bool agrees(ir_dependence answer, const pair *p, question q) {
    for (int n = 0; n < (LARGEST_SIZE + 1) * THREADS * THREADS * TRIPS * TRIPS; n++) {
        int trips[] = {n % TRIPS, n / TRIPS % TRIPS}, rest = n / TRIPS / TRIPS;
        int tids[] = {rest % THREADS, rest / THREADS % THREADS}, size = rest / THREADS / THREADS;
        bool meet = evaluate(p->indices[0], tids[0], trips[0] * p->step, size) ==
                    evaluate(p->indices[1], tids[1], trips[1] * p->step, size);
        if (asks_about(q, tids, trips) && answer != DEPENDENCE_MAY_MEET &&
            meet != (answer == DEPENDENCE_SAME))
            return false;
    }
    return true;
}

void test_dependence(void *context) {
    arena *a = context;
    uint64_t state = 1;
    int decided[QUESTION_COUNT] = {0};
    for (int i = 0; i < PAIRS; i++) {
        arena own = {.catcher = a->catcher};
        pair p = draw_pair(&state);
        const char *source =
            arena_format(&own,
                         "kernel { loop ( %%k 0 ) { store a [ ! %s ] 1.0 store a [ ! %s ] 2.0"
                         " yield add %%k %d lt %%k size } }",
                         spell(&own, p.indices[0]), spell(&own, p.indices[1]), p.step);
        const ir_program *program = read_ir(&own, source);
        ir_list nodes = ir_flatten(&own, program->main), stores = {0};
        FOR_EACH(n, nodes) {
            if ((*n)->op == IR_STORE) PUSH(&own, stores, *n);
        }
        const ir_node *x = stores.items[0], *y = stores.items[1];
        ir_dependence answers[] = {ir_depend_now(program, x, y),
                                   ir_depend_across(program, x, y, x->block->owner),
                                   ir_depend_ever(program, x, y)};
        for (question q = 0; q < QUESTION_COUNT; q++) {
            decided[q] += answers[q] != DEPENDENCE_MAY_MEET;
            if (!agrees(answers[q], &p, q))
                arena_throw(a, FAIL(WEFT_INTERNAL, "the answer %d to question %d is wrong for: %s",
                                    answers[q], q, source));
        }
        arena_free(&own);
    }
    for (question q = 0; q < QUESTION_COUNT; q++) {
        if (decided[q] < PAIRS / 10)
            arena_throw(a, FAIL(WEFT_INTERNAL, "question %d was decided only %d times", q, decided[q]));
    }
}
