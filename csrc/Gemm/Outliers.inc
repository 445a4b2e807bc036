/* The few largest cells of a row of activations, which int8 keeps as they are. Each row finds its
 * own, so nothing is calibrated and no row depends on another.
 *
 * A great one would also magnify the rounding of its weights: a channel that reaches thousands
 * often has weights of less than a level. So it is multiplied by their remainders as well. */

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
 * that are outlying. Infinite for a row that has no outliers or is not finite. Also gives the
 * mean size of its cells. */
static float TILE(outlier_bound)(const Tile* tile, const float* x, int64_t depth, float* mean) {
    vec sums = {0}, peaks = {0};
    EACH_VECTOR(depth, {
        const vec sizes = vabs(load(x + i, n));
        sums += sizes;
        peaks = vmax(sizes, peaks);
    });
    *mean = sum_lanes(sums) / depth;
    float low = *mean * OUTLYING, high = max_lanes(peaks);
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

/* Where a panel has the weights of a depth: their group, and their byte in its words. It is worked
 * out once, for all panels. */
INLINE uint32_t TILE(place_of)(uint32_t depth) {
    return 4 * (depth / (4 * LANES) * LANES + depth % LANES) + depth / LANES % 4;
}

/* Lists the cells above the bound, with those above `great` first. It counts them again, since the
 * caller's array could change under a run. Taking 64 at a time leaves fewer branches to guess. */
static void TILE(list_outliers)(const float* x, int64_t depth, float bound, float great,
                                Word* prepared) {
    Word* list = prepared + ROW_OUTLIERS;
    int count = 0, greats = 0;
    for (int64_t first = 0; first < depth; first += 64) {
        uint64_t bits = 0;
        EACH_VECTOR(lesser(depth - first, 64), {
            prefetch(x, depth + first + i); /* the next row, which most likely follows */
            bits |= (uint64_t) TILE(lane_bits)(vabs(load(x + first + i, n)) > bound) << i;
        });
        for (; bits && count < MAX_OUTLIERS; bits &= bits - 1) {
            const int64_t at = first + __builtin_ctzll(bits);
            const bool is_great = fabsf(x[at]) > great;
            Word* outlier = list + 2 * (is_great ? greats : count);
            memmove(list + 2 * count++, outlier, 2 * sizeof *list);
            outlier[0].bits = TILE(place_of)(at);
            outlier[1].single = x[at];
            greats += is_great;
        }
    }
    prepared[ROW_COUNT].integer = count;
    prepared[ROW_GREAT].integer = greats;
}

/* Words that have byte `part` of these at their top. Reading a little early saves a shift. */
INLINE ivec TILE(raised)(const Word* words, uint32_t part) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's last byte is its top");
    ivec found;
    memcpy(&found, (const char*) words + part - 3, sizeof found);
    return found;
}

/* Adds the products of a row's outliers to its results in one panel. */
INLINE void TILE(add_outliers)(const Word* row, const Word* panel, const Word* remainders, real* c,
                               int width) {
    const int count = row[ROW_COUNT].integer, greats = row[ROW_GREAT].integer;
    if (!count) return;
    const Word* list = row + ROW_OUTLIERS;
    vec sums[VECTORS] = {0};
    for (const Word* outlier = list; outlier < list + 2 * greats; outlier += 2) {
        const uint32_t group = outlier[0].bits / 4, part = outlier[0].bits % 4;
        const Word* words = remainders + group / REMAINDERS_IN_BYTE * VECTORS * LANES;
        const vec third = splat(outlier[1].single * (1.f / 3));
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            const uvec bits = (uvec) TILE(raised)(words + v * LANES, part);
            const ivec thirds = (ivec) (bits << (6 - remainder_shift(group))) >> 30;
            sums[v] = vfma(third, __builtin_convertvector(thirds, vec), sums[v]);
        }
    }
    for (const Word* outlier = list; outlier < list + 2 * count; outlier += 2) {
        const uint32_t group = outlier[0].bits / 4, part = outlier[0].bits % 4;
        const Word* words = panel + (INT8_HEADER + group) * VECTORS * LANES;
        UNROLLED
        for (int v = 0; v < VECTORS; v++) {
            const ivec levels = TILE(raised)(words + v * LANES, part) >> 24;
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
