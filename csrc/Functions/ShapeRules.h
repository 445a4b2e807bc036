/* What the shape rules of the built-in functions share. */
#pragma once

#include "Graph/Operations.h"

/* Hands out the next `bytes` of a scratch or saved block. With no block it only measures, so one
 * function can lay a block out for both the shape rule and the run. */
typedef struct {
    char* block;
    int64_t used;
} Carver;

static inline void* carve(Carver* carver, int64_t count, int64_t size) {
    void* piece = carver->block ? carver->block + carver->used : NULL;
    carver->used = add_sizes(carver->used, align_bytes(multiply_sizes(count, size)));
    return piece;
}

/* The shape rule of a function that keeps its shape, may work in place, and whose gradient reads
 * nothing. */
Status in_place_shape(const void* function, Signature* signature);

/* The derivative_shape of a function whose output does not determine its input's shape. */
Status no_derivative(const void* function, Shape* shape);

/* For shape rules: an input is one row of the first output, with no more axes than that has. */
Status expect_row(Signature* signature, int input, const char* what);

/* For shape rules: `lengths` is a vector of int64. */
Status expect_lengths(Signature* signature, int input, int64_t* sequences);

/* Fills offsets[0..sequences] with where each packed sequence starts, or refuses lengths that are
 * negative or do not add up to `tokens`. */
Status sequence_offsets(const Tensor* lengths, int64_t tokens, int64_t* offsets);
