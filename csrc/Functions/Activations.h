/* Activations, and other functions of one cell. Each call returns a new function, or NULL; free it
 * with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

Function* create_negation(void);
Function* create_sigmoid(void);
Function* create_tanh(void);
Function* create_relu(void);
Function* create_elu(double a);                       /* x above 0, else a·(exp(x) - 1) */
Function* create_delu(double a, double b, double xc); /* x above xc, else (exp(a·x) - 1)/b */
Function* create_logarithm(void);
Function* create_softplus(void);

/* These follow PyTorch. Their output does not determine their slope, so `derivative` fails, and
 * graphs use their gradient in both modes. */
Function* create_power(double n);
Function* create_silu(void);
Function* create_gelu(bool approximate); /* true for the tanh form */
Function* create_mish(void);
Function* create_tanh_shrink(void);

END_PUBLIC
