/* Every tile of every reduced precision that this CPU can run, against plain loops. */
#include "Functions/Neural/Lines.h"
#include "Gemm/Packed.h"
#include "Gemm/Tile.h"
#include "Kernels/Cpu.h"
#include "check.h"

static Tensor_ptr matrix(int64_t rows, int64_t columns) {
    return random_tensor((Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {rows, columns}});
}

static bool runs_here(const Tile* tile) {
    return tile->isa == active_isa && !(tile->needs & ~cpu_features);
}

/* a·b by the tile. Leaves in b what the tile kept of it. */
static Tensor_ptr multiply(const Tile* tile, const Tensor* a, Tensor* b) {
    const int64_t m = a->shape.size[0], k = a->shape.size[1], n = b->shape.size[1];
    Packed packed = {.dtype = DTYPE_FLOAT32, .tile = tile, .k = k, .n = n};
    const Shape shape = packed_shape(&packed);
    void* scratch = allocate(1, prepared_bytes(&packed, m));
    Tensor_ptr c = matrix(m, n);
    packed.cells = allocate(1, shape_bytes(&shape));
    pack_columns(&packed, row_major(b->data, n), 0, n);
    unpack_columns(&packed, row_major(b->data, n), 0, n);
    Gemm job = product_by(&packed, 0, n);
    job.m = m;
    job.a = prepare_rows(&packed, row_major(a->data, k), m, scratch);
    job.c = c->data;
    job.c_step = n;
    gemm(&job);
    release(packed.cells);
    release(scratch);
    return c;
}

/* Whole numbers that the format holds exactly. In int8, the first cells fix each scale at 1: a row
 * spans 255, and a column has a 127 whose neighbour is 0. */
static void fill_exactly(const Tile* tile, Tensor* a, Tensor* b, bool extreme) {
    const int64_t m = a->shape.size[0], k = a->shape.size[1], n = b->shape.size[1];
    const int limit = tile->pair_limit ? tile->pair_limit / 2 : 127;
    float *x = a->data, *w = b->data;
    for (int64_t i = 0; i < m; i++) {
        const float low = extreme ? -255 * (i % 2) : -roundf(127 + 127 * draw());
        for (int64_t p = 0; p < k; p++)
            x[i * k + p] = low + (p == 0              ? 0
                                  : p == 1 || extreme ? 255
                                                      : roundf(127 + 127 * draw()));
    }
    for (int64_t p = 0; p < k; p++)
        for (int64_t j = 0; j < n; j++) {
            const float level = extreme ? (j % 2 ? limit : -limit) : roundf(limit * draw());
            w[p * n + j] = p == 0 ? 127 : p == tile->spread ? 0 : level;
        }
}

/* That the tile keeps b whole, and gives the exact product. Frees both. */
static void check_product(const Tile* tile, Tensor* a, Tensor* b) {
    const int64_t m = a->shape.size[0], k = a->shape.size[1], n = b->shape.size[1];
    Tensor_ptr kept = duplicate_tensor(b);
    Tensor_ptr c = multiply(tile, a, kept);
    bool right = true;
    for (int64_t i = 0; i < k * n; i++) right &= cell(b, i) == cell(kept, i);
    for (int64_t i = 0; i < m * n; i++) {
        double sum = 0;
        for (int64_t p = 0; p < k; p++) sum += cell(a, i / n * k + p) * cell(b, p * n + i % n);
        right &= cell(c, i) == sum;
    }
    CHECK(right ||
          !report_error(STATUS_BAD_VALUE, "%s: %d×%d×%d", tile->name, (int) m, (int) n, (int) k));
    free_tensor(a);
    free_tensor(b);
    free_tensor(kept);
    free_tensor(c);
}

static void check_exact(const Tile* tile, int64_t m, int64_t n, int64_t k, bool extreme) {
    Tensor_ptr a = matrix(m, k), b = matrix(k, n);
    fill_exactly(tile, a, b, extreme);
    check_product(tile, a, b);
}

/* Equal weights are the worst case for an instruction that saturates. */
static void check_no_saturation(const Tile* tile) {
    Tensor_ptr a = matrix(1, 64), b = matrix(64, 1);
    fill_tensor(a, 3);
    fill_tensor(b, -5);
    Tensor_ptr c = multiply(tile, a, b);
    CHECK(near(cell(c, 0), -64 * 15, 1e-6));
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
}

