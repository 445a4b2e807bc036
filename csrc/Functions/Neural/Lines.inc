/* The register tile of attention's products. The includer defines LINES(name), which adds a suffix,
 * and LINE_STEP(a, b, sums). */

/* One tile of `multiply`. A short one repeats its last row. */
INLINE void LINES(line_tile)(int vectors, int height, real* c, Matrix a, int64_t rows,
                             const real* b, int64_t depth, bool accumulate) {
    const real* from[8];
    vec sums[8][QUERY_VECTORS];
    UNROLLED
    for (int r = 0; r < height; r++) {
        from[r] = (const real*) a.data + lesser(r, rows - 1) * a.row;
        UNROLLED
        for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    for (int64_t p = 0, at = 0; p < depth; p++, at += a.column, b += LINE) {
        vec line[QUERY_VECTORS];
        UNROLLED
        for (int v = 0; v < vectors; v++) line[v] = load(b + v * LANES, LANES);
        UNROLLED
        for (int r = 0; r < height; r++) {
            const vec factor = splat(from[r][at]);
            UNROLLED
            for (int v = 0; v < vectors; v++) sums[r][v] = LINE_STEP(factor, line[v], sums[r][v]);
        }
    }
    UNROLLED
    for (int r = 0; r < height; r++) {
        if (r == rows) break;
        UNROLLED
        for (int v = 0; v < vectors; v++)
            emit(c + r * LINE + v * LANES, sums[r][v], LANES, accumulate);
    }
}

/* `rows` lines of c = a · `depth` lines of b. */
static void LINES(multiply)(real* c, Matrix a, int64_t rows, const real* b, int64_t depth,
                            int vectors, bool accumulate) {
    enum { TALL = 8, USUAL = VECTOR_BYTES == 64 ? 8 : 4 /* as the registers allow */ };
    for (const int height = vectors == 1 ? TALL : USUAL; rows > 0; rows -= height) {
        switch (vectors) {
        case 1: /* each product reads a cell of a, which is quicker at a known offset */
            if (a.row == USUAL_DEPTH && rows >= TALL)
                LINES(line_tile)(1, TALL, c, a, TALL, b, depth, accumulate);
            else
                LINES(line_tile)(1, TALL, c, a, rows, b, depth, accumulate);
            break;
        case 2: LINES(line_tile)(2, USUAL, c, a, rows, b, depth, accumulate); break;
        default: LINES(line_tile)(3, USUAL, c, a, rows, b, depth, accumulate);
        }
        if (rows <= height) break;
        c += height * LINE;
        a.data = (const real*) a.data + height * a.row;
    }
}

#undef LINES
#undef LINE_STEP
