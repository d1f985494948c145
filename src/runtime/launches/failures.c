#include "runtime/launches/failures.h"

#include "runtime/arrays/copy.h"
#include "runtime/kernels/questions.h"

static weft_status read_and_report(failure_reporter *report, const void *context, weft_array *record) {
    launch_failure failure;
    WEFT_TRY(weft_array_read(record, &failure, sizeof failure));
    return failure.check ? report(context, &failure) : WEFT_OK;
}

static weft_status report_of_form(const void *form, const launch_failure *failure) {
    return form_report_failure(form, failure);
}

weft_status report_failure(const loaded_form *form, weft_array *record) {
    return read_and_report(report_of_form, form, record);
}

// ---- In graphs

typedef struct check {
    refcount references;
    weft_array *record;
    failure_reporter *report;
    const void *context;
    record_reader *read; // in place of those two
} check;

static void release_check(void *object) {
    check *c = object;
    weft_array_release(c->record);
    free(c);
}

const kept_kind kept_check = {release_check};

record_reader *reader_of_check(const void *kept, weft_array **out_record) {
    const check *c = kept;
    *out_record = c->record;
    return c->read;
}

static weft_status add_check(const capture_scope *scope, check given) {
    check *c = malloc(sizeof *c);
    if (!c) return OUT_OF_MEMORY();
    *c = given;
    weft_array_retain(c->record);
    weft_status status = keeper_add(scope->keeper, &kept_check, c);
    if (status != WEFT_OK) release_check(c);
    return status;
}

weft_status graph_add_check(const capture_scope *scope, const loaded_form *form, weft_array *record) {
    return graph_add_reporter(scope, report_of_form, form, record);
}

weft_status graph_add_reporter(const capture_scope *scope, failure_reporter *report, const void *context,
                               weft_array *record) {
    return add_check(scope, (check){.record = record, .report = report, .context = context});
}

weft_status graph_add_reader(const capture_scope *scope, record_reader *read, weft_array *record) {
    return add_check(scope, (check){.record = record, .read = read});
}

// Each of these visitors stops the search by returning true.

static bool is_any(void *context, void *object) { return context || object; }

static bool fails_to_reset(void *status, void *object) {
    *(weft_status *)status = array_fill_values(((const check *)object)->record, NULL);
    return *(weft_status *)status != WEFT_OK;
}

static bool has_failed(void *status, void *object) {
    const check *c = object;
    *(weft_status *)status = c->read ? c->read(c->record) : read_and_report(c->report, c->context, c->record);
    return *(weft_status *)status != WEFT_OK;
}

bool has_checks(keeper *k) { return keeper_find(k, &kept_check, is_any, NULL); }

weft_status checks_reset(keeper *k) {
    weft_status status = WEFT_OK;
    keeper_find(k, &kept_check, fails_to_reset, &status);
    return status;
}

weft_status checks_report(keeper *k) {
    weft_status status = WEFT_OK;
    keeper_find(k, &kept_check, has_failed, &status);
    return status;
}
