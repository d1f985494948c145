// Gray-Scott reaction and diffusion on a periodic square, which MPI ranks share in strips of rows.
//
// Run it as `mpiexec -n 4 reaction_mpi`. The kernels are those of reaction_mpi.py.
#include "options.h"
#include "picture.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

typedef struct strip {
    int rank, ranks, size, rows;
    weft_device *device;
    weft_module *module;
    weft_kernel *seed, *react;
    weft_array *cells[2]; // of `rows` + 2 rows: the first and the last are copies of the neighbours' edges
    weft_array *outgoing, *incoming; // a pinned row each, if MPI cannot reach `cells`
    weft_array *on_host, *whole;     // for the picture
} strip;

static int first_row(const strip *s, int rank) { return (int)((int64_t)s->size * rank / s->ranks); }

static float *row_data(const weft_array *array, int row) {
    const weft_array_info *info = weft_array_describe(array);
    return (float *)((char *)info->data + row * info->strides_bytes[0]);
}

// Unless one is named, the ranks of a machine take its GPUs in turn.
static weft_status choose_device(const char *alias, weft_device **out) {
    MPI_Comm machine;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    int gpus = !alias || strcmp(alias, "cuda") == 0 ? weft_cuda_device_count() : 0;
    return gpus ? weft_cuda_device(local_rank % gpus, out) : weft_device_get(alias, out);
}

static weft_status new_rows(const strip *s, int rows, weft_device *device, weft_memory_kind memory,
                            weft_array **out) {
    return weft_array_create(&(weft_array_desc){.type = weft_type_named("vec2"),
                                                .device = device,
                                                .ndim = 2,
                                                .shape = {rows, s->size},
                                                .memory = memory},
                             out);
}

static weft_status launch(const strip *s, weft_kernel *kernel, weft_arg first, weft_array *second) {
    weft_arg args[] = {first, weft_arg_array(second)};
    return weft_launch(&(weft_launch_desc){.kernel = kernel,
                                           .device = s->device,
                                           .ndim = 2,
                                           .dim = {s->rows, s->size},
                                           .args = args,
                                           .arg_count = 2});
}

static weft_status strip_create(strip *s, const options *o) {
    if (s->size < s->ranks) return weft_fail(WEFT_INVALID_ARGUMENT, "there are more ranks than rows");
    int first = first_row(s, s->rank);
    s->rows = first_row(s, s->rank + 1) - first;
    weft_device *cpu;
    WEFT_TRY(weft_device_get("cpu", &cpu));
    WEFT_TRY(choose_device(o->device, &s->device));
    WEFT_TRY(weft_module_load(KERNEL_FILE, &s->module));
    WEFT_TRY(weft_module_kernel(s->module, "seed", &s->seed));
    WEFT_TRY(weft_module_kernel(s->module, "react", &s->react));
    for (int k = 0; k < 2; k++)
        WEFT_TRY(new_rows(s, s->rows + 2, s->device, WEFT_MEMORY_UNKNOWN, &s->cells[k]));
    if (s->device != cpu && !o->cuda_aware) {
        WEFT_TRY(new_rows(s, 1, cpu, WEFT_MEMORY_PINNED, &s->outgoing));
        WEFT_TRY(new_rows(s, 1, cpu, WEFT_MEMORY_PINNED, &s->incoming));
    }
    WEFT_TRY(new_rows(s, s->rows + 2, cpu, WEFT_MEMORY_HOST, &s->on_host));
    WEFT_TRY(new_rows(s, s->rank == 0 ? s->size : 1, cpu, WEFT_MEMORY_HOST, &s->whole));
    return launch(s, s->seed, weft_arg_value(weft_type_named("int32"), &first), s->cells[0]);
}

