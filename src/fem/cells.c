// The reference cells, with their corners and edges in the order that VTK has.
#include "base/base.h"
#include "weft/fem.h"

// clang-format off
#define VERTEX(a) {0, 1, {a}}
#define EDGE(a, b) {1, 2, {a, b}}
#define TRIANGLE(a, b, c) {2, 3, {a, b, c}}
#define SQUARE(a, b, c, d) {2, 4, {a, b, c, d}}

static const weft_fem_entity of_segment[] = {VERTEX(0), VERTEX(1), EDGE(0, 1)};
static const weft_fem_entity of_triangle[] = {
    VERTEX(0), VERTEX(1), VERTEX(2), EDGE(0, 1), EDGE(1, 2), EDGE(2, 0), TRIANGLE(0, 1, 2)};
static const weft_fem_entity of_square[] = {
    VERTEX(0), VERTEX(1), VERTEX(2), VERTEX(3),
    EDGE(0, 1), EDGE(1, 2), EDGE(2, 3), EDGE(3, 0), SQUARE(0, 1, 3, 2)};
static const weft_fem_entity of_tetrahedron[] = {
    VERTEX(0), VERTEX(1), VERTEX(2), VERTEX(3),
    EDGE(0, 1), EDGE(1, 2), EDGE(2, 0), EDGE(0, 3), EDGE(1, 3), EDGE(2, 3),
    TRIANGLE(1, 2, 3), TRIANGLE(0, 3, 2), TRIANGLE(0, 1, 3), TRIANGLE(0, 2, 1),
    {3, 4, {0, 1, 2, 3}}};
static const weft_fem_entity of_cube[] = {
    VERTEX(0), VERTEX(1), VERTEX(2), VERTEX(3), VERTEX(4), VERTEX(5), VERTEX(6), VERTEX(7),
    EDGE(0, 1), EDGE(1, 2), EDGE(2, 3), EDGE(3, 0), EDGE(4, 5), EDGE(5, 6), EDGE(6, 7), EDGE(7, 4),
    EDGE(0, 4), EDGE(1, 5), EDGE(2, 6), EDGE(3, 7),
    SQUARE(0, 4, 3, 7), SQUARE(1, 2, 5, 6), SQUARE(0, 1, 4, 5), SQUARE(3, 7, 2, 6), SQUARE(0, 3, 1, 2),
    SQUARE(4, 5, 7, 6),
    {3, 8, {0, 1, 2, 3, 4, 5, 6, 7}}};
// clang-format on

static const weft_fem_cell cells[] = {
    [WEFT_QUADRATURE_SEGMENT] = {1, 2, COUNT_OF(of_segment), false, {0, 1}, of_segment},
    [WEFT_QUADRATURE_SQUARE] = {2, 4, COUNT_OF(of_square), false, {0, 1, 3, 2}, of_square},
    [WEFT_QUADRATURE_CUBE] = {3, 8, COUNT_OF(of_cube), false, {0, 1, 3, 2, 4, 5, 7, 6}, of_cube},
    [WEFT_QUADRATURE_TRIANGLE] = {2, 3, COUNT_OF(of_triangle), true, {0, 1, 2}, of_triangle},
    [WEFT_QUADRATURE_TETRAHEDRON] = {3, 4, COUNT_OF(of_tetrahedron), true, {0, 1, 2, 4}, of_tetrahedron},
};

const weft_fem_cell *weft_fem_cell_describe(weft_quadrature_cell cell) {
    if ((unsigned)cell < COUNT_OF(cells)) return &cells[cell];
    (void)FAIL(WEFT_INVALID_ARGUMENT, "%d is not a weft_quadrature_cell", (int)cell);
    return NULL;
}

int32_t weft_fem_entity_frame(const weft_fem_cell *cell, const weft_fem_entity *entity) {
    int32_t frame = 0;
    for (int i = 0; cell && entity && i < 3; i++)
        frame |= cell->corner_bits[entity->corners[i <= entity->dimension ? i : 0]] << 3 * i;
    return frame;
}
