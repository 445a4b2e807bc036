/* Matrix multiplication, for thin matrices and for weights that stay packed. */
#pragma once

#include "Tensor/Layout.h"

/* Cell (i, j) is data[i·row + j·column]. */
typedef struct {
    const void* data;
    int64_t row, column;
} Matrix;

static inline Matrix row_major(const void* data, int64_t step) {
    return (Matrix) {.data = data, .row = step, .column = 1};
}

static inline Matrix transposed(Matrix matrix) {
    return (Matrix) {.data = matrix.data, .row = matrix.column, .column = matrix.row};
}

typedef struct {
    int64_t row, rows, column, columns;
} Block;

/* What stands for the sum of products. The last three need operands with no NaN and without both
 * infinities, and cannot accumulate. */
typedef enum {
    PRODUCT_PLAIN,
    PRODUCT_SQUARED_DISTANCE,  /* Σ (a - b)² */
    PRODUCT_ABSOLUTE_DISTANCE, /* Σ |a - b| */
    PRODUCT_MAX_PLUS,          /* max (a + b) */
    PRODUCT_MIN_PLUS,          /* min (a + b) */
    PRODUCT_LOG_PLUS           /* log Σ exp(a + b) */
} Product;

/* c (m × n) = a (m × k) · b (k × n) + bias, written or accumulated. */
typedef struct {
    Dtype dtype;
    int64_t m, n, k;
    Matrix a, b;
    void* c;
    int64_t c_step; /* cells from row to row */
    bool accumulate;
    const void* packed;      /* pack_matrix(b), or NULL to pack on the way */
    const struct tile* tile; /* for b in a reduced precision; see Tile.h */
    const void* bias;        /* a row, or NULL */
    /* Called, unless NULL, on each block of c once it is complete and while it is in cache. */
    void (*finish)(const void* context, Block block);
    const void* context;
    Product product; /* the others take no bias */
    bool streamed;   /* packed b is likely not in cache, so fetch it ahead */
} Gemm;

void gemm(const Gemm* job);

/* A packed matrix is a series of panels, each k rows of panel_width() cells, the last one padded
 * with zeros. The width depends on the instruction set. */
int64_t panel_width(Dtype dtype);
int64_t packed_cells(Dtype dtype, int64_t k, int64_t n);
void pack_matrix(Dtype dtype, Matrix b, int64_t k, int64_t n, void* packed);

/* sums = the sum of the rows of a matrix, written or accumulated. */
void sum_rows(Dtype dtype, const void* cells, int64_t step, int64_t rows, int64_t columns,
              void* sums, bool accumulate);
