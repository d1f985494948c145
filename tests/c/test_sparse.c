// BSR matrices through the C API, against dense arithmetic.
#include "harness.h"

enum { BLOCKS = 5, SIDE = 3 * BLOCKS, COUNT = 40 };
typedef float dense_matrix[SIDE][SIDE];

static void check_matrix(const weft_bsr *matrix, dense_matrix expected) {
    weft_array *out;
    dense_matrix found;
    weft_device *device = weft_array_describe(matrix->values)->device;
    OK(weft_array_create(&(weft_array_desc){weft_type_named("float32"), device, 2, {SIDE, SIDE}}, &out));
    OK(weft_bsr_get_dense(matrix, 1, out));
    OK(weft_array_read(out, found, sizeof found));
    for (int i = 0; i < SIDE * SIDE; i++) CHECK(found[i / SIDE][i % SIDE] == expected[i / SIDE][i % SIDE]);
    weft_array_release(out);
}

static weft_array *make_indices(weft_device *device, const int32_t *data) {
    weft_array *made;
    OK(weft_array_create(&(weft_array_desc){weft_type_named("int32"), device, 1, {COUNT}}, &made));
    OK(weft_array_write(made, data, COUNT * sizeof *data));
    return made;
}

// Some triplets share a place, and some are outside the matrix.
static weft_bsr make_matrix(weft_device *device, dense_matrix out_dense) {
    int32_t rows[COUNT], columns[COUNT];
    float values[COUNT][9];
    memset(out_dense, 0, sizeof(dense_matrix));
    for (int t = 0; t < COUNT; t++) {
        rows[t] = t * t % 11 % (BLOCKS + 1);
        columns[t] = t * 5 % (BLOCKS + 1) - 1;
        for (int s = 0; s < 9; s++) {
            values[t][s] = (float)((t + 2 * s) % 5 - 2);
            if (rows[t] < BLOCKS && columns[t] >= 0)
                out_dense[3 * rows[t] + s / 3][3 * columns[t] + s % 3] += values[t][s];
        }
    }
    weft_triplets triplets = {make_indices(device, rows), make_indices(device, columns),
                              make_array(device, "mat33", COUNT, values), .prunes_zeros = true};
    weft_bsr made;
    OK(weft_bsr_create(weft_type_named("mat33"), device, BLOCKS, BLOCKS, &made));
    OK(weft_bsr_set_triplets(&made, &triplets, WEFT_BSR_COMPACT));
    weft_array_release(triplets.rows);
    weft_array_release(triplets.columns);
    weft_array_release(triplets.values);
    return made;
}

static void test_vectors(weft_device *device) {
    dense_matrix a;
    weft_bsr m = make_matrix(device, a), exact;
    OK(weft_bsr_sync_nnz(&m));
    OK(weft_bsr_create(weft_type_named("mat33"), device, 0, 0, &exact));
    OK(weft_bsr_assign(&exact, &m, &(weft_bsr_assignment){1}));
    float numbers[SIDE], found[SIDE];
    for (int i = 0; i < SIDE; i++) numbers[i] = (float)(i - 4);
    weft_array *x = make_array(device, "vec3", BLOCKS, numbers), *few = make_array(device, "vec3", 1, NULL);
    for (int transposes = 0; transposes < 2; transposes++) {
        weft_array *y = make_array(device, "float32", SIDE, numbers);
        OK(weft_bsr_mv(&exact, x, y, 2, -1, transposes));
        OK(weft_array_read(y, found, sizeof found));
        for (int i = 0; i < SIDE; i++) {
            float sum = -numbers[i];
            for (int j = 0; j < SIDE; j++) sum += 2 * (transposes ? a[j][i] : a[i][j]) * numbers[j];
            CHECK(found[i] == sum);
        }
        weft_array_release(y);
    }
    FAILS(weft_bsr_mv(&m, x, few, 1, 0, false), WEFT_INVALID_ARGUMENT, "expected 15 scalars in `y`");
    FAILS(weft_bsr_mv(&(weft_bsr){0}, x, x, 1, 0, false), WEFT_INVALID_ARGUMENT, "`offsets` is missing");
    FAILS(weft_bsr_mv(NULL, x, x, 1, 0, false), WEFT_INVALID_ARGUMENT, "`A` is missing");
    weft_array_release(x);
    weft_array_release(few);
    weft_bsr_release(&m);
    weft_bsr_release(&exact);
}

