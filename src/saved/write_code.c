// The records of built code: kernels with their facts, and the library's programs for GPUs.
#include "backend/programs.h"
#include "saved/saving.h"

// The same code for one or more targets.
typedef struct images {
    text list;
    uint64_t count;
} images;

// Takes the code in the saving's `entry`.
static void add_image(saving *s, images *all, int arch) {
    put_text(&all->list, target_for(arch).name);
    put_bytes(&all->list, s->entry.code.data, s->entry.code.size_bytes);
    all->count++;
}

static uint64_t add_code(saving *s, const char *entry, const images *all) {
    text out = {&s->arena};
    put_number(&out, all->count);
    text_add(&out, all->list.chars, all->list.length);
    return add_record(s, SAVED_CODE, entry, &out);
}

// A GPU's `arch`, and if that is wanted, its PTX. Gives their number.
static int list_gpu_archs(const saving *s, int arch, int out[2]) {
    out[0] = arch;
    out[1] = arch + ARCH_PORTABLE;
    return s->adds_ptx && arch < ARCH_PORTABLE ? 2 : 1;
}

// ---- Kernels

static void obtain_form(saving *s, const loaded_form *form, int arch) {
    kernel_form wanted = form->form;
    wanted.target.arch = arch;
    cache_entry_free(&s->entry);
    arena_check(&s->arena, kernel_obtain(form->kernel, &wanted, &s->entry));
}

static weft_status copy_source(void *given, blob *source, blob *facts) {
    (void)facts;
    source->data = strdup(given);
    return source->data ? WEFT_OK : OUT_OF_MEMORY();
}

// Builds the source in the saving's `entry` again, through the cache.
static void obtain_for_lesser(saving *s, int lesser) {
    char *source = arena_text(&s->arena, s->entry.source, strlen(s->entry.source));
    digest key = {0};
    digest_text(&key, source);
    cache_entry_free(&s->entry);
    arena_check(&s->arena, cache_obtain(lesser, key, copy_source, source, &s->entry));
}

// A machine with AVX-512 builds most kernels for AVX2. The others are built for that too, so that the file
// does not need the wider one.
static void add_cpu_images(saving *s, const loaded_form *form, images *all) {
    int arch = target_for(form->form.target.arch).arch, lesser = form->is_bundled ? 0 : lesser_arch(arch);
    obtain_form(s, form, form->form.target.arch);
    if (lesser && s->entry.source) {
        add_image(s, all, arch);
        obtain_for_lesser(s, lesser);
    }
    add_image(s, all, lesser ? lesser : arch);
}

static uint64_t add_kernel_code(saving *s, const loaded_form *form) {
    images all = {{&s->arena}};
    int archs[2], count = device_is_gpu(s->device) ? list_gpu_archs(s, form->form.target.arch, archs) : 0;
    for (int i = 0; i < count; i++) {
        obtain_form(s, form, archs[i]);
        add_image(s, &all, archs[i]);
    }
    if (!count) add_cpu_images(s, form, &all);
    return add_code(s, KERNEL_ENTRY, &all);
}

// Built code knows only the numbers of its checks, so the passes run again for their messages.
static void put_checks(saving *s, text *out, const loaded_form *form) {
    arena *a = &s->arena;
    ir_list checks = {0};
    if (form->facts->can_fail || form->facts->can_refuse) {
        form_build b;
        arena_check(a, form_plan(form->kernel, &form->form, &b, &(digest){0}));
        ir_list nodes = ir_flatten_program(
            a, pipeline_run(a, b.kernel->lowered->program, &b.kernel->options, &b.form, NULL).program);
        FOR_EACH(node, nodes) {
            if ((*node)->op == IR_FAIL || (*node)->op == IR_REFUSE) PUSH(a, checks, *node);
        }
    }
    put_number(out, (uint64_t)checks.count);
    FOR_EACH(check, checks) {
        span where = (*check)->where;
        put_number(out, ir_label(*check));
        put_number(out, (*check)->status);
        put_text(out, (*check)->text);
        put_text(out, where.source ? arena_format(a, "%s:%d", where.source->name, span_line(where)) : "");
    }
}

static void put_slot(text *out, const ir_slot *slot, const memory_facts *memories) {
    put_number(out, slot->offset_bytes);
    put_number(out, slot->type->element->size_bytes);
    put_number(out, (uint64_t)slot->type->ndim);
    for (int role = 0; role < MEMORIES_PER_SLOT; role++) {
#define MEMORY_FACT(member, most) put_number(out, memories[role].member);
#include "saved/facts.def"
    }
}

static uint64_t add_kernel(saving *s, const loaded_form *form) {
    const kernel_facts *facts = form->facts;
    const ir_signature *signature = form->kernel->signature;
    check_hidden_addresses(s, form);
    text out = {&s->arena};
    put_number(&out, add_kernel_code(s, form));
    put_number(&out, (uint64_t)signature->slots.count);
#define KERNEL_FACT(member, most) put_number(&out, facts->member);
#include "saved/facts.def"
    for (int slot = 0; slot < signature->slots.count; slot++)
        put_slot(&out, &signature->slots.items[slot], &facts->memories[values_memory(slot)]);
    put_checks(s, &out, form);
    return add_record(s, SAVED_KERNEL, form->kernel->function.name, &out);
}

uint64_t kernel_number(saving *s, const loaded_form *form) {
    uint64_t *number = pointer_map_get(&s->kernels, (uintptr_t)form);
    if (number) return *number;
    number = NEW(&s->arena, uint64_t);
    arena_check(&s->arena, pointer_map_set(&s->kernels, (uintptr_t)form, number));
    return *number = add_kernel(s, form);
}

// ---- Programs

static void obtain_program(saving *s, const program_launch *program, int arch) {
    cache_entry_free(&s->entry);
    arena_check(&s->arena, program_obtain(arch, program, &s->entry));
}

static int list_program_archs(const saving *s, const program_launch *program, int out[2]) {
    int bundled = program_bundled_arch(s->device->info.arch, program);
    return list_gpu_archs(s, bundled ? bundled : s->device->info.arch, out);
}

uint64_t program_number(saving *s, const program_launch *program) {
    const char *key = arena_format(&s->arena, "%s %s %s", program->file, program->entry,
                                   program->defines ? program->defines : "");
    uint64_t *number = name_map_get(&s->programs, key);
    if (number) return *number;
    number = NEW(&s->arena, uint64_t);
    name_map_set(&s->arena, &s->programs, key, number);
    images all = {{&s->arena}};
    int archs[2];
    for (int i = 0, count = list_program_archs(s, program, archs); i < count; i++) {
        obtain_program(s, program, archs[i]);
        add_image(s, &all, archs[i]);
    }
    return *number = add_code(s, program->entry, &all);
}

// The loading library gives these their arguments, so they serve only the build that has saved them.
void add_basic_programs(saving *s) {
    const toolchain_ops *toolchain = s->device->backend->toolchain;
    if (!toolchain->basic_programs) return;
    for (const char *const *file = toolchain->basic_programs(s->device->info.arch); *file; file++) {
        const program_launch program = {*file};
        int archs[2];
        for (int i = 0, count = list_program_archs(s, &program, archs); i < count; i++) {
            obtain_program(s, &program, archs[i]);
            add_record(s, SAVED_BASIC_PROGRAM, target_for(archs[i]).name,
                       &(text){.chars = s->entry.file.data, .length = s->entry.file.size_bytes});
        }
    }
}
