/* A loop over packed sequences, with a step made of other functions. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef enum {
    SP_EACH_STEP,
    /* For edges of captured values alone, such as a Pack. No gradient flows through them. */
    SP_ONCE,
    SP_ONCE_FOR_GRADIENT /* no forward reads its result */
} sp_When;

typedef struct {
    const Function* function; /* borrowed */
    int input_count;
    uint64_t key; /* its part in Call.random */
    sp_When when;
} sp_Step_edge;

typedef struct {
    int carries, xs, captured, ys; /* how many of each; at least one carry and one x */
    int edge_count;
    bool has_lengths; /* otherwise the tokens are one sequence */
    bool reverse;     /* go from each sequence's last token to its first */
} sp_Scan_settings;

/* The inputs are each carry's first value; the xs, (tokens, ...); the captured values, which every
 * step sees whole; and the lengths. A first value is (sequences, ...), or else is shared by all:
 * (1, ...), a vector or a scalar. The outputs are each carry's last value, (sequences, ...), and
 * then the ys, (tokens, ...).
 *
 * In the step, carries, xs and ys have a row for each sequence that is still running. Its values
 * are numbered: the carries, the xs, the captured values, and then each edge's outputs. `operands`
 * lists the inputs of each edge in turn, and `results` the next carries and then the ys.
 *
 * Only the carries are saved for the gradient, which computes each step again.
 *
 * Returns a new function, or NULL; free it with free_function. */
Function* sp_create_scan(sp_Scan_settings settings, const sp_Step_edge* edges, const int* operands,
                         const int* results);

END_PUBLIC
