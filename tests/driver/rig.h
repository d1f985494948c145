// What the tests of the runtime share, on a real GPU and on the driver's double.
#ifndef WEFT_TESTS_RIG_H
#define WEFT_TESTS_RIG_H

#include "../c/harness.h"
#include "backend/cuda/driver.h"
#include "base/abi.h"
#include "double/controls.h"

// NULL unless the driver is the double.
extern controls *fake;
// The driver as another library sees it.
extern cuda_driver cu;
#define CU(function, ...) CHECK(cu.function(__VA_ARGS__) == 0)

// Fills in those two, without starting the driver.
void rig_open(void);
void *driver_function(const char *name, int version);

// a[i] = 3 * a[i] + b[i], for int32. The double can run it, and its result shows the order of launches.
weft_kernel *make_mix(void);

#endif
