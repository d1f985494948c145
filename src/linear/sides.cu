// The steps of sides.c on a GPU. It is built for float64 alone.
#include "linear/sides_device.h"

extern "C" __global__ void sides_write_offsets(const sides_arguments a) { write_offsets(&a); }
extern "C" __global__ void sides_note(const sides_arguments a) { note_sides(&a); }
