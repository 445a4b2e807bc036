/* One path of bfloat16: its dot product, and its Tile. */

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

#define HEADER 0
#define GROUP 2
#define SPREAD (NATIVE ? LANES : 1)
#define PASSES (NATIVE ? 1 : 2)
#define SUMS vec
#ifdef DOT_SQUARES
#include "Squares.inc"
#else
#include "Tile.inc"
#endif

static const Tile TILE(tile_of) = {IDENTITY,
                                   .columns = VECTORS * LANES,
                                   .header = HEADER,
                                   .group = GROUP,
                                   .spread = SPREAD,
                                   .passes = PASSES,
                                   .pack = pack,
                                   .unpack = unpack,
#if NATIVE
                                   .pack_panel = round_panel,
                                   .prepare_rows = round_rows,
                                   .prepare = round_row,
#else
                                   .prepare = copy_row,
#endif
                                   .multiply = TILE(multiply)};

#undef PATH
#undef NATIVE
#undef ROWS
#undef VECTORS
#undef IDENTITY
