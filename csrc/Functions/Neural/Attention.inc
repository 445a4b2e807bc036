/* One head of one sequence, forward and backward, in the lines of Lines.h. */

/* Softmax as the keys go by: each query keeps its largest score so far and the sum of exponentials
 * under it, and rescales what it has gathered when the largest rises. For one vector of queries. */
INLINE vec KERNEL(raise_peak)(const Head* head, int keys, bool opening, const real* scores, real* y,
                              vec* peak, vec* sum) {
    vec bests[] = {*peak, *peak, *peak, *peak};
    int key = 0;
    for (; key + 4 <= keys; key += 4) {
        UNROLLED
        for (int i = 0; i < 4; i++)
            bests[i] = vmax(load(scores + (key + i) * LINE, LANES), bests[i]);
    }
    for (; key < keys; key++) bests[0] = vmax(load(scores + key * LINE, LANES), bests[0]);
    const vec best = vmax(vmax(bests[0], bests[1]), vmax(bests[2], bests[3]));
    if (!opening) {
        const vec decay = vexp(*peak - best);
        *sum *= decay;
        for (int64_t column = 0, breadth = head->job->breadth; column < breadth; column++)
            store(y + column * LINE, decay * load(y + column * LINE, LANES), LANES);
    }
    return *peak = best;
}

INLINE void KERNEL(exponentiate)(const Head* head, Patch patch, real* scores, real* y, vec* peak,
                                 vec* sum) {
    const vec best =
        KERNEL(raise_peak)(head, patch.keys, is_opening(head, patch), scores, y, peak, sum);
    vec added = {0};
    for (int key = 0; key < patch.keys; key++) {
        const vec weight = vexp_below_zero(load(scores + key * LINE, LANES) - best);
        store(scores + key * LINE, weight, LANES);
        added += weight;
    }
    *sum += added;
}

static void KERNEL(attend)(const Head* head) {
    const Attending* job = head->job;
    const bool wary = hides_keys(job) && !KERNEL(is_finite)(head->v, head->keys, job->breadth);
    _Alignas(ALIGNMENT) real scores[KEY_BLOCK * LINE];
    real *q = head->room, *y = q + job->depth * LINE;
    real* moments = (real*) job->call->saved + moments_offset(head);
    KERNEL(line_up_keys)(head);
    for (int64_t query = 0; query < head->queries; query += LINE) {
        Patch patch = KERNEL(open_block)(head, query, q);
        const Matrix result = query_rows(head, job->call->outputs[0], query);
        vec peaks[QUERY_VECTORS], sums[QUERY_VECTORS] = {{0}};
        for (int v = 0; v < QUERY_VECTORS; v++) peaks[v] = splat(-BY_PRECISION(FLT_MAX, DBL_MAX));
        for (; (patch.keys = keys_left(head, patch)) > 0; patch.key += patch.keys) {
            const Matrix values = rows_from(head->v, patch.key, REAL_DTYPE);
            KERNEL(fetch_rows)(values, patch.keys, job->breadth);
            KERNEL(score)(head, patch, q, scores);
            if (term_count(job->self)) KERNEL(add_positions)(head, patch, q, scores);
            if (is_opening(head, patch)) KERNEL(fetch_rows)(result, patch.queries, job->breadth);
            for (int v = 0; v < patch.vectors; v++)
                KERNEL(exponentiate)(head, patch, scores + v * LANES, y + v * LANES, &peaks[v],
                                     &sums[v]);
            KERNEL(drop_weights)(head, patch, scores);
            KERNEL(gather)(head, y, values, job->breadth, scores, patch, wary);
        }
        vec shares[QUERY_VECTORS];
        for (int v = 0; v < patch.vectors; v++) {
            const int n = lesser(LANES, patch.queries - v * LANES);
            shares[v] = only(sums[v] != 0, 1 / sums[v]);
            store(moments + query + v * LANES, peaks[v], n);
            store(moments + head->queries + query + v * LANES, shares[v], n);
        }
        KERNEL(to_rows)(result, y, job->breadth, patch, shares, false);
    }
}

/* A patch's rows of a key's gradient += its lines · the queries' `rows`. */
static void KERNEL(scatter)(const Head* head, int input, const real* lines, Matrix rows,
                            int64_t width, Patch patch, bool wary) {
    const Gradient* gradient = &head->job->call->gradients[input];
    if (!gradient->mode) return;
    const Matrix target = key_rows(head, gradient->tensor, patch.key);
    if (!wary) KERNEL(add_to_rows)(target, patch.keys, width, lines, rows, patch.queries);
    for (int key = 0; wary && key < patch.keys; key++)
        for (int query = 0; query < patch.queries; query++)
            if (lines[key * LINE + query] != 0)
                scale_strip(REAL_DTYPE, (real*) target.data + key * target.row,
                            (const real*) rows.data + query * rows.row, lines[key * LINE + query],
                            width, true);
}

