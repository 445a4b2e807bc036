/* The loops round AMX's product, in place of Tile.inc: a tile is two squares by two. The includer
 * defines PATH, HEADER, GROUP, SUMS and TILE(result) as for that, and:
 *
 *   DOT_SQUARES      the instruction
 *   REFINEMENT       for a format whose rows may have a second plane: adds its share to the bias
 */

#define COLUMNS (2 * SIDE)

/* A tile's sums, which wait to be turned into results while AMX works on the next. */
typedef struct {
    _Alignas(ALIGNMENT) Word sums[2][2 * SIDE][COLUMNS]; /* of each plane */
    const Word *a, *panel;
    const real* bias;
    real* c;
    int rows, width, done;
    bool refined;
} TILE(Waiting);

INLINE void TILE(finish_rows)(const Gemm* job, TILE(Waiting) * tile, int end, int width) {
    const int64_t a_row = job->a.row, c_row = job->c_step;
    const Word *a = tile->a + tile->done * a_row, *panel = tile->panel;
    const bool accumulate = job->accumulate;
    UNUSED const bool refined = tile->refined;
    real* c = tile->c + tile->done * c_row;
    vec shifts[2] = {0};
    Word columns[HEADER * COLUMNS + 1]; /* a copy, which can stay in registers */
    UNROLLED
    for (int i = 0; i < HEADER * COLUMNS; i += LANES)
        store_words(columns + i, load_words(panel + i));
    UNROLLED
    for (int v = 0; v < 2; v++)
        if (tile->bias) shifts[v] = load(tile->bias + v * LANES, LANES_AT(v * LANES, width));
    for (int r = tile->done; r < end; r++, a += a_row, c += c_row) {
        const Word row[] = {[ROW_SCALE] = a[ROW_SCALE], [ROW_ZERO] = a[ROW_ZERO]};
        UNROLLED
        for (int v = 0; v < 2; v++) {
            const SUMS sums = (SUMS) load_words(&tile->sums[0][r][v * LANES]);
            vec shift = shifts[v];
#ifdef REFINEMENT
            if (refined)
                shift = REFINEMENT(load_words(&tile->sums[1][r][v * LANES]), row,
                                   columns + v * LANES, shift);
#endif
            emit(c + v * LANES, TILE(result)(sums, row, columns + v * LANES, shift),
                 LANES_AT(v * LANES, width), accumulate);
        }
    }
    tile->done = end;
}

/* Its next `count` rows, if it has so many left. */
INLINE void TILE(finish)(const Gemm* job, TILE(Waiting) * tile, int count) {
    const int end = lesser(tile->done + count, tile->rows);
    if (end == tile->done) return;
    if (tile->width == COLUMNS)
        TILE(finish_rows)(job, tile, end, COLUMNS);
    else
        TILE(finish_rows)(job, tile, end, tile->width);
}

/* One plane of a tile. Meanwhile it finishes `earlier`, and fetches `lines` cache lines a step. */
INLINE void TILE(plane)(const Gemm* job, TILE(Waiting) * tile, int plane, TILE(Waiting) * earlier,
                        uintptr_t* ahead, int lines) {
    const int64_t a_row = job->a.row, steps = divide_up(job->k, GROUP * SIDE);
    const int share = divide_up(2 * SIDE, steps);
    const Word *a = tile->a + ROW_HEADER + plane * steps * SIDE,
               *b = tile->panel + HEADER * COLUMNS;
    Word* sums = tile->sums[plane][0];
    const bool tall = tile->rows > SIDE;
    clear_square(0);
    clear_square(1);
    if (tall) {
        clear_square(2);
        clear_square(3);
    }
    for (int64_t step = 0; step < steps; step++, a += SIDE, b += SIDE * COLUMNS) {
        load_square(4, a, a_row);
        stream_square(6, b, COLUMNS);
        DOT_SQUARES(0, 4, 6);
        stream_square(7, b + SIDE, COLUMNS);
        DOT_SQUARES(1, 4, 7);
        if (tall) {
            load_square(5, a + SIDE * a_row, a_row);
            DOT_SQUARES(2, 5, 6);
            DOT_SQUARES(3, 5, 7);
        }
        for (int line = 0; line < lines; line++, *ahead += ALIGNMENT)
            __builtin_prefetch((const void*) *ahead, 0, 2);
        for (int r = step * share; !plane && r < lesser((step + 1) * share, tile->rows); r++) {
            prefetch(tile->c, r * job->c_step);
            prefetch(tile->c, r * job->c_step + SIDE);
        }
        TILE(finish)(job, earlier, share);
    }
    store_square(0, sums, COLUMNS);
    store_square(1, sums + SIDE, COLUMNS);
    if (tall) {
        store_square(2, sums + SIDE * COLUMNS, COLUMNS);
        store_square(3, sums + SIDE * COLUMNS + SIDE, COLUMNS);
    }
}

/* A strip of rows stays in L1 while the block's panels pass it. Meanwhile it fetches its share of
 * the next block's panels; or if it is the only strip, each next panel. */
static void TILE(multiply)(const Gemm* job, Block block) {
    const int64_t groups = count_groups(job->k, GROUP, SIDE), height = HEADER + groups;
    const int64_t last_row = block.row + block.rows, end = block.column + block.columns;
    const int strips = divide_up(block.rows, 2 * SIDE);
    const int lines = job->streamed ? divide_up(COLUMNS, strips) : 0;
    uintptr_t ahead = (uintptr_t) job->packed +
                      (strips > 1 ? end : block.column + COLUMNS) * height * sizeof(Word);
    TILE(Waiting) both[2], *own = both, *earlier = both + 1;
    earlier->rows = earlier->done = 0;
    Square_shapes before;
    open_squares(&before);
    for (int64_t row = block.row; row < last_row; row += 2 * SIDE) {
        const Word* a = (const Word*) job->a.data + row * job->a.row;
        const int rows = lesser(2 * SIDE, last_row - row);
        bool refined = false;
        for (int r = 0; job->tile->passes > 1 && r < rows; r++)
            refined |= a[r * job->a.row + ROW_COUNT].integer;
        for (int64_t j = block.column; j < end; j += COLUMNS) {
            own->a = a;
            own->panel = (const Word*) job->packed + j * height;
            own->bias = job->bias ? (const real*) job->bias + j : NULL;
            own->c = (real*) job->c + row * job->c_step + j;
            own->rows = rows;
            own->width = lesser(COLUMNS, end - j);
            own->refined = refined;
            own->done = 0;
            for (int plane = 0; plane <= refined; plane++)
                TILE(plane)(job, own, plane, earlier, &ahead, plane ? 0 : lines);
            earlier = own;
            own = both + (own == both);
        }
    }
    TILE(finish)(job, earlier, 2 * SIDE);
    close_squares(&before);
}

#undef COLUMNS
#undef DOT_SQUARES
#undef REFINEMENT
