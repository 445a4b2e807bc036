/* What the texts of the reduced precisions share. A path is one instruction on one row of kernels.
 * Under PORTABLE_VECTORS, plain C stands in for the instruction, so that any CPU can test the rest.
 */
#pragma once

#include "Kernels/Vector.h"
#include "Squares.h"

#if defined(__aarch64__) && !defined(PORTABLE_VECTORS)
#include <arm_neon.h>
#define HAS_NEON 1
#else
#define HAS_NEON 0
#endif

#define TILE(name) PASTE(name##_, PATH)
#define load_words(words) ((ivec) load(&(words)->single, LANES))
#define store_words(words, v) store(&(words)->single, (vec) (v), LANES)

/* The nearest bfloat16, ties to even, in the upper half. */
static inline uint32_t nearest_bfloat16(float value) {
    const uint32_t bits = (Word) {.single = value}.bits;
    return (isnan(value) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
}

/* Prepares a row for weights that are widened: as it is, in whole pairs. */
static inline void copy_row(UNUSED const Tile* tile, const float* x, int64_t depth,
                            Word* prepared) {
    memcpy(prepared + ROW_HEADER, x, depth * sizeof *x);
    if (depth % 2) prepared[ROW_HEADER + depth].single = 0;
}

/* The lanes of the vector at `i` that a row of `count` cells has. */
#define LANES_AT(i, count) ((int) greater(lesser((count) - (i), LANES), 0))
