// Deriving a basis from its polynomials and nodes, and evaluating it on the host.
#include "fem/basis.h"

#include <math.h>

// Below this, a derived coefficient or weight is rounding noise.
static const double NOISE = 1e-11;

weft_status check_degree(int degree, int least, int most) {
    if (degree >= least && degree <= most) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "expected a degree from %d to %d for this basis and cell, but found %d", least, most, degree);
}

weft_status check_product_cell(const weft_fem_cell *cell, const char *family) {
    if (!cell->is_simplex) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "a simplex has no %s basis", family);
}

weft_status basis_allocate(weft_fem_basis *basis, int node_count, int factor_count, int most_terms) {
    basis->node_count = node_count;
    basis->factor_count = factor_count;
    basis->nodes = calloc((size_t)node_count, sizeof *basis->nodes);
    basis->factors = calloc((size_t)basis->piece_count * (size_t)factor_count * (size_t)factor_count,
                            sizeof *basis->factors);
    basis->terms = calloc((size_t)most_terms, sizeof *basis->terms);
    return basis->nodes && basis->factors && basis->terms ? WEFT_OK : OUT_OF_MEMORY();
}

// Gauss-Jordan elimination with partial pivoting, on rows that have the identity to their right.
static bool eliminate(long double *rows, ptrdiff_t size) {
    ptrdiff_t width = 2 * size;
    for (ptrdiff_t k = 0; k < size; k++) {
        long double *own = rows + k * width, *best = own;
        for (ptrdiff_t i = k + 1; i < size; i++) {
            if (fabsl(rows[i * width + k]) > fabsl(best[k])) best = rows + i * width;
        }
        long double pivot = best[k];
        if (fabsl(pivot) < NOISE) return false;
        for (ptrdiff_t j = 0; j < width; j++) {
            long double scaled = best[j] / pivot;
            best[j] = own[j];
            own[j] = scaled;
        }
        for (ptrdiff_t i = 0; i < size; i++) {
            long double times = rows[i * width + k];
            for (ptrdiff_t j = 0; i != k && j < width; j++) rows[i * width + j] -= times * own[j];
        }
    }
    return true;
}

weft_status invert_matrix(double *matrix, int size) {
    long double *rows = calloc(2 * (size_t)size * (size_t)size, sizeof *rows);
    if (!rows) return OUT_OF_MEMORY();
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++) rows[i * 2 * size + j] = matrix[i * size + j];
        rows[i * 2 * size + size + i] = 1;
    }
    bool is_regular = eliminate(rows, size);
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++) {
            double entry = (double)rows[i * 2 * size + size + j];
            matrix[i * size + j] = fabs(entry) < NOISE ? 0 : entry;
        }
    }
    free(rows);
    return is_regular ? WEFT_OK : FAIL(WEFT_INVALID_ARGUMENT, "the nodes do not determine a basis");
}

weft_status basis_from_values(weft_fem_basis *basis, const int32_t (*monomials)[3]) {
    int count = basis->node_count;
    double *matrix = calloc((size_t)count * (size_t)count, sizeof *matrix);
    if (!matrix) return OUT_OF_MEMORY();
    for (int power = 0; power < basis->factor_count; power++)
        basis->factors[power * basis->factor_count + power] = 1;
    for (int m = 0; m < count; m++) {
        for (int node = 0; node < count; node++) {
            double value = 1;
            for (int axis = 0; axis < 3; axis++)
                value *= pow(basis->nodes[node].coordinates[axis] - basis->origin, monomials[m][axis]);
            matrix[m * count + node] = value;
        }
    }
    weft_status status = invert_matrix(matrix, count);
    for (int node = 0; status == WEFT_OK && node < count; node++) {
        for (int m = 0; m < count; m++) {
            weft_fem_term term = {
                node, {monomials[m][0], monomials[m][1], monomials[m][2]}, matrix[node * count + m]};
            if (term.coefficient != 0) basis->terms[basis->term_count++] = term;
        }
    }
    free(matrix);
    return status;
}

void weft_fem_basis_evaluate(const weft_fem_basis *basis, const double *point, double *out_values) {
    if (!basis || !point || !out_values) return;
    int dimension = weft_fem_cell_describe(basis->desc.cell)->dimension, count = basis->factor_count;
    double factors[3][MOST_FACTORS] = {{0}};
    for (int axis = 0; axis < dimension; axis++) {
        int first = point[axis] < basis->origin ? 0 : (basis->piece_count - 1) * count;
        for (int f = 0; f < count; f++) {
            for (int power = count - 1; power >= 0; power--)
                factors[axis][f] = factors[axis][f] * (point[axis] - basis->origin) +
                                   basis->factors[(first + f) * count + power];
        }
    }
    memset(out_values, 0, (size_t)basis->node_count * (size_t)basis->component_count * sizeof *out_values);
    for (int t = 0; t < basis->term_count; t++) {
        double product = basis->terms[t].coefficient;
        for (int axis = 0; axis < dimension; axis++) product *= factors[axis][basis->terms[t].factors[axis]];
        out_values[basis->terms[t].row] += product;
    }
}

// ---- The weights of nodes

static unsigned corners_of_entity(const weft_fem_entity *entity) {
    unsigned set = 0;
    for (int i = 0; i < entity->corner_count; i++) set |= 1U << entity->corners[i];
    return set;
}

static unsigned corners_of_node(const weft_fem_node *node) {
    unsigned set = 0;
    for (int i = 0; i < WEFT_FEM_MAX_CORNERS; i++) set |= (unsigned)(node->ties[i] > 0) << i;
    return set;
}

