// How the double's functions are found, and what every call goes through.
#include "double.h"

#include <stdio.h>
#include <unistd.h>

controls double_controls = {.gpu_count = MOST_GPUS, .version = 13000, .touch = touch};

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pid_t initialized_in;
static const char *latest_call;

void misuse(const char *what) {
    fprintf(stderr, "the driver's double, in %s: %s\n", latest_call, what);
    abort();
}

cu_result begin_call(const char *name, bool needs_context) {
    controls *c = &double_controls;
    if (pthread_mutex_lock(&lock)) misuse("a callback has called the driver");
    latest_call = name;
    if (!initialized_in && same_text(name, "cuInit")) initialized_in = getpid();
    if (initialized_in != getpid()) return NOT_INITIALIZED;
    if (c->refused_call && same_text(c->refused_call, name)) {
        c->refused_call = NULL;
        return c->refusal;
    }
    return !needs_context ? SUCCESS : !current || current->object.is_dead ? INVALID_CONTEXT : c->sticky_error;
}

void end_call(const cu_result *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

cu_result cuInit(unsigned flags) {
    CALL();
    return flags ? INVALID_VALUE : double_controls.gpu_count ? SUCCESS : NO_DEVICE;
}

cu_result cuDriverGetVersion(int *version) {
    const char *given = getenv("WEFT_DOUBLE_VERSION");
    *version = given ? (int)strtol(given, NULL, 10) : double_controls.version;
    return SUCCESS;
}

cu_result cuGetErrorString(cu_result error, const char **text) {
    *text = error == NO_MEMORY ? "out of memory" : "refused by the double";
    return SUCCESS;
}

static cu_result not_supported(void) { return NOT_SUPPORTED; }

typedef void any_function(void);

// A function that the runtime declares and the double lacks is an error when it is called.
EXPORTED cu_result cuGetProcAddress_v2(const char *name, any_function **out, int version, uint64_t flags,
                                       const int *status) {
    enum { LEGACY_STREAM = 1 };
    static const struct {
        const char *name;
        int version;
        any_function *function;
    } entries[] = {
#define X(name, version, parameters) {#name, version, (any_function *)name},
        ALL_FUNCTIONS(X)
#undef X
            {"cuGraphAddDependencies", EDGES_VERSION, (any_function *)add_edges},
    };
    *out = NULL;
    if (version > double_controls.version || flags != LEGACY_STREAM || status) return INVALID_VALUE;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (same_text(entries[i].name, name) && entries[i].version == version)
            *out = entries[i].function ? entries[i].function : (any_function *)not_supported;
    }
    return SUCCESS;
}
