/* The loops of Strips.h. These two, unlike vmax and vmin, pass on a NaN from either side. */
INLINE vec KERNEL(larger)(vec a, vec b) {
    return choose(a != a, a, vmax(a, b));
}

INLINE vec KERNEL(smaller)(vec a, vec b) {
    return choose(a != a, a, vmin(a, b));
}

/* One case of a switch: a loop that stores a formula of `a`, `b` and, in slopes, `g`. */
#define LOOP(formula)                                                                              \
    EACH_VECTOR(count, {                                                                           \
        UNUSED const vec a = load((const real*) left + i, n);                                      \
        UNUSED const vec b = load((const real*) right + i, n);                                     \
        UNUSED const vec g = load((const real*) backward + i, n);                                  \
        store((real*) result + i, formula, n);                                                     \
    });                                                                                            \
    break

static void KERNEL(combine)(Combinator combinator, const void* left, const void* right,
                            void* result, int64_t count) {
    const void* backward = left; /* never used */
    switch (combinator) {
    case COMBINE_ADD: LOOP(a + b);
    case COMBINE_SUBTRACT: LOOP(a - b);
    case COMBINE_MULTIPLY: LOOP(a * b);
    case COMBINE_DIVIDE: LOOP(a / b);
    case COMBINE_MAX: LOOP(KERNEL(larger)(a, b));
    case COMBINE_MIN: LOOP(KERNEL(smaller)(a, b));
    case COMBINE_SQUARED_DIFFERENCE: LOOP((a - b) * (a - b));
    case COMBINE_ABSOLUTE_DIFFERENCE: LOOP(vabs(a - b));
    case COMBINE_MEAN: LOOP((a + b) / 2);
    case COMBINE_POW: LOOP(vpow(a, b));
    case COMBINE_EQUAL: LOOP(only(a == b, splat(1)));
    case COMBINE_GREATER: LOOP(only(a > b, splat(1)));
    case COMBINE_LESS: LOOP(only(a < b, splat(1)));
    }
}

static void KERNEL(left_slope)(Combinator combinator, const void* left, const void* right,
                               const void* backward, void* result, int64_t count) {
    switch (combinator) {
    case COMBINE_ADD:
    case COMBINE_SUBTRACT: LOOP(g);
    case COMBINE_MULTIPLY: LOOP(g * b);
    case COMBINE_DIVIDE: LOOP(g / b);
    case COMBINE_MAX: LOOP(choose(a == b, g / 2, only(~(a < b), g)));
    case COMBINE_MIN: LOOP(choose(a == b, g / 2, only(~(a > b), g)));
    case COMBINE_SQUARED_DIFFERENCE: LOOP(2 * (a - b) * g);
    case COMBINE_ABSOLUTE_DIFFERENCE: LOOP(choose(a > b, g, only(a < b, -g)));
    case COMBINE_MEAN: LOOP(g / 2);
    case COMBINE_POW: LOOP(only(b != 0, g * b * vpow(a, b - 1)));
    case COMBINE_EQUAL:
    case COMBINE_GREATER:
    case COMBINE_LESS: LOOP(splat(0));
    }
}

/* The other combinators are symmetric, or have no slope, so their operands trade places. */
static void KERNEL(right_slope)(Combinator combinator, const void* left, const void* right,
                                const void* backward, void* result, int64_t count) {
    switch (combinator) {
    case COMBINE_SUBTRACT: LOOP(-g);
    case COMBINE_DIVIDE: LOOP(-g * (a / b) / b);
    case COMBINE_POW: LOOP(only((a != 0) | (b < 0), g * vpow(a, b) * vlog(a)));
    default: KERNEL(left_slope)(combinator, right, left, backward, result, count);
    }
}

#undef LOOP

static void KERNEL(select_cells)(const void* condition, const void* yes, const void* no,
                                 void* result, int64_t count) {
    EACH_VECTOR(count, {
        const vec a = yes ? load((const real*) yes + i, n) : splat(0);
        const vec b = no ? load((const real*) no + i, n) : splat(0);
        store((real*) result + i, choose(load((const real*) condition + i, n) != 0, a, b), n);
    });
}

