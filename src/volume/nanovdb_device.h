// How a NanoVDB grid of major version 32 lies in memory, for the host and the device. The format is Ken
// Museth's ("NanoVDB: A GPU-Friendly and Portable VDB Data Structure", 2021); PNanoVDB.h of OpenVDB specifies
// the offsets.
//
// A grid is a header, a root with a list of entries, and an array of nodes for each level. Upper and lower
// nodes have a table whose slots hold a value, or the distance to a child if the child mask says so.
#ifndef WEFT_VOLUME_NANOVDB_DEVICE_H
#define WEFT_VOLUME_NANOVDB_DEVICE_H

#ifdef __CUDACC__
#define VDB_FUNCTION static __device__ inline
#define vdb_popcount __popcll
#else
#define VDB_FUNCTION static inline
#define vdb_popcount __builtin_popcountll
#endif

typedef unsigned long long vdb_word;

enum { VDB_LEAF, VDB_LOWER, VDB_UPPER, VDB_ROOT };
enum { VDB_MOST_VALUE_BYTES = 32 };

typedef struct vdb_header {
    char magic[8];
    vdb_word checksum;
    unsigned version, flags, grid_index, grid_count;
    vdb_word size_bytes;
    char name[256];
    float matrix32[9], inverse32[9], translation32[3], taper32;
    double matrix[9], inverse[9], translation[3], taper;
    double world_bounds[6], voxel_size[3];
    unsigned grid_class, type;
    long long features_offset;
    unsigned feature_count, unused;
    vdb_word value_count, spare; // an index grid counts its background too
    // The tree, from whose start these offsets count.
    vdb_word level_offsets[4];
    unsigned node_counts[3], active_slot_counts[3];
    vdb_word voxel_count;
} vdb_header;

enum { VDB_TREE = 672 };

// How the root and the upper and lower nodes start: the lowest and the highest active voxel.
typedef struct vdb_bounds {
    int min[3], max[3];
} vdb_bounds;

typedef struct vdb_root {
    vdb_bounds bounds;
    unsigned entry_count;
} vdb_root;

typedef struct vdb_entry {
    vdb_word key;
    long long child; // from the root; 0 if it has a value instead
    unsigned is_active;
} vdb_entry;

typedef struct vdb_leaf {
    int min[3];
    unsigned char extent[3], flags;
    vdb_word active[8];
    // Only in an index grid, where 0 is the background. The sums count the bits before words 1 to 7, in 9
    // bits each.
    vdb_word first_index, sums;
} vdb_leaf;

typedef enum vdb_numbering { VDB_BY_PLACE, VDB_BY_TILES, VDB_BY_VOXELS } vdb_numbering;

// What depends on the type of the values. All are in bytes.
typedef struct vdb_layout {
    int value, slot;                         // the size of a value, and of a slot in a table
    int background, entry_value, entry;      // two offsets, and the size of an entry of the root
    int table[VDB_ROOT], node[VDB_ROOT + 1]; // for each level
    vdb_numbering numbering;
} vdb_layout;

// A node has 1 << vdb_bits slots along each axis, and a slot 1 << vdb_shift voxels.
VDB_FUNCTION int vdb_bits(int level) { return 3 + level; }
VDB_FUNCTION int vdb_shift(int level) { return level * (level + 5) / 2; }
VDB_FUNCTION int vdb_slots(int level) { return 512 << 3 * level; }
VDB_FUNCTION int vdb_mask_words(int level) { return 8 << 3 * level; }
VDB_FUNCTION int vdb_child_mask(int level) { return 32 + vdb_slots(level) / 8; }

VDB_FUNCTION int vdb_slot_of(int level, const int voxel[3]) {
    int bits = vdb_bits(level), shift = vdb_shift(level), last = (1 << bits) - 1;
    return (voxel[0] >> shift & last) << 2 * bits | (voxel[1] >> shift & last) << bits |
           (voxel[2] >> shift & last);
}

// The lowest voxel of a slot, in the node that holds the voxel `inside`.
VDB_FUNCTION void vdb_slot_origin(int level, const int inside[3], int slot, int out[3]) {
    int bits = vdb_bits(level);
    for (int axis = 0; axis < 3; axis++) {
        int step = slot >> bits * (2 - axis) & ((1 << bits) - 1);
        out[axis] = (inside[axis] & -(1 << vdb_shift(level + 1))) | step << vdb_shift(level);
    }
}

VDB_FUNCTION vdb_word vdb_key_of(const int voxel[3]) {
    vdb_word key = 0;
    for (int axis = 0; axis < 3; axis++) key = key << 21 | (unsigned)voxel[axis] >> 12;
    return key;
}

VDB_FUNCTION void vdb_key_origin(vdb_word key, int out[3]) {
    for (int axis = 0; axis < 3; axis++) out[axis] = (int)((unsigned)(key >> 21 * (2 - axis)) << 12);
}

// Keys compare as their voxels do once the signs are flipped.
VDB_FUNCTION vdb_word vdb_key_order(vdb_word key) { return key ^ (1ull << 61 | 1ull << 40 | 1ull << 19); }

VDB_FUNCTION int vdb_bits_below(vdb_word word, int bit) { return vdb_popcount(word & ((1ull << bit) - 1)); }
// The word is not 0.
VDB_FUNCTION int vdb_lowest_bit(vdb_word word) { return vdb_popcount(~word & (word - 1)); }

#endif
