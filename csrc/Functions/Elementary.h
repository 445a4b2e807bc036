/* NumPy's functions of one cell. Each call returns a new function, or NULL; free it with
 * free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

Function* sp_create_exp(void);
Function* sp_create_log1p(void);
Function* sp_create_abs(void); /* its slope at 0 is 0 */
Function* sp_create_sin(void);
Function* sp_create_cos(void);

/* min(max(x, low), high), where a NaN stands for no bound. `tie` is the slope at a bound. */
Function* sp_create_clip(double low, double high, double tie);

END_PUBLIC
