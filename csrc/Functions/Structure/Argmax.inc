/* Two passes: the extreme, and then the first cell that is it or is NaN. */
static int64_t KERNEL(find_extreme)(const void* cells, int64_t count, bool smallest) {
    const real* x = cells;
    const real sign = smallest ? -1 : 1;
    vec best = splat(-INFINITY);
    ivec unordered = {0};
    EACH_VECTOR(count, {
        const vec v = sign * load_or(x + i, n, -sign * INFINITY);
        best = vmax(v, best);
        unordered |= v != v;
    });
    const real wanted = max_lanes(only(unordered, splat(1))) ? NAN : sign * max_lanes(best);

    /* Positions are counted down from the end of a piece, so that a real holds them exactly. */
    enum { PIECE = 16 * LANES };
    for (int64_t first = 0; first < count; first += PIECE) {
        vec left = (real) PIECE - __builtin_convertvector(lane_numbers(), vec);
        vec found = splat(0);
        EACH_VECTOR(lesser(PIECE, count - first), {
            const vec v = load(x + first + i, n);
            found = vmax(found, first_lanes(only((v == wanted) | (v != v), left), n));
            left -= (real) LANES;
        });
        const int distance = max_lanes(found);
        if (distance) return first + PIECE - distance;
    }
    return 0;
}
