/* One head of one sequence. A block of scores has rows of KEY_BLOCK cells, used in whole vectors.
 */

/* scores = scale·q·kᵀ + mask, with -inf wherever a key is hidden or absent. */
static void KERNEL(score)(const Head* head, Block block, real* scores) {
    const Attending* job = head->job;
    gemm(&(Gemm) {.dtype = REAL_DTYPE,
                  .m = block.rows,
                  .n = block.columns,
                  .k = job->depth,
                  .a = rows_from(job->call->inputs[0], head->q, block.row),
                  .b = transposed(rows_from(job->call->inputs[1], head->k, block.column)),
                  .c = scores,
                  .c_step = KEY_BLOCK,
                  .padded = true});
    const real scale = job->scale;
    for (int64_t r = 0; r < block.rows; r++, scores += KEY_BLOCK) {
        const int visible =
            job->settings->causal
                ? greater(lesser(block.row + r + 1 - block.column, block.columns), 0)
                : block.columns;
        for (int i = 0; i < block.columns; i += LANES)
            store(scores + i,
                  choose(lane_numbers() < visible - i, scale * load(scores + i, LANES),
                         splat(-INFINITY)),
                  LANES);
        if (!job->mask) continue;
        const void* mask = cells_from(job->mask, mask_offset(head, block.row + r, block.column));
        if (job->mask->shape.dtype == DTYPE_INT64) {
            for (int i = 0; i < visible; i++)
                scores[i] = ((const int64_t*) mask)[i] ? -INFINITY : scores[i];
        } else {
            EACH_VECTOR(visible, {
                const vec term = load((const real*) mask + i, n);
                store(scores + i,
                      choose(term == (real) -INFINITY, term, load(scores + i, n) + term), n);
            });
        }
    }
}

static void KERNEL(drop_weights)(const Head* head, Block block, real* weights) {
    const Attending* job = head->job;
    for (int64_t r = 0; job->dropout > 0 && r < block.rows; r++, weights += KEY_BLOCK)
        drop_strip(REAL_DTYPE, weights, weights, block.columns, false, job->dropout,
                   scramble(job->call->random + head->moments + block.row + r), block.column);
}

/* Softmax as the keys go by: each row keeps its largest score so far and the sum of exponentials
 * under it, and rescales what it has gathered whenever the largest rises. */
static void KERNEL(attend)(const void* context, int64_t task) {
    const Head head = find_head(context, task);
    const Attending* job = head.job;
    _Alignas(ALIGNMENT) real scores[QUERY_BLOCK * KEY_BLOCK];
    real peaks[QUERY_BLOCK];
    real sums[QUERY_BLOCK];
    real* moments = (real*) job->call->saved + 2 * head.moments;
    for (Block block = {0}; (block.rows = lesser(QUERY_BLOCK, head.queries - block.row)) > 0;
         block.row += block.rows) {
        real* y = (real*) job->call->outputs[0]->data + head.y + block.row * job->v_step;
        for (int r = 0; r < block.rows; r++) {
            peaks[r] = -BY_PRECISION(FLT_MAX, DBL_MAX);
            sums[r] = 0;
        }
        for (block.column = 0; (block.columns = keys_left(&head, block)) > 0;
             block.column += block.columns) {
            real before[QUERY_BLOCK];
            KERNEL(score)(&head, block, scores);
            for (int r = 0; r < block.rows; r++) {
                vec best = splat(before[r] = peaks[r]);
                for (int i = 0; i < block.columns; i += LANES)
                    best = vmax(load(scores + r * KEY_BLOCK + i, LANES), best);
                peaks[r] = max_lanes(best);
            }
            for (int r = 0; r < block.rows; r++) {
                real* row = scores + r * KEY_BLOCK;
                vec sum = {0};
                for (int i = 0; i < block.columns; i += LANES) {
                    const vec weight = vexp(load(row + i, LANES) - peaks[r]);
                    store(row + i, weight, LANES);
                    sum += weight;
                }
                if (block.column > 0 && peaks[r] > before[r]) {
                    const real decay = vexp(splat(before[r] - peaks[r]))[0];
                    scale_strip(REAL_DTYPE, y + r * job->v_step, y + r * job->v_step, decay,
                                job->breadth, false);
                    sums[r] *= decay;
                }
                sums[r] += sum_lanes(sum);
            }
            KERNEL(drop_weights)(&head, block, scores);
            gemm(&(Gemm) {.dtype = REAL_DTYPE,
                          .m = block.rows,
                          .n = job->breadth,
                          .k = block.columns,
                          .a = row_major(scores, KEY_BLOCK),
                          .b = rows_from(job->call->inputs[2], head.v, block.column),
                          .c = y,
                          .c_step = job->v_step,
                          .accumulate = block.column > 0});
        }
        for (int r = 0; r < block.rows; r++, y += job->v_step, moments += 2) {
            const real share = sums[r] == 0 ? 0 : 1 / sums[r];
            moments[0] = peaks[r];
            moments[1] = share;
            EACH_VECTOR(job->breadth,
                        store(y + i, share == 0 ? splat(0) : share * load(y + i, n), n));
        }
    }
}

