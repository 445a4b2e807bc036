/* Attention keeps each query of a block in a lane. A "line" is one cell for each of those queries:
 * of a key's scores, or of a column of q or y. Keys and values are then read where they lie, and
 * softmax never sums across lanes. */
#pragma once

#include "Gemm/Gemm.h"

enum { QUERY_VECTORS = 3 }; /* in a line */

enum { USUAL_DEPTH = 64 }; /* of a head */

#define LINE (QUERY_VECTORS * LANES)

/* Whether the active kernels have `multiply_rounded`, at twice the rate of float32. */
bool can_multiply_rounded(void);

/* `rows` lines of c = a · `depth` lines of b, with both rounded to bfloat16. Only the first
 * `vectors` of each line count, and one of a's steps is 1. */
void multiply_rounded(float* c, Matrix a, int64_t rows, const float* b, int64_t depth, int vectors,
                      bool accumulate);
