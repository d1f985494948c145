// Commands: each piece of work that Weft gives a device, as data. A capture on any device is a list of them.
//
// The order of a list is one in which the commands can run one after another, also where several streams
// have added to it. A list keeps nothing alive; the keeper of its capture does.
#ifndef WEFT_BACKEND_COMMANDS_H
#define WEFT_BACKEND_COMMANDS_H

#include "backend/blas.h"
#include "backend/images.h"
#include "backend/keeper.h"
#include "backend/kernels.h"
#include "backend/memory.h"
#include "weft/stream.h"

#include <pthread.h>

typedef struct command_list {
    pthread_mutex_t lock; // streams that have forked may add to it from several threads
    struct listed_command *first, *last;
    // Where the driver builds a graph too: the nodes of that, and those that are known to be Weft's.
    size_t driver_node_count;
    atomic_size_t own_node_count;
} command_list;

// A back end counts here each launch, copy, fill and child graph that the thread gives to its driver.
extern _Thread_local size_t driver_nodes_made;

// Where work is being captured: a whole graph, or the body of a conditional.
typedef struct capture_scope {
    keeper *keeper;         // of the whole graph; NULL outside a capture
    command_list *commands; // NULL also in another library's capture, which Weft never launches
    uint64_t id;            // never 0, and never used again on its kind of device
    bool is_body;
} capture_scope;

// A step of the library's own, on the host.
typedef weft_status host_function(const void *arguments);

typedef struct conditional_command {
    const int32_t *flag; // on the device
    bool loops;
    command_list *body, *otherwise;
} conditional_command;

// The comments name the member that each kind uses.
typedef enum command_kind {
    COMMAND_LAUNCH,       // launch
    COMMAND_COPY,         // copy
    COMMAND_FILL,         // fill
    COMMAND_CALL,         // call
    COMMAND_PROGRAM,      // program
    COMMAND_PRODUCT,      // product
    COMMAND_TRANSFER,     // transfer
    COMMAND_IMAGE_COPY,   // image_copy
    COMMAND_RECORD_EVENT, // ordering
    COMMAND_WAIT_EVENT,   // ordering
    COMMAND_GRAPH,        // graph
    COMMAND_CONDITIONAL,  // conditional; only in a list
} command_kind;

// It points to its parts, which a list copies.
typedef struct device_command {
    command_kind kind;
    const char *name; // of the kernel or routine, where there is one; it is not copied
    bool is_builtin;  // a launch of one of the library's own kernels
    union {
        const launch_job *launch;
        struct {
            const view *dest, *source;
        } copy;
        struct {
            const view *dest;
            const void *value; // NULL for zeros
        } fill;
        struct {
            host_function *function;
            const void *arguments;
            size_t argument_bytes;
        } call;
        const program_launch *program;
        const blas_product *product;
        const transfer *transfer;
        struct {
            image_side dest, source;
        } image_copy;
        struct {
            weft_event *event;
            bool is_external;
        } ordering;
        struct device_graph *graph;
        conditional_command conditional;
    };
} device_command;

// Where the driver builds a graph too, the place of a command in that.
typedef struct command_node {
    weft_device *device;
    void *graph, *node;  // NULL unless it has exactly one node. They are stale once the graph is complete.
    bool is_placeholder; // for a launch whose code has not been built yet
} command_node;

typedef struct listed_command {
    struct listed_command *next;
    device_command command;
    struct command_chain *chain; // that starts here, on the CPU; from malloc
    command_node in_graph;
    _Alignas(16) char parts[];
} listed_command;

// Gives the command to the device's back end, on the stream with that handle.
weft_status command_run(weft_device *device, void *stream, bool is_capturing, const device_command *c);
// Adds it to the scope's list and, where the driver builds a graph too, runs it on the capturing stream.
weft_status command_capture(weft_device *device, void *stream, const capture_scope *scope,
                            const device_command *c);

// A deep copy, which is in no list yet. A conditional gets two empty bodies.
weft_status command_copy(const device_command *c, listed_command **out);
// Appends it if `status` is WEFT_OK, and else frees it. It returns `status`.
weft_status commands_append(command_list *list, listed_command *item, weft_status status);
void commands_init(command_list *list);
void commands_clear(command_list *list);

#endif
