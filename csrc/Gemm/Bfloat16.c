/* bfloat16 weights, summed in float32. With AMX or `vdpbf16ps` the activations are rounded too.
 * Elsewhere they stay as they are, and each weight is widened in a register. */
#include "Paths.h"

static void pack(const Tile* tile, Column column) {
    for (int64_t row = 0, rows = count_groups(column.depth, 2, tile->spread); row < rows; row++)
        column.words[row * tile->columns].bits =
            nearest_bfloat16(weight_at(column, depth_of(tile, row, 0))) >> 16 |
            nearest_bfloat16(weight_at(column, depth_of(tile, row, 1)));
}

static void unpack(const Tile* tile, Column column) {
    for (int64_t row = 0, rows = count_groups(column.depth, 2, tile->spread); row < rows; row++)
        for (int part = 0; part < 2; part++) {
            const int64_t depth = depth_of(tile, row, part);
            const Word word = {.bits = column.words[row * tile->columns].bits >> 16 * part << 16};
            if (depth < column.depth) column.cells[depth * column.step] = word.single;
        }
}

#define BITS 32

#define ISA baseline
#define VECTOR_BYTES 16
#define PATH baseline
#define NATIVE 0
#define ROWS 5 /* the widened weights take the registers of a sixth */
#define VECTORS 2
#define IDENTITY .name = "baseline widened", .isa = ISA_BASELINE
#include "Bfloat16.inc"
#undef ISA
#undef VECTOR_BYTES

#ifdef __x86_64__
#define ISA avx2
#define VECTOR_BYTES 32
BEGIN_TARGET("avx2,fma")
#define PATH avx2
#define NATIVE 0
#define ROWS 5 /* the widened weights take the registers of a sixth */
#define VECTORS 2
#define IDENTITY .name = "avx2 widened", .isa = ISA_AVX2
#include "Bfloat16.inc"
END_TARGET
#undef ISA
#undef VECTOR_BYTES

#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx2,fma")
#define PATH avx512
#define NATIVE 0
#define ROWS 5
#define VECTORS 4
#define IDENTITY .name = "avx512 widened", .isa = ISA_AVX512
#include "Bfloat16.inc"
END_TARGET

#if __has_include(<avx512bf16intrin.h>)
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512bf16,avx2,fma")
#include "Pairs.inc"
#include "Rounding.inc"
#define PATH avx512_bf16
#define NATIVE 1
#define ROWS 6
#define VECTORS 4
#define IDENTITY .name = "avx512 bf16", .isa = ISA_AVX512, .needs = CPU_AVX512_BF16
#include "Bfloat16.inc"

#if HAS_SQUARES
#define PATH amx
#define NATIVE 1
#define VECTORS 2
#define DOT_SQUARES dot_pair_squares
#define IDENTITY                                                                                   \
    .name = "amx", .isa = ISA_AVX512, .needs = CPU_AMX | CPU_AVX512_BF16, .rows = 2 * SIDE
#include "Bfloat16.inc"
#endif
END_TARGET
#endif
#endif

const Tile* const BFLOAT16_TILES[] = {
#if HAS_SQUARES
    &tile_of_amx,
#endif
#ifdef __x86_64__
#if __has_include(<avx512bf16intrin.h>)
    &tile_of_avx512_bf16,
#endif
    &tile_of_avx512,      &tile_of_avx2,
#endif
    &tile_of_baseline,    NULL};
