/* The few largest cells of a row of activations, which int8 keeps as they are. Each row finds its
 * own, so nothing is calibrated and no row depends on another. */

/* Bit i is whether the comparison held in lane i. */
INLINE unsigned TILE(lane_bits)(ivec condition) {
#if X86_BYTES == 64
    return _mm512_movepi32_mask((__m512i) condition);
#elif X86_BYTES == 32
    return _mm256_movemask_ps((__m256) condition);
#elif X86_BYTES == 16
    return _mm_movemask_ps((__m128) condition);
#else
    unsigned bits = 0;
    for (int lane = 0; lane < LANES; lane++) bits |= condition[lane] & 1u << lane;
    return bits;
#endif
}

static bool TILE(few_above)(const Tile* tile, const float* x, int64_t depth, float bound) {
    ivec counts = {0};
    EACH_VECTOR(depth, counts -= vabs(load(x + i, n)) > bound);
    return sum_lanes(__builtin_convertvector(counts, vec)) <= tile->outliers;
}

/* A size that no more cells pass than the tile has room for, and nearly the least such among those
 * that are outlying. Infinite for a row that has no outliers or is not finite. */
static float TILE(outlier_bound)(const Tile* tile, const float* x, int64_t depth) {
    vec sums = {0}, peaks = {0};
    EACH_VECTOR(depth, {
        const vec sizes = vabs(load(x + i, n));
        sums += sizes;
        peaks = vmax(sizes, peaks);
    });
    float low = sum_lanes(sums) / depth * OUTLYING, high = max_lanes(peaks);
    if (!(low < high)) return INFINITY;
    if (TILE(few_above)(tile, x, depth, low)) return low;
    for (int halving = 0; halving < 5; halving++) {
        const float middle = sqrtf(low) * sqrtf(high);
        if (TILE(few_above)(tile, x, depth, middle))
            high = middle;
        else
            low = middle;
    }
    return high;
}

/* Lists the cells above the bound. It counts them again, since the caller's array could change
 * under a run. */
static void TILE(list_outliers)(const float* x, int64_t depth, float bound, Word* prepared) {
    int count = 0;
    EACH_VECTOR(depth, {
        unsigned bits = TILE(lane_bits)(vabs(load(x + i, n)) > bound);
        for (; bits && count < MAX_OUTLIERS; bits &= bits - 1) {
            Word* outlier = prepared + ROW_OUTLIERS + 2 * count++;
            outlier[0].integer = i + __builtin_ctz(bits);
            outlier[1].single = x[outlier[0].integer];
        }
    });
    prepared[ROW_COUNT].integer = count;
}

/* Adds the products of a row's outliers to its results in one panel. */
INLINE void TILE(add_outliers)(const Word* row, const Word* panel, real* c, int width) {
    const int count = row[ROW_COUNT].integer;
    if (!count) return;
    vec sums[VECTORS] = {0};
    for (int i = 0; i < count; i++) {
        const Word* outlier = row + ROW_OUTLIERS + 2 * i;
        const uint32_t depth = outlier[0].bits, part = depth / LANES % 4;
        const uint32_t group = depth / (4 * LANES) * LANES + depth % LANES;
        const Word* words = panel + (INT8_HEADER + group) * VECTORS * LANES;
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            const ivec levels =
                (ivec) ((uvec) load_words(words + v * LANES) << (24 - 8 * part)) >> 24;
            sums[v] = vfma(splat(outlier[1].single), __builtin_convertvector(levels, vec), sums[v]);
        }
    }
    UNROLLED
    for (int v = 0; v < VECTORS; v++) {
        const int n = LANES_AT(v * LANES, width);
        const vec scale = (vec) load_words(panel + (COLUMN_SCALE * VECTORS + v) * LANES);
        store(c + v * LANES, vfma(sums[v], scale, load(c + v * LANES, n)), n);
    }
}