static double KERNEL(fold)(Combinator fold, const void* cells, int64_t count) {
    const real* x = cells;
    if (fold == COMBINE_ADD) return SUM_VECTORS(count, load(x + i, n));
    if (fold == COMBINE_MULTIPLY) {
        vec products = splat(1);
        EACH_VECTOR(count, products *= load_or(x + i, n, 1));
        real product = 1;
        for (int lane = 0; lane < LANES; lane++) product *= products[lane];
        return product;
    }
    const real sign = fold == COMBINE_MAX ? 1 : -1;
    vec best = splat(-INFINITY);
    ivec unordered = {0};
    EACH_VECTOR(count, {
        const vec v = sign * load_or(x + i, n, -sign * INFINITY);
        best = vmax(v, best);
        unordered |= v != v;
    });
    return max_lanes(only(unordered, splat(1))) ? NAN : sign * max_lanes(best);
}

static double KERNEL(squares)(const void* cells, int64_t count) {
    const real* x = cells;
    return SUM_VECTORS(count, load(x + i, n) * load(x + i, n));
}

static void KERNEL(exponentiate)(const void* cells, const void* shift, void* result,
                                 int64_t count) {
    const real *x = cells, *by = shift;
    EACH_VECTOR(count, store((real*) result + i, vexp(load(x + i, n) - load(by + i, n)), n));
}

static double KERNEL(exponentials)(const void* cells, void* result, int64_t count, double scale,
                                   double* peak) {
    const real *x = cells, factor = scale;
    vec best = splat(-INFINITY);
    EACH_VECTOR(count,
                best = vmax(choose(lane_numbers() < n, factor * load(x + i, n), best), best));
    const real largest = max_lanes(best), shift = largest == -INFINITY ? 0 : largest;
    *peak = shift;
    /* vmin keeps the product apart from the subtraction: fused, the peak would not cancel itself.
     */
    return SUM_VECTORS(count, __extension__({
                           const vec e = vexp(vmin(splat(shift), factor * load(x + i, n)) - shift);
                           if (result) store((real*) result + i, e, n);
                           e;
                       }));
}

static void KERNEL(fill)(void* cells, double value, int64_t count, bool accumulate) {
    if (accumulate)
        EACH_VECTOR(count, emit((real*) cells + i, splat(value), n, true));
    else
        EACH_VECTOR(count, store((real*) cells + i, splat(value), n));
}

/* Each row is written while the one two below it is summed, so reads and writes stream together and
 * no store waits for its sum. */
INLINE void KERNEL(stream_means)(real* y, const real* x, int64_t rows, int64_t width,
                                 bool squared) {
    real waiting[2] = {0};
    for (int64_t r = 0; r < rows; r++, x += width) {
        const vec ready = splat(waiting[r % 2]);
        real* behind = r < 2 ? NULL : y + (r - 2) * width;
        const double sum = SUM_VECTORS(width, __extension__({
                                           const vec v = load(x + i, n);
                                           if (behind) store(behind + i, ready, n);

                                           squared ? v * v : v;
                                       }));
        waiting[r % 2] = sum / width;
    }
    for (int64_t r = greater(rows - 2, 0); r < rows; r++)
        KERNEL(fill)(y + r * width, waiting[r % 2], width, false);
}

static void KERNEL(means)(void* target, const void* source, int64_t rows, int64_t width,
                          bool squared) {
    if (squared)
        KERNEL(stream_means)(target, source, rows, width, true);
    else
        KERNEL(stream_means)(target, source, rows, width, false);
}

static void KERNEL(scale_cells)(void* target, const void* source, double scale, int64_t count,
                                bool accumulate) {
    const real* x = source;
    EACH_VECTOR(count, emit((real*) target + i, (real) scale * load(x + i, n), n, accumulate));
}

/* Two rounds of multiply and shift over 32-bit counters, keyed before each. The counters are 32-bit
 * in both precisions, so that both drop the same cells. */
