// Devices. They last as long as the process and are never released.
//
// A CUDA device is a context: the primary one of a GPU, or any other that Weft has been shown. Work on a
// device makes its context the thread's current one. Releasing and synchronizing never change that.
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include "weft/status.h"

typedef struct weft_device weft_device;

typedef struct weft_device_info {
    const char *alias; // "cpu", "cuda:0", ...; "cuda:0.0" for the first other context of that GPU
    const char *name;
    bool is_cuda;
    int ordinal;         // -1 for the CPU
    int arch;            // 90 for sm_90; 0 for the CPU
    int processor_count; // threads of the pool, or multiprocessors

    // For the CPU, these are NULL, zero and false.
    const char *uuid, *pci_bus_id;
    int shared_bytes_per_block;
    bool is_primary;
    bool has_uva, has_pool, has_ipc;
    bool has_managed_memory, has_concurrent_managed_access;
    bool reads_host_memory, is_read_by_host, has_host_atomics;
} weft_device_info;

// `alias` is "cpu", "cuda:N", one that weft_device_set_alias gave, or "cuda" for the thread's current
// context, else the default device if that is a GPU, else the first GPU. NULL gives the default device: that
// of the context that was current when Weft loaded the driver, else the first GPU that is not too old, else
// the CPU.
WEFT_CHECKED weft_status weft_device_get(const char *alias, weft_device **out);

// For a program that builds its kernels as it runs: the default device, unless that is a GPU and there is no
// NVRTC. Then it is the CPU, and a warning says what to install.
WEFT_CHECKED weft_status weft_device_get_with_compiler(weft_device **out);

// 0 without a driver. The first call loads the driver.
WEFT_API int weft_cuda_device_count(void);
// The primary context of a GPU, whatever its alias.
WEFT_CHECKED weft_status weft_cuda_device(int ordinal, weft_device **out);
// 12040 for CUDA 12.4; 0 without a driver.
WEFT_API int weft_cuda_driver_version(void);

WEFT_API const weft_device_info *weft_device_describe(const weft_device *device);

// Blocks until the device's work is done, and what was released has been freed. NULL waits for every device
// that has been used. It is an error while the device is capturing, and leaves the capture as it is.
WEFT_CHECKED weft_status weft_device_synchronize(weft_device *device);

// Either may be NULL. It does not count as a use of the device. The CPU reports 0.
WEFT_CHECKED weft_status weft_device_memory(weft_device *device, size_t *out_total_bytes,
                                            size_t *out_free_bytes);

// ---- Contexts

// Whether the device has been used, and so has a context and a stream.
WEFT_API bool weft_device_has_context(const weft_device *device);
// The CUcontext; NULL for the CPU.
WEFT_CHECKED weft_status weft_device_context(weft_device *device, void **out);
WEFT_CHECKED weft_status weft_device_make_current(weft_device *device);
// The device of a CUcontext, which must outlive its use by Weft. NULL stands for the thread's current one.
WEFT_CHECKED weft_status weft_device_from_context(void *context, weft_device **out);

// Renames a CUDA device. No other may have the alias.
WEFT_CHECKED weft_status weft_device_set_alias(weft_device *device, const char *alias);
// Gives the device its first name back.
WEFT_CHECKED weft_status weft_device_remove_alias(const char *alias);

// Whether each call puts back the context that was current before it. It is off at first.
WEFT_API void weft_set_context_restore(bool restore);

#endif
