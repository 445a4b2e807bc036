/* g/length, less its part along y unless the length was held at epsilon. */
static void KERNEL(unit_slope)(const void* output, const void* backward, void* dx, int64_t count,
                               double length, bool held, bool accumulate) {
    const real* y = output;
    const real* g = backward;
    const real along = held ? 0 : SUM_VECTORS(count, load(y + i, n) * load(g + i, n));
    const real scale = 1 / length;
    EACH_VECTOR(count, emit((real*) dx + i, scale * (load(g + i, n) - along * load(y + i, n)), n,
                            accumulate));
}
