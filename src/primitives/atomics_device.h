// Relaxed atomics for code that is written once for both devices. Each gives the old value, except that
// shared_write_byte, shared_min and shared_max give nothing.
#ifndef WEFT_PRIMITIVES_ATOMICS_DEVICE_H
#define WEFT_PRIMITIVES_ATOMICS_DEVICE_H

#ifdef __CUDACC__
#define shared_read(at) (*(volatile unsigned long long *)(at))
#define shared_read_int(at) (*(volatile int *)(at))
#define cached_read(at) (*(at)) // it may miss what other threads have just written
#define shared_write_byte(at, value) (*(volatile unsigned char *)(at) = (value))
#define shared_add atomicAdd
#define shared_or atomicOr
#define shared_swap atomicCAS
#define shared_min atomicMin
#define shared_max atomicMax
#else
#include <stdbool.h>

#define shared_read(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define shared_read_int shared_read
#define cached_read shared_read
#define shared_write_byte(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define shared_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_RELAXED)
#define shared_or(at, value) __atomic_fetch_or(at, value, __ATOMIC_RELAXED)
#define shared_swap __sync_val_compare_and_swap
static inline void shared_min(int *at, int value) {
    for (int old; value < (old = shared_read(at));) shared_swap(at, old, value);
}
static inline void shared_max(int *at, int value) {
    for (int old; value > (old = shared_read(at));) shared_swap(at, old, value);
}
#endif

#endif
