/* Cells i to i + n - 1 of a row of one of the arrays. */
INLINE vec KERNEL(row_cells)(const void* cells, int64_t start, bool dense, int64_t i, int n) {
    const real* row = (const real*) cells + start;
    return dense ? load(row + i, n) : splat(*row);
}

/* Each term takes its softmax of the backward, or nothing if that is 0 or all terms are -inf. */
static void KERNEL(spread_plane)(const Plane* given) {
    const Plane p = *given;
    for (int64_t row = 0; row < p.rows; row++) {
        int64_t at[3];
        for (int array = 0; array < 3; array++)
            at[array] = p.offset[array] + row * p.row_step[array];
        vec total = {0};
        EACH_VECTOR(p.width, {
            vec term = KERNEL(row_cells)(p.a, at[0], p.dense[0], i, n);
            if (p.b) term += KERNEL(row_cells)(p.b, at[1], p.dense[1], i, n);
            const vec level = KERNEL(row_cells)(p.result, at[2], p.dense[2], i, n);
            const vec share = only(level != (real) -INFINITY, vexp(term - level));
            const vec g = KERNEL(row_cells)(p.backward, at[2], p.dense[2], i, n);
            const vec slope = only(share != 0, share * g);
            total += first_lanes(slope, n);
            for (int side = 0; side < 2; side++)
                if (p.gradients[side] && p.dense[side])
                    emit((real*) p.gradients[side] + at[side] + i, slope, n, true);
        });
        for (int side = 0; side < 2; side++)
            if (p.gradients[side] && !p.dense[side])
                ((real*) p.gradients[side])[at[side]] += sum_lanes(total);
    }
}
