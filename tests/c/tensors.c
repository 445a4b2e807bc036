#include "check.h"

#define GRID ((Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {2, 3}})

static double at(const Tensor* tensor, int64_t row, int64_t column) {
    return get_tensor_value(tensor, (int64_t[]){row, column});
}

TEST(views_of_views_share_cells_and_outlive_their_source) {
    Tensor_ptr whole = create_tensor(&GRID, (double[]){0, 1, 2, 3, 4, 5});
    Tensor_ptr turned = permute_tensor(whole, (int[]){1, 0});
    Tensor_ptr ends = slice_tensor(turned, 0, 2, 2, -2), copy = duplicate_tensor(ends);
    Tensor_ptr flat =
        reshape_tensor(whole, &(Shape){.dtype = DTYPE_FLOAT64, .rank = 1, .size = {6}});
    free_tensor(whole);
    free_tensor(turned);
    CHECK(at(ends, 0, 1) == 5 && at(ends, 1, 0) == 0 && !is_dense(ends) && is_dense(copy));
    CHECK(!fill_tensor(ends, 9) && !set_tensor_value(ends, (int64_t[]){1, 1}, 7));
    CHECK(!memcmp(flat->data, (double[]){9, 1, 9, 7, 4, 9}, 6 * sizeof(double)));
    CHECK(at(copy, 0, 1) == 5);
    CHECK(!reshape_tensor(ends, &(Shape){.dtype = DTYPE_FLOAT64, .rank = 1, .size = {4}}) &&
          said("dense"));
    free_tensor(ends);
    free_tensor(copy);
    free_tensor(flat);
}

TEST(a_wrapped_buffer_is_borrowed_and_copies_may_overlap) {
    int64_t cells[] = {0, 1, 2, 3, 4};
    const Shape four = {.dtype = DTYPE_INT64, .rank = 1, .size = {4}};
    Tensor_ptr front = wrap_buffer(cells, 5, 0, &four), back = wrap_buffer(cells, 5, 1, &four);
    Tensor_ptr reversed = slice_tensor(front, 0, 3, 4, -1);
    CHECK(!copy_tensor(back, reversed) && !memcmp(cells, (int64_t[]){0, 3, 2, 1, 0}, sizeof cells));
    CHECK(!wrap_buffer(cells, 5, 2, &four) && said("does not fit"));
    CHECK(fill_tensor(front, 0.5) == STATUS_BAD_VALUE && cells[1] == 3);
    free_tensor(front);
    free_tensor(back);
    free_tensor(reversed);
}

TEST(packed_tensors_lie_in_one_block) {
    Tensor_ptr tensors[3];
    CHECK(!create_packed_tensors((Shape[]){GRID,
                                           {.dtype = DTYPE_FLOAT32, .rank = 1, .size = {17}},
                                           {.dtype = DTYPE_INT64, .rank = 0, .size = {0}}},
                                 3, tensors));
    CHECK((char*) tensors[1]->data == (char*) tensors[0]->data + 64 &&
          (char*) tensors[2]->data == (char*) tensors[1]->data + 128);
    free_tensor(tensors[0]);
    free_tensor(tensors[1]);
    CHECK(get_tensor_value(tensors[2], NULL) == 0);
    free_tensor(tensors[2]);
}

TEST(bad_shapes_and_indices_are_refused) {
    CHECK(!create_tensor(
              &(Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {1LL << 32, 1LL << 32}}, NULL) &&
          said("too many cells"));
    CHECK(!create_tensor(
        &(Shape){.dtype = DTYPE_FLOAT32, .rank = 3, .size = {0, INT64_MAX, INT64_MAX}}, NULL));
    CHECK(!create_tensor(&(Shape){.dtype = DTYPE_FLOAT32, .rank = 1, .size = {-1}}, NULL) &&
          said("negative"));
    CHECK(!create_tensor(&(Shape){.dtype = DTYPE_FLOAT32, .rank = 9, .size = {1}}, NULL) &&
          !create_tensor(NULL, NULL));
    Tensor_ptr grid = create_tensor(&GRID, NULL);
    CHECK(isnan(at(grid, 2, 0)) && said("outside axis 0"));
    CHECK(!slice_tensor(grid, 1, 1, 3, 1) && !slice_tensor(grid, 1, 0, 3, INT64_MAX) &&
          !slice_tensor(grid, 2, 0, 1, 1));
    CHECK(!permute_tensor(grid, (int[]){0, 0}) && said("each of 2 axes once"));
    free_tensor(grid);
}
