#include "Layout.h"

#include <stdio.h>

/* Leaves room to multiply by a cell's size, and to add a few such products, without overflow. */
static const int64_t MAX_CELLS = INT64_MAX >> 8;

int64_t span_cells(const Shape* shape, int first, int end) {
    int64_t cells = 1;
    for (int axis = first; axis < end; axis++) cells = multiply_sizes(cells, shape->size[axis]);
    return cells;
}

int64_t align_bytes(int64_t bytes) {
    return bytes < 0 ? SIZE_UNKNOWN : multiply_sizes(divide_up(bytes, ALIGNMENT), ALIGNMENT);
}

void dense_strides(const Shape* shape, int64_t* stride) {
    int64_t step = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        stride[axis] = step;
        step *= greater(shape->size[axis], 1);
    }
}

Status check_shape(const Shape* shape, bool symbolic) {
    REQUIRE(shape, "expected a shape, got NULL");
    if ((unsigned) shape->dtype >= DTYPE_COUNT)
        return report_error(STATUS_BAD_TYPE, "unknown Dtype %d", (int) shape->dtype);
    REQUIRE(shape->rank >= 0 && shape->rank <= MAX_RANK, "expected at most %d axes, got %d",
            MAX_RANK, shape->rank);
    int64_t cells = 1; /* an empty axis counts as 1, so that strides cannot overflow either */
    for (int axis = 0; axis < shape->rank; axis++) {
        REQUIRE(symbolic || shape->size[axis] >= 0, "a size cannot be negative, got %" PRId64,
                shape->size[axis]);
        cells = multiply_sizes(cells, greater(shape->size[axis], 1));
    }
    REQUIRE(cells <= MAX_CELLS, "shape %s has too many cells", shape_text(shape).text);
    return STATUS_OK;
}

Shape_text shape_text(const Shape* shape) {
    Shape_text result = {.text = "("};
    char* end = result.text + 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        const char* comma = axis ? ", " : "";
        const int64_t size = shape->size[axis];
        end += size < 0 ? snprintf(end, 22, "%s?", comma)
                        : snprintf(end, 22, "%s%" PRId64, comma, size);
    }
    strcpy(end, shape->rank == 1 ? ",)" : ")");
    return result;
}