static void check_tiles(const Tile* const* tiles) {
    static const int64_t depths[] = {2, 3, 15, 17, 33, 64, 65, 131};
    for (const Tile* tile; (tile = *tiles); tiles++) {
        if (!runs_here(tile)) continue;
        for (int d = 0; d < COUNT(depths); d++)
            for (int64_t m = 1; m <= 7; m++)
                check_exact(tile, m, tile->columns - 1 + (m + d) % 3, depths[d], m % 2);
        for (int64_t m = tile->rows - 1; tile->rows && m <= 2 * tile->rows + 1; m++)
            if ((m + 1) % SIDE < 3) check_exact(tile, m, tile->columns + m % 3, 65, false);
        for (int64_t n = 1; n <= tile->columns; n++) check_exact(tile, 2, n, 5, false);
        check_exact(tile, 200, 2 * tile->columns + 3, 9, false);
        check_exact(tile, 13, 3, 500, true);
        check_no_saturation(tile);
    }
}

/* Whole numbers that fix each scale at 1 once `count` cells of each row are set apart. Those come
 * last in a row, and then at strides that reach each byte of a word. */
static void check_outliers(const Tile* tile, int64_t m, int64_t n, int64_t k, int count) {
    Tensor_ptr a = matrix(m, k), b = matrix(k, n);
    fill_exactly(tile, a, b, false);
    float* x = a->data;
    const int half = tile->top_level / 2;
    for (int64_t i = 0; i < m; i++) {
        float* row = x + i * k;
        for (int64_t p = 0; p < k; p++) row[p] = round((draw() < 0 ? -1 : 1) * (80 + 20 * draw()));
        row[0] = -half;
        row[1] = tile->top_level - half;
        for (int j = 0; j < (i % 3 == 2 ? 0 : count); j++)
            row[k - 1 - (j * 17 + i) % (k - 2)] = (j % 2 ? 1 : -1) * (4000 + 7 * j);
    }
    check_product(tile, a, b);
}

/* With more large cells than there is room for, the largest are kept and the next sets the scale.
 */
static void check_too_many_outliers(const Tile* tile) {
    enum { DEPTH = 600, LARGE = 3 * MAX_OUTLIERS };
    float x[DEPTH] = {0};
    Word prepared[ROW_HEADER + DEPTH];
    for (int i = 0; i < LARGE; i++) x[13 * i] = pow(1.25, i);
    tile->prepare(tile, x, DEPTH, prepared);
    const int count = prepared[ROW_COUNT].integer;
    CHECK(count == tile->outliers && prepared[ROW_OUTLIERS + 1].single == x[13 * (LARGE - count)]);
    CHECK(near(prepared[ROW_SCALE].single * tile->top_level, x[13 * (LARGE - count - 1)], 1e-6));
}

TEST(int8_outliers_are_added_exactly) {
    static const int64_t depths[] = {255, 256, 257, 323};
    for (const Tile* const* tiles = INT8_TILES; *tiles; tiles++) {
        const Tile* tile = (*tiles)->large;
        if (!runs_here(tile) || !tile->outliers) continue;
        for (int count = 0; count <= tile->outliers; count++)
            check_outliers(tile, 1 + count % 7, tile->columns - 1 + count % 3, depths[count % 4],
                           count);
        for (int64_t n = 1; n <= tile->columns; n++) check_outliers(tile, 1, n, 70, 2);
        check_outliers(tile, 200, tile->columns + 3, 70, 2);
        check_too_many_outliers(tile);
        check_no_saturation(tile);
    }
}

/* The worst error of a term of a product in which every `stride`th row has one great cell. The
 * weights are exact, so it comes from the activations alone. */
static double coarse_error(const Tile* tile, int64_t m, int64_t n, int64_t k, int stride) {
    Tensor_ptr a = matrix(m, k), b = matrix(k, n), unused = matrix(1, k);
    fill_exactly(tile, unused, b, false);
    for (int64_t i = 0; i < m; i += stride) ((float*) a->data)[i * k + (7 * i) % k] = 300;
    Tensor_ptr c = multiply(tile, a, b);
    double worst = 0;
    for (int64_t i = 0; i < m * n; i++) {
        double sum = 0;
        for (int64_t p = 0; p < k; p++) sum += cell(a, i / n * k + p) * cell(b, p * n + i % n);
        worst = fmax(worst, fabs(cell(c, i) - sum));
    }
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
    free_tensor(unused);
    return worst / (127. * k);
}

