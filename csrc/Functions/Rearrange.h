/* Functions that move cells of any Dtype without changing them. Each call returns a new function,
 * or NULL; free it with free_function. A negative axis counts from the end. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* A view. One size may be -1, to take what is left; a size of -2 - a copies the input's axis a. */
Function* create_reshape(int rank, const int64_t* sizes);

/* Axis i of the result is axis order[i] of the input. */
Function* create_permute(int rank, const int* order);

/* As Python's slices. An open end is INT64_MAX or INT64_MIN, whichever lies beyond it. */
typedef struct {
    int64_t start, stop, step;
} Range;

/* One range for each of the first `count` axes. */
Function* create_slice(int count, const Range* ranges);

/* Joins any number of inputs along an axis. */
Function* create_concat(int axis);

/* Cuts an axis into `count` outputs of these sizes. */
Function* create_split(int axis, int count, const int64_t* sizes);

/* Of a table and int64 indices: the rows table[indices]. Its gradient is row-sparse. */
Function* create_take(void);

/* A view through which no gradient flows. */
Function* sp_create_stop_gradient(void);

END_PUBLIC