static void strip_destroy(strip *s) {
    weft_array *arrays[] = {s->cells[0], s->cells[1], s->outgoing, s->incoming, s->on_host, s->whole};
    for (int k = 0; k < 6; k++) weft_array_release(arrays[k]);
    weft_kernel_release(s->seed);
    weft_kernel_release(s->react);
    weft_module_release(s->module);
}

// Sends the row `edge` to the next rank in `direction`, and fills the row `ghost` from the other side.
static weft_status shift(const strip *s, weft_array *cells, int edge, int ghost, int direction) {
    bool staged = s->outgoing != NULL;
    weft_copy_range out = {.source_offset = (int64_t)edge * s->size, .count = s->size};
    weft_copy_range in = {.dest_offset = (int64_t)ghost * s->size, .count = s->size};
    if (staged) WEFT_TRY(weft_array_copy(s->outgoing, cells, &out));
    WEFT_TRY(weft_device_synchronize(s->device)); // MPI knows nothing of streams
    int to = (s->rank + direction + s->ranks) % s->ranks, from = (s->rank - direction + s->ranks) % s->ranks;
    float *sent = staged ? row_data(s->outgoing, 0) : row_data(cells, edge);
    float *received = staged ? row_data(s->incoming, 0) : row_data(cells, ghost);
    MPI_Sendrecv(sent, 2 * s->size, MPI_FLOAT, to, 0, received, 2 * s->size, MPI_FLOAT, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return staged ? weft_array_copy(cells, s->incoming, &in) : WEFT_OK;
}

static weft_status report(const strip *s, weft_array *cells, const char *path) {
    WEFT_TRY(weft_array_copy(s->on_host, cells, NULL));
    int counts[s->ranks], starts[s->ranks];
    for (int rank = 0; rank < s->ranks; rank++) {
        starts[rank] = 2 * s->size * first_row(s, rank);
        counts[rank] = 2 * s->size * first_row(s, rank + 1) - starts[rank];
    }
    float *whole = row_data(s->whole, 0);
    MPI_Gatherv(row_data(s->on_host, 1), 2 * s->size * s->rows, MPI_FLOAT, whole, counts, starts, MPI_FLOAT,
                0, MPI_COMM_WORLD);
    if (s->rank != 0) return WEFT_OK;

    double sum = 0;
    for (int k = 0; k < s->size * s->size; k++) sum += whole[2 * k + 1];
    printf("%d ranks, mean concentration %.12f\n", s->ranks, sum / s->size / s->size);
    if (!picture_save_field(whole + 1, s->size, 2, 0, 2.5f, path))
        return weft_fail(WEFT_IO_ERROR, "cannot write %s", path);
    printf("wrote %s\n", path);
    return WEFT_OK;
}

static weft_status run(strip *s, const options *o) {
    WEFT_TRY(strip_create(s, o));
    for (int step = 0; step < o->steps; step++) {
        weft_array *now = s->cells[step % 2], *later = s->cells[1 - step % 2];
        WEFT_TRY(shift(s, now, s->rows, 0, 1));
        WEFT_TRY(shift(s, now, 1, s->rows + 1, -1));
        WEFT_TRY(launch(s, s->react, weft_arg_array(now), later));
        if (s->rank == 0) progress(step + 1, o->steps);
    }
    return report(s, s->cells[o->steps % 2], o->out);
}

int main(int argc, char **argv) {
    // Weft has threads, but only this one calls MPI.
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    options o = {.size = 320, .steps = 3000, .out = "reaction_mpi.png"};
    bool understood = options_read(&o, argc, argv, true);
    strip s = {.size = o.size};
    MPI_Comm_rank(MPI_COMM_WORLD, &s.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &s.ranks);
    if (understood && run(&s, &o) != WEFT_OK) {
        fprintf(stderr, "rank %d: %s\n", s.rank, weft_last_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE); // or the others would wait for this one for ever
    }
    strip_destroy(&s);
    MPI_Finalize();
    return understood ? EXIT_SUCCESS : EXIT_FAILURE;
}
