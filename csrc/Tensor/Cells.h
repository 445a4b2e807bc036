/* Unchecked access to the cells of tensors, for the library's own use. */
#pragma once

#include "Layout.h"
#include "Tensor.h"

/* A dense tensor, by value, over borrowed cells. */
Tensor dense_tensor(const Shape* shape, const void* cells);

/* Moves a copy of `view` to the heap, where it holds a reference to its storage. */
Tensor_ptr share_tensor(Tensor view);

/* Copies between tensors of one Shape that do not overlap. */
void copy_cells(const Tensor* target, const Tensor* source);

/* Narrows one axis of a tensor, in place, to `count` cells from `start`, `step` apart. */
void narrow_axis(Tensor* tensor, int axis, int64_t start, int64_t count, int64_t step);

/* Axis i of the result is axis order[i] of `tensor`. */
Tensor permute_axes(const Tensor* tensor, const int* order);

/* Refuses an order that does not name each of `rank` axes once. */
Status check_permutation(const int* order, int rank);
