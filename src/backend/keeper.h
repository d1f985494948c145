// The set of objects that a graph keeps alive.
#ifndef WEFT_BACKEND_KEEPER_H
#define WEFT_BACKEND_KEEPER_H

#include "base/base.h"

typedef struct keeper keeper;

// A kind of object that starts with its reference count.
typedef struct kept_kind {
    void (*release)(void *object);
} kept_kind;

weft_status keeper_create(keeper **out);
void keeper_free(keeper *k);
// Takes a reference, unless it has one.
weft_status keeper_add(keeper *k, const kept_kind *kind, void *object);
// The same for an object that the graph's work may never use.
weft_status keeper_add_unused(keeper *k, const kept_kind *kind, void *object);
// Whether keeper_add has been given the object.
bool keeper_has(keeper *k, const void *object);
// Visits the objects of one kind until `visit` returns true, and returns that one. `visit` must not add to
// `k`.
void *keeper_find(keeper *k, const kept_kind *kind, bool (*visit)(void *context, void *object),
                  void *context);

// One thing that the layer above knows about the graph, which the keeper releases.
void keeper_attach(keeper *k, void *attachment, void (*release)(void *attachment));
void *keeper_attachment(keeper *k);

#endif
