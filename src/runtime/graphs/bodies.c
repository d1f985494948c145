// A GPU's graph can be part of others only if it has no conditionals. So a body is a chain of *pieces*:
// graphs that each end at a conditional, whose bodies are such chains too. On the CPU it is one piece.
#include "runtime/graphs/bodies.h"

#include "runtime/graphs/conditionals.h"
#include "runtime/graphs/graph.h"
#include "runtime/objects/object.h"

#include <stdio.h>

struct captured_body {
    weft_graph *piece;
    weft_array *condition; // NULL in the last link
    bool loops;
    captured_body *inner[2];
    captured_body *rest;
};

void body_free(captured_body *body) {
    for (captured_body *rest; body; body = rest) {
        rest = body->rest;
        weft_graph_release(body->piece);
        weft_array_release(body->condition);
        body_free(body->inner[0]);
        body_free(body->inner[1]);
        free(body);
    }
}

// ---- Capturing

typedef struct open_body {
    const queue *q;
    weft_body *work;
    void *user;
    captured_body *last;
    keeper *keeper; // of the piece that is being captured, if one is
    bool has_failed;
} open_body;

static _Thread_local open_body *innermost;

static weft_status end_piece(open_body *b) {
    if (!b->keeper) return WEFT_OK;
    b->keeper = NULL;
    return piece_end(b->q, &b->last->piece);
}

static weft_status capture_pieces(void *context) {
    open_body *b = context;
    WEFT_TRY(piece_begin(b->q, &b->keeper));
    weft_status status = b->work(b->user);
    if (status == WEFT_OK && b->has_failed)
        status = FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured");
    if (status == WEFT_OK) return end_piece(b);

    // The work's own error says more than one that follows from it.
    char message[ERROR_TEXT_BYTES];
    snprintf(message, sizeof message, "%s", weft_last_error());
    return end_piece(b) == WEFT_OK ? status : FAIL(status, "%s", message);
}

weft_status body_capture(const queue *q, weft_body *work, void *user, captured_body **out) {
    *out = NULL;
    if (!work) return WEFT_OK;
    captured_body *body = calloc(1, sizeof *body);
    if (!body) return OUT_OF_MEMORY();
    open_body b = {.q = q, .work = work, .user = user, .last = body}, *outer = innermost;
    bool was_paused = footprints_pause(false);
    innermost = &b;
    weft_status status = q->device->backend->graphs->set_capture_aside(q->stream, capture_pieces, &b);
    innermost = outer;
    footprints_pause(was_paused);
    if (status == WEFT_OK)
        *out = body;
    else
        body_free(body);
    return status;
}

bool body_is_in_pieces(const queue *q) {
    return !q->device->backend->graphs->nests_conditionals && innermost &&
           innermost->keeper == q->scope.keeper;
}

// The stream goes on capturing after a failure, so that the rest of the body does not run at once.
static weft_status add_conditional(open_body *b, const weft_condition_desc *desc, bool loops) {
    if (b->q->device->backend->graphs->piece_has_forks(b->q->stream))
        return FAIL(WEFT_UNIMPLEMENTED, "under a tape, the body of a conditional cannot use other streams or "
                                        "events before a conditional of its own");
    captured_body *link = b->last;
    link->condition = weft_array_retain(desc->condition);
    link->loops = loops;
    WEFT_TRY(body_capture(b->q, desc->body, desc->user, &link->inner[0]));
    WEFT_TRY(body_capture(b->q, desc->otherwise, desc->user, &link->inner[1]));
    if (!(link->rest = calloc(1, sizeof *link))) return OUT_OF_MEMORY();
    weft_status status = end_piece(b);
    b->last = link->rest;
    WEFT_TRY(piece_begin(b->q, &b->keeper));
    return status;
}

weft_status body_add_conditional(const weft_condition_desc *desc, bool loops) {
    if (innermost->has_failed) return FAIL(WEFT_MISMATCH, "the body of a conditional could not be captured");
    weft_status status = add_conditional(innermost, desc, loops);
    innermost->has_failed = status != WEFT_OK;
    return status;
}

// ---- Using

static weft_status queue_first(void *bodies) { return body_queue(((captured_body **)bodies)[0]); }
static weft_status queue_second(void *bodies) { return body_queue(((captured_body **)bodies)[1]); }

weft_status bodies_queue_conditional(weft_array *condition, bool loops, captured_body *const bodies[2]) {
    weft_condition_desc desc = {.condition = condition,
                                .body = bodies[0] ? queue_first : NULL,
                                .otherwise = bodies[1] ? queue_second : NULL,
                                .user = (void *)bodies};
    return queue_conditional(&desc, loops);
}

weft_status body_queue(const captured_body *body) {
    for (; body; body = body->rest) {
        WEFT_TRY(piece_queue(body->piece));
        if (body->condition) WEFT_TRY(bodies_queue_conditional(body->condition, body->loops, body->inner));
    }
    return WEFT_OK;
}

weft_status body_visit(const captured_body *body, access_visitor *visit, void *context) {
    for (; body; body = body->rest) {
        WEFT_TRY(footprint_visit(piece_footprint(body->piece), visit, context));
        for (int i = 0; i < 2; i++) WEFT_TRY(body_visit(body->inner[i], visit, context));
    }
    return WEFT_OK;
}
