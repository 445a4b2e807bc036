/* The sum of each row of a group or, given `means`, of its squared distances from them. The memory
 * would be idle meanwhile, so it fetches a group's worth of cells at `upcoming`. */
INLINE void KERNEL(sum_group)(const real* const* rows, int64_t width, const real* means,
                              const real* upcoming, real* sums) {
    double totals[GROUP] = {0};
    for (int64_t start = 0; start < width; start += RUN * LANES) {
        vec partial[GROUP] = {{0}};
        EACH_VECTOR(lesser(width - start, RUN * LANES), {
            UNROLLED
            for (int r = 0; r < GROUP; r++) {
                const vec x = load(rows[r] + start + i, n);
                const vec centred = means ? first_lanes(x - means[r], n) : x;
                partial[r] += means ? centred * centred : x;
                if (r * VECTOR_BYTES % ALIGNMENT == 0)
                    prefetch(upcoming, GROUP * (start + i) + r * LANES);
            }
        });
        UNROLLED
        for (int r = 0; r < GROUP; r++) totals[r] += sum_lanes(partial[r]);
    }
    UNROLLED
    for (int r = 0; r < GROUP; r++) sums[r] = totals[r];
}

/* The mean is taken before squaring: rows far from zero would lose their variance to rounding. */
static void KERNEL(normalise)(const void* context, int64_t first, int64_t count) {
    const Rows* rows = context;
    const int64_t width = rows->width;
    const real *gain = rows->gain, *shift = rows->shift, share = 1. / width;
    for (int64_t start = first; start < first + count; start += GROUP) {
        const real* x = (const real*) rows->call->inputs[0]->data + start * width;
        real* y = (real*) rows->call->outputs[0]->data + start * width;
        real* moments = (real*) rows->call->saved + 2 * start;
        const int group = lesser(GROUP, first + count - start);
        const real* row[GROUP]; /* a short group repeats its last row */
        real means[GROUP] = {0}, squares[GROUP];
        for (int r = 0; r < GROUP; r++) row[r] = x + lesser(r, group - 1) * width;
        if (rows->self->centred) KERNEL(sum_group)(row, width, NULL, y, means);
        for (int r = 0; r < GROUP; r++) means[r] /= width;
        KERNEL(sum_group)(row, width, means, x + group * width, squares);
        for (int r = 0; r < group; r++, x += width, y += width) {
            const real mean = moments[2 * r] = means[r];
            const real scale = moments[2 * r + 1] =
                1 / vsqrt(splat(squares[r] * share + (real) rows->self->epsilon))[0];
            if (shift)
                EACH_VECTOR(width, store(y + i,
                                         (load(x + i, n) - mean) * scale * load(gain + i, n) +
                                             load(shift + i, n),
                                         n));
            else
                EACH_VECTOR(width, store(y + i,
                                         (load(x + i, n) - mean) * scale *
                                             (gain ? load(gain + i, n) : splat(1)),
                                         n));
        }
    }
}

/* With z the normalised row and h = g·gain:  dx = (h - mean(h) - z·mean(h·z))/deviation. */
INLINE void KERNEL(differentiate_rows)(const Rows* rows, int64_t part, const real* gain) {
    const Call* call = rows->call;
    const int64_t width = rows->width;
    const int64_t first = rows->count * part / rows->parts;
    const int64_t last = rows->count * (part + 1) / rows->parts;
    const real *moments = call->saved, share = 1. / width;
    const bool accumulate = accumulates(call->gradients), centred = rows->self->centred;
    real *d_gain = (real*) call->scratch + part * rows->part_cells, *d_shift = d_gain + width;
    real* d_input = gradient_cells(call, 0);
    if (gain) memset(d_gain, 0, 2 * width * sizeof(real));
    for (int64_t r = first; r < last; r++) {
        const real* x = (const real*) call->inputs[0]->data + r * width;
        const real* g = (const real*) call->backward[0]->data + r * width;
        const real mean = moments[2 * r], scale = moments[2 * r + 1];
        real sum_h = 0, sum_hz = 0;
        for (int64_t start = 0; start < width; start += RUN * LANES) {
            vec hs = {0}, hzs = {0};
            EACH_VECTOR(lesser(width - start, RUN * LANES), {
                const int64_t at = start + i;
                const vec z = first_lanes((load(x + at, n) - mean) * scale, n);
                const vec backward = load(g + at, n);
                const vec h = gain ? backward * load(gain + at, n) : backward;
                hs += h;
                hzs += h * z;
                prefetch(d_input, r * width + at);
                if (gain) {
                    emit(d_gain + at, backward * z, n, true);
                    emit(d_shift + at, backward, n, true);
                }
            });
            sum_h += sum_lanes(hs);
            sum_hz += sum_lanes(hzs);
        }
        const real offset = centred ? sum_h * share : 0, tilt = sum_hz * share * scale;
        if (d_input)
            EACH_VECTOR(width, {
                const vec h = gain ? load(g + i, n) * load(gain + i, n) : load(g + i, n);
                prefetch(x, width + i);
                prefetch(g, width + i);
                emit(d_input + r * width + i, (h - offset - (load(x + i, n) - mean) * tilt) * scale,
                     n, accumulate);
            });
    }
}

static void KERNEL(differentiate)(const void* context, int64_t part) {
    const Rows* rows = context;
    if (rows->gain)
        KERNEL(differentiate_rows)(rows, part, rows->gain);
    else
        KERNEL(differentiate_rows)(rows, part, NULL);
}
