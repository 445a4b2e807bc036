/* Σ weight·(peak - x), where NULL weights are ones. A class of no weight leaves no trace. */
static double KERNEL(weighted_gaps)(const void* cells, const void* weights, double peak,
                                    int64_t count) {
    const real* x = cells;
    const real* w = weights;
    if (!w) return SUM_VECTORS(count, (real) peak - load(x + i, n));
    return SUM_VECTORS(count,
                       only(load(w + i, n) != 0, load(w + i, n) * ((real) peak - load(x + i, n))));
}
