// Rules on [0, 1], from which those of the cells are made.
#ifndef WEFT_FEM_QUADRATURE_INTERVAL_H
#define WEFT_FEM_QUADRATURE_INTERVAL_H

#include "weft/quadrature.h"

weft_status quadrature_check_family(weft_quadrature_family family);

// The fewest points with which a family is exact up to the degree `order`.
int quadrature_count_for_order(weft_quadrature_family family, int order);

// The Gauss rule for the density (1 - x)^alpha x^beta, with weights that sum to 1.
void quadrature_gauss_jacobi(int alpha, int beta, int count, double *points, double *weights);

#endif
