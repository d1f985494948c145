// Fuzzes the compiler, from a kernel file to C and CUDA text. No C compiler runs.
#include "fuzz.h"

#include <ctype.h>

static void list_forms(weft_kernel *kernel) {
    static const weft_build_desc FORMS[] = {{0}, {.adjoint = true}, {.cuda_arch = 90, .general = true}};
    for (size_t i = 0; i < sizeof FORMS / sizeof *FORMS; i++) {
        char *listing;
        if (!succeeds(weft_kernel_listing(kernel, &FORMS[i], WEFT_LISTING_SOURCE, &listing))) return;
        free(listing);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char *text = copy_of(data, size_bytes);
    weft_module *module;
    if (succeeds(weft_module_parse("/no/such/folder/input.py", text, &module))) {
        const char *name;
        for (int i = 0; (name = weft_module_kernel_name(module, i)); i++) {
            weft_kernel *kernel;
            if (!succeeds(weft_module_kernel(module, name, &kernel))) continue;
            list_forms(kernel);
            weft_kernel_release(kernel);
        }
        weft_module_release(module);
    }
    free(text);
    return 0;
}

// ---- Mutations of whole words and lines, since nearly all of single bytes end in the parser

typedef struct piece {
    const char *chars;
    size_t length;
} piece;

static bool in_word(int c) { return isalnum(c) || c == '_'; }
static bool in_line(int c) { return c != '\n'; }
static bool in_entry(int c) { return c != ' '; }

static piece random_piece(const char *text, bool (*belongs)(int), unsigned *seed) {
    size_t start = (size_t)rand_r(seed) % (strlen(text) + 1), length = 0;
    while (start && belongs((unsigned char)text[start - 1])) start--;
    while (text[start + length] && belongs((unsigned char)text[start + length])) length++;
    return (piece){text + start, length};
}

static piece random_replacement(const char *text, unsigned *seed) {
    static const char ODDITIES[] =
        "0 1 -1 3 17 2147483647 -2147483648 4294967296 9223372036854775807 0.0 1e39 True None 's' () (1,2) "
        "[] "
        "[0] [:] [::-1] [1:1] [0,0] .x .shape .dtype wp.tid() wp.vec3() wp.mat33() wp.quat() wp.static(1) "
        "range(2) float int + - * / // % ** << @ < == , = += break continue return pass wp.Any";
    static char *language;
    if (!language) insist(weft_language_listing(&language) == WEFT_OK, "the language can be listed");
    switch (rand_r(seed) % 3) {
    case 0: return random_piece(ODDITIES, in_entry, seed);
    case 1: return random_piece(language, in_word, seed);
    default: return random_piece(text, in_word, seed);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t max_bytes, unsigned seed) {
    int choice = rand_r(&seed) % 8;
    if (!choice) return LLVMFuzzerMutate(data, size_bytes, max_bytes);
    char *text = copy_of(data, size_bytes);
    piece old = random_piece(text, choice == 1 ? in_line : in_word, &seed),
          made = choice == 1 ? random_piece(text, in_line, &seed) : random_replacement(text, &seed);
    if (choice == 2) old = (piece){old.chars + old.length, 0};
    size_t before = (size_t)(old.chars - text), after = size_bytes - before - old.length;
    if (before + made.length + after <= max_bytes) {
        memcpy(data + before, made.chars, made.length);
        memcpy(data + before + made.length, old.chars + old.length, after);
        size_bytes = before + made.length + after;
    }
    free(text);
    return size_bytes;
}
