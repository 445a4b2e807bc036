/* Functions that work along one axis, as NumPy's do. Each call returns a new function, or NULL;
 * free it with free_function. A negative axis counts from the end. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* The int64 position of the first NaN, or else of the first largest or smallest cell. */
Function* sp_create_argmax(int axis, bool smallest);

/* Running sums, of any Dtype. */
Function* sp_create_cumsum(int axis);

/* Of cells of any Dtype and int64 indices with as many axes: the cells at those positions along the
 * axis. A negative index counts from the end, and the other axes broadcast. */
Function* sp_create_take_along_axis(int axis);

/* As create_softmax, or with `logarithm` create_log_softmax. */
Function* sp_create_softmax_along(int axis, bool logarithm);

END_PUBLIC
