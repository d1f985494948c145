// Devices. They last as long as the process and are never released.
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include "weft/status.h"

typedef struct weft_device weft_device;

typedef struct weft_device_info {
    const char *alias; // "cpu", "cuda:0", ...
    const char *name;
    bool is_cuda;
    int ordinal;         // -1 for the CPU
    int arch;            // 90 for sm_90; 0 for the CPU
    int processor_count; // threads of the pool, or multiprocessors
} weft_device_info;

// `alias` is "cpu", "cuda" or "cuda:N". NULL gives the first GPU, or the CPU when there is none.
WEFT_CHECKED weft_status weft_device_get(const char *alias, weft_device **out);

// 0 without a driver. The first call loads the driver.
WEFT_API int weft_cuda_device_count(void);

WEFT_API const weft_device_info *weft_device_describe(const weft_device *device);

// Blocks until the device's work is done. NULL waits for every device that has been used.
WEFT_CHECKED weft_status weft_device_synchronize(weft_device *device);

#endif
