#include "backend/cpu/printing.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct printed_piece {
    int64_t item;
    size_t position; // in its printout, which has all the pieces of its item
    size_t length;
    char chars[];
} printed_piece;

static _Thread_local printout *holder;

printout *hold_prints(printout *held) {
    printout *before = holder;
    holder = held;
    return before;
}

static bool make_room(printout *held) {
    if (held->count < held->capacity) return true;
    size_t capacity = 2 * held->capacity + 16;
    printed_piece **pieces = realloc(held->pieces, capacity * sizeof(printed_piece *));
    if (pieces) *held = (printout){pieces, held->count, capacity, held->first_item};
    return pieces;
}

// Text for which there is no memory is written at once.
void kernel_print(int64_t item, const char *format, ...) {
    va_list args, measured;
    va_start(args, format);
    va_copy(measured, args);
    int length = holder && make_room(holder) ? vsnprintf(NULL, 0, format, measured) : -1;
    printed_piece *piece = length < 0 ? NULL : malloc(sizeof *piece + (size_t)length + 1);
    if (piece) {
        *piece = (printed_piece){holder->first_item + item, holder->count, (size_t)length};
        vsnprintf(piece->chars, piece->length + 1, format, args);
        holder->pieces[holder->count++] = piece;
    } else {
        vprintf(format, args);
    }
    va_end(measured);
    va_end(args);
}

static int compare_pieces(const void *x, const void *y) {
    const printed_piece *p = *(printed_piece *const *)x, *q = *(printed_piece *const *)y;
    if (p->item != q->item) return p->item < q->item ? -1 : 1;
    return p->position < q->position ? -1 : p->position > q->position;
}

// Each printout is sorted backward, so that its next piece is its last.
static int compare_pieces_backward(const void *x, const void *y) { return compare_pieces(y, x); }

static printout *holder_of_next(printout *held, int count) {
    printout *next = NULL;
    for (printout *p = held; p < held + count; p++) {
        if (p->count && (!next || p->pieces[p->count - 1]->item < next->pieces[next->count - 1]->item))
            next = p;
    }
    return next;
}

void write_prints(printout *held, int count) {
    for (printout *p = held; p < held + count; p++) {
        if (p->count) qsort(p->pieces, p->count, sizeof(printed_piece *), compare_pieces_backward);
    }
    for (printout *next; (next = holder_of_next(held, count));) {
        printed_piece *piece = next->pieces[--next->count];
        fwrite(piece->chars, 1, piece->length, stdout);
        free(piece);
    }
    for (printout *p = held; p < held + count; p++) {
        free(p->pieces);
        *p = (printout){0};
    }
}
