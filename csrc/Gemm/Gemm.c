#include "Gemm.h"

#include "Kernels/Pool.h"
#include "Kernels/Strips.h"
#include "Kernels/Vector.h"
#include "Tile.h"

enum {
    TILE_ROWS = 6,    /* by two vectors: 12 sums, 2 of b and 1 of a, in 16 registers */
    SLAB_DEPTH = 256, /* a slab of one panel stays in L1 while the rows of a pass it */
    BLOCK_ROWS = 192, /* and a slab of those rows stays in L2 while the panels pass them */
    BLOCK_COLUMNS = 256,
    PRODUCT_SUMS = 10, /* the other products need a register for each difference */
    SUM_COLUMNS = 512
};

#define KERNEL_TEXT "Gemm/Gemm.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(multiply_block);
KERNEL_TABLE(pack_panel);
KERNEL_TABLE(add_rows);

int64_t panel_width(Dtype dtype) {
    return 2 * vector_bytes() / cell_size(dtype);
}

int64_t packed_cells(Dtype dtype, int64_t k, int64_t n) {
    const int64_t width = panel_width(dtype);
    return n < 0 ? SIZE_UNKNOWN : multiply_sizes(k, multiply_sizes(divide_up(n, width), width));
}

typedef struct {
    const Gemm* job;
    int64_t rows, columns, across;
} Grid;

static void run_block(const Gemm* job, Block block) {
    if (job->tile)
        job->tile->multiply(job, block);
    else
        PICK(multiply_block, job->dtype)(job, block);
    if (job->finish) job->finish(job->context, block);
}

static void run_cell(const void* context, int64_t index) {
    const Grid* grid = context;
    const int64_t row = index / grid->across * grid->rows;
    const int64_t column = index % grid->across * grid->columns;
    run_block(grid->job, (Block){.row = row,
                                 .rows = lesser(grid->rows, grid->job->m - row),
                                 .column = column,
                                 .columns = lesser(grid->columns, grid->job->n - column)});
}

/* The length, in whole units, that cuts `size` into `parts` nearly equal ones. */
static int64_t part_length(int64_t size, int64_t parts, int64_t unit) {
    return divide_up(divide_up(size, parts), unit) * unit;
}

/* A taller block shares the cost of packing on the way, or of AMX's wait for weights. */
static int64_t tallest_block(const Gemm* job) {
    return !job->packed                   ? 3 * BLOCK_ROWS
           : job->tile && job->tile->rows ? 3 * BLOCK_ROWS / 2
                                          : BLOCK_ROWS;
}

void gemm(const Gemm* job) {
    if (job->m == 0 || job->n == 0) return;
    const int64_t width = job->tile ? job->tile->columns : panel_width(job->dtype);
    const double cycles = (double) greater(job->m, 4) * job->n * (job->k + 4) / width;
    if (job->m <= BLOCK_ROWS && cycles < 60e3 && !worth_sharing(cycles)) {
        run_block(job, (Block){.row = 0, .rows = job->m, .column = 0, .columns = job->n});
        return;
    }
    /* Narrower blocks read a again, so make only enough for the threads to share evenly. No sum
     * crosses a block, so their count cannot change a result. */
    const int64_t height = job->tile && job->tile->rows ? job->tile->rows : TILE_ROWS;
    const int64_t rows = part_length(job->m, divide_up(job->m, tallest_block(job)), height);
    const int64_t down = divide_up(job->m, rows);
    const int64_t parts =
        greater(divide_up(job->n, BLOCK_COLUMNS), divide_up(6 * (get_num_threads() - 1), down));
    const int64_t columns = part_length(job->n, parts, (job->m <= 3 ? 4 : 1) * width);
    const Grid grid = {
        .job = job, .rows = rows, .columns = columns, .across = divide_up(job->n, columns)};
    parallel_for(down * grid.across, cycles, run_cell, &grid);
}

typedef struct {
    Dtype dtype;
    Matrix matrix;
    int64_t rows, columns;
    void* result;
    bool accumulate;
} Pass;

static void pack_one(const void* context, int64_t panel) {
    const Pass* pass = context;
    const int64_t column = panel * panel_width(pass->dtype);
    PICK(pack_panel, pass->dtype)(pass->matrix, 0, pass->rows, column, pass->columns,
                                  cell_at(pass->result, pass->dtype, column * pass->rows));
}

void pack_matrix(Dtype dtype, Matrix b, int64_t k, int64_t n, void* packed) {
    const Pass pass = {.dtype = dtype,
                       .matrix = b,
                       .rows = k,
                       .columns = n,
                       .result = packed,
                       .accumulate = false};
    if (k > 0) parallel_for(divide_up(n, panel_width(dtype)), 0.6 * k * n, pack_one, &pass);
}

static void sum_band(const void* context, int64_t band) {
    const Pass* pass = context;
    const int64_t column = band * SUM_COLUMNS;
    PICK(add_rows, pass->dtype)(cell_at(pass->matrix.data, pass->dtype, column), pass->matrix.row,
                                pass->rows, lesser(SUM_COLUMNS, pass->columns - column),
                                cell_at(pass->result, pass->dtype, column), pass->accumulate);
}

void sum_rows(Dtype dtype, const void* cells, int64_t step, int64_t rows, int64_t columns,
              void* sums, bool accumulate) {
    const Pass pass = {.dtype = dtype,
                       .matrix = row_major(cells, step),
                       .rows = rows,
                       .columns = columns,
                       .result = sums,
                       .accumulate = accumulate};
    parallel_for(divide_up(columns, SUM_COLUMNS), 0.2 * rows * columns, sum_band, &pass);
}
