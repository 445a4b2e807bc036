#include "Functions/Dropout.h"

#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

typedef struct {
    Function function;
    double p;
} Dropout;

/* The function is linear, so its gradient is the same function of the backward. */
static void drop_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Call* call = job->call;
    const Gradient* gradient = call->gradients;
    drop_strip(call_dtype(call), cells_from(gradient ? gradient->tensor : call->outputs[0], first),
               cells_from(gradient ? call->backward[0] : call->inputs[0], first), count,
               gradient && accumulates(gradient),
               call->training ? ((const Dropout*) job->function)->p : 0, call->random, first);
}

static Status run(const void* function, const Call* call) {
    return each_range(function, call, 0.8, drop_range);
}

static const Operation DROPOUT = {
    .name = "Dropout",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = in_place_shape,
    .forward = run,
    .gradient = run,
    .derivative_shape = no_derivative,
};

Function* create_dropout(double p) {
    if (!(p >= 0 && p <= 1)) return REFUSE("Dropout: expected p between 0 and 1, got %g", p);
    return CREATE(Dropout, &DROPOUT, .p = p);
}
