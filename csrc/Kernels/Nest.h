/* The general loop nest: a formula of strided operands, folded over the axes that the output lacks.
 * Broadcasting, its gradient, reductions and joins are all this one loop, which never holds more
 * than a few strips. */
#pragma once

#include "Tensor/Layout.h"
#include "Combinator.h"

enum { NEST_RANK = 2 * MAX_RANK, NEST_INPUTS = 7, STRIP = 256 };

/* Room for STRIP cells of either precision. */
typedef union {
    _Alignas(ALIGNMENT) float singles[STRIP];
    double doubles[STRIP];
} Strip;

/* An operand. Its stride is 0 along an axis that it lacks. */
typedef struct {
    const void* data;
    Dtype dtype; /* an input is converted to the output's */
    int64_t stride[NEST_RANK];
} Walk;

typedef struct {
    int rank, input_count;
    int64_t size[NEST_RANK];
    Walk output, inputs[NEST_INPUTS];
    /* Unless NULL, gives each output cell from what it held and the fold. The output may then be
     * one of the inputs. */
    double (*finish)(double before, double total);
} Nest;

/* Computes `count` ≤ STRIP cells from a dense strip of each input. */
typedef void (*Formula)(const void* context, Dtype dtype, const void* const* strips, void* result,
                        int64_t count);

/* `fold` is add, multiply, max or min, applied pairwise. A NULL formula is the first input. */
void fold_nest(const Nest* nest, Formula formula, const void* context, Combinator fold,
               bool accumulate);

/* The formula combinator(input 0, input 1); its context points to the Combinator. */
void combine_formula(const void* context, Dtype dtype, const void* const* strips, void* result,
                     int64_t count);

/* Drops axes of size 1, and merges neighbours that every operand walks as one. */
void simplify_nest(Nest* nest);

/* A nest over the axes of `shape`, with no operands yet. */
void start_nest(Nest* nest, const Shape* shape);

/* Dense cells of `shape`, broadcast as in NumPy over a nest of `rank` axes. */
Walk broadcast_walk(const void* data, const Shape* shape, int rank);
