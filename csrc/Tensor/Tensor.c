#include "Cells.h"

#include <math.h>
#include <stdatomic.h>

/* A reference count, followed at ALIGNMENT bytes by the cells. */
struct storage {
    atomic_llong references;
};

Tensor dense_tensor(const Shape* shape, const void* cells) {
    Tensor tensor = {.data = (void*) cells, .shape = *shape};
    dense_strides(shape, tensor.stride);
    return tensor;
}

Tensor_ptr share_tensor(Tensor view) {
    Tensor_ptr tensor = allocate(1, sizeof *tensor);
    if (!tensor) return NULL;
    if (view.storage) view.storage->references++;
    *tensor = view;
    return tensor;
}

Tensor_ptr create_tensor(const Shape* shape, const void* cells) {
    if (check_shape(shape, false)) return NULL;
    char* block = allocate(1, ALIGNMENT + shape_bytes(shape));
    if (!block) return NULL;
    Tensor view = dense_tensor(shape, block + ALIGNMENT);
    view.storage = (struct storage*) block;
    if (cells) memcpy(view.data, cells, shape_bytes(shape));
    Tensor_ptr tensor = share_tensor(view);
    if (!tensor) release(block);
    return tensor;
}

void free_tensor(Tensor_ptr tensor) {
    if (tensor && tensor->storage && --tensor->storage->references == 0) release(tensor->storage);
    release(tensor);
}

bool is_dense(const Tensor* tensor) {
    int64_t step = 1;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        if (tensor->shape.size[axis] > 1 && tensor->stride[axis] != step) return false;
        step *= tensor->shape.size[axis];
    }
    return true;
}

static Status locate(const Tensor* tensor, const int64_t* index, int64_t* offset) {
    REQUIRE(tensor && (index || !tensor->shape.rank), "expected a tensor and an index, got NULL");
    *offset = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        REQUIRE(index[axis] >= 0 && index[axis] < tensor->shape.size[axis],
                "index %" PRId64 " is outside axis %d of shape %s", index[axis], axis,
                shape_text(&tensor->shape).text);
        *offset += index[axis] * tensor->stride[axis];
    }
    return STATUS_OK;
}

static Status write_cell(void* cell, Dtype dtype, double value) {
    if (dtype != DTYPE_INT64) {
        write_real(cell, dtype, 0, value);
        return STATUS_OK;
    }
    REQUIRE(value == trunc(value) && fabs(value) < 0x1p63, "%g is not an int64", value);
    *(int64_t*) cell = (int64_t) value;
    return STATUS_OK;
}

double get_tensor_value(const Tensor* tensor, const int64_t* index) {
    int64_t offset = 0;
    if (locate(tensor, index, &offset)) return NAN;
    return read_cell(tensor->data, tensor->shape.dtype, offset);
}

Status set_tensor_value(Tensor* tensor, const int64_t* index, double value) {
    int64_t offset = 0;
    TRY(locate(tensor, index, &offset));
    const Dtype dtype = tensor->shape.dtype;
    return write_cell(cell_at(tensor->data, dtype, offset), dtype, value);
}

Status fill_tensor(Tensor* tensor, double value) {
    REQUIRE(tensor, "expected a tensor, got NULL");
    union {
        float single;
        double real;
        int64_t integer;
    } cell;
    TRY(write_cell(&cell, tensor->shape.dtype, value));
    copy_cells(tensor, &(Tensor){.data = &cell, .shape = tensor->shape});
    return STATUS_OK;
}

Tensor_ptr duplicate_tensor(const Tensor* tensor) {
    if (!tensor) return REFUSE("expected a tensor, got NULL");
    Tensor_ptr copy = create_tensor(&tensor->shape, NULL);
    if (copy) copy_cells(copy, tensor);
    return copy;
}

/* The address of a tensor's lowest (direction -1) or highest (+1) cell. */
static uintptr_t extreme(const Tensor* tensor, int direction) {
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->stride[axis] * direction > 0)
            offset += (tensor->shape.size[axis] - 1) * tensor->stride[axis];
    return (uintptr_t) tensor->data + offset * cell_size(tensor->shape.dtype);
}

Status copy_tensor(Tensor* target, const Tensor* source) {
    REQUIRE(target && source, "expected two tensors, got NULL");
    REQUIRE(same_shape(&target->shape, &source->shape), "cannot copy %s %s into %s %s",
            dtype_name(source->shape.dtype), shape_text(&source->shape).text,
            dtype_name(target->shape.dtype), shape_text(&target->shape).text);
    Tensor_ptr spare = NULL;
    if (extreme(target, -1) <= extreme(source, 1) && extreme(source, -1) <= extreme(target, 1)) {
        source = spare = duplicate_tensor(source);
        if (!spare) return STATUS_NO_MEMORY;
    }
    copy_cells(target, source);
    free_tensor(spare);
    return STATUS_OK;
}

static void copy_axis(const Tensor* target, const Tensor* source, int axis, int dense_from,
                      int64_t run, char* to, const char* from) {
    const int64_t size = cell_size(target->shape.dtype), count = target->shape.size[axis];
    const int64_t to_step = target->stride[axis] * size, from_step = source->stride[axis] * size;
    for (int64_t i = 0; i < count; i++) {
        if (axis + 1 < dense_from)
            copy_axis(target, source, axis + 1, dense_from, run, to + i * to_step,
                      from + i * from_step);
        else if (run == 4)
            memcpy(to + i * to_step, from + i * from_step, 4);
        else if (run == 8)
            memcpy(to + i * to_step, from + i * from_step, 8);
        else
            memcpy(to + i * to_step, from + i * from_step, run);
    }
}

void copy_cells(const Tensor* target, const Tensor* source) {
    const Shape* shape = &target->shape;
    if (shape_cells(shape) == 0) return;
    /* The last axes, where both sides are dense, move as one run. */
    int dense_from = shape->rank;
    int64_t run = 1;
    for (int axis = shape->rank - 1; axis >= 0; dense_from = axis--) {
        if (shape->size[axis] > 1 && (target->stride[axis] != run || source->stride[axis] != run))
            break;
        run *= shape->size[axis];
    }
    run *= cell_size(shape->dtype);
    if (dense_from == 0)
        memcpy(target->data, source->data, run);
    else
        copy_axis(target, source, 0, dense_from, run, target->data, source->data);
}
