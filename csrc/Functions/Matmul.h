/* Matrix multiplication, and what fuses with it. Each call returns a new function, or NULL; free it
 * with free_function. */
#pragma once

#include "../Graph/Function.h"
#include "../Kernels/Machine.h"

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

/* The same, for training in mixed precision. Where b is a matrix and a is float32 and not
 * transposed, both passes round what they multiply to bfloat16, if the CPU has that product. */
Function* sp_create_rounded_matmul(Matmul_settings settings);

/* Lays a matrix out for the kernels: transposed or not, and without its last row if `bias_row`. The
 * Pack of a parameter is computed once for each change of it, in each program; sp_use_packed
 * gives one that programs share. */
Function* create_pack(bool transpose, bool bias_row);

typedef struct {
    sp_Precision precision;
    int64_t depth;              /* the weight's rows */
    bool drop_last;             /* as for a Matmul */
    const Function* activation; /* likewise */
} sp_Projection_settings;

/* A Matmul with no gradient, which needs only the packed weight: of x (..., depth), a node from
 * sp_use_packed in that precision, and perhaps a bias for all the columns. It has `count` outputs,
 * of these `widths`; each but the last is a multiple of 64. */
Function* sp_create_projection(sp_Projection_settings settings, int count, const int64_t* widths);

END_PUBLIC
