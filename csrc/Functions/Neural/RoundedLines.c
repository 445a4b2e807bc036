/* Attention's products in bfloat16, by AMX or by `vdpbf16ps`. */
#include "Lines.h"

#include "Gemm/Paths.h"

#if HAS_ROUNDED_LINES
#define BITS 32
#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512bf16,avx2,fma")

#include "Gemm/Pairs.inc"

#define LINES(name) name##_by_lanes
#define LINE_STEP dot_pairs
#include "Lines.inc"

#if HAS_SQUARES
/* Squares 0 to 2 hold sums, and 3 to 5 the same vectors of b. */
#define EACH_SQUARE(action)                                                                        \
    do {                                                                                           \
        action(0, 3);                                                                              \
        if (vectors > 1) action(1, 4);                                                             \
        if (vectors > 2) action(2, 5);                                                             \
    } while (0)
#define CLEAR_SUMS(v, own) clear_square(v)
#define LOAD_SUMS(v, own) load_square(v, c + v * SIDE, LINE)
#define LOAD_LINES(v, own) load_square(own, b + p * LINE + v * SIDE, LINE)
#define ADD_PRODUCT(v, own) dot_pair_squares(v, 6, own)
#define STORE_SUMS(v, own) store_square(v, c + v * SIDE, LINE)

static void multiply_by_squares(float* c, Matrix a, int64_t rows, const float* b, int64_t words,
                                int vectors, bool accumulate) {
    for (int64_t r = 0; r < rows; r += SIDE, c += SIDE * LINE) {
        if (accumulate)
            EACH_SQUARE(LOAD_SUMS);
        else
            EACH_SQUARE(CLEAR_SUMS);
        for (int64_t p = 0; p < words; p += SIDE) {
            load_square(6, (const float*) a.data + r * a.row + p, a.row);
            if (r == 0 || words > SIDE) EACH_SQUARE(LOAD_LINES);
            EACH_SQUARE(ADD_PRODUCT);
        }
        EACH_SQUARE(STORE_SUMS);
    }
}
#endif

void multiply_pairs(float* c, Matrix a, int64_t rows, const float* b, int64_t words, int vectors,
                    bool accumulate) {
#if HAS_SQUARES
    if (cpu_features & CPU_AMX) {
        multiply_by_squares(c, a, rows, b, words, vectors, accumulate);
        return;
    }
#endif
    multiply_by_lanes(c, a, rows, b, words, vectors, accumulate);
}

void multiply_rounded(float* c, Matrix a, int64_t rows, const float* b, int64_t depth) {
    enum { TALL = 80, DEEP = 64, WORDS = DEEP / 2 }; /* what is rounded at a time */
    _Alignas(ALIGNMENT) float factors[TALL * WORDS], lines[WORDS * LINE];
    for (int64_t p = 0; p < depth; p += DEEP, b += DEEP * LINE) {
        const int deep = lesser(DEEP, depth - p);
        for (int i = 0; i < DEEP; i += 2)
            store(lines + i / 2 * LINE,
                  pair_lanes(i < deep ? load(b + i * LINE, LANES) : splat(0),
                             i + 1 < deep ? load(b + (i + 1) * LINE, LANES) : splat(0)),
                  LANES);
        for (int64_t first = 0; first < rows; first += TALL) {
            const int tall = lesser(TALL, rows - first);
            for (int r = 0; r < tall; r++)
                for (int i = 0; i < deep; i += 2 * LANES)
                    store(factors + r * WORDS + i / 2,
                          pair_run((const float*) a.data + (first + r) * a.row + p, i, deep, 1),
                          LANES);
            multiply_pairs(c + first * LINE, row_major(factors, WORDS), tall, lines,
                           divide_up(deep, 2), 1, p > 0);
        }
    }
}

END_TARGET
#else
void multiply_pairs(UNUSED float* c, UNUSED Matrix a, UNUSED int64_t rows, UNUSED const float* b,
                    UNUSED int64_t words, UNUSED int vectors, UNUSED bool accumulate) {}

void multiply_rounded(UNUSED float* c, UNUSED Matrix a, UNUSED int64_t rows, UNUSED const float* b,
                      UNUSED int64_t depth) {}
#endif