static void test_matrices(weft_device *device) {
    dense_matrix a, expected;
    weft_bsr m = make_matrix(device, a), z, scalars;
    for (int i = 0; i < SIDE * SIDE; i++) {
        int row = i / SIDE, column = i % SIDE;
        expected[row][column] = 3 * a[column][row] - a[row][column];
        for (int k = 0; k < SIDE; k++) expected[row][column] += 2 * a[row][k] * a[column][k];
    }
    for (weft_bsr_topology topology = WEFT_BSR_COMPACT; topology <= WEFT_BSR_PADDED; topology += 2) {
        OK(weft_bsr_create(weft_type_named("mat33"), device, 0, 0, &z));
        OK(weft_bsr_set_padding(&z, BLOCKS, BLOCKS, &(weft_bsr_padding){BLOCKS}));
        OK(weft_bsr_assign(&z, &m, &(weft_bsr_assignment){1, true, topology}));
        OK(weft_bsr_mm(&m, &z, &z, 2, 3, &(weft_bsr_product_desc){topology}));
        OK(weft_bsr_add(&m, &z, &z, -1, 1, topology));
        OK(weft_bsr_compress(&z, true, topology));
        check_matrix(&z, expected);
        OK(weft_bsr_create(weft_type_named("float32"), device, 0, 0, &scalars));
        OK(weft_bsr_assign(&scalars, &z, &(weft_bsr_assignment){1}));
        check_matrix(&scalars, expected);
        FAILS(weft_bsr_mm(&m, &scalars, &z, 1, 0, NULL), WEFT_INVALID_ARGUMENT, "have no product");
        weft_bsr_release(&scalars);
        weft_bsr_release(&z);
    }

    weft_array *diagonal = make_array(device, "mat33", BLOCKS, NULL);
    OK(weft_bsr_get_diagonal(&m, 1, diagonal));
    OK(weft_bsr_set_diagonal(&m, BLOCKS, BLOCKS, diagonal));
    for (int i = 0; i < SIDE * SIDE; i++) a[i / SIDE][i % SIDE] *= (float)(i / SIDE / 3 == i % SIDE / 3);
    check_matrix(&m, a);
    weft_array_release(diagonal);
    weft_bsr_release(&m);
}

static void maps_and_batches(weft_device *device) {
    weft_bsr a;
    weft_triplet_map *map;
    weft_array *places = make_array(device, "int32", 3, (int32_t[]){1, 0, 1}),
               *values = make_array(device, "float32", 3, (float[]){1, 2, 4}),
               *x = make_array(device, "float32", 4, (float[]){1, 1, 10, 100});
    float products[4];
    int32_t count;
    OK(weft_bsr_create(weft_type_scalar(WEFT_FLOAT32), device, 2, 2, &a));
    OK(weft_triplet_map_create(device, 1, &map));
    FAILS(weft_triplet_map_check(map, &a), WEFT_INVALID_ARGUMENT, "not been built");
    OK(weft_bsr_set_triplets(&a, &(weft_triplets){places, places, .map = map}, WEFT_BSR_COMPACT));
    CHECK(weft_triplet_map_describe(map).triplet_count == 3);
    OK(weft_bsr_set_mapped_values(&a, map, values));
    OK(weft_bsr_mv_batch(&a, x, x, 2, 1, 0, false));
    OK(weft_array_read(x, products, sizeof products));
    CHECK(products[0] == 2 && products[1] == 5 && products[2] == 20 && products[3] == 500);
    OK(weft_bsr_compress_structure(&a, WEFT_BSR_PADDED));
    OK(weft_bsr_count_blocks(&a, &count));
    CHECK(count == 2);
    weft_triplet_map_release(map);
    weft_bsr_release(&a);
    weft_array *arrays[] = {places, values, x};
    for (int i = 0; i < 3; i++) weft_array_release(arrays[i]);
}

int main(void) {
    on_each_device(maps_and_batches);
    on_each_device(test_vectors);
    on_each_device(test_matrices);
    return 0;
}
