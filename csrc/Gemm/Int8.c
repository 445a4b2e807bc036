/* int8 weights with a scale for each column, by 8-bit activations with a scale and a zero point for
 * each row:  y = row scale · column scale · (Σ a·w - zero · Σ w).  The sums are exact.
 *
 * A few large cells would leave the rest of their row few levels. So for a large matrix a row keeps
 * them apart as they are, and their products are added afterwards: see Outliers.inc.
 * AMX has another remedy, in Planes.inc. */
#include "Levels.h"
#include "Paths.h"

enum { COLUMN_SCALE, COLUMN_SUM, INT8_HEADER };

enum { ANY_PAIR = 2 * TOP_WEIGHT, TOP_LEVEL = 255 };

/* `maddubs` adds two products in 16 bits, and saturates. 255·128 fits, so on its paths a column's
 * scale keeps each pair of weights to a sum of 128: a third of a bit, where 7-bit weights cost one.
 * Rows without their outliers are finer than such weights, and give them that third: 204·160 fits.
 */
enum { UNSATURATED_PAIR = 128, WIDER_PAIR = 160, LOWER_LEVEL = INT16_MAX / WIDER_PAIR };

/* A cell may be an outlier if it is this many times its row's mean size: 3.2 σ, in a normal row. */
#define OUTLYING 4.f

static float column_scale(const Tile* tile, Column column) {
    double largest = 0, largest_pair = 0, unordered = 0;
    for (int64_t row = 0, rows = count_groups(column.depth, 4, tile->spread); row < rows; row++)
        for (int part = 0; part < 4; part += 2) {
            const double a = weight_at(column, depth_of(tile, row, part));
            const double b = weight_at(column, depth_of(tile, row, part + 1));
            const double size = fabs(a) > fabs(b) ? fabs(a) : fabs(b), pair = fabs(a + b);
            largest = size > largest ? size : largest;
            largest_pair = pair > largest_pair ? pair : largest_pair;
            unordered += pair * 0;
        }
    return steady_scale(fmax(largest / TOP_WEIGHT, largest_pair / tile->pair_limit) + unordered);
}

static void pack(const Tile* tile, Column column) {
    const float scale = column_scale(tile, column);
    const double inverse = inverse_of(scale);
    int32_t sum = 0;
    for (int64_t row = 0, rows = count_groups(column.depth, 4, tile->spread); row < rows; row++) {
        uint32_t bits = 0;
        for (int part = 0, before = 0; part < 4; part++) {
            const int other = part % 2 ? before : 0;
            int level = nearest_level(weight_at(column, depth_of(tile, row, part)), inverse);
            level = greater(lesser(level, tile->pair_limit - other), -tile->pair_limit - other);
            bits |= (uint32_t) (uint8_t) level << 8 * part;
            sum += level;
            before = level;
        }
        column.words[(INT8_HEADER + row) * tile->columns].bits = bits;
    }
    column.words[COLUMN_SCALE * tile->columns].single = scale;
    column.words[COLUMN_SUM * tile->columns].integer = sum;
}

static void unpack(const Tile* tile, Column column) {
    const float scale = column.words[COLUMN_SCALE * tile->columns].single;
    for (int64_t row = 0, rows = count_groups(column.depth, 4, tile->spread); row < rows; row++) {
        const uint32_t bits = column.words[(INT8_HEADER + row) * tile->columns].bits;
        for (int part = 0; part < 4; part++) {
            const int64_t depth = depth_of(tile, row, part);
            if (depth < column.depth)
                column.cells[depth * column.step] = scale * (int8_t) (bits >> 8 * part);
        }
    }
}

/* The instructions. Each adds four products of bytes to each lane. */
#define WIDENED 0  /* the baseline's own: pmaddwd, or smull on NEON */
#define MADDUBS 1  /* pmaddubsw and pmaddwd */
#define VNNI 2     /* vpdpbusd */
#define NEON_DOT 3 /* sdot */
#define SQUARES 4  /* tdpbssd, to each word of a square */

/* A cell's level is cell·inverse + zero, and both have ROUNDER added. */
typedef struct {
    float inverse, zero;
} Levels;

#define BITS 32

#define ISA baseline
#define VECTOR_BYTES 16
#define PATH baseline
#define INSTRUCTION WIDENED
#define ROWS 4
#define VECTORS 2
#define IDENTITY .name = "baseline", .isa = ISA_BASELINE
#include "Int8.inc"

#ifdef __aarch64__
/* gcc's pragma replaces the build's features, and then inlines nothing that was built with more. */
#if defined(__clang__)
BEGIN_FEATURES("dotprod")
#elif defined(__ARM_FEATURE_DOTPROD)
BEGIN_FEATURES("+dotprod")
#else
BEGIN_FEATURES("arch=armv8.2-a+crypto+dotprod")
#endif
#define PATH neon_dot
#define INSTRUCTION NEON_DOT
#define ROWS 6
#define VECTORS 4
#define IDENTITY .name = "neon sdot", .isa = ISA_BASELINE, .needs = CPU_NEON_DOT
#include "Int8.inc"
END_FEATURES
#endif
#undef ISA
#undef VECTOR_BYTES

#ifdef __x86_64__
#define ISA avx2
#define VECTOR_BYTES 32
BEGIN_TARGET("avx2,fma")
#define PATH avx2
#define INSTRUCTION MADDUBS
#define ROWS 5
#define VECTORS 2
#define IDENTITY .name = "avx2 maddubs", .isa = ISA_AVX2
#include "Int8.inc"
END_TARGET

#if __has_include(<avxvnniintrin.h>)
BEGIN_TARGET("avx2,fma,avxvnni")
#define PATH avx_vnni
#define INSTRUCTION VNNI
#define ROWS 6
#define VECTORS 2
#define IDENTITY .name = "avx2 vnni", .isa = ISA_AVX2, .needs = CPU_AVX_VNNI
#include "Int8.inc"
END_TARGET
#endif
#undef ISA
#undef VECTOR_BYTES

#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx2,fma")
#define PATH avx512
#define INSTRUCTION MADDUBS
#define ROWS 5
#define VECTORS 4
#define IDENTITY .name = "avx512 maddubs", .isa = ISA_AVX512, .needs = CPU_AVX512_BYTES
#include "Int8.inc"
END_TARGET

BEGIN_TARGET("avx512f,avx512dq,avx512vnni,avx2,fma")
#define PATH avx512_vnni
#define INSTRUCTION VNNI
#define ROWS 6
#define VECTORS 4
#define IDENTITY .name = "avx512 vnni", .isa = ISA_AVX512, .needs = CPU_AVX512_VNNI
#include "Int8.inc"
END_TARGET

#if HAS_SQUARES
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx2,fma")
#define PATH amx
#define INSTRUCTION SQUARES
#define VECTORS 2
#define IDENTITY .name = "amx", .isa = ISA_AVX512, .needs = CPU_AMX, .rows = 2 * SIDE
#include "Int8.inc"
END_TARGET
#endif
#endif

const Tile* const INT8_TILES[] = {
#if HAS_SQUARES
    &tile_of_amx,
#endif
#if defined(__x86_64__)
    &tile_of_avx512_vnni, &tile_of_avx512,
#if __has_include(<avxvnniintrin.h>)
    &tile_of_avx_vnni,
#endif
    &tile_of_avx2,
#elif defined(__aarch64__)
    &tile_of_neon_dot,
#endif
    &tile_of_baseline,    NULL};
