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

static int TILE(count_above)(const float* x, int64_t depth, float bound) {
    ivec counts = {0};
    EACH_VECTOR(depth, counts -= vabs(load(x + i, n)) > bound);
    return sum_lanes(__builtin_convertvector(counts, vec));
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
    if (TILE(count_above)(x, depth, low) <= tile->outliers) return low;
    for (int halving = 0; halving < 5; halving++) {
        const float middle = sqrtf(low) * sqrtf(high);
        const int count = TILE(count_above)(x, depth, middle);
        if (count == tile->outliers) return middle;
        if (count < tile->outliers)
            high = middle;
        else
            low = middle;
    }
    return high;
}

/* Where a panel has the weights of a depth: the number of their first word, above five bits that
 * say how far to shift their byte to the top. It is worked out once, for all panels. */
INLINE uint32_t TILE(place_of)(uint32_t depth) {
    const uint32_t group = depth / (4 * LANES) * LANES + depth % LANES, part = depth / LANES % 4;
    return (INT8_HEADER + group) * VECTORS * LANES << 5 | (24 - 8 * part);
}

/* Lists the cells above the bound. It counts them again, since the caller's array could change
 * under a run. Taking 64 at a time leaves fewer branches to guess. */
static void TILE(list_outliers)(const float* x, int64_t depth, float bound, Word* prepared) {
    int count = 0;
    for (int64_t first = 0; first < depth; first += 64) {
        uint64_t bits = 0;
        EACH_VECTOR(lesser(depth - first, 64), {
            bits |= (uint64_t) TILE(lane_bits)(vabs(load(x + first + i, n)) > bound) << i;
        });
        for (; bits && count < MAX_OUTLIERS; bits &= bits - 1) {
            const int64_t at = first + __builtin_ctzll(bits);
            Word* outlier = prepared + ROW_OUTLIERS + 2 * count++;
            outlier[0].bits = TILE(place_of)(at);
            outlier[1].single = x[at];
        }
    }
    prepared[ROW_COUNT].integer = count;
}

/* The signed byte that a place names in each word. From AVX2, a shift for each lane is quicker than
 * one for all. */
INLINE ivec TILE(byte_of)(ivec words, uint32_t place) {
#if X86_BYTES == 64
    return (ivec) _mm512_sllv_epi32((__m512i) words, _mm512_set1_epi32(place & 31)) >> 24;
#elif X86_BYTES == 32
    return (ivec) _mm256_sllv_epi32((__m256i) words, _mm256_set1_epi32(place & 31)) >> 24;
#else
    return (ivec) ((uvec) words << (place & 31)) >> 24;
#endif
}

/* Adds the products of a row's outliers to its results in one panel. */
INLINE void TILE(add_outliers)(const Word* row, const Word* panel, real* c, int width) {
    const int count = row[ROW_COUNT].integer;
    if (!count) return;
    vec sums[VECTORS] = {0};
    for (int i = 0; i < count; i++) {
        const Word* outlier = row + ROW_OUTLIERS + 2 * i;
        const Word* words = panel + (outlier[0].bits >> 5);
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            const ivec levels = TILE(byte_of)(load_words(words + v * LANES), outlier[0].bits);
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

static void TILE(prepare)(const Tile* tile, const float* x, int64_t depth, Word* prepared) {
    const float bound = tile->outliers ? TILE(outlier_bound)(tile, x, depth) : INFINITY;
    if (bound < INFINITY) {
        TILE(list_outliers)(x, depth, bound, prepared);
        TILE(quantise)(tile, x, depth, true, bound, prepared);
    } else {
        prepared[ROW_COUNT].integer = 0;
        TILE(quantise)(tile, x, depth, false, bound, prepared);
    }
}
