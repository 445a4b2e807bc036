/* Adds `weight` times the sum of some rows to `y`. They are read side by side, so that their cache
 * misses overlap. */
static void KERNEL(add_rows)(void* y, const void* const* rows, int count, double weight,
                             int64_t width) {
    EACH_VECTOR(width, {
        vec sum = load((const real*) rows[0] + i, n);
        for (int row = 1; row < count; row++) sum += load((const real*) rows[row] + i, n);
        emit((real*) y + i, sum * (real) weight, n, true);
    });
}
