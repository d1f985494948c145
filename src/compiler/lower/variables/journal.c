// The record of changes to variables, from which branches and loops learn what to merge and to carry.
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

void variable_set(lowering *l, int number, const value *v) {
    PUSH(l->arena, l->journal, ((change){number, l->variables[number], v}));
    l->variables[number] = v;
}

static int by_variable_then_age(const void *a, const void *b) {
    const change *x = *(const change *const *)a, *y = *(const change *const *)b;
    return x->variable != y->variable ? x->variable - y->variable : (x > y) - (x < y);
}

change_list changes_since(const lowering *l, int mark) {
    int count = l->journal.count - mark;
    const change **sorted = NEW_ARRAY(l->arena, const change *, count + 1);
    for (int i = 0; i < count; i++) sorted[i] = &l->journal.items[mark + i];
    qsort((void *)sorted, (size_t)count, sizeof(change *), by_variable_then_age);
    change_list found = {0};
    for (int i = 0; i < count; i++) {
        int number = sorted[i]->variable;
        if (!i || number != sorted[i - 1]->variable)
            PUSH(l->arena, found, ((change){number, sorted[i]->before, l->variables[number]}));
    }
    return found;
}

void undo_changes(lowering *l, int mark) {
    while (l->journal.count > mark) {
        const change *last = &l->journal.items[--l->journal.count];
        l->variables[last->variable] = last->before;
    }
}
