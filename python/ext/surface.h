// The functions of surface.c.
#ifndef WEFT_PYTHON_SURFACE_H
#define WEFT_PYTHON_SURFACE_H

#include "ext.h"

extern PyMethodDef surface_functions[];

#endif
