// The argument of a sum and of its adjoint, shared by the host and the device.
#ifndef WEFT_PRIMITIVES_REDUCE_ARGUMENTS_H
#define WEFT_PRIMITIVES_REDUCE_ARGUMENTS_H

// A batch of terms is added in their own type, and batches are added as doubles.
enum { REDUCE_BLOCK = 256, REDUCE_BATCH = 8, REDUCE_AXES = 5 };
enum { REDUCE_TERMS, REDUCE_FACTORS, REDUCE_SUMS, REDUCE_OPERANDS };

typedef struct reduce_axis {
    long long extent, strides_bytes[REDUCE_OPERANDS];
} reduce_axis;

// Axes from the fastest to the slowest. There is at least one.
typedef struct reduce_axes {
    long long size;
    int count;
    reduce_axis axes[REDUCE_AXES];
} reduce_axes;

// Forward, sums[k] becomes the sum over s of terms[k, s] * factors[k, s]. Spreading goes the other way: it
// adds sums[k] * factors[k, s] to terms[k, s].
typedef struct reduce_arguments {
    char *data[REDUCE_OPERANDS]; // the factors may be NULL
    reduce_axes kept, summed;
    int scalar_bytes;
    int goes_across;                                 // neighbours in memory belong to different sums
    int terms_collide;                               // some share an address
    int width, depth;                                // the sums of a tile, and on a GPU the threads for each
    long long tile_count, slice_count, slice_length; // a slice of a tile is a unit of work
    double *partials;                                // for each slice and sum, unless there is one slice
} reduce_arguments;

#endif
