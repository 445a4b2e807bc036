/* One path of bfloat16: its dot product, and the preparing of a row. */

/* The lower (0) or the upper (1) bfloat16 of each word. */
INLINE vec TILE(widen)(ivec words, int part) {
    return (vec) (part ? (uvec) words & 0xffff0000 : (uvec) words << 16);
}

INLINE ivec TILE(operand)(const Word* row, int v, int pass) {
    const ivec weights = load_words(row + v * LANES);
    return NATIVE ? weights : (ivec) TILE(widen)(weights, pass);
}

INLINE vec TILE(dot)(vec sums, ivec a, ivec w) {
#if NATIVE
    return dot_pairs((vec) a, (vec) w, sums);
#else
    return vfma((vec) a, (vec) w, sums);
#endif
}

INLINE vec TILE(result)(vec sums, UNUSED const Word* row, UNUSED const Word* columns, vec bias) {
    return sums + bias;
}

static void TILE(prepare)(UNUSED const Tile* tile, const float* x, int64_t depth, Word* prepared) {
#if NATIVE
    for (int64_t i = 0; i < depth; i += 2 * LANES) {
        const vec low = load(x + i, LANES_AT(i, depth));
        const vec high = load(x + lesser(i + LANES, depth), LANES_AT(i + LANES, depth));
        store_words(prepared + ROW_HEADER + i / 2, pair_lanes(low, high));
    }
#else
    copy_row(tile, x, depth, prepared);
#endif
}

#define HEADER 0
#define GROUP 2
#define SPREAD (NATIVE ? LANES : 1)
#define PASSES (NATIVE ? 1 : 2)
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
                                   .prepare = TILE(prepare),
                                   .multiply = TILE(multiply)};

#undef PATH
#undef NATIVE
#undef ROWS
#undef VECTORS
#undef IDENTITY
