// The steps of marching cubes that the CPU and the GPU share.
//
// The field is read once, into a bit for each node. All later work is on words of 32 nodes along the last
// axis. A node owns the cell and the three edges that start at it. Points are numbered by word, axis and bit.
#ifndef WEFT_GEOMETRY_MARCHING_DEVICE_H
#define WEFT_GEOMETRY_MARCHING_DEVICE_H

#ifdef __cplusplus
#define MARCHING_FUNCTION static __device__ inline
#define count_bits __popc
#define lowest_bit(word) (__ffs(word) - 1)
#else
#define MARCHING_FUNCTION static inline
#define lowest_bit __builtin_ctz
// For baseline x86-64, the builtin is a call.
static inline int count_bits(unsigned word) {
    word -= word >> 1 & 0x55555555;
    word = (word & 0x33333333) + (word >> 2 & 0x33333333);
    return (int)(((word + (word >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}
#endif

enum { MARCHING_BLOCK = 256, WORD_NODES = 32 };

// Of one word; after the scan, of all before it.
typedef struct marching_counts {
    long long points, triangles;
} marching_counts;

typedef struct marching_edges {
    unsigned bits[3];        // for each axis, the edges that have a point
    unsigned char firsts[4]; // for each axis, the word's points on earlier ones
} marching_edges;

typedef struct marching_arguments {
    const char *field;
    long long strides_bytes[3];
    float threshold;
    int shape[3];
    long long row_words, word_count;
    unsigned *above;         // a bit for each node that is not below the threshold
    marching_edges *crossed; // set for each word that has a point
    marching_counts *counts; // one more than there are words
    int *edges;              // for each point, the node and the axis of its edge
    int *indices;
    // Four bits for each edge of each triangle, and their number in the top four.
    unsigned long long cases[256];
    // A bit for each axis along which the start is offset, then the edge's axis.
    unsigned char edge_places[12];
} marching_arguments;

typedef struct marching_word {
    int i, j, k; // of its first node
    unsigned corners[8], crossed[3];
    unsigned cells; // those that the surface meets
} marching_word;

// The first `count` bits.
MARCHING_FUNCTION unsigned low_bits(int count) { return count >= WORD_NODES ? ~0u : (1u << count) - 1; }

MARCHING_FUNCTION marching_word marching_look(const marching_arguments *a, long long word) {
    marching_word w;
    long long row = word / a->row_words;
    w.i = (int)(row / a->shape[1]);
    w.j = (int)(row - (long long)w.i * a->shape[1]);
    w.k = (int)(word - row * a->row_words) * WORD_NODES;
    // Past the last row, a row stands in for its neighbour.
    long long x = w.i + 1 < a->shape[0] ? a->shape[1] * a->row_words : 0;
    long long y = w.j + 1 < a->shape[1] ? a->row_words : 0, rows[4] = {0, x, x + y, y};
    int left = a->shape[2] - w.k;
    unsigned any = 0, all = ~0u;
    for (int c = 0; c < 4; c++) {
        const unsigned *bits = a->above + word + rows[c];
        w.corners[c] = bits[0];
        w.corners[c + 4] = bits[0] >> 1 | (left > WORD_NODES ? bits[1] << (WORD_NODES - 1) : 0);
        any |= w.corners[c] | w.corners[c + 4];
        all &= w.corners[c] & w.corners[c + 4];
    }
    w.crossed[0] = w.corners[0] ^ w.corners[1];
    w.crossed[1] = w.corners[0] ^ w.corners[3];
    w.crossed[2] = (w.corners[0] ^ w.corners[4]) & low_bits(left - 1);
    w.cells = x && y ? any & ~all & low_bits(left - 1) : 0;
    return w;
}

MARCHING_FUNCTION unsigned long long marching_case(const marching_arguments *a, const marching_word *w,
                                                   int bit) {
    unsigned set = 0;
    for (int c = 0; c < 8; c++) set |= (w->corners[c] >> bit & 1) << c;
    return a->cases[set];
}

MARCHING_FUNCTION void marching_count(const marching_arguments *a, long long word) {
    marching_word w = marching_look(a, word);
    marching_counts counts = {0, 0};
    marching_edges crossed = {{w.crossed[0], w.crossed[1], w.crossed[2]}, {0}};
    if (w.crossed[0] | w.crossed[1] | w.crossed[2]) {
        for (int axis = 0; axis < 3; axis++) {
            crossed.firsts[axis] = (unsigned char)counts.points;
            counts.points += count_bits(w.crossed[axis]);
        }
        a->crossed[word] = crossed;
    }
    for (unsigned cells = w.cells; cells; cells &= cells - 1)
        counts.triangles += (long long)(marching_case(a, &w, lowest_bit(cells)) >> 60);
    a->counts[word + 1] = counts;
}

// The point on an edge of the cell at `bit`.
MARCHING_FUNCTION int marching_point(const marching_arguments *a, long long word, int bit, int edge) {
    int place = a->edge_places[edge], axis = place >> 3;
    bit += place >> 2 & 1;
    word += ((long long)(place & 1) * a->shape[1] + (place >> 1 & 1)) * a->row_words + bit / WORD_NODES;
    const marching_edges *crossed = a->crossed + word;
    return (int)a->counts[word].points + crossed->firsts[axis] +
           count_bits(crossed->bits[axis] & ((1u << bit % WORD_NODES) - 1));
}

MARCHING_FUNCTION void marching_write(const marching_arguments *a, long long word) {
    marching_counts first = a->counts[word], end = a->counts[word + 1];
    if (first.points == end.points && first.triangles == end.triangles) return;
    marching_word w = marching_look(a, word);
    int *edge = a->edges + 4 * first.points, *index = a->indices + 3 * first.triangles;
    for (int axis = 0; axis < 3; axis++) {
        for (unsigned bits = w.crossed[axis]; bits; bits &= bits - 1, edge += 4)
            edge[0] = w.i, edge[1] = w.j, edge[2] = w.k + lowest_bit(bits), edge[3] = axis;
    }
    for (unsigned cells = w.cells; cells; cells &= cells - 1) {
        int bit = lowest_bit(cells);
        unsigned long long edges = marching_case(a, &w, bit);
        for (int left = 3 * (int)(edges >> 60); left; left--, edges >>= 4)
            *index++ = marching_point(a, word, bit, (int)(edges & 15));
    }
}

#endif
