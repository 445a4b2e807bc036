/* Tensors that share cells. A write through one is seen through the others; they may be freed in
 * any order. Each call returns NULL if it would reach outside the cells that it was given. */
#pragma once

#include "Tensor.h"

BEGIN_PUBLIC

/* A dense tensor `offset` cells into the caller's buffer of `length` cells, which must outlive it
 * and its views. */
Tensor_ptr wrap_buffer(void* buffer, int64_t length, int64_t offset, const Shape* shape);

/* Keeps `count` places of one axis, from `start`, `step` apart. The step may be negative. */
Tensor_ptr slice_tensor(const Tensor* tensor, int axis, int64_t start, int64_t count, int64_t step);

/* Axis i of the view is axis order[i] of the tensor. */
Tensor_ptr permute_tensor(const Tensor* tensor, const int* order);

/* The cells of a dense tensor under another shape. */
Tensor_ptr reshape_tensor(const Tensor* tensor, const Shape* shape);

/* Fills `tensors` with `count` zeroed tensors that lie in one block, each aligned to 64 bytes. On
 * failure there are none. */
Status create_packed_tensors(const Shape* shapes, int count, Tensor_ptr* tensors);

END_PUBLIC
