// Finding GPUs, naming them, and entering their contexts.
#ifndef WEFT_BACKEND_GPUS_H
#define WEFT_BACKEND_GPUS_H

#include "backend/backend.h"

typedef struct gpu_ops {
    const char *alias; // "cuda"; with ":N" it names one GPU

    // Loads the driver, and says why there is no GPU. The next five need that to have succeeded.
    weft_status (*start)(void);
    int (*count)(void);
    weft_device *(*at)(int ordinal);
    // By the plain alias, "cuda:N" or a given alias; or the default for NULL.
    weft_status (*find)(const char *alias, weft_device **out);
    // NULL stands for the thread's current one.
    weft_status (*find_context)(void *context, weft_device **out);
    weft_status (*remove_alias)(const char *alias);
    weft_status (*set_alias)(weft_device *device, const char *alias);
    // False until the driver has been loaded and has found a GPU.
    bool (*is_running)(void);
    // Fails if the GPU is too old for kernels.
    weft_status (*check_supported)(const weft_device *device);

    // Makes the device's context and first stream, unless it has them. `out_context` may be NULL.
    weft_status (*open)(weft_device *device, void **out_context);
    bool (*is_open)(const weft_device *device);
    weft_status (*make_current)(weft_device *device);
    void (*set_context_restore)(bool restore);
    // Calls `work` with the device's context current.
    weft_status (*call_inside)(weft_device *device, weft_status (*work)(void *), void *context);
    // NULL stands for all that have been used.
    weft_status (*synchronize)(weft_device *device);
    weft_status (*set_profiling)(weft_device *device, bool running);
} gpu_ops;

// Loads the driver, and says why there is no GPU. The first call prints the greeting.
weft_status gpus_start(void);
// 0 without a driver.
int gpu_count(void);
weft_status gpu_at(int ordinal, weft_device **out);
// Opens a GPU, for which NULL stands for the default device. The error says that the CPU has no `what`.
weft_status require_gpu(weft_device **device, const char *what);

#endif
