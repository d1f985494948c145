// Each pass alone, with the IR before it and after it.
#include "compiler/pipeline.h"
#include "ir_text.h"

#include <stdio.h>

static const slot_layout B_IS_A[] = {{0}, {0}, {2}, {3}};

static const struct example {
    const char *pass, *before, *after;
    kernel_form form;
} examples[] = {
    {"inline",
     "function @f ( int32 %i ) { yield add load float32 a [ %i ] 1.0 }"
     " kernel { %x = call @f ( tid 0 ) store b [ tid 0 ] %x }",
     "kernel { store b [ tid 0 ] add load float32 a [ tid 0 ] 1.0 }"},

    // One copy for each array, which names it. The parameter that is not used goes.
    {"bind",
     "function @f ( uint64 %at float32 %unused ) { store %at 1.0 }"
     " kernel { call @f ( a [ tid 0 ] 2.0 ) call @f ( b [ 0 ] 3.0 ) call @f ( a [ 7 ] 4.0 ) }",
     "function @f ( int32 %i ) { store a [ %i ] 1.0 } function @g ( int32 %j ) { store b [ %j ] 1.0 }"
     " kernel { call @f ( tid 0 ) call @g ( 0 ) call @f ( 7 ) }"},

    {"promote",
     "kernel { %s = stack 8 store index %s 0 2L 4L 1.0 store index %s 1 2L 4L 2.0"
     " store a [ 0 ] load float32 index %s size 2L 4L }",
     "kernel { %at = add 0 mul size 4 store a [ 0 ] select eq %at 4 2.0 select eq %at 0 1.0 0.0 }"},

    {"promote-large",
     "kernel { %s = stack 64 store index %s size 16L 4L 1.0 store a [ 0 ] load float32 index %s 3 16L 4L }",
     "kernel { %l = local float32 17 local_set %l 16 0.0"
     " local_set %l cast int32 min cast uint32 size cast uint32 16 1.0 store a [ 0 ] local_get %l 3 }"},

    {"round",
     "kernel { %x = load float32 a [ 0 ] store b [ 0 ] add mul %x %x 1.0 }",
     "kernel { %x = load float32 a [ 0 ] store b [ 0 ] fma %x %x 1.0 }",
     {.target.has_fma = true}},

    {"merge-slots",
     "kernel { store b [ tid 0 ] load float32 a [ tid 0 ] }",
     "kernel { store a [ tid 0 ] load float32 a [ tid 0 ] }",
     {.variant.slots = B_IS_A}},

    // A number that is not negative in 64 bits may be in 32.
    {"drop-wraps",
     "kernel { store a [ add tid 0 1 ] 1.0 store a [ sub tid 0 1 ] 2.0"
     " store a [ rem cast int32 and mul cast int64 tid 0 2654435761L 4294967295L 7 ] 3.0 }",
     "kernel { store a [ ! add tid 0 1 ] 1.0 store a [ sub tid 0 1 ] 2.0"
     " store a [ rem cast int32 and mul cast int64 tid 0 2654435761L 4294967295L 7 ] 3.0 }"},

    {"forward-loads",
     "kernel { store a [ ! tid 0 ] 1.0 store a [ ! add tid 0 1 ] 2.0 store b [ 0 ] 3.0"
     " store b [ 1 ] load float32 a [ ! tid 0 ] store a [ size ] 4.0 store b [ 2 ] load float32 a [ ! tid 0 "
     "] }",
     "kernel { store a [ ! tid 0 ] 1.0 store a [ ! add tid 0 1 ] 2.0 store b [ 0 ] 3.0"
     " store b [ 1 ] 1.0 store a [ size ] 4.0 store b [ 2 ] load float32 a [ ! tid 0 ] }"},

    // Where arrays may overlap, a store to one hides what another holds.
    {"forward-loads",
     "kernel { store a [ 0 ] 1.0 store b [ 0 ] 2.0 store b [ 1 ] load float32 a [ 0 ] }",
     "kernel { store a [ 0 ] 1.0 store b [ 0 ] 2.0 store b [ 1 ] load float32 a [ 0 ] }",
     {.variant = {.general = true, .may_overlap = true}}},

    // The summary of a function says which memories a call leaves alone.
    {"forward-loads",
     "function @f ( ) { store b [ 0 ] 2.0 } kernel { store a [ 0 ] 1.0 store b [ 0 ] 1.0 call @f ( )"
     " store m [ 0 , 0 ] add load float32 a [ 0 ] load float32 b [ 0 ] }",
     "function @f ( ) { store b [ 0 ] 2.0 } kernel { store a [ 0 ] 1.0 store b [ 0 ] 1.0 call @f ( )"
     " store m [ 0 , 0 ] add 1.0 load float32 b [ 0 ] }"},

    {"forward-loads",
     "kernel { loop ( %k 0 ) { store b [ %k ] load float32 a [ 0 ] %next = add %k 1 yield %next lt %next "
     "size } }",
     "kernel { %x = load float32 a [ 0 ]"
     " loop ( %k 0 ) { store b [ %k ] %x %next = add %k 1 yield %next lt %next size } }"},
};

void test_passes(void *context) {
    arena *a = context;
    for (const struct example *e = examples; e < examples + COUNT_OF(examples); e++) {
        const char *found = canonical_ir(a, pipeline_run_one(a, read_ir(a, e->before), &e->form, e->pass)),
                   *expected = canonical_ir(a, read_ir(a, e->after));
        if (same_text(found, expected)) continue;
        fprintf(stderr, "expected%s\nbut found%s\n", expected, found);
        arena_throw(a,
                    FAIL(WEFT_INTERNAL, "the pass '%s' gives the wrong program for: %s", e->pass, e->before));
    }
}
