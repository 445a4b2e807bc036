/* Attention keeps each query of a block in a lane. A "line" is one cell for each of those queries:
 * of a key's scores, or of a column of q or y. Keys and values are then read where they lie, and
 * softmax never sums across lanes. */
#pragma once

#include "Gemm/Packed.h"
#include "Gemm/Squares.h"

enum { QUERY_VECTORS = 3 }; /* in a line */

enum { USUAL_DEPTH = 64 }; /* of a head */

#define LINE (QUERY_VECTORS * LANES)

#if defined(__x86_64__) && __has_include(<avx512bf16intrin.h>)
#define HAS_ROUNDED_LINES 1
#else
#define HAS_ROUNDED_LINES 0
#endif

/* These two are for a CPU that `can_round`, between open_squares and close_squares. They may write
 * lines of c up to a whole square. */

/* `rows` lines of c = rows of a · `words` lines of b, whose words each hold the bfloat16 of two
 * neighbouring depths. Both must be readable up to whole squares, and in depth b must be zeros
 * there. Only the first `vectors` of a line count. */
void multiply_pairs(float* c, Matrix a, int64_t rows, const float* b, int64_t words, int vectors,
                    bool accumulate);

/* The same for one vector of each line, from float32 that is rounded on the way. */
void multiply_rounded(float* c, Matrix a, int64_t rows, const float* b, int64_t depth);
