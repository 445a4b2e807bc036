/* AMX's remedy for outliers. It multiplies so fast that a few products in float32 would double its
 * time. So would a second product, of what rounding left of each cell, and that mends every cell.
 * A row whose levels are fine enough has zeros there, and a tile of such rows leaves it out. */

/* With a range of more than this many times its mean size, a row is coarser than the weights. */
#define COARSE 12.f

/* The second plane's levels in one of the first's. */
#define FINE_LEVELS 254.f

static void TILE(prepare)(const Tile* tile, const float* x, int64_t depth, Word* prepared) {
    const Levels levels = TILE(quantise)(tile, x, depth, false, INFINITY, prepared);
    if (tile->passes == 1) return;
    Word* plane = prepared + ROW_HEADER + count_groups(depth, 4, LANES);
    const double sizes = SUM_VECTORS(depth, vabs(load(x + i, n)));
    prepared[ROW_COUNT].integer = sizes * levels.inverse * COARSE < (double) depth * TOP_LEVEL;
    if (!prepared[ROW_COUNT].integer) {
        memset(plane, 0, count_groups(depth, 4, LANES) * sizeof(Word));
        return;
    }
    const vec inverse = splat(levels.inverse), zero = splat(levels.zero);
    for (int64_t i = 0; i < depth; i += 4 * LANES) {
        vec rests[4];
        UNROLLED
        for (int part = 0; part < 4; part++) {
            const vec v = TILE(part)(x, depth, i, part);
            const vec level = TILE(level)(v, inverse, zero, splat(ROUNDER + TOP_LEVEL));
            rests[part] = TILE(level)(vfma(v, inverse, zero - level), splat(FINE_LEVELS),
                                      splat(ROUNDER + OFFSET), splat(ROUNDER + TOP_LEVEL));
        }
        store_words(plane + i / 4, TILE(word)(rests));
    }
}

/* The bias, and the second plane's share of a result. */
INLINE vec TILE(refinement)(ivec sums, const Word* row, const Word* columns, vec bias) {
    const vec scale = (vec) load_words(columns + COLUMN_SCALE * VECTORS * LANES);
    return vfma(__builtin_convertvector(sums, vec),
                row[ROW_SCALE].single * (1 / FINE_LEVELS) * scale, bias);
}
