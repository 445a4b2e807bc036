/* The scores of a patch, and the ways between rows and lines. */

#define LINES(name) KERNEL(name)
#define LINE_STEP vfma
#include "Lines.inc"

/* lines += `width` columns of a patch's rows, weighted. In a `wary` sum a weight of zero leaves no
 * trace even of a NaN, which is slow. */
static void KERNEL(gather)(const Head* head, real* lines, Matrix rows, int64_t width,
                           const real* weights, Patch patch, bool wary) {
    const bool accumulate = !is_opening(head, patch);
    if (!wary) {
        KERNEL(multiply)(lines, transposed(rows), width, weights, patch.keys, patch.vectors,
                         accumulate);
        return;
    }
    for (int64_t column = 0; column < width; column++)
        for (int i = 0; i < patch.vectors * LANES; i += LANES) {
            vec sum = {0};
            for (int key = 0; key < patch.keys; key++) {
                const vec weight = load(weights + key * LINE + i, LANES);
                const real cell = ((const real*) rows.data)[key * rows.row + column];
                sum = choose(weight != 0, vfma(splat(cell), weight, sum), sum);
            }
            emit(lines + column * LINE + i, sum, LANES, accumulate);
        }
}

/* `count` rows of `target` += as many lines · `rows`, of which there is one for each of `lanes`. */
static void KERNEL(add_to_rows)(Matrix target, int64_t count, int64_t width, const real* lines,
                                Matrix rows, int lanes) {
    gemm(&(Gemm) {.dtype = REAL_DTYPE,
                  .m = count,
                  .n = width,
                  .k = lanes,
                  .a = row_major(lines, LINE),
                  .b = rows,
                  .c = (void*) target.data,
                  .c_step = target.row,
                  .accumulate = true});
}

static bool KERNEL(is_finite)(Matrix rows, int64_t count, int64_t width) {
    uvec unordered = {0};
    for (int64_t r = 0; r < count; r++)
        EACH_VECTOR(width,
                    unordered |= (uvec) (load((const real*) rows.data + r * rows.row + i, n) * 0));
    return sum_lanes((vec) unordered) == 0;
}

/* Turns a patch's rows, times `scale`, into lines. The spare lanes repeat the last row. */
static void KERNEL(to_lines)(real* lines, Matrix rows, int64_t width, Patch patch, real scale) {
    for (int query = 0; query < patch.queries; query += LANES)
        EACH_VECTOR(width, {
            vec square[LANES];
            UNROLLED
            for (int r = 0; r < LANES; r++) {
                const int64_t row = lesser(query + r, patch.queries - 1);
                square[r] = scale * load((const real*) rows.data + row * rows.row + i, n);
            }
            transpose_vectors(square);
            UNROLLED
            for (int r = 0; r < LANES; r++)
                if (r < n) store(lines + (i + r) * LINE + query, square[r], LANES);
        });
}

/* And back, with a scale for each query. A scale of zero gives zeros. */
static void KERNEL(to_rows)(Matrix rows, const real* lines, int64_t width, Patch patch,
                            const vec* scales, bool accumulate) {
    for (int query = 0; query < patch.queries; query += LANES)
        EACH_VECTOR(width, {
            const vec scale = scales[query / LANES];
            vec square[LANES];
            UNROLLED
            for (int r = 0; r < LANES; r++)
                square[r] = only(
                    scale != 0, scale * load(lines + (i + lesser(r, n - 1)) * LINE + query, LANES));
            transpose_vectors(square);
            UNROLLED
            for (int r = 0; r < LANES; r++)
                if (query + r < patch.queries)
                    emit((real*) rows.data + (query + r) * rows.row + i, square[r], n, accumulate);
        });
}

static void KERNEL(add_table)(const Head* head, Patch patch, real* scores) {
    const real* table = head->job->table->data;
    real diagonals[KEY_BLOCK + LINE]; /* from the last key's distance to the first query, falling */
    for (int i = 0; i < patch.keys + patch.vectors * LANES; i++)
        diagonals[i] = table[table_offset(head, patch.key + patch.keys - 1 - patch.query - i)];
    for (int key = 0; key < patch.keys; key++)
        for (int i = 0; i < patch.vectors * LANES; i += LANES)
            emit(scores + key * LINE + i, load(diagonals + patch.keys - 1 - key + i, LANES), LANES,
                 true);
}

