/* Functions of one cell. Each is a formula or two, which Pointwise.def turns into an Operation. */
#pragma once

#include "Functions/Creation.h"
#include "Functions/Traversal.h"

typedef void (*Value_loop)(const void* function, const void* x, void* y, int64_t count);

/* dx = g times the slope, found from `known`: either the input or the output. */
typedef void (*Slope_loop)(const void* function, const void* known, const void* g, void* dx,
                           int64_t count, bool accumulate);

typedef struct {
    Operation operation;
    Value_loop value[3][2], rough[3][2];            /* kernel tables */
    Slope_loop from_input[3][2], from_output[3][2]; /* one may be empty */
    bool linear;                                    /* the slope needs neither */
    double cycles;                                  /* for each cell */
} Pointwise;

/* NULL for any other kind of function. */
const Pointwise* as_pointwise(const Function* function);

/* Whether the slope comes from the input; otherwise it comes from the output. */
bool slope_needs_input(const Function* function, bool java);

/* Run a pointwise function on the caller's thread. The slope uses only one of x and y. */
void pointwise_value(const Function* function, Dtype dtype, const void* x, void* y, int64_t count);
void pointwise_slope(const Function* function, Dtype dtype, bool java, const void* x, const void* y,
                     const void* g, void* dx, int64_t count, bool accumulate);

Status pointwise_shape(const void* function, Signature* signature);
Status pointwise_forward(const void* function, const Call* call);
Status pointwise_gradient(const void* function, const Call* call);
