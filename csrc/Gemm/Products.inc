/* The GEMM's tile for its other products: distances, and the max, min and log semirings. */

/* Folds one term into a running result. `peak` serves the second pass of PRODUCT_LOG_PLUS. */
INLINE vec KERNEL(product_step)(Product product, vec so_far, vec a, vec b, vec peak) {
    switch (product) {
    case PRODUCT_SQUARED_DISTANCE: return vfma(a - b, a - b, so_far);
    case PRODUCT_ABSOLUTE_DISTANCE: return so_far + vabs(a - b);
    case PRODUCT_MAX_PLUS: return vmax(so_far, a + b);
    case PRODUCT_MIN_PLUS: return vmin(so_far, a + b);
    default: return so_far + vexp(a + b - peak);
    }
}

/* A short tile repeats its last row, so that one shape of tile serves all. */
INLINE void KERNEL(product_pass)(Product product, const Slab* slab, int rows, const real* a,
                                 const real* b, vec results[][2], vec peaks[][2]) {
    int64_t offsets[PRODUCT_ROWS];
    UNROLLED
    for (int r = 0; r < PRODUCT_ROWS; r++) offsets[r] = lesser(r, rows - 1) * slab->a_row;
    for (int64_t left = slab->depth; left > 0; left--, a += slab->a_column, b += slab->b_row) {
        const vec low = load(b, LANES), high = load(b + LANES, LANES);
        UNROLLED
        for (int r = 0; r < PRODUCT_ROWS; r++) {
            const vec cell = splat(a[offsets[r]]);
            results[r][0] = KERNEL(product_step)(product, results[r][0], cell, low, peaks[r][0]);
            results[r][1] = KERNEL(product_step)(product, results[r][1], cell, high, peaks[r][1]);
        }
    }
}

INLINE void KERNEL(product_tile)(Product product, const Slab* slab, int rows, const real* a,
                                 const real* b, real* c, int width) {
    const bool logarithmic = product == PRODUCT_LOG_PLUS;
    const real unit = product == PRODUCT_MIN_PLUS   ? INFINITY
                      : product >= PRODUCT_MAX_PLUS ? -INFINITY
                                                    : 0;
    vec results[PRODUCT_ROWS][2], sums[PRODUCT_ROWS][2];
    UNROLLED
    for (int r = 0; r < PRODUCT_ROWS; r++) {
        results[r][0] = results[r][1] = splat(unit);
        sums[r][0] = sums[r][1] = splat(0);
    }
    KERNEL(product_pass)(logarithmic ? PRODUCT_MAX_PLUS : product, slab, rows, a, b, results,
                         results);
    if (logarithmic) KERNEL(product_pass)(product, slab, rows, a, b, sums, results);

    vec found[PRODUCT_ROWS][2]; /* a copy to index freely, so that the tile stays in registers */
    UNROLLED
    for (int r = 0; r < PRODUCT_ROWS; r++) {
        found[r][0] = results[r][0];
        found[r][1] = results[r][1];
    }
    for (int r = 0; r < rows; r++, c += slab->c_row)
        EACH_VECTOR(width, {
            vec v = found[r][i / LANES];
            if (logarithmic) v = choose(vabs(v) < (real) INFINITY, v + vlog(sums[r][i / LANES]), v);
            const vec before = slab->accumulate ? load(c + i, n) : splat(unit);
            const vec larger = vmax(before, v);
            if (logarithmic && slab->accumulate)
                v = choose(vabs(larger) < (real) INFINITY, larger + vsoftplus(-vabs(before - v)),
                           larger);
            else if (product >= PRODUCT_MAX_PLUS)
                v = product == PRODUCT_MIN_PLUS ? vmin(before, v) : larger;
            else
                v += before;
            store(c + i, v, n);
        });
}

static __attribute__((noinline)) void KERNEL(sweep_product)(Product product, const Slab* slab,
                                                            int64_t rows, const real* a,
                                                            const real* b, real* c, int width) {
    for (int take; rows > 0; rows -= take, a += take * slab->a_row, c += take * slab->c_row) {
        take = lesser(rows, PRODUCT_ROWS);
        switch (product) {
        case PRODUCT_SQUARED_DISTANCE:
            KERNEL(product_tile)(PRODUCT_SQUARED_DISTANCE, slab, take, a, b, c, width);
            break;
        case PRODUCT_ABSOLUTE_DISTANCE:
            KERNEL(product_tile)(PRODUCT_ABSOLUTE_DISTANCE, slab, take, a, b, c, width);
            break;
        case PRODUCT_MAX_PLUS:
            KERNEL(product_tile)(PRODUCT_MAX_PLUS, slab, take, a, b, c, width);
            break;
        case PRODUCT_MIN_PLUS:
            KERNEL(product_tile)(PRODUCT_MIN_PLUS, slab, take, a, b, c, width);
            break;
        default: KERNEL(product_tile)(PRODUCT_LOG_PLUS, slab, take, a, b, c, width);
        }
    }
}
