// Groups: accesses of one kind to adjacent scalars, such as the components of a vector. They are cheaper
// together, and can all be done in the place of the last.
#ifndef WEFT_COMPILER_EMIT_GROUPS_H
#define WEFT_COMPILER_EMIT_GROUPS_H

#include "compiler/emit/emitter.h"

enum { LARGEST_GROUP = 16 };

typedef struct access_group {
    const ir_node *members[LARGEST_GROUP]; // by address
    int count;
    int span; // the nodes from its first to its last
} access_group;

// The longest that starts with the access `nodes[0]`.
access_group find_group(const emitter *e, ir_node *const *nodes, int count, int most_bytes);
// The other nodes in its span.
ir_list nodes_beside(const emitter *e, const access_group *group, ir_node *const *nodes);

#endif
