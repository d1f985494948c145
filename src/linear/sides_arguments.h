// What the steps of a solve for several right sides take, on both devices.
#ifndef WEFT_LINEAR_SIDES_ARGUMENTS_H
#define WEFT_LINEAR_SIDES_ARGUMENTS_H

// Floats of some float_type, one for each side.
typedef struct side_floats {
    void *data;
    int type;
} side_floats;

typedef struct sides_arguments {
    int count, length; // of the sides
    int *offsets;
    // What the solve has left
    const int *most_iterations;
    side_floats squared_residuals, squared_tolerances, squared_norms;
    // As in weft_sides_diagnostics
    int *iterations, *converged, *totals;
    double *absolute_residuals, *relative_residuals, *tolerances, *largest_residuals;
} sides_arguments;

#endif
