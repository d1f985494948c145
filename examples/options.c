#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool read_count(const char *text, int smallest, int largest, int *out) {
    char *end;
    long count = strtol(text, &end, 10);
    *out = (int)count;
    return !*end && count >= smallest && count <= largest;
}

static bool read_option(options *o, const char *name, const char *value) {
    if (strcmp(name, "--size") == 0) return read_count(value, 4, 16384, &o->size);
    if (strcmp(name, "--steps") == 0) return read_count(value, 1, 1000000000, &o->steps);
    if (strcmp(name, "--device") == 0) return (o->device = value) != NULL;
    return strcmp(name, "--out") == 0 && (o->out = value) != NULL;
}

bool options_read(options *o, int argc, char **argv, bool with_mpi) {
    for (int k = 1; k < argc; k++) {
        if (with_mpi && strcmp(argv[k], "--cuda-aware") == 0) {
            o->cuda_aware = true;
        } else if (k + 1 < argc && read_option(o, argv[k], argv[k + 1])) {
            k++;
        } else {
            fprintf(stderr,
                    "usage: %s [--size 4..16384] [--steps N] [--device cpu|cuda|cuda:N] [--out PNG]%s\n",
                    argv[0], with_mpi ? " [--cuda-aware]" : "");
            return false;
        }
    }
    return true;
}

void progress(int done, int count) {
    static time_t shown;
    if (done < count && time(NULL) == shown) return;
    shown = time(NULL);
    printf("%6d/%d\n", done, count);
    fflush(stdout);
}
