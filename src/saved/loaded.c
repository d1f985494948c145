// The life of a loaded graph, and its parameters.
#include "saved/loaded.h"

#include "primitives/scratch.h"
#include "runtime/graphs/graph.h"

static void release_loaded(void *object) {
    loaded_graph *loaded = object;
    if (!refcount_release(&loaded->references)) return;
    arena_free(&loaded->arena);
    free(loaded);
}

const kept_kind kept_loaded_graph = {release_loaded};

static bool is_any(void *context, void *object) { return context || object; }

const loaded_graph *loaded_graph_of(keeper *k) { return keeper_find(k, &kept_loaded_graph, is_any, NULL); }

static const loaded_graph *loaded_part(const weft_graph *graph) {
    return graph && graph_captured(graph) ? loaded_graph_of(graph_captured(graph)->keeper) : NULL;
}

bool weft_graph_is_loaded(const weft_graph *graph) { return loaded_part(graph); }

// ---- Parameters

const weft_graph_param *weft_graph_param_at(const weft_graph *graph, int index) {
    const loaded_graph *loaded = loaded_part(graph);
    return loaded && index >= 0 && index < loaded->params.count ? &loaded->params.items[index] : NULL;
}

weft_array *weft_graph_find_param(const weft_graph *graph, const char *name) {
    const loaded_graph *loaded = loaded_part(graph);
    return loaded && name ? name_map_get(&loaded->params_by_name, name) : NULL;
}

static bool has_shape_of(const view *a, const view *b) {
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

// The parameter's memory, with the type and shape of `other`.
static weft_status view_param(const weft_graph *graph, const char *name, const weft_array *other,
                              weft_array **out) {
    REQUIRE(graph);
    REQUIRE(name);
    REQUIRE(other);
    if (!weft_graph_is_loaded(graph))
        return FAIL(WEFT_MISMATCH, "only a graph that was loaded from a file has parameters");
    const weft_array *param = weft_graph_find_param(graph, name);
    if (!param) return FAIL(WEFT_MISMATCH, "the graph has no parameter '%s'", name);
    const weft_array_info *own = &param->info, *given = &other->info;
    if (given->type->array_count)
        return FAIL(WEFT_MISMATCH, "parameter '%s': expected elements without arrays, but found %s", name,
                    given->type->name);
    size_t own_bytes = (size_t)own->size * own->type->size_bytes,
           given_bytes = (size_t)given->size * given->type->size_bytes;
    if (own_bytes != given_bytes || (!own->is_contiguous && !has_shape_of(&param->view, &other->view)))
        return FAIL(WEFT_MISMATCH,
                    "parameter '%s': expected %zu bytes, as shape %s of %s, but found %zu, as shape %s of %s",
                    name, own_bytes, describe_shape(own->ndim, own->shape).chars, own->type->name,
                    given_bytes, describe_shape(given->ndim, given->shape).chars, given->type->name);
    view v = param->view;
    if (own->is_contiguous) {
        v = other->view;
        v.data = param->view.data;
        view_make_dense(&v);
    }
    return array_in_buffer(param->buffer, given->type, &v, out);
}

weft_status weft_graph_set_param(weft_graph *graph, const char *name, weft_array *source) {
    HELD_ARRAY(param);
    WEFT_TRY(view_param(graph, name, source, &param));
    return weft_array_copy(param, source, NULL);
}

weft_status weft_graph_get_param(weft_graph *graph, const char *name, weft_array *dest) {
    HELD_ARRAY(param);
    WEFT_TRY(view_param(graph, name, dest, &param));
    return weft_array_copy(dest, param, NULL);
}
