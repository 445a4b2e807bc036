/* One path of int8: its dot product, and the quantising of a row. */

/* NEON and AMX multiply signed bytes, so there an activation is stored 128 lower. */
#define OFFSET (HAS_NEON || INSTRUCTION == SQUARES ? 128 : 0)

INLINE ivec TILE(dot)(ivec sums, ivec a, ivec w) {
#if INSTRUCTION == VNNI && X86_BYTES == 64
    return (ivec) _mm512_dpbusd_epi32((__m512i) sums, (__m512i) a, (__m512i) w);
#elif INSTRUCTION == VNNI && X86_BYTES == 32
    return (ivec) _mm256_dpbusd_avx_epi32((__m256i) sums, (__m256i) a, (__m256i) w);
#elif INSTRUCTION == MADDUBS && X86_BYTES == 64
    const __m512i pairs = _mm512_maddubs_epi16((__m512i) a, (__m512i) w);
    return sums + (ivec) _mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#elif INSTRUCTION == MADDUBS && X86_BYTES == 32
    const __m256i pairs = _mm256_maddubs_epi16((__m256i) a, (__m256i) w);
    return sums + (ivec) _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#elif X86_BYTES == 16
    const __m128i even = _mm_madd_epi16((__m128i) (a & 0x00ff00ff),
                                        _mm_srai_epi16(_mm_slli_epi16((__m128i) w, 8), 8));
    const __m128i odd =
        _mm_madd_epi16(_mm_srli_epi16((__m128i) a, 8), _mm_srai_epi16((__m128i) w, 8));
    return sums + (ivec) even + (ivec) odd;
#elif INSTRUCTION == NEON_DOT && HAS_NEON
    return (ivec) vdotq_s32((int32x4_t) sums, (int8x16_t) a, (int8x16_t) w);
#elif HAS_NEON
    const int16x8_t low = vmull_s8(vget_low_s8((int8x16_t) a), vget_low_s8((int8x16_t) w));
    const int16x8_t high = vmull_high_s8((int8x16_t) a, (int8x16_t) w);
    return (ivec) vpadalq_s16((int32x4_t) sums, vpaddq_s16(low, high));
#else
    for (int shift = 0; shift < 32; shift += 8)
        sums += (a >> shift & 255) * ((ivec) ((uvec) w << (24 - shift)) >> 24);
    return sums;
#endif
}

INLINE ivec TILE(operand)(const Word* row, int v, UNUSED int pass) {
    return load_words(row + v * LANES);
}

/* In unsigned words, so that cells which were never packed cannot overflow. */
INLINE vec TILE(result)(ivec sums, const Word* row, const Word* columns, vec bias) {
    const uvec column_sums = (uvec) load_words(columns + COLUMN_SUM * VECTORS * LANES);
    const ivec exact = (ivec) ((uvec) sums - row[ROW_ZERO].bits * column_sums);
    const vec scale =
        row[ROW_SCALE].single * (vec) load_words(columns + COLUMN_SCALE * VECTORS * LANES);
    return vfma(__builtin_convertvector(exact, vec), scale, bias);
}

/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDER 0x1.8p23f

INLINE vec TILE(level)(vec x, vec inverse, vec zero, vec top) {
    return vmax(vmin(vfma(x, inverse, zero), top), splat(ROUNDER));
}

/* One of the four vectors from `i` on, which go into one vector of words. */
INLINE vec TILE(part)(const float* x, int64_t depth, int64_t i, int part) {
    const int64_t at = i + part * LANES;
    return i + 4 * LANES <= depth ? load(x + at, LANES)
                                  : load(x + lesser(at, depth), LANES_AT(at, depth));
}

/* The bits of ROUNDER that are not shifted out are known, so one step takes them all away. */
INLINE uvec TILE(word)(const vec* levels) {
    const uvec low = (uvec) levels[0] ^ (uvec) levels[1] << 8;
    const uvec high = (uvec) levels[2] << 16 ^ (uvec) levels[3] << 24;
    const uvec rounder = (uvec) splat(ROUNDER);
    return low ^ high ^ (rounder ^ rounder << 8 ^ OFFSET * 0x01010101u);
}