int node_entity(const weft_fem_cell *cell, const weft_fem_node *node) {
    int found = 0;
    while (found + 1 < cell->entity_count &&
           corners_of_entity(&cell->entities[found]) != corners_of_node(node))
        found++;
    return found;
}

static bool lies_on(const weft_fem_node *node, const weft_fem_entity *entity) {
    return !(corners_of_node(node) & ~corners_of_entity(entity));
}

// Moves a point of a side's own reference cell onto that side.
static void place_on_side(int32_t frame, double *point) {
    double u = point[0], v = point[1];
    for (int axis = 0; axis < 3; axis++) {
        int origin = frame >> axis & 1;
        point[axis] =
            origin + u * ((frame >> (3 + axis) & 1) - origin) + v * ((frame >> (6 + axis) & 1) - origin);
    }
}

typedef struct node_means {
    double of_function, of_square;
} node_means;

static weft_status find_means(const weft_fem_basis *basis, const weft_fem_cell *cell,
                              const weft_fem_entity *entity, node_means *out) {
    bool is_side = entity->dimension < cell->dimension;
    weft_quadrature_desc rule = {basis->desc.cell, 2 * (basis->factor_count - 1)};
    if (is_side) rule.cell = cell->is_simplex ? WEFT_QUADRATURE_TRIANGLE : WEFT_QUADRATURE_SQUARE;
    if (entity->dimension <= 1) rule.cell = WEFT_QUADRATURE_SEGMENT;
    int count;
    WEFT_TRY(weft_quadrature_count(&rule, &count));
    weft_quadrature_point *points = calloc((size_t)count, sizeof *points);
    double *values = calloc((size_t)basis->node_count, sizeof *values);
    weft_status status = points && values ? weft_quadrature_points(&rule, count, points) : OUT_OF_MEMORY();
    for (int q = 0; points && values && status == WEFT_OK && q < count; q++) {
        if (is_side) place_on_side(weft_fem_entity_frame(cell, entity), points[q].coordinates);
        weft_fem_basis_evaluate(basis, points[q].coordinates, values);
        for (int k = 0; k < basis->node_count; k++) {
            out[k].of_function += points[q].weight * values[k];
            out[k].of_square += points[q].weight * values[k] * values[k];
        }
    }
    free(points);
    free(values);
    return status;
}

// A node weighs as the mean of its function. Where one of those is not positive, all weigh as the means of
// their squares, which is the lumping of Hinton, Rock and Zienkiewicz (1976).
static weft_status weigh_nodes(weft_fem_basis *basis, const weft_fem_cell *cell,
                               const weft_fem_entity *entity) {
    node_means *means = calloc((size_t)basis->node_count, sizeof *means), total = {0};
    if (!means) return OUT_OF_MEMORY();
    weft_status status = find_means(basis, cell, entity, means);
    bool all_are_positive = true;
    for (int k = 0; k < basis->node_count; k++) {
        if (!lies_on(&basis->nodes[k], entity)) continue;
        all_are_positive &= means[k].of_function > NOISE;
        total.of_function += means[k].of_function;
        total.of_square += means[k].of_square;
    }
    for (int k = 0; status == WEFT_OK && k < basis->node_count; k++) {
        weft_fem_node *node = &basis->nodes[k];
        if (!lies_on(node, entity)) continue;
        *(entity->dimension < cell->dimension ? &node->side_weight : &node->weight) =
            all_are_positive ? means[k].of_function / total.of_function
                             : means[k].of_square / total.of_square;
    }
    free(means);
    return status;
}

// ---- Life

static weft_status derive(const weft_fem_cell *cell, weft_fem_basis *basis) {
    switch (basis->desc.family) {
    case WEFT_FEM_LAGRANGE: WEFT_TRY(derive_lagrange(cell, basis)); break;
    case WEFT_FEM_SERENDIPITY: WEFT_TRY(derive_serendipity(cell, basis)); break;
    case WEFT_FEM_NONCONFORMING: WEFT_TRY(derive_nonconforming(cell, basis)); break;
    case WEFT_FEM_BSPLINE: WEFT_TRY(derive_bspline(cell, basis)); break;
    case WEFT_FEM_NEDELEC:
    case WEFT_FEM_RAVIART_THOMAS: WEFT_TRY(derive_whitney(cell, basis)); break;
    default: return FAIL(WEFT_INVALID_ARGUMENT, "%d is not a weft_fem_family", (int)basis->desc.family);
    }
    weft_fem_node given = basis->nodes[0];
    for (int i = 0; i < cell->entity_count; i++) {
        int depth = cell->dimension - cell->entities[i].dimension;
        if ((depth == 0 && given.weight == 0) || (depth == 1 && given.side_weight == 0))
            WEFT_TRY(weigh_nodes(basis, cell, &cell->entities[i]));
    }
    return WEFT_OK;
}

weft_status weft_fem_basis_create(const weft_fem_basis_desc *desc, weft_fem_basis **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    const weft_fem_cell *cell = weft_fem_cell_describe(desc->cell);
    if (!cell) return WEFT_INVALID_ARGUMENT;
    weft_fem_basis *basis = calloc(1, sizeof *basis);
    if (!basis) return OUT_OF_MEMORY();
    *basis = (weft_fem_basis){.desc = *desc, .component_count = 1, .piece_count = 1};
    weft_status status = derive(cell, basis);
    if (status == WEFT_OK)
        *out = basis;
    else
        weft_fem_basis_release(basis);
    return status;
}

void weft_fem_basis_release(weft_fem_basis *basis) {
    if (!basis) return;
    free(basis->factors);
    free(basis->nodes);
    free(basis->terms);
    free(basis);
}
