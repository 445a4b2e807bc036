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

/* The same where a is in the first half and b in the second, as are the sines and the cosines. */
static void KERNEL(rotate_halves)(void* target, const void* source, const void* angles,
                                  int64_t width, double sign, bool accumulate) {
    const int64_t half = width / 2;
    EACH_VECTOR(half, {
        const vec a = load((const real*) source + i, n);
        const vec b = load((const real*) source + half + i, n);
        const vec sine = (real) sign * load((const real*) angles + i, n);
        const vec cosine = load((const real*) angles + half + i, n);
        emit((real*) target + i, vfma(a, cosine, -b * sine), n, accumulate);
        emit((real*) target + half + i, vfma(b, cosine, a * sine), n, accumulate);
    });
}
