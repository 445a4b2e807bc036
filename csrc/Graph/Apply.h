/* Running one Function at once, outside any graph. Dropout is off here. */
#pragma once

#include "Function.h"

BEGIN_PUBLIC

enum { MAX_OPERANDS = 32 /* inputs, and outputs, of a function run this way */ };

/* For functions of one input and one output, on tensors of any strides. Each returns a new tensor,
 * or NULL. The first two fill the slots of a Function that has an Operation. `derivative_function`
 * fails where the output does not determine the slope. */
Tensor_ptr calculate_function(const void* function, const Tensor* tensor);
Tensor_ptr derivative_function(const void* function, const Tensor* value, const Tensor* backward);
Tensor_ptr gradient_function(const void* function, const Tensor* tensor, const Tensor* backward);

/* The same on the caller's dense buffers, for any arity. `shapes` and `buffers` list the `count`
 * inputs and then the outputs; the outputs' shapes are checked against the rule. */
Status calculate_into(const Function* function, int count, const Shape* shapes,
                      void* const* buffers);

/* calculate_into for one input and one output, with no list to build. */
Status calculate_one(const Function* function, const Shape* shapes, void* input, void* output);

/* `buffers` goes on with the backward of each output and then the gradient of each input. Outputs
 * may be NULL, to recompute them; gradients, to skip them; and with `java`, the inputs. */
Status gradient_into(const Function* function, int count, const Shape* shapes, void* const* buffers,
                     bool java);

/* Turns the shape of an output into that of its `derivative`. */
Status derivative_shape(const Function* function, Shape* shape);

END_PUBLIC
