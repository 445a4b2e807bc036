/* The loops round a reduced precision's dot product. The includer defines:
 *
 *   PATH                     a suffix, which TILE(name) adds
 *   ROWS, VECTORS            the shape of the tile
 *   HEADER, GROUP, SPREAD    and PASSES, as in the Tile
 *   SUMS                     the type of a vector of sums
 *   TILE(operand)            vector `v` of a row of weights, as one pass needs it
 *   TILE(dot)                sums + activations·weights
 *   TILE(result)             from sums to reals, given the row's header and the columns'
 *   ADD_OUTLIERS             for a format that has them: adds their products to a row of results
 */

#define COLUMNS (VECTORS * LANES)

/* `rows` rows by one panel, of which `width` columns exist. While it works, it fetches its share of
 * the next panel: `ahead`, by `stride` bytes a step. */
INLINE void TILE(tile)(int rows, const Gemm* job, const Word* a, const Word* panel,
                       const real* bias, real* c, int width, uintptr_t ahead, int stride) {
    const int64_t a_row = job->a.row, c_row = job->c_step;
    const Word* b = panel + HEADER * COLUMNS;
    const Word* words = a + ROW_HEADER;
    SUMS sums[ROWS][VECTORS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < VECTORS; v++) sums[r][v] = (SUMS) {0};
    }
    int64_t left = count_groups(job->k, GROUP, SPREAD);
    do {
        UNROLLED
        for (int line = 0; line < VECTORS * VECTOR_BYTES / 2; line += ALIGNMENT)
            __builtin_prefetch((const void*) (ahead + line), 0, 2);
        UNROLLED
        for (int pass = 0; pass < PASSES; pass++) {
            ivec weights[VECTORS];
            UNROLLED
            for (int v = 0; v < VECTORS; v++) weights[v] = TILE(operand)(b, v, pass);
            UNROLLED
            for (int r = 0; r < rows; r++) {
                const ivec word = words[r * a_row + pass].integer + (ivec) {0};
                UNROLLED
                for (int v = 0; v < VECTORS; v++)
                    sums[r][v] = TILE(dot)(sums[r][v], word, weights[v]);
            }
        }
        words += PASSES;
        b += COLUMNS;
        ahead += stride;
    } while (--left);
    UNROLLED
    for (int v = 0; v < VECTORS; v++) {
        const int n = width - v * LANES >= LANES ? LANES : greater(width - v * LANES, 0);
        const vec shift = bias ? load(bias + v * LANES, n) : splat(0);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            const vec y = TILE(result)(sums[r][v], a + r * a_row, panel + v * LANES, shift);
            emit(c + r * c_row + v * LANES, y, n, job->accumulate);
        }
    }
}

static void TILE(multiply)(const Gemm* job, Block block) {
    const int64_t height = HEADER + count_groups(job->k, GROUP, SPREAD);
    const int64_t tiles = divide_up(block.rows, ROWS), end = block.column + block.columns;
    const int stride = divide_up(COLUMNS * sizeof(Word), greater(tiles, 2));
    for (int64_t j = block.column; j < end; j += COLUMNS) {
        const Word* panel = (const Word*) job->packed + j * height;
        const real* bias = job->bias ? (const real*) job->bias + j : NULL;
        const int width = lesser(COLUMNS, end - j);
        uintptr_t ahead = (uintptr_t) (panel + COLUMNS * height);
        for (int64_t row = block.row, tile = 0; tile < tiles; tile++, ahead += stride * height) {
            const int rows = block.rows / tiles + (tile < block.rows % tiles);
            const Word* a = (const Word*) job->a.data + row * job->a.row;
            real* c = (real*) job->c + row * job->c_step + j;
            switch (rows) {
            case 1: TILE(tile)(1, job, a, panel, bias, c, width, ahead, stride); break;
            case 2: TILE(tile)(2, job, a, panel, bias, c, width, ahead, stride); break;
            case 3: TILE(tile)(3, job, a, panel, bias, c, width, ahead, stride); break;
            case 4: TILE(tile)(4, job, a, panel, bias, c, width, ahead, stride); break;
#if ROWS == 6
            case 5: TILE(tile)(5, job, a, panel, bias, c, width, ahead, stride); break;
#endif
            default: TILE(tile)(ROWS, job, a, panel, bias, c, width, ahead, stride);
            }
#ifdef ADD_OUTLIERS
            for (int r = 0; job->tile->outliers && r < rows; r++)
                ADD_OUTLIERS(a + r * job->a.row, panel, c + r * job->c_step, width);
#endif
            row += rows;
        }
    }
}

#undef COLUMNS
