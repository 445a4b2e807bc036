/* Matrix multiplication, and what fuses with it. Each call returns a new function, or NULL; free it
 * with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* All zeros is a plain a·b. */
typedef struct {
    bool transpose_a, transpose_b;
    bool drop_last; /* ignore a's last column, as RemoveBias would; not with transpose_a */
    bool bias_row;  /* b's last row is a bias, as if a had a column of ones; not with transpose_b */
    bool bias;      /* a third input, one row, is added to each row; not with bias_row */
    const Function* activation; /* a built-in function of one cell, borrowed; or NULL */
} Matmul_settings;

/* Of a (..., m, k), b (..., k, n) and perhaps a bias; leading axes broadcast. Where b is a matrix,
 * its Pack may follow, and then its Pack with the other `transpose`, for the gradient. */
Function* create_matmul(Matmul_settings settings);

/* Lays a matrix out for the kernels: transposed or not, and without its last row if `bias_row`. The
 * Pack of a parameter is computed once for each change of the parameters. */
Function* create_pack(bool transpose, bool bias_row);

END_PUBLIC
