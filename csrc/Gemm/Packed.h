/* A matrix that stays packed, in any precision, and products by it. */
#pragma once

#include "Gemm.h"
#include "Kernels/Machine.h"

/* Every panel's width divides this, so a product may start at any multiple of it. */
enum { PANEL_MULTIPLE = 64 };

/* k × n, as panels. In full precision they are those of pack_matrix. */
typedef struct {
    Dtype dtype;
    const struct tile* tile; /* NULL for full precision */
    int64_t k, n;
    void* cells; /* zeros at first */
} Packed;

/* Chooses the tile for this CPU, or refuses a precision that does not suit. Leaves out the cells.
 */
Status plan_packed(Dtype dtype, sp_Precision precision, int64_t k, int64_t n, Packed* packed);

/* Whether the CPU multiplies bfloat16 by bfloat16. */
bool can_round(void);

/* For training: in bfloat16 if that is wanted and the CPU can, and otherwise in full precision. */
Packed plan_rounded(Dtype dtype, bool rounded, int64_t k, int64_t n);

/* For a float32 table, in a reduced precision. Its rows are the columns, and are moved as
 * rows, with their cells side by side. There are no products by it. */
Packed plan_table(sp_Precision precision, int64_t rows, int64_t width);
bool is_table(const Packed* packed);

/* Its cells, as a vector of its Dtype. */
Shape packed_shape(const Packed* packed);

/* Move `count` columns, from `first`, between the panels and a k × `count` matrix. */
void pack_columns(const Packed* packed, Matrix source, int64_t first, int64_t count);
void unpack_columns(const Packed* packed, Matrix target, int64_t first, int64_t count);

/* All of a matrix from `plan_rounded`, quickly. Its cells need not be zeros at first. */
void pack_whole(const Packed* packed, Matrix source);

/* One row of a table, on the caller's thread. */
void unpack_row(const Packed* table, int64_t row, float* cells);

/* The scratch that prepare_rows needs. */
int64_t prepared_bytes(const Packed* packed, int64_t rows);

/* Turns rows of activations into the `a` of a product by the matrix. Only for one from
 * `plan_rounded` may they be stored as columns. */
Matrix prepare_rows(const Packed* packed, Matrix a, int64_t rows, void* scratch);

/* A product by `count` columns from `first`. The caller fills in m, a, c and the rest. */
Gemm product_by(const Packed* packed, int64_t first, int64_t count);

/* A plain product whose sides are both rounded on the way, if the CPU can and there is `scratch`.
 */
void gemm_rounded(void* scratch, Gemm job);

/* The scratch for such a product, and for those of its gradients. */
int64_t rounding_bytes(Dtype dtype, int64_t m, int64_t n, int64_t k);
