/* IEEE float16 weights, each widened in a register, by activations that stay as they are. A column
 * that would overflow is kept divided by a power of two, its scale, so every finite weight stays
 * finite. The instructions widen neighbours, so a row of words has the halves of one depth and then
 * those of the next. */
#include "Paths.h"

enum { COLUMN_SCALE, FLOAT16_HEADER };

typedef uint16_t __attribute__((may_alias)) Half;

enum { LARGEST_HALF = 0x7bff, INFINITE_HALF = 0x7c00, NAN_HALF = 0x7e00, HALF_SIGN = 0x8000 };

/* What parts the two formats: the bits of the fraction, and the bias of the exponent. */
enum { DROPPED_BITS = 13, REBIAS = (127 - 15) << 23 };

#define LEAST_NORMAL 0x1p-14f
#define LEAST_OVERFLOW 65520.f
#define LARGEST_SCALE 0x1p112f /* the largest half times this is still a float32 */

/* The nearest finite half, ties to even, unless the value is not finite itself. */
static inline Half nearest_half(float value) {
    const Word size = {.single = fabsf(value)};
    const uint32_t sign = signbit(value) ? HALF_SIGN : 0, odd = size.bits >> DROPPED_BITS & 1;
    if (!isfinite(value)) return sign | (isnan(value) ? NAN_HALF : INFINITE_HALF);
    /* Beside 0.5, a float32's last place is worth that of a subnormal half. */
    if (size.single < LEAST_NORMAL) return sign | (Half) (Word){.single = size.single + 0.5f}.bits;
    return sign | lesser((size.bits - REBIAS + 0xfff + odd) >> DROPPED_BITS, LARGEST_HALF);
}

/* The column's first half. Its others follow a panel's width apart. */
static Half* halves_of(const Tile* tile, Column column) {
    return (Half*) (column.words + FLOAT16_HEADER * tile->columns) - column.place;
}

static void pack(const Tile* tile, Column column) {
    float largest = 0, scale = 1;
    for (int64_t depth = 0; depth < column.depth; depth++) {
        const float size = fabsf(weight_at(column, depth));
        largest = size > largest && size < INFINITY ? size : largest;
    }
    while (largest / scale >= LEAST_OVERFLOW && scale < LARGEST_SCALE) scale *= 2;
    Half* halves = halves_of(tile, column);
    for (int64_t depth = 0; depth < column.depth; depth++)
        halves[depth * tile->columns] = nearest_half(weight_at(column, depth) * (1 / scale));
    column.words[COLUMN_SCALE * tile->columns].single = scale;
}

static void unpack(const Tile* tile, Column column);

#define BITS 32

#ifdef __x86_64__
#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx2,fma")
#define PATH avx512
#define ROWS 6
#define VECTORS 4
#define IDENTITY .name = "avx512 widened", .isa = ISA_AVX512
#include "Float16.inc"
END_TARGET
#undef ISA
#undef VECTOR_BYTES

#define ISA avx2
#define VECTOR_BYTES 32
BEGIN_TARGET("avx2,fma,f16c")
#define PATH avx2
#define ROWS 6
#define VECTORS 2
#define IDENTITY .name = "avx2 widened", .isa = ISA_AVX2, .needs = CPU_F16C
#include "Float16.inc"
END_TARGET
#undef ISA
#undef VECTOR_BYTES
#endif

#define ISA baseline
#define VECTOR_BYTES 16
#define PATH baseline
#define ROWS 5 /* widening takes the registers of a sixth */
#define VECTORS 2
#define IDENTITY .name = "baseline widened", .isa = ISA_BASELINE
#include "Float16.inc"

static void unpack(const Tile* tile, Column column) {
    const float scale = column.words[COLUMN_SCALE * tile->columns].single;
    const Half* halves = halves_of(tile, column);
    const bool dense = tile->columns == 1 && column.step == 1; /* as when a row is looked up */
    int64_t depth = 0;
    for (; dense && depth + LANES <= column.depth; depth += LANES)
        store(column.cells + depth, scale * widen_baseline(halves + depth), LANES);
    for (; depth < column.depth; depth++)
        column.cells[depth * column.step] =
            scale * widen_baseline((Half[LANES]){halves[depth * tile->columns]})[0];
}

const Tile* const FLOAT16_TILES[] = {
#ifdef __x86_64__
    &tile_of_avx512, &tile_of_avx2,
#endif
    &tile_of_baseline, NULL};

const Tile FLOAT16_TABLE = {.name = "float16 table",
                            .columns = 1,
                            .header = FLOAT16_HEADER,
                            .group = 2,
                            .spread = 1,
                            .pack = pack,
                            .unpack = unpack};
