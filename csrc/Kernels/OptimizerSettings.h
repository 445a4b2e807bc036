/* The settings of an optimizer, with PyTorch's names and meanings. */
#pragma once

#include "../Tensor/Public.h"

BEGIN_PUBLIC

typedef enum { METHOD_SGD, METHOD_ADAM, METHOD_ADAMW } Method;

typedef struct {
    Method method;
    double lr, weight_decay;
    double momentum, dampening; /* SGD */
    double beta1, beta2, eps;   /* Adam and AdamW */
    double max_grad_norm;       /* 0 for no clipping */
    bool nesterov, amsgrad, maximize;
    bool sparse; /* leave alone the rows of an embedding table that a step did not use */
} Optimizer_settings;

/* SGD keeps its momentum in moment 0. Adam keeps its mean, its mean square and, with amsgrad, the
 * largest mean square so far. */
enum { MAX_MOMENTS = 3 };

END_PUBLIC
