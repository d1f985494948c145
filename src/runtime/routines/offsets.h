// Arrays of ascending offsets, such as the starts of a grid's cells, which a tape can keep in little memory.
#ifndef WEFT_RUNTIME_ROUTINES_OFFSETS_H
#define WEFT_RUNTIME_ROUTINES_OFFSETS_H

#include "runtime/arrays/array.h"
#include "runtime/routines/saved_steps.h"

// Call this for new zeros that are to hold offsets.
void offsets_note_new(const weft_array *array);

// On the host: sets the offsets from `begin` to before `end` to `value`. With `ascend_now`, those that are
// right already are one stretch, which is left alone. So the work follows what changes, and not the length.
static inline void offsets_fill(int32_t *offsets, int64_t begin, int64_t end, int32_t value,
                                bool ascend_now) {
    enum { STEP = 16 };
    typedef int32_t stretch __attribute__((vector_size(STEP * sizeof(int32_t)), aligned(4)));
    for (; end - begin >= STEP && (!ascend_now || offsets[begin] < value); begin += STEP)
        *(stretch *)(offsets + begin) = (stretch){0} + value;
    for (; end - begin >= STEP && offsets[end - 1] > value; end -= STEP)
        *(stretch *)(offsets + end - STEP) = (stretch){0} + value;
    if (end - begin >= STEP) return;
    for (; begin < end; begin++) offsets[begin] = value;
}

// A step that finds offsets by searching, which suits few values.
struct routine;
struct offsets_arguments;
weft_status offsets_count_on_gpu(struct routine *r, const struct offsets_arguments *a);

// Call this in a routine that writes offsets that are at most `limit`, to all of an array that has its memory
// to itself. Nothing else may write there.
weft_status offsets_note_write(const weft_array *array, int32_t limit);
// A copy whose size follows the limit. It is NULL for other arrays, and where that would not be smaller.
weft_status offsets_pack(const weft_array *array, weft_array **out);
// For an array of offsets, and a plain or packed copy of it.
weft_status offsets_restore(const weft_array *dest, const weft_array *copy);

extern const cpu_step_kind offsets_cpu_steps[];
extern const gpu_step_kind offsets_gpu_steps[];

#endif
