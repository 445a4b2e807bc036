/* result = log(e^stay + e^step + e^(skip + gate)) + emission */
static void KERNEL(merge_states)(const void* stay, const void* step, const void* skip,
                                 const void* gate, const void* emission, void* result,
                                 int64_t count) {
    EACH_VECTOR(count, {
        const vec a = load((const real*) stay + i, n);
        const vec b = load((const real*) step + i, n);
        const vec c = load((const real*) skip + i, n) + load((const real*) gate + i, n);
        const vec largest = vmax(a, vmax(b, c));
        const vec peak = only(largest != -INFINITY, largest);
        const vec sum = vexp(a - peak) + vexp(b - peak) + vexp(c - peak);
        const vec own = emission ? load((const real*) emission + i, n) : splat(0);
        store((real*) result + i, vlog(sum) + peak + own, n);
    });
}
