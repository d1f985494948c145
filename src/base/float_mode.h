// The floating-point mode that Weft computes in, whatever its caller has set: rounding to nearest, subnormal
// numbers kept, and no traps.
//
// It is on inside a queue, under arena_catch and on the pool's threads. A public function that computes with
// floats outside those starts with IN_STANDARD_FLOAT_MODE.
#ifndef WEFT_BASE_FLOAT_MODE_H
#define WEFT_BASE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
// The control bits of MXCSR, and above them the x87's control word, by which the C library rounds.
enum { MXCSR_CONTROL_BITS = 0xffc0, STANDARD_FLOAT_CONTROLS = 0x037f << 16 | 0x1f80 };

static inline uint32_t float_controls(void) {
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (uint32_t)x87 << 16 | (sse & MXCSR_CONTROL_BITS);
}

// A flag of the x87 that is left raised would set off a trap that is turned on.
static inline void set_float_controls(uint32_t controls) {
    uint32_t sse =
        (__builtin_ia32_stmxcsr() & ~(uint32_t)MXCSR_CONTROL_BITS) | (controls & MXCSR_CONTROL_BITS);
    uint16_t x87 = (uint16_t)(controls >> 16);
    __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}
#elif defined(__aarch64__)
enum { STANDARD_FLOAT_CONTROLS = 0 };

static inline uint32_t float_controls(void) {
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (uint32_t)fpcr;
}

static inline void set_float_controls(uint32_t controls) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)controls) : "memory");
}
#else
#include <fenv.h>
enum { STANDARD_FLOAT_CONTROLS = FE_TONEAREST };

static inline uint32_t float_controls(void) { return (uint32_t)fegetround(); }
static inline void set_float_controls(uint32_t controls) { fesetround((int)controls); }
#endif

// What to go back to. A zeroed one changes nothing.
typedef struct float_mode {
    uint32_t differing_controls;
} float_mode;

static inline float_mode float_mode_enter(void) {
    float_mode outer = {float_controls() ^ STANDARD_FLOAT_CONTROLS};
    if (outer.differing_controls) set_float_controls(STANDARD_FLOAT_CONTROLS);
    return outer;
}

static inline void float_mode_leave(const float_mode *outer) {
    if (outer->differing_controls) set_float_controls(STANDARD_FLOAT_CONTROLS ^ outer->differing_controls);
}

// Until the end of the block.
#define IN_STANDARD_FLOAT_MODE                                                                               \
    __attribute__((cleanup(float_mode_leave), unused)) const float_mode outer_float_mode = float_mode_enter()

#endif
