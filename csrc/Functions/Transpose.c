#include "Transpose.h"

#include "Creation.h"
#include "Traversal.h"

enum { BAND = 64 /* rows of the source that one task turns */ };

static Status swap_axes(UNUSED const void* function, Shape* shape) {
    REQUIRE(shape->rank >= 2, "expected at least two axes");
    int64_t *last = &shape->size[shape->rank - 1], rows = last[-1];
    last[-1] = *last;
    *last = rows;
    return STATUS_OK;
}

static Status shape(const void* function, Signature* signature) {
    return swap_axes(function, signature->outputs);
}

typedef struct {
    const Tensor *target, *source;
    int64_t rows, columns;
    bool accumulate;
} Turn;

static void turn_bands(const void* context, int64_t first, int64_t count) {
    const Turn* turn = context;
    const int64_t bands = divide_up(turn->rows, BAND);
    for (int64_t band = first; band < first + count; band++) {
        const int64_t matrix = band / bands * turn->rows * turn->columns, row = band % bands * BAND;
        transpose_block(turn->source->shape.dtype, cells_from(turn->target, matrix + row),
                        turn->rows, cells_from(turn->source, matrix + row * turn->columns),
                        turn->columns, lesser(BAND, turn->rows - row), turn->columns,
                        turn->accumulate);
    }
}

static Status turn_matrices(const Tensor* target, const Tensor* source, bool accumulate) {
    const Shape* from = &source->shape;
    const Turn turn = {.target = target,
                       .source = source,
                       .rows = from->size[from->rank - 2],
                       .columns = row_width(from),
                       .accumulate = accumulate};
    if (turn.columns > 0)
        parallel_ranges(span_cells(from, 0, from->rank - 2) * divide_up(turn.rows, BAND),
                        20 + 0.5 * lesser(turn.rows, BAND) * turn.columns, turn_bands, &turn);
    return STATUS_OK;
}

static Status forward(UNUSED const void* function, const Call* call) {
    return turn_matrices(call->outputs[0], call->inputs[0], false);
}

static Status gradient(UNUSED const void* function, const Call* call) {
    return turn_matrices(call->gradients->tensor, call->backward[0], accumulates(call->gradients));
}

static const Operation TRANSPOSE = {
    .name = "Transpose",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
    .derivative_shape = swap_axes,
};

Transpose_ptr create_transpose(void) {
    return (Transpose_ptr) create_plain(&TRANSPOSE);
}

NAMED_CALLS(transpose, Transpose)
