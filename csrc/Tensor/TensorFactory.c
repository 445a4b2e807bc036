#include "TensorFactory.h"

#include "Cells.h"

void narrow_axis(Tensor* tensor, int axis, int64_t start, int64_t count, int64_t step) {
    if (count > 0 && shape_cells(&tensor->shape) > 0)
        tensor->data = cell_at(tensor->data, tensor->shape.dtype, start * tensor->stride[axis]);
    if (count > 1) tensor->stride[axis] *= step;
    tensor->shape.size[axis] = count;
}

Tensor permute_axes(const Tensor* tensor, const int* order) {
    Tensor view = *tensor;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        view.shape.size[axis] = tensor->shape.size[order[axis]];
        view.stride[axis] = tensor->stride[order[axis]];
    }
    return view;
}

Status check_permutation(const int* order, int rank) {
    unsigned seen = 0;
    for (int axis = 0; axis < rank; axis++)
        if (order[axis] >= 0 && order[axis] < rank) seen |= 1u << order[axis];
    REQUIRE(seen == (1u << rank) - 1, "the order must name each of %d axes once", rank);
    return STATUS_OK;
}

Tensor_ptr wrap_buffer(void* buffer, int64_t length, int64_t offset, const Shape* shape) {
    if (check_shape(shape, false)) return NULL;
    if (!buffer) return REFUSE("expected a buffer, got NULL");
    if (offset < 0 || add_sizes(offset, shape_cells(shape)) > length)
        return REFUSE("shape %s at offset %" PRId64 " does not fit in %" PRId64 " cells",
                      shape_text(shape).text, offset, length);
    return share_tensor(dense_tensor(shape, cell_at(buffer, shape->dtype, offset)));
}

Tensor_ptr slice_tensor(const Tensor* tensor, int axis, int64_t start, int64_t count,
                        int64_t step) {
    if (!tensor || axis < 0 || axis >= tensor->shape.rank)
        return REFUSE("expected a tensor with an axis %d", axis);
    const int64_t size = tensor->shape.size[axis];
    int64_t last = 0;
    const bool fits = count == 0 || (count > 0 && start >= 0 && start < size &&
                                     !__builtin_mul_overflow(count - 1, step, &last) &&
                                     last >= -start && last < size - start);
    if (!fits || step == 0)
        return REFUSE("%" PRId64 " places from %" PRId64 " by steps of %" PRId64
                      " do not fit in an axis of %" PRId64,
                      count, start, step, size);
    Tensor view = *tensor;
    narrow_axis(&view, axis, start, count, step);
    return share_tensor(view);
}

Tensor_ptr permute_tensor(const Tensor* tensor, const int* order) {
    if (!tensor || !order) return REFUSE("expected a tensor and an order, got NULL");
    if (check_permutation(order, tensor->shape.rank)) return NULL;
    return share_tensor(permute_axes(tensor, order));
}

Tensor_ptr reshape_tensor(const Tensor* tensor, const Shape* shape) {
    if (check_shape(shape, false)) return NULL;
    if (!tensor || !is_dense(tensor)) return REFUSE("only a dense tensor can be reshaped");
    if (shape->dtype != tensor->shape.dtype || shape_cells(shape) != shape_cells(&tensor->shape))
        return REFUSE("cannot view %s %s as %s %s", dtype_name(tensor->shape.dtype),
                      shape_text(&tensor->shape).text, dtype_name(shape->dtype),
                      shape_text(shape).text);
    Tensor view = dense_tensor(shape, tensor->data);
    view.storage = tensor->storage;
    return share_tensor(view);
}

Status create_packed_tensors(const Shape* shapes, int count, Tensor_ptr* tensors) {
    REQUIRE(shapes && tensors && count >= 0, "expected shapes and room for their tensors");
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        TRY(check_shape(&shapes[i], false));
        bytes = add_sizes(bytes, align_bytes(shape_bytes(&shapes[i])));
    }
    Tensor_ptr block =
        create_tensor(&(Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {bytes / 8}}, NULL);
    if (!block) return last_status();
    char* next = block->data;
    int made = 0;
    for (; made < count; next += align_bytes(shape_bytes(&shapes[made++]))) {
        Tensor view = dense_tensor(&shapes[made], next);
        view.storage = block->storage;
        if (!(tensors[made] = share_tensor(view))) break;
    }
    free_tensor(block);
    if (made == count) return STATUS_OK;
    while (made--) {
        free_tensor(tensors[made]);
        tensors[made] = NULL;
    }
    return STATUS_NO_MEMORY;
}
