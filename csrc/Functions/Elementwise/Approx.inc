/* Entry `field` of each lane's piece. A piece is a whole number that is inside the table. */
INLINE vec KERNEL(look_up)(const Approx* self, vec piece, int field) {
    typedef int32_t indices __attribute__((vector_size(4 * LANES)));
    const real* table = (const real*) self->tables[BITS == 64] + field;
    const indices index = __builtin_convertvector(piece, indices) * FIELDS;
    vec found = piece;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) found[lane] = table[index[lane]];
    return found;
}

/* The height and the slope of each lane's piece. In float32 they are fetched as one word, by an
 * index that is read from memory, which is quicker than taking it out of its register. */
INLINE vec KERNEL(look_up_line)(const Approx* self, vec piece, vec* slope) {
#if BITS == 32
    typedef uint64_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    const real* table = self->tables[0];
    union {
        ivec vector;
        volatile uint32_t lanes[LANES];
    } index = {.vector = __builtin_convertvector(piece, ivec) * FIELDS};
    pairs evens = {0}, odds = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t pair;
        memcpy(&pair, table + index.lanes[lane] + HEIGHT, sizeof pair);
        if (lane % 2)
            odds[lane / 2] = pair;
        else
            evens[lane / 2] = pair;
    }
    const ivec even = (lane_numbers() & 1) == 0;
    *slope = choose(even, swap_lanes((vec) evens, 1), (vec) odds);
    return choose(even, (vec) evens, swap_lanes((vec) odds, 1));
#else
    *slope = KERNEL(look_up)(self, piece, SLOPE);
    return KERNEL(look_up)(self, piece, HEIGHT);
#endif
}

/* The piece under x, give or take the rounding of a knot. Past the upper end it is the flat one
 * that ends the table; for NaN, the first. */
INLINE vec KERNEL(piece_of)(const Approx* self, vec x) {
    const real rounder = BY_PRECISION(0x1.8p23, 0x1.8p52);
    const vec place = vmin(vmax((x - (real) self->low) * (real) self->density, splat(0)),
                           splat(self->pieces - 1));
    const vec nearest = place + rounder - rounder;
    return choose(x >= (real) self->high, splat(self->pieces),
                  nearest - only(nearest > place, splat(1)));
}

INLINE vec KERNEL(chord)(const Approx* self, vec x) {
    const vec inside = vmin(splat(self->high), vmax(splat(self->low), x));
    const vec piece = KERNEL(piece_of)(self, x);
    const vec run = inside - vfma(piece, splat(self->step), splat(self->low));
    vec slope;
    const vec height = KERNEL(look_up_line)(self, piece, &slope);
    return height + slope * run;
}

/* The slope jumps at a knot, so here the piece is checked against the knots themselves. */
INLINE vec KERNEL(chord_slope)(const Approx* self, vec x, vec g) {
    const ivec inside = (x > (real) self->low) & (x < (real) self->high);
    vec piece = only(inside, KERNEL(piece_of)(self, x));
    piece += only(inside & (x >= KERNEL(look_up)(self, piece + 1, KNOT)), splat(1)) -
             only(inside & (x < KERNEL(look_up)(self, piece, KNOT)), splat(1));
    return choose(inside, KERNEL(look_up)(self, piece, SLOPE) * g, only(x != x, x));
}
