#include "geometry/bvh.h"

static void each_source(tree_source *s, void (*visit)(weft_array *)) {
    weft_array *arrays[] = {s->lowers, s->uppers, s->points, s->indices, s->groups};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) visit(arrays[i]);
}

static void retain(weft_array *array) { weft_array_retain(array); }

static void destroy(object *o) {
    weft_bvh *bvh = (weft_bvh *)o;
    tree_dispose(&bvh->tree);
    each_source(&bvh->source, weft_array_release);
    free(bvh);
}

static const object_kind kind = {"Bvh", destroy};

static weft_status initialize(weft_bvh *bvh, int leaf_size) {
    tree *t = &bvh->tree;
    const weft_array *first = bvh->source.points ? bvh->source.points : bvh->source.lowers;
    WEFT_TRY(object_init(&bvh->object, &kind, NULL, first->info.device));
    WEFT_TRY(tree_init(t, bvh->name, &bvh->source, leaf_size));
    WEFT_TRY(tree_build(t, bvh->name, &bvh->source, bvh->builder));
    t->is_built = bvh->object.descriptor->info.data;
    return object_update(&bvh->object,
                         &(object_contents){{t->slots, t->order, t->corners, t->groups, t->group_roots},
                                            5,
                                            &t->corner_count,
                                            sizeof t->corner_count});
}

weft_status bvh_create(const char *name, const tree_source *source, weft_bvh_builder builder, int leaf_size,
                       weft_bvh **out) {
    weft_bvh *bvh = *out = malloc(sizeof *bvh);
    if (!bvh) return OUT_OF_MEMORY();
    *bvh = (weft_bvh){.source = *source, .builder = builder, .name = name};
    each_source(&bvh->source, retain);
    weft_status status = initialize(bvh, leaf_size);
    if (status != WEFT_OK) weft_bvh_release(bvh);
    *out = status == WEFT_OK ? bvh : NULL;
    return status;
}

weft_status check_items(const char *owner, const char *name, const weft_array *array, const weft_type *type,
                        int64_t count) {
    const weft_array_info *info = &array->info;
    if (info->type == type && info->ndim == 1 && info->size == count) return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "%s: expected `%s` to be an array of %s with shape %s, but found %s with shape %s", owner,
                name, type->name, describe_shape(1, &count).chars, info->type->name,
                describe_shape(info->ndim, info->shape).chars);
}

weft_status weft_bvh_create(const weft_bvh_desc *desc, weft_bvh **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    REQUIRE(desc->lowers);
    REQUIRE(desc->uppers);
    int64_t count = desc->lowers->info.size;
    WEFT_TRY(check_items("Bvh", "lowers", desc->lowers, weft_type_vector(WEFT_FLOAT32, 3), count));
    WEFT_TRY(check_items("Bvh", "uppers", desc->uppers, weft_type_vector(WEFT_FLOAT32, 3), count));
    if (desc->groups)
        WEFT_TRY(check_items("Bvh", "groups", desc->groups, weft_type_scalar(WEFT_INT32), count));
    return bvh_create("Bvh", &(tree_source){desc->lowers, desc->uppers, .groups = desc->groups},
                      desc->builder, desc->leaf_size ? desc->leaf_size : 1, out);
}

void weft_bvh_release(weft_bvh *bvh) { object_release((object *)bvh); }

uint64_t weft_bvh_id(const weft_bvh *bvh) { return bvh ? bvh->object.id : 0; }

weft_status weft_bvh_refit(weft_bvh *bvh) {
    REQUIRE(bvh);
    return tree_refit(&bvh->tree, bvh->name, &bvh->source);
}

weft_status weft_bvh_rebuild(weft_bvh *bvh, weft_bvh_builder builder) {
    REQUIRE(bvh);
    return tree_build(&bvh->tree, bvh->name, &bvh->source, builder ? builder : bvh->builder);
}