/* A level of a row that spans 300 is 1.2, and of the others 2/255. */
TEST(a_second_plane_mends_rows_with_outliers) {
    static const int64_t heights[] = {1, 15, 16, 17, 32, 33, 70};
    for (const Tile* const* tiles = INT8_TILES; *tiles; tiles++) {
        const Tile* tile = (*tiles)->large;
        if (!runs_here(tile) || tile->outliers) continue;
        for (int i = 0; i < COUNT(heights); i++)
            CHECK(coarse_error(tile, heights[i], tile->columns - 1 + i % 3, 127 + i % 3,
                               1 + 11 * i) < 1e-3);
        CHECK(coarse_error(*tiles, 17, tile->columns, 128, 1) > 1e-2);
        check_no_saturation(tile);
    }
}

/* Packs the rows of a matrix as columns, and leaves in it what was kept. */
static void* round_rows(const Tile* tile, Tensor* rows, int64_t* bytes) {
    const int64_t n = rows->shape.size[0], k = rows->shape.size[1];
    Packed packed = {.dtype = DTYPE_FLOAT32, .tile = tile, .k = k, .n = n};
    const Shape shape = packed_shape(&packed);
    packed.cells = allocate(1, *bytes = shape_bytes(&shape));
    pack_columns(&packed, transposed(row_major(rows->data, k)), 0, n);
    unpack_columns(&packed, transposed(row_major(rows->data, k)), 0, n);
    return packed.cells;
}

/* Rows of every size; every other one has few values, so that halves and equal pairs are common. */
static void check_repacking(const Tile* tile, int64_t k, double error) {
    enum { ROWS = 150 };
    Tensor_ptr w = matrix(ROWS, k);
    float sizes[ROWS];
    for (int row = 0; row < ROWS; row++) {
        sizes[row] = exp2(row < 100 ? 8 * draw() : 18 * draw() + 108 * (row % 3 - 1));
        for (int64_t p = 0; p < k; p++)
            ((float*) w->data)[row * k + p] =
                sizes[row] * (row % 2 ? draw() : round(256 * draw()) / 256);
    }
    Tensor_ptr kept = duplicate_tensor(w);
    int64_t bytes;
    void* first = round_rows(tile, kept, &bytes);
    bool close = true;
    for (int64_t i = 0; i < ROWS * k; i++)
        close &= fabs(cell(kept, i) - cell(w, i)) <= error * sizes[i / k] + 0x1p-25;
    void* second = round_rows(tile, kept, &bytes);
    CHECK((close && !memcmp(first, second, bytes)) ||
          !report_error(STATUS_BAD_VALUE, "%s: depth %d", tile->name, (int) k));
    release(first);
    release(second);
    free_tensor(w);
    free_tensor(kept);
}

TEST(what_is_unpacked_is_close_and_packs_to_the_same_bytes) {
    static const int64_t depths[] = {1, 2, 3, 31, 32, 33, 64, 67, 130};
    for (int d = 0; d < COUNT(depths); d++) {
        for (const Tile* const* tile = INT8_TILES; *tile; tile++) {
            check_repacking(*tile, depths[d], 1.01 / (*tile)->pair_limit);
            check_repacking((*tile)->large, depths[d], 1.01 / (*tile)->large->pair_limit);
        }
        for (const Tile* const* tile = BFLOAT16_TILES; *tile; tile++)
            check_repacking(*tile, depths[d], 0x1p-8);
        for (const Tile* const* tile = FLOAT16_TILES; *tile; tile++)
            check_repacking(*tile, depths[d], 0x1p-11);
        check_repacking(&INT8_TABLE, depths[d], 1.01 / 254);
        check_repacking(&FLOAT16_TABLE, depths[d], 0x1p-11);
    }
}

TEST(float16_sums_of_small_integers_are_exact) {
    check_tiles(FLOAT16_TILES);
}

