/* Joins two tensors on named dimensions and reduces the result, without ever holding the join. */
#pragma once

#include "../Graph/Function.h"
#include "../Kernels/Combinator.h"

BEGIN_PUBLIC

/* Max, min, median and logsumexp propagate NaN. Cells that tie for a max, a min or a middle value
 * share its gradient equally. Over no cells they give -inf, inf, NaN and -inf. */
typedef enum {
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_COUNT,
    AGGREGATE_MAX,
    AGGREGATE_MIN,
    AGGREGATE_PROD,
    AGGREGATE_MEDIAN,
    AGGREGATE_LOGSUMEXP
} Aggregator;

/* `pattern` names the axes of the operands and of the result, as in "i k, j k -> i j"; names that
 * the result lacks are reduced. With one operand, as in "i k -> i", the combinator is not used. A
 * name with two sizes is an error, unless `truncate` cuts both to the smaller.
 *
 * Returns a new function, or NULL; free it with free_function. */
Function* create_reduce_join(const char* pattern, Combinator combinator, Aggregator aggregator,
                             bool truncate);

END_PUBLIC