static void KERNEL(add_mask)(const Head* head, Patch patch, real* scores) {
    const Tensor* mask = head->job->mask;
    for (int query = 0; query < patch.queries; query++) {
        const void* row = cells_from(mask, mask_offset(head, patch.query + query, patch.key));
        real* score = scores + query;
        if (mask->shape.dtype == DTYPE_INT64)
            for (const int64_t *hidden = row, *end = hidden + patch.keys; hidden < end;
                 score += LINE)
                *score = *hidden++ ? -INFINITY : *score;
        else
            for (const real *term = row, *end = term + patch.keys; term < end;
                 term++, score += LINE)
                *score = *term == -INFINITY ? *term : *score + *term;
    }
}

/* Hides each key from the queries that it is too far ahead of, and too far behind. */
static void KERNEL(hide_distant)(const Attending* job, Patch patch, real* scores) {
    const int lanes = patch.vectors * LANES;
    for (int key = 0; key < patch.keys; key++, scores += LINE) {
        const int64_t own = patch.key + key - patch.query; /* the lane at the key's position */
        const int first = greater(own - job->ahead, 0);
        const int last = greater(lesser(own + job->behind, lanes), -1);
        for (int i = 0; i < first; i += LANES)
            store(scores + i,
                  choose(lane_numbers() < first - i, splat(-INFINITY), load(scores + i, LANES)),
                  LANES);
        for (int i = (last + 1) / LANES * LANES; i < lanes; i += LANES)
            store(scores + i,
                  choose(lane_numbers() > last - i, splat(-INFINITY), load(scores + i, LANES)),
                  LANES);
    }
}

/* Adds the table and the mask to products, and leaves -inf wherever a key is hidden. */
static void KERNEL(adjust)(const Head* head, Patch patch, real* scores) {
    const Attending* job = head->job;
    if (job->table) KERNEL(add_table)(head, patch, scores);
    if (job->mask) KERNEL(add_mask)(head, patch, scores);
    if (patch.key + patch.keys - 1 - patch.query > job->ahead ||
        patch.query + patch.queries - 1 - patch.key > job->behind)
        KERNEL(hide_distant)(job, patch, scores);
}

/* A line for each key. */
static void KERNEL(score)(const Head* head, Patch patch, const real* q, real* scores) {
    KERNEL(multiply)(scores, rows_from(head->k, patch.key, REAL_DTYPE), patch.keys, q,
                     head->job->depth, patch.vectors, false);
    KERNEL(adjust)(head, patch, scores);
}

/* Asks for rows that lie far apart, which the CPU would not foresee. */
INLINE void KERNEL(fetch_rows)(Matrix rows, int64_t count, int64_t width) {
    for (int64_t r = 0; r < count; r++)
        for (int64_t i = 0; i < width; i += ALIGNMENT / sizeof(real))
            prefetch(rows.data, r * rows.row + i);
}

/* Of the block of queries from `query` on. */
INLINE Patch KERNEL(first_patch)(const Head* head, int64_t query) {
    const int queries = lesser(LINE, head->queries - query);
    return (Patch) {.query = query,
                    .key = opening_key(head, query),
                    .queries = queries,
                    .vectors = divide_up(queries, LANES)};
}

/* The same, with the block's lines of q, scaled. */
static Patch KERNEL(open_block)(const Head* head, int64_t query, real* q) {
    const Attending* job = head->job;
    const Patch patch = KERNEL(first_patch)(head, query);
    KERNEL(to_lines)(q, query_rows(head, job->call->inputs[0], query), job->depth, patch,
                     job->scale);
    return patch;
}

static void KERNEL(drop_weights)(const Head* head, Patch patch, real* weights) {
    const Attending* job = head->job;
    const int64_t first = head->first_key * job->self->settings.heads + head->number * head->keys;
    for (int key = 0; job->dropout > 0 && key < patch.keys; key++, weights += LINE)
        drop_strip(REAL_DTYPE, weights, weights, patch.vectors * LANES, false, job->dropout,
                   scramble(job->call->random + first + patch.key + key), patch.query);
}
