static void KERNEL(log_probabilities)(const void* cells, void* result, int64_t count) {
    double peak;
    const double sum = exponentiate_row(REAL_DTYPE, cells, NULL, count, 1, &peak);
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