static void KERNEL(drop)(void* target, const void* source, int64_t count, bool accumulate, double p,
                         uint64_t key, uint32_t first) {
    typedef uint32_t words __attribute__((vector_size(4 * LANES)));
    typedef int32_t signed_words __attribute__((vector_size(4 * LANES)));
    const real threshold = ceil(p * 0x1p24), scale = p < 1 ? 1 / (1 - p) : 0;
    const words lanes = __builtin_convertvector(lane_numbers(), words);
    EACH_VECTOR(count, {
        words hash = (lanes + (uint32_t) (first + i)) ^ (uint32_t) key;
        hash = (hash ^ hash >> 16) * 0x85ebca6bu + (uint32_t) (key >> 32);
        hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
        hash = (hash ^ hash >> 16) * 0x9e3779b1u;
        const vec draw = __builtin_convertvector((signed_words) (hash >> 8), vec);
        const vec kept = only(draw >= threshold, scale * load((const real*) source + i, n));
        emit((real*) target + i, kept, n, accumulate);
    });
}

/* Squares of 16-byte rows turn in registers. Wider squares cost more shuffles than they save. */
INLINE void KERNEL(transpose_square)(real* target, int64_t target_step, const real* source,
                                     int64_t source_step, bool accumulate) {
    enum { SIDE = 16 / sizeof(real) };
    typedef real line __attribute__((vector_size(16)));
    typedef PASTE(PASTE(int, BITS), _t) order __attribute__((vector_size(16), unused));
    line in[SIDE], out[SIDE], before;
    UNROLLED
    for (int r = 0; r < SIDE; r++) memcpy(&in[r], source + r * source_step, 16);
#if BITS == 32
    const line low01 = SHUFFLE(in[0], in[1], 0, 4, 1, 5);
    const line high01 = SHUFFLE(in[0], in[1], 2, 6, 3, 7);
    const line low23 = SHUFFLE(in[2], in[3], 0, 4, 1, 5);
    const line high23 = SHUFFLE(in[2], in[3], 2, 6, 3, 7);
    out[0] = SHUFFLE(low01, low23, 0, 1, 4, 5);
    out[1] = SHUFFLE(low01, low23, 2, 3, 6, 7);
    out[2] = SHUFFLE(high01, high23, 0, 1, 4, 5);
    out[3] = SHUFFLE(high01, high23, 2, 3, 6, 7);
#else
    out[0] = SHUFFLE(in[0], in[1], 0, 2);
    out[1] = SHUFFLE(in[0], in[1], 1, 3);
#endif
    UNROLLED
    for (int r = 0; r < SIDE; r++) {
        if (accumulate) {
            memcpy(&before, target + r * target_step, 16);
            out[r] += before;
        }
        memcpy(target + r * target_step, &out[r], 16);
    }
}

static void KERNEL(transpose)(void* to, int64_t target_step, const void* from, int64_t source_step,
                              int64_t rows, int64_t columns, bool accumulate) {
    enum { SIDE = 16 / sizeof(real), BAND = 64 / sizeof(real) };
    real* target = to;
    const real* source = from;
    /* Where cells may be written twice, the last square overlaps its neighbour. */
    const bool overlaps = !accumulate && rows >= SIDE && columns >= SIDE;
    const int64_t whole_rows = overlaps ? rows : rows - rows % SIDE;
    const int64_t whole_columns = overlaps ? columns : columns - columns % SIDE;
    /* A band of rows fills a cache line of the target. */
    for (int64_t band = 0; band < whole_rows; band += BAND)
        for (int64_t column = 0; column < whole_columns; column += SIDE)
            for (int64_t row = band; row < lesser(band + BAND, whole_rows); row += SIDE) {
                const int64_t r = lesser(row, rows - SIDE), c = lesser(column, columns - SIDE);
                KERNEL(transpose_square)(target + c * target_step + r, target_step,
                                         source + r * source_step + c, source_step, accumulate);
            }
    for (int64_t r = whole_columns < columns ? 0 : whole_rows; r < rows; r++)
        for (int64_t c = r < whole_rows ? whole_columns : 0; c < columns; c++) {
            real* cell = target + c * target_step + r;
            *cell = accumulate ? *cell + source[r * source_step + c] : source[r * source_step + c];
        }
}
