/* Intel's AMX: eight registers that each hold a square of 16 by 16 words, and their product. They
 * are named by a digit. Under PORTABLE_VECTORS plain C stands in for each instruction.
 *
 * The instructions are spelled out, since gcc's intrinsics do not say that they read memory. */
#pragma once

#include "Kernels/Cpu.h"
#include "Tile.h"

#if defined(__x86_64__) && __has_include(<amxtileintrin.h>)
#define HAS_SQUARES 1
#else
#define HAS_SQUARES 0
#endif

enum { SIDE = 16 };

/* The registers' shapes. Other libraries set their own, so ours last from `open` to `close`. */
typedef struct {
    _Alignas(ALIGNMENT) uint8_t palette;
    uint8_t reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} Square_shapes;

#if HAS_SQUARES && !defined(PORTABLE_VECTORS)

static inline void open_squares(Square_shapes* before) {
    static const Square_shapes OURS = {.palette = 1,
                                       .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                                       .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    if (cpu_features & CPU_AMX)
        __asm__ volatile("sttilecfg %0\n\tldtilecfg %1" : "=m"(*before) : "m"(OURS));
}

static inline void close_squares(const Square_shapes* before) {
    if (cpu_features & CPU_AMX) __asm__ volatile("ldtilecfg %0" : : "m"(*before));
}

/* The rows of a square are `step` words apart in memory. */
#define MOVE_SQUARE(instruction, words, step)                                                      \
    __asm__ volatile(instruction : : "r"(words), "r"((int64_t) (step)) : "memory")
#define load_square(n, words, step) MOVE_SQUARE("tileloadd (%0,%1,4), %%tmm" #n, words, step)
#define stream_square(n, words, step) MOVE_SQUARE("tileloaddt1 (%0,%1,4), %%tmm" #n, words, step)
#define store_square(n, words, step) MOVE_SQUARE("tilestored %%tmm" #n ", (%0,%1,4)", words, step)
#define clear_square(n) __asm__ volatile("tilezero %%tmm" #n : :)

/* c += a·b, where a word is four signed bytes or two bfloat16. */
#define dot_byte_squares(c, a, b) __asm__ volatile("tdpbssd %%tmm" #b ", %%tmm" #a ", %%tmm" #c : :)
#define dot_pair_squares(c, a, b)                                                                  \
    __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #c : :)

#else

static inline void open_squares(Square_shapes* before) {
    before->palette = 0;
}

static inline void close_squares(UNUSED const Square_shapes* before) {}

#if HAS_SQUARES
static _Thread_local Word squares[8][SIDE][SIDE];

static inline void load_square(int n, const void* words, int64_t step) {
    for (int r = 0; r < SIDE; r++) memcpy(squares[n][r], (const Word*) words + r * step, ALIGNMENT);
}

#define stream_square load_square

static inline void store_square(int n, void* words, int64_t step) {
    for (int r = 0; r < SIDE; r++) memcpy((Word*) words + r * step, squares[n][r], ALIGNMENT);
}

static inline void clear_square(int n) {
    memset(squares[n], 0, sizeof squares[n]);
}

static inline void dot_byte_squares(int c, int a, int b) {
    for (int r = 0; r < SIDE; r++)
        for (int p = 0; p < SIDE; p++)
            for (int shift = 0; shift < 32; shift += 8)
                for (int j = 0; j < SIDE; j++)
                    squares[c][r][j].bits += (int8_t) (squares[a][r][p].bits >> shift) *
                                             (int8_t) (squares[b][p][j].bits >> shift);
}

static inline void dot_pair_squares(int c, int a, int b) {
    for (int r = 0; r < SIDE; r++)
        for (int p = 0; p < SIDE; p++)
            for (int shift = 0; shift < 32; shift += 16)
                for (int j = 0; j < SIDE; j++)
                    squares[c][r][j].single +=
                        (Word) {.bits = squares[a][r][p].bits >> shift << 16}.single *
                        (Word) {.bits = squares[b][p][j].bits >> shift << 16}.single;
}
#endif

#endif
