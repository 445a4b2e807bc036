/* Normalisation of each row, in one pass forward and one backward. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Of x and, optionally, a row of gains and then a row of shifts. Free them with free_function. */
Function* create_layer_norm(double epsilon); /* (x - mean)/√(variance + epsilon) */
Function* create_rms_norm(double epsilon);   /* x/√(mean(x²) + epsilon) */

END_PUBLIC
