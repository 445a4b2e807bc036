/* One block of one stream's rows. Each cell is summed in the order of its terms, whatever tile it
 * falls in, which is why the way that a sequence is cut cannot show. */

#define TILE_VECTORS (VECTOR_BYTES == 64 ? 4 : 2)

/* For each row r, c[r] is written with, or gains, terms `from` to `to` - 1 of a[r]·b. */
typedef struct {
    const real* const* a;
    const real* b;
    real* const* c;
    int64_t b_step, from, to, columns;
    bool accumulate;
} KERNEL(Product);

/* The last of the vectors has `n` lanes. */
INLINE void KERNEL(tile)(const KERNEL(Product) * p, int rows, int64_t column, int vectors, int n) {
    vec sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int i = 0; i < vectors; i++)
            sums[r][i] = p->accumulate ? load(p->c[r] + column + i * LANES, n) : splat(0);
    }
    for (int64_t term = p->from; term < p->to; term++) {
        vec b[TILE_VECTORS];
        UNROLLED
        for (int i = 0; i < vectors; i++)
            b[i] = load(p->b + term * p->b_step + column + i * LANES, n);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int i = 0; i < vectors; i++)
                sums[r][i] = vfma(splat(p->a[r][term]), b[i], sums[r][i]);
        }
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int i = 0; i < vectors; i++) store(p->c[r] + column + i * LANES, sums[r][i], n);
    }
}

INLINE void KERNEL(tiles)(const KERNEL(Product) * p, int rows) {
    int64_t column = 0;
    for (; column + TILE_VECTORS * LANES <= p->columns; column += TILE_VECTORS * LANES)
        KERNEL(tile)(p, rows, column, TILE_VECTORS, LANES);
    for (; column < p->columns; column += LANES)
        KERNEL(tile)(p, rows, column, 1, lesser(LANES, p->columns - column));
}

static void KERNEL(multiply)(KERNEL(Product) p, int rows) {
    for (int done; rows > 0; rows -= done) {
        done = rows >= TILE_ROWS ? TILE_ROWS : rows >= 3 ? 3 : 1;
        if (done == TILE_ROWS)
            KERNEL(tiles)(&p, TILE_ROWS);
        else if (done == 3)
            KERNEL(tiles)(&p, 3);
        else
            KERNEL(tiles)(&p, 1);
        p.a += done;
        p.c += done;
    }
}

/* Softmax as the pages go by: each row keeps its largest score so far, and the sum of exponentials
 * under that, lane by lane. */
typedef struct {
    const real* q[BLOCK_ROWS];
    real* y[BLOCK_ROWS];
    int64_t keys[BLOCK_ROWS]; /* how many it sees; never fewer than the row before */
    real peak[BLOCK_ROWS];
    vec sum[BLOCK_ROWS];
} KERNEL(Rows);

/* Turns row r's first `count` scores into weights, and rescales its past if the largest rose. */
INLINE void KERNEL(weigh)(const Attending* job, KERNEL(Rows) * rows, int r, real* scores, int count,
                          real scale) {
    vec best = splat(rows->peak[r]);
    for (int i = 0; i < count; i += LANES) {
        const vec score =
            choose(lane_numbers() < count - i, scale * load(scores + i, LANES), splat(-INFINITY));
        store(scores + i, score, LANES);
        best = vmax(score, best);
    }
    const real peak = max_lanes(best);
    const vec decay = vexp(splat(rows->peak[r] - peak));
    real* y = rows->y[r];
    EACH_VECTOR(job->breadth, store(y + i, decay * load(y + i, n), n));
    vec sum = {0};
    for (int i = 0; i < count; i += LANES) {
        const vec weight = vexp(load(scores + i, LANES) - peak);
        store(scores + i, weight, LANES);
        sum += weight;
    }
    rows->sum[r] = vfma(rows->sum[r], decay, sum);
    rows->peak[r] = peak;
}

/* Adds the keys of a page, whose first is at position `start`, to `count` rows from `first`. */
static void KERNEL(visit)(const Attending* job, KERNEL(Rows) * rows, int first, int count,
                          const real* keys, int64_t start) {
    _Alignas(ALIGNMENT) real cells[TILE_ROWS][PAGE_TOKENS];
    real* scores[TILE_ROWS];
    int seen[TILE_ROWS];
    for (int r = 0; r < count; r++) {
        scores[r] = cells[r];
        seen[r] = lesser(rows->keys[first + r] - start, PAGE_TOKENS);
    }
    const int width = TILE_VECTORS * LANES;
    KERNEL(multiply)((KERNEL(Product)) {.a = rows->q + first,
                                        .b = keys,
                                        .c = scores,
                                        .b_step = PAGE_TOKENS,
                                        .to = job->depth,
                                        .columns = divide_up(seen[count - 1], width) * width},
                     count);
    const real scale = 1 / sqrt(job->depth);
    for (int r = 0; r < count; r++) KERNEL(weigh)(job, rows, first + r, scores[r], seen[r], scale);

    /* A hidden value is never read, since a weight of zero would not hide a NaN. */
    for (int r = 0, done = 0; r < count; done = seen[r++]) {
        if (seen[r] == done) continue;
        KERNEL(multiply)((KERNEL(Product)) {.a = (const real* const*) scores + r,
                                            .b = keys + PAGE_TOKENS * job->depth,
                                            .c = rows->y + first + r,
                                            .b_step = job->breadth,
                                            .from = done,
                                            .to = seen[r],
                                            .columns = job->breadth,
                                            .accumulate = true},
                         count - r);
    }
}

/* The last blocks see the most keys, so they are handed out first. */
static void KERNEL(attend)(const void* context, int64_t task) {
    const Attending* job = context;
    const int64_t stream = task / job->blocks;
    const int64_t first = (job->blocks - 1 - task % job->blocks) * BLOCK_ROWS;
    const int count = lesser(BLOCK_ROWS, job->tokens * job->group - first);
    KERNEL(Rows) rows;
    for (int r = 0; r < count; r++) {
        const int64_t token = (first + r) / job->group;
        const int64_t head = kv_head_at(job, stream, token) * job->group + (first + r) % job->group;
        rows.q[r] = (const real*) job->call->inputs[0]->data + head * job->depth;
        rows.y[r] = (real*) job->call->outputs[0]->data + head * job->breadth;
        rows.keys[r] = job->first + (job->self->causal ? token + 1 : job->tokens);
        rows.peak[r] = -BY_PRECISION(FLT_MAX, DBL_MAX);
        rows.sum[r] = splat(0);
        memset(rows.y[r], 0, job->breadth * sizeof(real));
    }
    for (int64_t start = 0, live = 0;; start += PAGE_TOKENS) {
        while (live < count && rows.keys[live] <= start) live++;
        if (live == count) break;
        const real* keys = (real*) job->pages[start / PAGE_TOKENS] + stream_offset(job, stream);
        for (int r = live; r < count; r += TILE_ROWS)
            KERNEL(visit)(job, &rows, r, lesser(TILE_ROWS, count - r), keys, start);
    }
    for (int r = 0; r < count; r++) {
        const real sum = sum_lanes(rows.sum[r]);
        const real share = sum == 0 ? 0 : 1 / sum;
        EACH_VECTOR(job->breadth, store(rows.y[r] + i, share * load(rows.y[r] + i, n), n));
    }
}

#undef TILE_VECTORS
