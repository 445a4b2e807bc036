/* Rows of length 1. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Each row over its Euclidean length, or over `epsilon` if that is more. Returns a new function, or
 * NULL; free it with free_function. */
Function* sp_create_normalize(double epsilon);

END_PUBLIC
