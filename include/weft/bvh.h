// Bounding volume hierarchies over axis-aligned boxes, which kernels query by id.
#ifndef WEFT_BVH_H
#define WEFT_BVH_H

#include "weft/array.h"

// Each runs on the device that holds the data. They differ in speed alone: queries have the same answers.
typedef enum weft_bvh_builder {
    WEFT_BVH_DEFAULT, // SAH on the CPU, LBVH on a GPU
    WEFT_BVH_LBVH,    // sorts along a space-filling curve: the fastest build
    WEFT_BVH_SAH,     // splits by the surface area heuristic: the fastest queries
    WEFT_BVH_MEDIAN,  // splits into halves along the longest axis
} weft_bvh_builder;

#endif