/* The cells that are quantised. If a row is `bounded`, those above the bound count as zeros. */
INLINE vec TILE(within)(vec v, bool bounded, float bound) {
    return bounded ? only(~(vabs(v) > bound), v) : v;
}

/* The range takes in zero, which is then exact. A row with a NaN or an infinity gets NaN as its
 * scale, and one too small to invert counts as zeros. */
INLINE Levels TILE(quantise)(const Tile* tile, const float* x, int64_t depth, bool bounded,
                             float bound, Word* prepared) {
    vec low = {0}, high = {0};
    uvec unordered = {0}; /* zeros, or the bits of a NaN */
    for (int64_t i = 0; i < depth; i += 4 * LANES) {
        vec v[4];
        UNROLLED
        for (int part = 0; part < 4; part++)
            v[part] = TILE(within)(TILE(part)(x, depth, i, part), bounded, bound);
        low = vmin(vmin(vmin(v[0], v[1]), vmin(v[2], v[3])), low);
        high = vmax(vmax(vmax(v[0], v[1]), vmax(v[2], v[3])), high);
        unordered |=
            (uvec) vfma(v[3], splat(0), vfma(v[2], splat(0), vfma(v[1], splat(0), v[0] * 0)));
    }
    const float least = -max_lanes(-low);
    const float scale = ((double) max_lanes(high) - least) / tile->top_level;
    const float inverse = scale >= FLT_MIN && scale < INFINITY ? 1 / scale : 0;
    const float zero = inverse ? ROUNDER - least * inverse : ROUNDER;
    const vec top = splat(ROUNDER + tile->top_level);
    prepared[ROW_SCALE].single = scale + sum_lanes((vec) unordered);
    prepared[ROW_ZERO].integer = (int32_t) (zero - ROUNDER) - OFFSET;
    for (int64_t i = 0; i < depth; i += 4 * LANES) {
        vec levels[4];
        UNROLLED
        for (int line = 0; line < 4 * LANES; line += ALIGNMENT / sizeof *x)
            prefetch(x, depth + i + line); /* most likely the next row */
        UNROLLED
        for (int part = 0; part < 4; part++)
            levels[part] = TILE(level)(TILE(within)(TILE(part)(x, depth, i, part), bounded, bound),
                                       splat(inverse), splat(zero), top);
        store_words(prepared + ROW_HEADER + i / 4, TILE(word)(levels));
    }
    return (Levels) {.inverse = inverse, .zero = zero};
}

#define HEADER INT8_HEADER
#define GROUP 4
#define SPREAD LANES
#define PASSES 1
#define SUMS ivec

#if INSTRUCTION == SQUARES
#include "Planes.inc"
#define DOT_SQUARES dot_byte_squares
#define REFINEMENT TILE(refinement)
#include "Squares.inc"
#else
#include "Outliers.inc"
#define ADD_OUTLIERS TILE(add_outliers)
#include "Tile.inc"
#endif

#define SATURATES (INSTRUCTION == MADDUBS)
#define SHARED_FIELDS                                                                              \
    IDENTITY, .columns = VECTORS * LANES, .header = HEADER, .group = GROUP, .spread = SPREAD,      \
        .pack = pack, .unpack = unpack, .prepare = TILE(prepare), .multiply = TILE(multiply)

/* Beside the slower `maddubs` an outlier costs less, and with fewer levels it does more harm. */
static const Tile TILE(large_tile_of) = {SHARED_FIELDS, .passes = INSTRUCTION == SQUARES ? 2 : 1,
                                         .pair_limit = SATURATES ? WIDER_PAIR : ANY_PAIR,
                                         .top_level = SATURATES ? LOWER_LEVEL : TOP_LEVEL,
                                         .outliers = INSTRUCTION == SQUARES ? 0
                                                     : SATURATES            ? MAX_OUTLIERS
                                                                            : 8};

static const Tile TILE(tile_of) = {SHARED_FIELDS, .passes = 1,
                                   .pair_limit = SATURATES ? UNSATURATED_PAIR : ANY_PAIR,
                                   .top_level = TOP_LEVEL, .large = &TILE(large_tile_of)};

#undef PATH
#undef INSTRUCTION
#undef ROWS
#undef VECTORS
#undef IDENTITY
