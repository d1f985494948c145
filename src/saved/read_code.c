// The built code of a file, and its kernels with their facts and checks.
#include "compiler/ir/ir.h"
#include "saved/loading.h"

// ---- Code

typedef struct loaded_module {
    weft_device *device;
    void *handle;
} loaded_module;

static void unload(void *context) {
    const loaded_module *module = context;
    if (module->handle) module->device->backend->kernels->unload(module->device, module->handle);
}

static int rank_target(const loading *l, const char *target) {
    int arch = arch_named(target);
    return arch ? rank_arch(arch, l->device->info.arch) : 0;
}

static blob choose_image(loading *l, cursor *c) {
    blob best = {0};
    int best_rank = 0;
    text targets = {l->arena};
    for (int count = get_count(l, c); count > 0; count--) {
        const char *target = get_text(l, c);
        blob image = get_bytes(l, c);
        text_printf(&targets, ", %.40s", target);
        if (rank_target(l, target) <= best_rank) continue;
        best = image;
        best_rank = rank_target(l, target);
    }
    expect_end(l, c);
    if (!best_rank)
        refuse_to_load(l, "its code is for %s, which %s (%s) cannot run", text_after_comma(&targets),
                       l->device->info.alias, target_for(l->device->info.arch).name);
    return best;
}

// A driver wants it aligned, and PTX with a zero after it.
static weft_status load_image(blob image, const char *entry, loaded_module *module, void **out_entry) {
    char *copy = calloc(image.size_bytes + 1, 1);
    if (!copy) return OUT_OF_MEMORY();
    code_image code = {memcpy(copy, image.data, image.size_bytes), image.size_bytes, .entry = entry};
    void *handle;
    weft_status status = module->device->backend->kernels->load(module->device, &code, &handle, out_entry);
    free(copy);
    if (status == WEFT_OK) module->handle = handle;
    return status;
}

void read_code(loading *l) {
    l->entries = NEW_ARRAY(l->arena, void *, l->records[SAVED_CODE].count);
    for (int i = 0; i < l->records[SAVED_CODE].count; i++) {
        cursor *c = &l->records[SAVED_CODE].items[i];
        blob image = choose_image(l, c);
        loaded_module *module = NEW(l->arena, loaded_module);
        module->device = l->device;
        arena_defer(l->arena, unload, module);
        weft_status status = load_image(image, c->name, module, &l->entries[i]);
        if (status != WEFT_OK) error_annotate("while loading the graph '%s'", l->name);
        arena_check(l->arena, status);
    }
}

// The cache takes only those that this build has made.
void read_basic_programs(loading *l) {
    int count = l->records[SAVED_BASIC_PROGRAM].count;
    blob *files = NEW_ARRAY(l->arena, blob, count);
    int *archs = NEW_ARRAY(l->arena, int, count), usable = 0;
    FOR_EACH(c, l->records[SAVED_BASIC_PROGRAM]) {
        if (!rank_target(l, c->name)) continue;
        files[usable] = (blob){(char *)c->at, (size_t)(c->end - c->at)};
        archs[usable++] = arch_named(c->name);
    }
    l->basic_programs =
        (offered_entries){.files = files, .count = usable, .archs = archs, .arch_count = usable};
}

// ---- Checks

// Each "%d" takes one of a failure's numbers, and any other "%" makes the next character plain.
static bool is_check_message(const char *message) {
    int number_count = 0;
    for (const char *c = message; *c; c++) {
        if (*c != '%') continue;
        if (!*++c) return false;
        number_count += *c == 'd';
    }
    return number_count <= FAILURE_NUMBERS;
}

static loaded_check get_check(loading *l, cursor *c) {
    loaded_check check = {.number = (int64_t)get_number(l, c, INT64_MAX)};
    check.status = (weft_status)get_number(l, c, WEFT_GRADIENT_ERROR);
    check.message = get_text(l, c);
    check.source_line = get_text(l, c);
    require_sound(l, check.status != WEFT_OK && is_check_message(check.message),
                  "a check has a wrong message");
    return check;
}

weft_status report_loaded_failure(const void *context, const launch_failure *failure) {
    const loaded_kernel *kernel = context;
    FOR_EACH(check, kernel->checks) {
        if (check->number != failure->check) continue;
        ir_report_failure(&(ir_node){.status = check->status, .text = check->message}, failure->numbers);
        error_annotate("in kernel '%s'%s%s", kernel->name, *check->source_line ? ", at " : "",
                       check->source_line);
        return check->status;
    }
    return FAIL(WEFT_INTERNAL, "a check of kernel '%s' failed", kernel->name);
}

// ---- Kernels

static loaded_slot get_slot(loading *l, cursor *c, memory_facts *memories) {
    loaded_slot slot = {.offset_bytes = (uint32_t)get_number(l, c, UINT32_MAX)};
    slot.element_bytes = (int64_t)get_number(l, c, INT32_MAX);
    slot.ndim = (int)get_number(l, c, WEFT_MAX_DIMS);
    require_sound(l, slot.element_bytes && slot.ndim && slot.offset_bytes % _Alignof(array_slot) == 0,
                  "a kernel has an impossible slot");
    for (int role = 0; role < MEMORIES_PER_SLOT; role++) {
#define MEMORY_FACT(member, most)                                                                            \
    memories[role].member = (__typeof__(memories->member))get_number(l, c, most);
#include "saved/facts.def"
    }
    return slot;
}

static void read_kernel(loading *l, cursor *c, loaded_kernel *kernel) {
    kernel->name = c->name;
    kernel->entry = &l->entries[get_index(l, c, l->records[SAVED_CODE].count, false)];
    int slot_count = get_count(l, c);
    uint32_t memory_count = MEMORIES_PER_SLOT * (uint32_t)slot_count;
    kernel_facts *facts = kernel->facts = arena_alloc(l->arena, kernel_facts_bytes(memory_count, 0));
    facts->memory_count = memory_count;
#define KERNEL_FACT(member, most) facts->member = (__typeof__(facts->member))get_number(l, c, most);
#include "saved/facts.def"
    require_sound(l, facts->lane_count && facts->world_list <= memory_count, "a kernel has impossible facts");

    kernel->slots = NEW_ARRAY(l->arena, loaded_slot, slot_count);
    uint64_t used_bytes = sizeof(launch_grid);
    for (int i = 0; i < slot_count; i++) {
        loaded_slot slot = kernel->slots[i] = get_slot(l, c, &facts->memories[values_memory(i)]);
        require_sound(l, slot.offset_bytes >= used_bytes, "the slots of a kernel overlap");
        used_bytes = slot.offset_bytes + array_slot_bytes(slot.ndim);
    }
    kernel->least_argument_bytes = used_bytes;
    for (int count = get_count(l, c); count > 0; count--) PUSH(l->arena, kernel->checks, get_check(l, c));
    expect_end(l, c);
}

void read_kernels(loading *l) {
    l->kernels = NEW_ARRAY(l->arena, loaded_kernel, l->records[SAVED_KERNEL].count);
    for (int i = 0; i < l->records[SAVED_KERNEL].count; i++)
        read_kernel(l, &l->records[SAVED_KERNEL].items[i], &l->kernels[i]);
}
