/* Turns each pair (a, b) to (a·cos - b·sin, b·cos + a·sin). `angles` holds pairs (sin, cos). */
static void KERNEL(rotate_head)(void* target, const void* source, const void* angles, int64_t width,
                                double sign, bool accumulate) {
    const ivec first = (lane_numbers() & 1) == 0;
    EACH_VECTOR(width, {
        const vec x = load((const real*) source + i, n), pairs = load((const real*) angles + i, n);
        const vec swapped = swap_lanes(pairs, 1);
        const vec cosine = choose(first, swapped, pairs);
        const vec sine = (real) sign * choose(first, -pairs, swapped);
        emit((real*) target + i, x * cosine + swap_lanes(x, 1) * sine, n, accumulate);
    });
}
