/* Every tile of every reduced precision that this CPU can run, against plain loops. */
#include "Functions/Neural/Lines.h"
#include "Gemm/Packed.h"
#include "Gemm/Tile.h"
#include "Kernels/Cpu.h"
#include "check.h"

static Tensor_ptr matrix(int64_t rows, int64_t columns) {
    return random_tensor((Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {rows, columns}});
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

static void check_exact(const Tile* tile, int64_t m, int64_t n, int64_t k, bool extreme) {
    Tensor_ptr a = matrix(m, k), b = matrix(k, n);
    fill_exactly(tile, a, b, extreme);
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
        if (tile->isa != active_isa || tile->needs & ~cpu_features) continue;
        for (int d = 0; d < COUNT(depths); d++)
            for (int64_t m = 1; m <= 7; m++)
                check_exact(tile, m, tile->columns - 1 + (m + d) % 3, depths[d], m % 2);
        for (int64_t n = 1; n <= tile->columns; n++) check_exact(tile, 2, n, 5, false);
        check_exact(tile, 200, 2 * tile->columns + 3, 9, false);
        check_exact(tile, 13, 3, 500, true);
        check_no_saturation(tile);
    }
}

TEST(int8_sums_are_exact) {
    check_tiles(INT8_TILES);
}

TEST(bfloat16_sums_of_small_integers_are_exact) {
    check_tiles(BFLOAT16_TILES);
}

/* Attention's lines are 48 cells wide on the one row of kernels that rounds them. */
static void check_rounded(int64_t rows, int64_t depth, int vectors, bool by_rows) {
    enum { WIDTH = QUERY_VECTORS * 16 };
    Tensor_ptr a = matrix(rows, depth), b = matrix(depth, WIDTH), c = matrix(rows, WIDTH);
    for (int64_t i = 0; i < rows * depth; i++) ((float*) a->data)[i] = round(100 * draw());
    for (int64_t i = 0; i < depth * WIDTH; i++) ((float*) b->data)[i] = round(100 * draw());
    const Matrix m = by_rows ? row_major(a->data, depth) : transposed(row_major(a->data, rows));
    multiply_rounded(c->data, m, rows, b->data, depth, vectors, false);
    for (int64_t r = 0; r < rows; r++)
        for (int i = 0; i < 16 * vectors; i++) {
            double sum = 0;
            for (int64_t p = 0; p < depth; p++)
                sum += cell(a, r * m.row + p * m.column) * cell(b, p * WIDTH + i);
            CHECK(cell(c, r * WIDTH + i) == sum);
        }
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
}

TEST(rounded_lines_of_small_integers_are_exact) {
    static const int64_t sizes[] = {1, 2, 17, 33, 64, 67};
    for (int r = 0; can_multiply_rounded() && r < COUNT(sizes); r++)
        for (int d = 0; d < COUNT(sizes); d++) {
            check_rounded(sizes[r], sizes[d], 1 + (r + d) % 3, true);
            check_rounded(sizes[r], sizes[d], 1 + (r + d) % 3, false);
        }
}
