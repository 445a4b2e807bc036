/* Attention's products by `vdpbf16ps`. Each word holds the cells of two neighbouring depths. */
#include "Lines.h"

#include "Gemm/Paths.h"

#if defined(__x86_64__) && __has_include(<avx512bf16intrin.h>)
#define BITS 32
#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512bf16,avx2,fma")

#include "Gemm/Pairs.inc"

#define LINES(name) name##_pairs
#define LINE_STEP dot_pairs
#include "Lines.inc"

enum { PIECE = 64, WORDS = PIECE / 2 }; /* the rows and the depths that are rounded at a time */

/* For cells whose neighbours in depth are a row apart: `width` words from each two rows. */
INLINE void pair_rows(float* words, int64_t step, const float* cells, int64_t row, int64_t depth,
                      int64_t width) {
    for (int64_t p = 0; p < depth; p += 2, cells += 2 * row, words += step)
        EACH_VECTOR(width, {
            const vec next = p + 1 < depth ? load(cells + row + i, n) : splat(0);
            store(words + i, pair_lanes(load(cells + i, n), next), LANES);
        });
}

static Matrix pair_factors(float* words, const float* cells, Matrix a, int64_t rows,
                           int64_t depth) {
    if (a.column != 1) {
        pair_rows(words, PIECE, cells, a.column, depth, rows);
        return transposed(row_major(words, PIECE));
    }
    for (int64_t r = 0; r < rows; r++, cells += a.row)
        for (int64_t p = 0; p < depth; p += 2 * LANES) {
            const vec low = load(cells + p, LANES_AT(p, depth));
            const vec high = load(cells + lesser(p + LANES, depth), LANES_AT(p + LANES, depth));
            store(words + r * WORDS + p / 2, pair_neighbours(low, high), LANES);
        }
    return row_major(words, WORDS);
}

void multiply_rounded(float* c, Matrix a, int64_t rows, const float* b, int64_t depth, int vectors,
                      bool accumulate) {
    _Alignas(ALIGNMENT) float factors[PIECE * WORDS], lines[WORDS * LINE];
    for (int64_t p = 0; p < depth; p += PIECE) {
        const int64_t deep = lesser(PIECE, depth - p);
        pair_rows(lines, LINE, b + p * LINE, LINE, deep, vectors * LANES);
        for (int64_t r = 0; r < rows; r += PIECE) {
            const int64_t tall = lesser(PIECE, rows - r);
            const float* cells = (const float*) a.data + r * a.row + p * a.column;
            multiply_pairs(c + r * LINE, pair_factors(factors, cells, a, tall, deep), tall, lines,
                           divide_up(deep, 2), vectors, accumulate || p > 0);
        }
    }
}

END_TARGET

bool can_multiply_rounded(void) {
    return active_isa == ISA_AVX512 && cpu_features & CPU_AVX512_BF16;
}
#else
bool can_multiply_rounded(void) {
    return false;
}

void multiply_rounded(UNUSED float* c, UNUSED Matrix a, UNUSED int64_t rows, UNUSED const float* b,
                      UNUSED int64_t depth, UNUSED int vectors, UNUSED bool accumulate) {}
#endif
