/* Each lane has a line of its own: `n` neighbouring lines of `length` cells, `step` apart. */

static void KERNEL(softmax_lines)(const Band* band) {
    const real* x = band->x;
    real* y = band->y;
    const int64_t cells = band->lines.length * band->lines.step;
    const int64_t step = band->lines.step;
    EACH_VECTOR(band->width, {
        vec peak = splat(-INFINITY);
        for (int64_t at = i; at < cells; at += step) peak = vmax(load(x + at, n), peak);
        peak = only(peak != -INFINITY, peak);
        vec sum = splat(0);
        for (int64_t at = i; at < cells; at += step) {
            const vec shifted = load(x + at, n) - peak;
            const vec e = vexp(shifted);
            store(y + at, band->logarithm ? shifted : e, n);
            sum += e;
        }
        const vec fix = only(sum != 0, band->logarithm ? vlog(sum) : 1 / sum);
        for (int64_t at = i; at < cells; at += step)
            store(y + at, band->logarithm ? load(y + at, n) - fix : load(y + at, n) * fix, n);
    });
}

static void KERNEL(softmax_line_slopes)(const Band* band) {
    const real* y = band->y;
    const real* g = band->backward;
    const int64_t cells = band->lines.length * band->lines.step;
    const int64_t step = band->lines.step;
    EACH_VECTOR(band->width, {
        vec sum = splat(0);
        for (int64_t at = i; at < cells; at += step)
            sum += band->logarithm ? load(g + at, n) : load(g + at, n) * load(y + at, n);
        for (int64_t at = i; at < cells; at += step) {
            const vec slope = band->logarithm ? load(g + at, n) - vexp(load(y + at, n)) * sum
                                              : load(y + at, n) * (load(g + at, n) - sum);
            emit((real*) band->dx + at, slope, n, band->accumulate);
        }
    });
}
