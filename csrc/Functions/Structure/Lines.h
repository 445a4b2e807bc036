/* A dense tensor, seen as the lines that run along one of its axes. */
#pragma once

#include "Graph/Operations.h"

/* `blocks` matrices of `length` × `step` cells, whose columns are the lines. */
typedef struct {
    int64_t blocks, length, step;
} Lines;

static inline int axis_number(const Shape* shape, int axis) {
    return axis < 0 ? axis + shape->rank : axis;
}

static inline Status expect_axis(const Shape* shape, int axis) {
    REQUIRE(axis >= -shape->rank && axis < shape->rank, "the input has no axis %d", axis);
    return STATUS_OK;
}

static inline void drop_axis(Shape* shape, int axis) {
    for (int i = axis_number(shape, axis); i + 1 < shape->rank; i++)
        shape->size[i] = shape->size[i + 1];
    shape->rank--;
}

static inline Lines lines_along(const Shape* shape, int axis) {
    const int number = axis_number(shape, axis);
    return (Lines) {.blocks = span_cells(shape, 0, number),
                    .length = shape->size[number],
                    .step = span_cells(shape, number + 1, shape->rank)};
}

/* The first cell of a line. They are numbered in the row-major order of the other axes. */
static inline int64_t line_start(Lines lines, int64_t line) {
    return line / lines.step * lines.length * lines.step + line % lines.step;
}

/* The position of the first NaN, or else of the first largest, of one or more adjacent reals. */
int64_t first_largest(Dtype dtype, const void* cells, int64_t count);