TEST(every_finite_float16_is_kept_and_widened_exactly) {
    enum { HALVES = 31 * 1024 };
    Tensor_ptr one = matrix(1, 1), halves = matrix(1, 2 * HALVES);
    fill_tensor(one, 1);
    for (int i = 0; i < 2 * HALVES; i++) {
        const int exponent = i / 2 / 1024, fraction = i / 2 % 1024;
        const float size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        ((float*) halves->data)[i] = i % 2 ? -size : size;
    }
    for (const Tile* const* tile = FLOAT16_TILES; *tile; tile++)
        if (runs_here(*tile)) check_product(*tile, duplicate_tensor(one), duplicate_tensor(halves));
    free_tensor(one);
    free_tensor(halves);
}

TEST(int8_sums_are_exact) {
    check_tiles(INT8_TILES);
}

TEST(bfloat16_sums_of_small_integers_are_exact) {
    check_tiles(BFLOAT16_TILES);
}

static Tensor_ptr small_integers(int64_t rows, int64_t columns) {
    Tensor_ptr m = matrix(rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) ((float*) m->data)[i] = round(100 * draw());
    return m;
}

/* Attention's lines are 48 cells wide on the one row of kernels that rounds them. */
static void check_rounded_lines(int64_t rows, int64_t depth) {
    enum { WIDTH = QUERY_VECTORS * SIDE };
    Tensor_ptr a = small_integers(rows, depth), b = small_integers(depth, WIDTH);
    Tensor_ptr c = matrix(divide_up(rows, SIDE) * SIDE, WIDTH);
    Square_shapes before;
    open_squares(&before);
    multiply_rounded(c->data, row_major(a->data, depth), rows, b->data, depth);
    close_squares(&before);
    for (int64_t r = 0; r < rows; r++)
        for (int i = 0; i < SIDE; i++) {
            double sum = 0;
            for (int64_t p = 0; p < depth; p++)
                sum += cell(a, r * depth + p) * cell(b, p * WIDTH + i);
            CHECK(cell(c, r * WIDTH + i) == sum);
        }
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
}

TEST(rounded_lines_of_small_integers_are_exact) {
    static const int64_t sizes[] = {1, 2, 17, 33, 64, 67, 81};
    for (int r = 0; can_round() && r < COUNT(sizes); r++)
        for (int d = 0; d < COUNT(sizes); d++) check_rounded_lines(sizes[r], sizes[d]);
}

/* The bits of `ways` say whether a and b are stored as columns, and whether c is added to. */
static void check_rounded_product(int64_t m, int64_t n, int64_t k, int ways) {
    Tensor_ptr a = small_integers(m, k), b = small_integers(k, n), c = small_integers(m, n);
    Tensor_ptr before = duplicate_tensor(c);
    const Gemm job = {.dtype = DTYPE_FLOAT32,
                      .m = m,
                      .n = n,
                      .k = k,
                      .a = ways & 1 ? transposed(row_major(a->data, m)) : row_major(a->data, k),
                      .b = ways & 2 ? transposed(row_major(b->data, k)) : row_major(b->data, n),
                      .c = c->data,
                      .c_step = n,
                      .accumulate = ways & 4};
    const int64_t bytes = rounding_bytes(DTYPE_FLOAT32, m, n, k);
    void* scratch = allocate(1, bytes);
    memset(scratch, 0xff, bytes); /* NaNs, should any padding be left as it was */
    gemm_rounded(scratch, job);
    bool right = true;
    for (int64_t i = 0; i < m * n; i++) {
        double sum = job.accumulate ? cell(before, i) : 0;
        for (int64_t p = 0; p < k; p++)
            sum += cell(a, i / n * job.a.row + p * job.a.column) *
                   cell(b, p * job.b.row + i % n * job.b.column);
        right &= cell(c, i) == sum;
    }
    CHECK(right ||
          !report_error(STATUS_BAD_VALUE, "%d×%d×%d, %d", (int) m, (int) n, (int) k, ways));
    release(scratch);
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
    free_tensor(before);
}

TEST(products_that_round_both_sides_are_exact_for_small_integers) {
    static const int64_t sizes[] = {1, 15, 16, 17, 31, 32, 33, 65};
    for (int i = 0; can_round() && i < COUNT(sizes); i++)
        for (int ways = 0; ways < 8; ways++)
            check_rounded_product(sizes[i], sizes[(i + ways) % COUNT(sizes)],
                                  sizes[(3 * i + 5 * ways + 1) % COUNT(sizes)], ways);
    if (can_round()) check_rounded_product(300, 70, 131, 5);
}
