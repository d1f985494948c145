// The layout of a bounding volume hierarchy, for the CPU's builders, the GPU's, and the queries in kernels.
//
// A tree is an array of slots. A slot has the box of a subtree and says what is in it. A node is the two
// slots 2k and 2k + 1, so one aligned 64-byte read gives both children's boxes. Slot 0 is the whole tree.
// Items (boxes or triangles) are copied in leaf order, and every subtree has a contiguous range of them.
//
// A query that wants the nearer child first keeps a stack of links, which TREE_MAX_DEPTH entries always hold.
// One that takes any order needs none: go to `link` where the box is hit and that is a node, else to `next`,
// and stop on reaching the `next` of the slot that it began at. Zeroed memory is a tree of nothing.
#ifndef WEFT_GEOMETRY_TREE_DEVICE_H
#define WEFT_GEOMETRY_TREE_DEVICE_H

enum {
    TREE_MAX_DEPTH = 96, // nodes on a path: 32 bits of group, 32 of position, 28 to part equal positions
    TREE_LEAF_BITS = 3,
    TREE_MAX_LEAF = 1 << TREE_LEAF_BITS,
    TREE_MAX_ITEMS = (1 << 27) - 1, // so that an int32 counts the words of the slots
};

// A box has no NaN, but may be infinite. That of a subtree with no valid item goes from +inf to -inf.
typedef struct tree_slot {
    float lower[3];
    // Above 0: the first of the two slots of a node. 0: nothing, which only an empty tree has.
    // Below 0: a leaf, ~(first << TREE_LEAF_BITS | (count - 1)), of the items from position `first`.
    int link;
    float upper[3];
    int next; // the slot that follows this subtree, or 0 after the last
} tree_slot;

// It takes the place of slot 1.
typedef struct tree_summary {
    int node_count;    // nodes 1 to node_count are in use, numbered from left to right
    int has_bad_index; // a triangle names a point that does not exist
    int unused[6];
} tree_summary;

#endif
