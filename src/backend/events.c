// The public calls about events, and the order that they put streams in.
#include "backend/commands.h"
#include "backend/gpus.h"
#include "backend/graphs.h"
#include "backend/streams.h"

static const stream_ops *ops_of_event(const weft_event *event) {
    return event->info.device->backend->streams;
}

static weft_status make_event(const weft_event_desc *desc, void *handle, weft_event **out) {
    REQUIRE(desc);
    weft_event_desc resolved = *desc;
    WEFT_TRY(require_gpu(&resolved.device, "events"));
    if (desc->timed && desc->interprocess)
        return FAIL(WEFT_INVALID_ARGUMENT, "an event that processes share cannot be timed");
    return resolved.device->backend->streams->make_event(&resolved, handle, out);
}

weft_status weft_event_create(const weft_event_desc *desc, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    return make_event(desc, NULL, out);
}

weft_status weft_event_wrap(const weft_event_desc *desc, void *handle, weft_event **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(handle);
    return make_event(desc, handle, out);
}

weft_event *weft_event_retain(weft_event *event) {
    if (event) refcount_retain(&event->references);
    return event;
}

void weft_event_release(weft_event *event) {
    if (event && refcount_release(&event->references)) ops_of_event(event)->destroy_event(event);
}

const weft_event_info *weft_event_describe(const weft_event *event) { return event ? &event->info : NULL; }

weft_status weft_event_synchronize(weft_event *event) {
    REQUIRE(event);
    return ops_of_event(event)->synchronize_event(event);
}

weft_status weft_event_is_complete(weft_event *event, bool *out) {
    REQUIRE(event);
    REQUIRE(out);
    return ops_of_event(event)->event_is_complete(event, out);
}

weft_status weft_event_elapsed(weft_event *start, weft_event *end, float *out_milliseconds) {
    REQUIRE(start);
    REQUIRE(end);
    REQUIRE(out_milliseconds);
    if (!start->info.is_timed || !end->info.is_timed)
        return FAIL(WEFT_MISMATCH, "expected two events that were made with timing");
    return ops_of_event(start)->elapsed(start, end, out_milliseconds);
}

// ---- Ordering

static void release_event(void *event) { weft_event_release(event); }

// In a capture, an event that is not external only orders the graph's work, as the list of commands does
// already. A graph that uses the real event keeps it.
static weft_status submit(command_kind kind, weft_stream *stream, weft_event *event, bool external) {
    static const kept_kind kept_event = {release_event};
    weft_device *device = stream->info.device;
    capture_scope scope;
    WEFT_TRY(device->backend->graphs->find_scope(stream, &scope));
    device_command c = {.kind = kind, .ordering = {event, external && scope.keeper}};
    if (!c.ordering.is_external) return command_run(device, stream->info.handle, scope.keeper, &c);
    if (scope.is_body)
        return FAIL(WEFT_MISMATCH, "the body of a conditional cannot use an external or timed event");
    WEFT_TRY(keeper_add(scope.keeper, &kept_event, event));
    return command_capture(device, stream->info.handle, &scope, &c);
}

weft_status weft_stream_record(weft_stream *stream, weft_event *event, bool external) {
    REQUIRE(stream);
    REQUIRE(event);
    if (event->info.device != stream->info.device)
        return FAIL(WEFT_MISMATCH, "cannot record an event of %s on a stream of %s",
                    event->info.device->info.alias, stream->info.device->info.alias);
    return submit(COMMAND_RECORD_EVENT, stream, event, external || event->info.is_timed);
}

weft_status weft_stream_wait_event(weft_stream *stream, weft_event *event, bool external) {
    REQUIRE(stream);
    REQUIRE(event);
    return submit(COMMAND_WAIT_EVENT, stream, event, external);
}

weft_status weft_stream_wait_stream(weft_stream *stream, weft_stream *other, weft_event *event,
                                    bool external) {
    REQUIRE(stream);
    REQUIRE(other);
    if (event) {
        WEFT_TRY(weft_stream_record(other, event, external));
        return weft_stream_wait_event(stream, event, external);
    }
    if (stream->info.device == other->info.device && stream->info.handle == other->info.handle)
        return WEFT_OK;
    pthread_mutex_lock(&other->event_lock);
    weft_status status =
        other->event ? WEFT_OK : weft_event_create(&(weft_event_desc){other->info.device}, &other->event);
    if (status == WEFT_OK) status = weft_stream_wait_stream(stream, other, other->event, external);
    pthread_mutex_unlock(&other->event_lock);
    return status;
}
