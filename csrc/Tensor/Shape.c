#include "Shape.h"

#include "Dtypes.h"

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

int64_t shape_cells(const Shape* shape) {
    int64_t cells = 1;
    for (int axis = 0; axis < shape->rank; axis++) cells = multiply_sizes(cells, shape->size[axis]);
    return cells;
}

int64_t shape_bytes(const Shape* shape) {
    return multiply_sizes(shape_cells(shape), cell_size(shape->dtype));
}

bool same_shape(const Shape* a, const Shape* b) {
    if (a->dtype != b->dtype || a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->size[axis] != b->size[axis]) return false;
    return true;
}
