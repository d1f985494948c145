// The command line and the progress line of the C examples.
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stdbool.h>

typedef struct options {
    int size, steps;
    const char *device, *out;
    bool cuda_aware;
} options;

// `o` comes with the defaults. Prints the usage and returns false if the command line is wrong.
bool options_read(options *o, int argc, char **argv, bool with_mpi);

// Prints a line once a second, and at the end.
void progress(int done, int count);

#endif