/* What is added to the scores has their gradient. */
static void KERNEL(pass_to_additions)(const Head* head, Patch patch, const real* slopes) {
    const Attending* job = head->job;
    real* d_mask = job->mask ? gradient_cells(job->call, 3) : NULL;
    real* d_table = job->table ? gradient_cells(job->call, table_input(job->self)) : NULL;
    for (int query = 0; (d_mask || d_table) && query < patch.queries; query++)
        for (int key = 0; key < patch.keys; key++) {
            const real slope = slopes[key * LINE + query];
            if (d_mask) d_mask[mask_offset(head, patch.query + query, patch.key + key)] += slope;
            if (d_table)
                d_table[table_offset(head, patch.key + key - patch.query - query)] += slope;
        }
}

/* What the gradient needs of each query of a block. */
typedef struct {
    real peaks[LINE], shares[LINE], means[LINE];
} KERNEL(Moments);

/* A query whose backward is all zeros gets no share, so that its NaN, if it has one, stays its own.
 */
static void KERNEL(recall)(const Head* head, Patch patch, KERNEL(Moments) * found) {
    const Call* call = head->job->call;
    const real* saved = (const real*) call->saved + moments_offset(head) + patch.query;
    memset(found, 0, sizeof *found);
    const Matrix ys = query_rows(head, call->outputs[0], patch.query);
    const Matrix gs = query_rows(head, call->backward[0], patch.query);
    for (int query = 0; query < patch.queries; query++) {
        const real* y = (const real*) ys.data + query * ys.row;
        const real* g = (const real*) gs.data + query * gs.row;
        vec products = {0};
        EACH_VECTOR(head->job->breadth, products += load(y + i, n) * load(g + i, n));
        found->means[query] = sum_lanes(products);
        found->peaks[query] = saved[query];
        bool heard = found->means[query] == found->means[query];
        for (int64_t i = 0; !heard && i < head->job->breadth; i++) heard = g[i] != 0;
        found->shares[query] = heard ? saved[head->queries + query] : 0;
    }
}

/* Recomputes each patch's weights p. With dp = v·g, the scores' gradient is p·(dp - g·y). */
static void KERNEL(differentiate)(const Head* head) {
    const Attending* job = head->job;
    const Call* call = job->call;
    Tensor* const* inputs = call->inputs;
    const bool wary =
        hides_keys(job) &&
        !(KERNEL(is_finite)(query_rows(head, inputs[0], 0), head->queries, job->depth) &&
          KERNEL(is_finite)(key_rows(head, inputs[1], 0), head->keys, job->depth));
    _Alignas(ALIGNMENT) real weights[KEY_BLOCK * LINE], slopes[KEY_BLOCK * LINE];
    real *q = head->room, *dq = q + job->depth * LINE, *g = dq + job->depth * LINE;
    const real scale = job->scale;
    KERNEL(line_up_keys)(head);
    for (int64_t query = 0; query < head->queries; query += LINE) {
        if (opening_key(head, query) >= head->keys) break;
        Patch patch = KERNEL(open_block)(head, query, q);
        const Matrix backward = query_rows(head, call->backward[0], query);
        KERNEL(Moments) moments;
        KERNEL(recall)(head, patch, &moments);
        KERNEL(to_lines)(g, backward, job->breadth, patch, 1);
        for (; (patch.keys = keys_left(head, patch)) > 0; patch.key += patch.keys) {
            KERNEL(score)(head, patch, q, weights);
            if (term_count(job->self)) KERNEL(add_positions)(head, patch, q, weights);
            KERNEL(multiply)(slopes, key_rows(head, inputs[2], patch.key), patch.keys, g,
                             job->breadth, patch.vectors, false);
            KERNEL(drop_weights)(head, patch, slopes);
            for (int i = 0; i < patch.vectors * LANES; i += LANES) {
                const vec peak = load(moments.peaks + i, LANES),
                          mean = load(moments.means + i, LANES);
                const vec share = load(moments.shares + i, LANES);
                for (int at = i; at < patch.keys * LINE; at += LINE) {
                    const vec p =
                        only(share != 0, share * vexp_below_zero(load(weights + at, LANES) - peak));
                    store(weights + at, p, LANES);
                    store(slopes + at, only(p != 0, p * (load(slopes + at, LANES) - mean)), LANES);
                }
            }
            KERNEL(pass_to_additions)(head, patch, slopes);
            for (real* line = slopes; line < slopes + patch.keys * LINE; line += LINE)
                for (int i = 0; i < patch.vectors * LANES; i += LANES)
                    store(line + i, scale * load(line + i, LANES), LANES);
            KERNEL(drop_weights)(head, patch, weights);
            if (call->gradients[0].mode)
                KERNEL(gather)(head, dq, key_rows(head, inputs[1], patch.key), job->depth, slopes,
                               patch, wary);
            if (term_count(job->self)) KERNEL(pass_to_positions)(head, patch, slopes, dq);
            KERNEL(scatter)(head, 1, slopes, query_rows(head, inputs[0], query), job->depth, patch,
                            wary);
            KERNEL(scatter)(head, 2, weights, backward, job->breadth, patch, false);
        }
        if (!call->gradients[0].mode) continue;
        KERNEL(to_rows)(query_rows(head, call->gradients[0].tensor, query), dq, job->depth, patch,
                        (vec[]) {splat(1), splat(1), splat(1)}, true);
    }
}
