/* A strided tensor. Every Tensor_ptr that a call returns is the caller's to free_tensor. Cells that
 * the library allocated live until the last tensor that shares them is freed. */
#pragma once

#include "Shape.h"

BEGIN_PUBLIC

typedef struct tensor {
    void* data; /* the first cell */
    Shape shape;
    int64_t stride[MAX_RANK]; /* in cells; may be zero or negative */
    struct storage* storage;  /* NULL when the cells are borrowed */
} Tensor;

typedef Tensor* Tensor_ptr;

/* A dense tensor with a copy of the row-major `cells`, or with zeros if that is NULL. */
Tensor_ptr create_tensor(const Shape* shape, const void* cells);

/* Accepts NULL. */
void free_tensor(Tensor_ptr tensor);

/* Whether the cells lie in row-major order with no gaps. */
bool is_dense(const Tensor* tensor);

/* One cell, at an index for each axis. A bad index reads as NaN, and leaves an error. */
double get_tensor_value(const Tensor* tensor, const int64_t* index);
Status set_tensor_value(Tensor* tensor, const int64_t* index, double value);

Status fill_tensor(Tensor* tensor, double value);

/* Copies between tensors of one Shape, whatever their strides. They may overlap. */
Status copy_tensor(Tensor* target, const Tensor* source);

/* A dense copy with cells of its own. */
Tensor_ptr duplicate_tensor(const Tensor* tensor);

END_PUBLIC
