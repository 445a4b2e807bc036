/* Writes exp(scale·x - peak), unless `result` is NULL, and returns its sum. */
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

static void KERNEL(log_probabilities)(const void* cells, void* result, int64_t count) {
    double peak;
    const double sum = KERNEL(exponentials)(cells, NULL, count, 1, &peak);
    const real shift = peak, log_sum = sum == 0 ? 0 : log(sum);
    EACH_VECTOR(count,
                store((real*) result + i, load((const real*) cells + i, n) - shift - log_sum, n));
}

static void KERNEL(softmax_slope)(const void* output, const void* backward, void* dx, int64_t count,
                                  double scale, bool accumulate) {
    const real *y = output, *g = backward;
    const real mean = SUM_VECTORS(count, load(y + i, n) * load(g + i, n));
    EACH_VECTOR(count, emit((real*) dx + i, (real) scale * load(y + i, n) * (load(g + i, n) - mean),
                            n, accumulate));
}

static void KERNEL(log_softmax_slope)(const void* output, const void* backward, void* dx,
                                      int64_t count, bool accumulate) {
    const real *y = output, *g = backward;
    const real total = SUM_VECTORS(count, load(g + i, n));
    EACH_VECTOR(count,
                emit((real*) dx + i, load(g + i, n) - vexp(load(y + i, n)) * total, n, accumulate));
}
