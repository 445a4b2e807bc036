/* One path of float16: its widening, and its dot product. */

/* Of a vector's worth of halves. */
INLINE vec TILE(widen)(const Half* halves) {
#if X86_BYTES == 64
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*) halves));
#elif X86_BYTES == 32
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*) halves));
#elif HAS_NEON
    return (vec) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(halves)));
#else
    uint16_t __attribute__((vector_size(VECTOR_BYTES / 2))) narrow;
    memcpy(&narrow, halves, sizeof narrow);
    const ivec bits = __builtin_convertvector(narrow, ivec), size = bits & (HALF_SIGN - 1);
    const ivec normal = (size << DROPPED_BITS) + REBIAS + ((size >= INFINITE_HALF) & REBIAS);
    /* Counted, not shifted: arithmetic on a subnormal float32 is slow. */
    const vec subnormal = __builtin_convertvector(size, vec) * 0x1p-24f;
    const uvec sign = (uvec) (bits & HALF_SIGN) << 16;
    return (vec) ((uvec) choose(size < 0x400, subnormal, (vec) normal) | sign);
#endif
}

INLINE ivec TILE(operand)(const Word* row, int v, int pass) {
    return (ivec) TILE(widen)((const Half*) row + (pass * VECTORS + v) * LANES);
}

INLINE vec TILE(dot)(vec sums, ivec a, ivec w) {
    return vfma((vec) a, (vec) w, sums);
}

INLINE vec TILE(result)(vec sums, UNUSED const Word* row, const Word* columns, vec bias) {
    return vfma(sums, (vec) load_words(columns + COLUMN_SCALE * VECTORS * LANES), bias);
}

#define HEADER FLOAT16_HEADER
#define GROUP 2
#define SPREAD 1
#define PASSES 2
#define SUMS vec
#include "Tile.inc"

static const Tile TILE(tile_of) = {IDENTITY,
                                   .columns = VECTORS * LANES,
                                   .header = HEADER,
                                   .group = GROUP,
                                   .spread = SPREAD,
                                   .passes = PASSES,
                                   .pack = pack,
                                   .unpack = unpack,
                                   .prepare = copy_row,
                                   .multiply = TILE(multiply)};

#undef PATH
#undef ROWS
#undef VECTORS
#undef IDENTITY
