/* Rounds both sides of a product to bfloat16. Training does so at every step, so it goes a square
 * of 16 lines by 16 words at a time, from a matrix that is stored either way round. */

/* The words of a line from depth `p` on. */
INLINE vec round_run(const float* line, int64_t p, int64_t depth) {
    if (p + 2 * LANES <= depth)
        return pair_lanes(load(line + p, LANES), load(line + p + LANES, LANES));
    return pair_lanes(load(line + p, LANES_AT(p, depth)),
                      load(line + lesser(p + LANES, depth), LANES_AT(p + LANES, depth)));
}

static void round_row(UNUSED const Tile* tile, const float* x, int64_t depth, Word* prepared) {
    for (int64_t p = 0; p < depth; p += 2 * LANES)
        store_words(prepared + ROW_HEADER + p / 2, round_run(x, p, depth));
}

/* The words from depth `p` on of `count` lines, which are the rows of `lines`. A stored vector is
 * one line's words, or with `across` one word of each line. What is missing is zeros. */
INLINE void round_square(Matrix lines, int count, int64_t p, int64_t depth, bool across,
                         Word* words, int64_t step) {
    const float* cells = lines.data;
    vec square[LANES];
    if (lines.column == 1) {
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = i < count ? round_run(cells + i * lines.row, p, depth) : splat(0);
    } else {
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            const int64_t low = p + i, high = low + LANES;
            square[i] =
                pair_lanes(low < depth ? load(cells + low * lines.column, count) : splat(0),
                           high < depth ? load(cells + high * lines.column, count) : splat(0));
        }
    }
    if (across == (lines.column == 1)) transpose_vectors(square);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (across || i < count) store_words(words + i * step, square[i]);
}

static void round_panel(const Tile* tile, Matrix b, int64_t depth, int width, Word* panel) {
    for (int64_t p = 0; p < depth; p += 2 * LANES)
        for (int j = 0; j < tile->columns; j += LANES) {
            Matrix lines = transposed(b);
            lines.data = (const float*) b.data + (j < width ? j : 0) * b.column;
            round_square(lines, LANES_AT(j, width), p, depth, true,
                         panel + p / 2 * tile->columns + j, tile->columns);
        }
}

static void round_rows(Matrix a, int rows, int64_t depth, Word* prepared, int64_t step) {
    for (int64_t p = 0; p < depth; p += 2 * LANES)
        round_square(a, rows, p, depth, false, prepared + ROW_HEADER + p / 2, step);
}
