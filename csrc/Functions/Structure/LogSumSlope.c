#include "LogSumSlope.h"

#include "Kernels/Vector.h"

/* Sums here run straight, so those longer than this are left to the nest, which goes pairwise. */
enum { LONGEST_SUM = 2048 };

/* A plane of the nest. Along a row, each array is dense or else has one cell. */
typedef struct {
    int64_t rows, width;
    int64_t row_step[3], dense[3], offset[3]; /* of a, b and the result */
    const void *a, *b, *result, *backward;    /* b may be NULL */
    void* const* gradients;
} Plane;

#define KERNEL_TEXT "Functions/Structure/LogSumSlope.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(spread_plane);

static int64_t stride_of(const Nest* nest, int array, int axis) {
    return (array < 2 ? nest->inputs[array] : nest->output).stride[axis];
}

/* The longest axis that rows can run along, or -1. */
static int row_axis(const Nest* nest) {
    int best = -1;
    for (int axis = 0; axis < nest->rank; axis++) {
        bool suits = best < 0 || nest->size[axis] > nest->size[best];
        for (int array = 0; array < 3; array++) suits &= stride_of(nest, array, axis) <= 1;
        if (suits) best = axis;
    }
    return best;
}

static bool sums_are_short(const Nest* nest, int input) {
    double terms = 1;
    for (int axis = 0; axis < nest->rank; axis++)
        if (!nest->inputs[input].stride[axis]) terms *= nest->size[axis];
    return terms <= LONGEST_SUM;
}

bool spread_log_sum(const Nest* given, int operands, const void* backward, void* const* gradients) {
    Nest nest = *given;
    simplify_nest(&nest);
    const int along = row_axis(&nest);
    if (along < 0 || !sums_are_short(&nest, 0) || !sums_are_short(&nest, 1)) return false;
    Plane plane = {.rows = 1,
                   .width = nest.size[along],
                   .a = nest.inputs[0].data,
                   .b = operands == 2 ? nest.inputs[1].data : NULL,
                   .result = nest.output.data,
                   .backward = backward,
                   .gradients = gradients};
    nest.size[along] = 1;
    const int down = nest.rank - 1 - (along == nest.rank - 1);
    for (int array = 0; array < 3; array++) {
        plane.dense[array] = stride_of(&nest, array, along);
        plane.row_step[array] = down < 0 ? 0 : stride_of(&nest, array, down);
    }
    if (down >= 0) {
        plane.rows = nest.size[down];
        nest.size[down] = 1;
    }

    int64_t planes = plane.rows > 0 && plane.width > 0;
    for (int axis = 0; axis < nest.rank; axis++) planes *= nest.size[axis];
    for (int64_t index = 0; index < planes; index++) {
        memset(plane.offset, 0, sizeof plane.offset);
        for (int64_t axis = nest.rank - 1, rest = index; rest > 0; rest /= nest.size[axis--])
            for (int array = 0; array < 3; array++)
                plane.offset[array] += rest % nest.size[axis] * stride_of(&nest, array, axis);
        PICK(spread_plane, nest.output.dtype)(&plane);
    }
    return true;
}