/* Recomputes each block's weights p. With dp = g·vᵀ, the scores' gradient is p·(dp - g·y). */
static void KERNEL(differentiate)(const void* context, int64_t task) {
    const Head head = find_head(context, task);
    const Attending* job = head.job;
    const Call* call = job->call;
    _Alignas(ALIGNMENT) real weights[QUERY_BLOCK * KEY_BLOCK], slopes[QUERY_BLOCK * KEY_BLOCK];
    real means[QUERY_BLOCK];
    real* dq = gradient_cells(call, 0);
    real* dk = gradient_cells(call, 1);
    real* dv = gradient_cells(call, 2);
    real* d_mask = job->mask ? gradient_cells(call, 3) : NULL;
    const real scale = job->scale;
    for (Block block = {0}; (block.rows = lesser(QUERY_BLOCK, head.queries - block.row)) > 0;
         block.row += block.rows) {
        const Matrix g = rows_from(call->backward[0], head.y, block.row);
        const real* moments = (const real*) call->saved + 2 * (head.moments + block.row);
        for (int r = 0; r < block.rows; r++) {
            const real* y = (const real*) call->outputs[0]->data + head.y + (block.row + r) * g.row;
            vec sum = {0};
            EACH_VECTOR(job->breadth,
                        sum += load(y + i, n) * load((const real*) g.data + r * g.row + i, n));
            means[r] = sum_lanes(sum);
        }
        for (block.column = 0; (block.columns = keys_left(&head, block)) > 0;
             block.column += block.columns) {
            KERNEL(score)(&head, block, weights);
            gemm(&(Gemm) {.dtype = REAL_DTYPE,
                          .m = block.rows,
                          .n = block.columns,
                          .k = job->breadth,
                          .a = g,
                          .b = transposed(rows_from(call->inputs[2], head.v, block.column)),
                          .c = slopes,
                          .c_step = KEY_BLOCK,
                          .padded = true});
            KERNEL(drop_weights)(&head, block, slopes);
            for (int r = 0; r < block.rows; r++) {
                real *p = weights + r * KEY_BLOCK, *dp = slopes + r * KEY_BLOCK;
                real* mask_row =
                    d_mask ? d_mask + mask_offset(&head, block.row + r, block.column) : NULL;
                for (int i = 0; i < block.columns; i += LANES) {
                    const vec weight =
                        vexp(load(p + i, LANES) - moments[2 * r]) * moments[2 * r + 1];
                    const vec slope = only(weight != 0, weight * (load(dp + i, LANES) - means[r]));
                    store(p + i, weight, LANES);
                    store(dp + i, scale * slope, LANES);
                    if (mask_row) emit(mask_row + i, slope, lesser(LANES, block.columns - i), true);
                }
            }
            KERNEL(drop_weights)(&head, block, weights);
            const Matrix p = row_major(weights, KEY_BLOCK), ds = row_major(slopes, KEY_BLOCK);
            if (dq)
                gemm(&(Gemm) {.dtype = REAL_DTYPE,
                              .m = block.rows,
                              .n = job->depth,
                              .k = block.columns,
                              .a = ds,
                              .b = rows_from(call->inputs[1], head.k, block.column),
                              .c = dq + head.q + block.row * job->q_step,
                              .c_step = job->q_step,
                              .accumulate = true});
            if (dk)
                gemm(&(Gemm) {.dtype = REAL_DTYPE,
                              .m = block.columns,
                              .n = job->depth,
                              .k = block.rows,
                              .a = transposed(ds),
                              .b = rows_from(call->inputs[0], head.q, block.row),
                              .c = dk + head.k + block.column * job->q_step,
                              .c_step = job->q_step,
                              .accumulate = true});
            if (dv)
                gemm(&(Gemm) {.dtype = REAL_DTYPE,
                              .m = block.columns,
                              .n = job->breadth,
                              .k = block.rows,
                              .a = transposed(p),
                              .b = g,
                              .c = dv + head.v + block.column * job->v_step,
                              .c_step = job->v_step,
                              .accumulate = true});
        }
    }
}
