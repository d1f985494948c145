#include "backend/cuda/spans.h"
#include "backend/programs.h"

// For larger ones, the start of a launch is a small part of the time.
enum { MOST_SPAN_BYTES = 8 << 20 };

// Whether elements of that value, side by side, repeat one word of four bytes.
static bool find_pattern(const char *value, int64_t element_bytes, unsigned *out) {
    char *pattern = (char *)out;
    for (int64_t i = 0; i < (int64_t)sizeof *out; i++) pattern[i] = value[i % element_bytes];
    for (int64_t i = 0; i < (int64_t)sizeof *out * element_bytes; i++) {
        if (value[i % element_bytes] != pattern[i % (int64_t)sizeof *out]) return false;
    }
    return true;
}

static bool find_span(const device_command *c, memory_span *out) {
    if (c->kind != COMMAND_FILL && c->kind != COMMAND_COPY) return false;
    const view *dest = c->kind == COMMAND_FILL ? c->fill.dest : c->copy.dest;
    int64_t size_bytes = view_size(dest) * dest->element_bytes;
    if (!view_is_dense(dest) || !size_bytes || size_bytes > MOST_SPAN_BYTES) return false;
    *out = (memory_span){dest->data};
    if (c->kind == COMMAND_COPY) {
        if (!view_is_dense(c->copy.source)) return false;
        out->source = c->copy.source->data;
    } else if (c->fill.value && !find_pattern(c->fill.value, dest->element_bytes, &out->pattern)) {
        return false;
    }
    uintptr_t address_bits = (uintptr_t)out->dest | (uintptr_t)out->source | (uintptr_t)size_bytes;
    out->word_bytes = address_bits % 16 == 0 ? 16 : address_bits % 4 == 0 ? 4 : 1;
    out->word_count = (unsigned)(size_bytes / out->word_bytes);
    bool has_equal_bytes = out->pattern == (out->pattern & 0xff) * 0x01010101u;
    return out->word_bytes > 1 || has_equal_bytes;
}

// Whether `writer` changes the memory of `other` that starts at `data`.
static bool overwrites(const memory_span *writer, const memory_span *other, const char *data) {
    return data && writer->dest < data + (size_t)other->word_count * other->word_bytes &&
           data < writer->dest + (size_t)writer->word_count * writer->word_bytes;
}

static unsigned count_blocks(const spans_arguments *spans) {
    return spans->count ? spans->spans[spans->count - 1].end_block : 0;
}

bool spans_add(spans_arguments *spans, const device_command *c) {
    memory_span added;
    if (spans->count == MOST_SPANS || !find_span(c, &added)) return false;
    for (const memory_span *s = spans->spans; s < spans->spans + spans->count; s++) {
        if (overwrites(s, &added, added.dest) || overwrites(s, &added, added.source) ||
            overwrites(&added, s, s->source))
            return false;
    }
    added.end_block = count_blocks(spans) + (added.word_count - 1) / SPAN_BLOCK_WORDS + 1;
    spans->spans[spans->count++] = added;
    return true;
}

program_launch spans_launch(const spans_arguments *spans) {
    return (program_launch){.file = "spans.cu",
                            .entry = KERNEL_ENTRY,
                            .blocks = max_i64(count_blocks(spans), 1),
                            .threads = SPAN_THREADS,
                            .arguments = spans,
                            .argument_bytes = sizeof *spans};
}

bool spans_are_available(weft_device *device) {
    program_launch launch = spans_launch(&(spans_arguments){0});
    return cuda_describe_program(device, &launch, &(driver_launch){0}) == WEFT_OK;
}

bool spans_await(const weft_device *device) {
    program_launch launch = spans_launch(&(spans_arguments){0});
    int bundled = program_bundled_arch(device->info.arch, &launch);
    return cuda_describe(bundled ? bundled : device->info.arch).overlaps_starts;
}

weft_status cuda_zero_all(weft_device *device, void *stream, const view *views, int count) {
    enum { LEAST_JOINED = 16 }; // fewer are not worth a build
    bool may_join = count >= LEAST_JOINED && spans_are_available(device);
    for (int done = 0; done < count;) {
        spans_arguments spans = {0};
        while (may_join && done < count &&
               spans_add(&spans, &(device_command){COMMAND_FILL, .fill = {&views[done]}}))
            done++;
        program_launch launch = spans_launch(&spans);
        WEFT_TRY(spans.count ? cuda_launch_program(device, stream, &launch)
                             : cuda_fill(device, stream, &views[done++], NULL));
    }
    return WEFT_OK;
}
