#include "Layout.h"

#include <stdio.h>

/* Leaves room to multiply by a cell's size, and to add a few such products, without overflow. */
static const int64_t MAX_CELLS = INT64_MAX >> 8;

int64_t add_sizes(int64_t a, int64_t b) {
    int64_t sum;
    if (a < 0 || b < 0) return SIZE_UNKNOWN;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

int64_t multiply_sizes(int64_t a, int64_t b) {
    int64_t product;
    if (a == 1 || b == 1) return a == 1 ? b : a; /* keeps a symbol */
    if (a < 0 || b < 0) return SIZE_UNKNOWN;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t span_cells(const Shape* shape, int first, int end) {
    int64_t cells = 1;
    for (int axis = first; axis < end; axis++) cells = multiply_sizes(cells, shape->size[axis]);
    return cells;
}

int64_t shape_cells(const Shape* shape) {
    return span_cells(shape, 0, shape->rank);
}

int64_t shape_bytes(const Shape* shape) {
    return multiply_sizes(shape_cells(shape), cell_size(shape->dtype));
}

int64_t align_bytes(int64_t bytes) {
    return bytes < 0 ? SIZE_UNKNOWN : multiply_sizes(divide_up(bytes, ALIGNMENT), ALIGNMENT);
}

bool same_shape(const Shape* a, const Shape* b) {
    if (a->dtype != b->dtype || a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->size[axis] != b->size[axis]) return false;
    return true;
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
    if ((unsigned) shape->dtype > DTYPE_INT64)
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

const char* dtype_name(Dtype dtype) {
    return dtype == DTYPE_FLOAT32 ? "float32" : dtype == DTYPE_FLOAT64 ? "float64" : "int64";
}
