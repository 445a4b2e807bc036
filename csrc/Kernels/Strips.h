/* Loops over dense runs of float32 or float64 cells. A result may replace an operand. */
#pragma once

#include "Tensor/Layout.h"
#include "Combinator.h"

/* result = combinator(a, b), on the caller's thread. */
void combine_strips(Combinator combinator, Dtype dtype, const void* a, const void* b, void* result,
                    int64_t count);

/* result = g times the combinator's slope in `a` (side 0) or `b` (side 1). */
void combine_slope(Combinator combinator, int side, Dtype dtype, const void* a, const void* b,
                   const void* g, void* result, int64_t count);

/* result = condition ≠ 0 ? yes : no, where NULL stands for zeros. */
void select_strips(Dtype dtype, const void* condition, const void* yes, const void* no,
                   void* result, int64_t count);

/* Folds cells with add, multiply, max or min. */
double fold_strip(Combinator fold, Dtype dtype, const void* cells, int64_t count);
double sum_of_squares(Dtype dtype, const void* cells, int64_t count);

/* Fills each of one or more rows of `target` with the mean of that of `source`, or of its squares.
 */
void repeat_means(Dtype dtype, void* target, const void* source, int64_t rows, int64_t width,
                  bool squared);

/* result = exp(cells - shift) */
void exp_strip(Dtype dtype, const void* cells, const void* shift, void* result, int64_t count);

/* The heart of softmax: writes exp(scale·x - peak), unless `result` is NULL, and returns its sum.
 * The peak is the largest scale·x, or 0 if all are -inf. */
double exponentiate_row(Dtype dtype, const void* x, void* result, int64_t count, double scale,
                        double* peak);

void fill_strip(Dtype dtype, void* cells, double value, int64_t count);

/* cells += value */
void shift_strip(Dtype dtype, void* cells, double value, int64_t count);

/* target = scale·source, or target += scale·source. */
void scale_strip(Dtype dtype, void* target, const void* source, double scale, int64_t count,
                 bool accumulate);

/* Dropout. Cell i is kept, and divided by 1 - p, by a hash of `key` and `first` + i alone. */
void drop_strip(Dtype dtype, void* target, const void* source, int64_t count, bool accumulate,
                double p, uint64_t key, int64_t first);

/* Copies or adds cells, on the pool if there are many. Copying serves int64 too. */
void emit_cells(Dtype dtype, void* target, const void* source, int64_t count, bool accumulate);

/* Writes the transpose of a `rows` × `columns` matrix; steps are the cells from row to row. */
void transpose_block(Dtype dtype, void* target, int64_t target_step, const void* source,
                     int64_t source_step, int64_t rows, int64_t columns, bool accumulate);

/* A bijection whose every output bit depends on every input bit (the SplitMix64 finaliser). */
static inline uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}
