/* Functions that take or give int64, cell by cell. Inputs broadcast as in NumPy, a truth is 1 or 0,
 * and no gradient flows. Each call returns a new function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* NumPy's: sums and products wrap round, quotients round down, and dividing by 0 gives 0. */
typedef enum {
    SP_INTEGER_ADD,
    SP_INTEGER_SUBTRACT,
    SP_INTEGER_MULTIPLY,
    SP_INTEGER_FLOOR_DIVIDE,
    SP_INTEGER_REMAINDER,
    SP_INTEGER_MAX,
    SP_INTEGER_MIN,
    SP_INTEGER_AND,
    SP_INTEGER_OR,
    SP_INTEGER_XOR
} sp_Integer_operator;

/* Of two int64 inputs. */
Function* sp_create_integer_arithmetic(sp_Integer_operator kind);

/* Folds one axis of an int64 input away, with add, max or min. Only a sum may be of no cells. */
Function* sp_create_integer_reduce(int axis, sp_Integer_operator kind);

/* As create_where, where all three inputs are int64. */
Function* sp_create_integer_where(void);

typedef enum {
    SP_COMPARE_EQUAL,
    SP_COMPARE_NOT_EQUAL,
    SP_COMPARE_GREATER,
    SP_COMPARE_GREATER_EQUAL
} sp_Comparison;

/* Of two inputs of any one Dtype. */
Function* sp_create_compare(sp_Comparison kind);

/* From int64 to a real Dtype, or back. Reals round towards zero; NaN, and whatever is out of range,
 * becomes INT64_MIN. */
Function* sp_create_cast(Dtype dtype);

END_PUBLIC
