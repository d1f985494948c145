// A stand-in for NVRTC that hands the source back as the cubin or the PTX, for the driver's double to read.
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wunused-parameter"

int nvrtcVersion(int *major, int *minor) {
    *major = 13;
    *minor = 0;
    return 0;
}

static const int known_archs[] = {75, 80, 86, 90};

int nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof known_archs / sizeof(int);
    return 0;
}

int nvrtcGetSupportedArchs(int *archs) {
    memcpy(archs, known_archs, sizeof known_archs);
    return 0;
}

int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
    return !(*program = strdup(source));
}

int nvrtcDestroyProgram(void **program) {
    free(*program);
    return 0;
}

int nvrtcCompileProgram(void *program, int option_count, const char *const *options) { return 0; }

int nvrtcGetCUBINSize(void *program, size_t *bytes) {
    *bytes = strlen(program) + 1;
    return 0;
}

int nvrtcGetCUBIN(void *program, char *cubin) {
    memcpy(cubin, program, strlen(program) + 1);
    return 0;
}

int nvrtcGetPTXSize(void *program, size_t *bytes) { return nvrtcGetCUBINSize(program, bytes); }
int nvrtcGetPTX(void *program, char *ptx) { return nvrtcGetCUBIN(program, ptx); }

// There is no log.
int nvrtcGetProgramLogSize(void *program, size_t *bytes) { return 1; }
int nvrtcGetProgramLog(void *program, char *log) { return 1; }
