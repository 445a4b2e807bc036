/* The GEMM's tile for its other products: distances, and the max, min and log semirings. */

/* AVX-512 can broadcast inside an instruction, if the cell is used only once. */
#define ACROSS (VECTOR_BYTES == 64 ? 1 : 2)
#define PRODUCT_ROWS (PRODUCT_SUMS / ACROSS)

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
                                 const real* b, vec* results, const vec* peaks) {
    int64_t offsets[PRODUCT_ROWS];
    UNROLLED
    for (int r = 0; r < PRODUCT_ROWS; r++) offsets[r] = lesser(r, rows - 1) * slab->a_row;
    const int64_t a_column = slab->a_column, b_row = slab->b_row;
    for (int64_t left = slab->depth; left > 0; left--, a += a_column, b += b_row) {
        vec line[ACROSS];
        UNROLLED
        for (int v = 0; v < ACROSS; v++) line[v] = load(b + v * LANES, LANES);
        UNROLLED
        for (int s = 0; s < PRODUCT_SUMS; s++)
            results[s] = KERNEL(product_step)(product, results[s], line[s % ACROSS],
                                              splat(a[offsets[s / ACROSS]]), peaks[s]);
    }
}

/* Folds a slab's result into that of the slabs before it. */
INLINE vec KERNEL(merge)(Product product, vec before, vec v) {
    const vec larger = vmax(before, v);
    switch (product) {
    case PRODUCT_MAX_PLUS: return larger;
    case PRODUCT_MIN_PLUS: return vmin(before, v);
    case PRODUCT_LOG_PLUS:
        return choose(vabs(larger) < (real) INFINITY, larger + vsoftplus(-vabs(before - v)),
                      larger);
    default: return before + v;
    }
}

/* `rows` rows by `width` columns, at most ACROSS vectors. */
INLINE void KERNEL(product_tile)(Product product, const Slab* slab, int rows, const real* a,
                                 const real* b, real* c, int width) {
    const bool logarithmic = product == PRODUCT_LOG_PLUS;
    const real unit = product == PRODUCT_MIN_PLUS   ? INFINITY
                      : product >= PRODUCT_MAX_PLUS ? -INFINITY
                                                    : 0;
    vec results[PRODUCT_SUMS], sums[PRODUCT_SUMS];
    UNROLLED
    for (int s = 0; s < PRODUCT_SUMS; s++) {
        results[s] = splat(unit);
        sums[s] = splat(0);
    }
    KERNEL(product_pass)(logarithmic ? PRODUCT_MAX_PLUS : product, slab, rows, a, b, results,
                         results);
    if (logarithmic) KERNEL(product_pass)(product, slab, rows, a, b, sums, results);

    vec found[PRODUCT_SUMS]; /* a copy to index freely, so that the tile stays in registers */
    UNROLLED
    for (int s = 0; s < PRODUCT_SUMS; s++) found[s] = results[s];
    for (int r = 0; r < rows; r++, c += slab->c_row)
        EACH_VECTOR(width, {
            const int s = r * ACROSS + i / LANES;
            vec v = found[s];
            if (logarithmic) v = choose(vabs(v) < (real) INFINITY, v + vlog(sums[s]), v);
            store(c + i, slab->accumulate ? KERNEL(merge)(product, load(c + i, n), v) : v, n);
        });
}

static __attribute__((noinline)) void KERNEL(sweep_product)(Product product, const Slab* slab,
                                                            int64_t rows, const real* a,
                                                            const real* b, real* c, int width) {
    for (int take; rows > 0; rows -= take, a += take * slab->a_row, c += take * slab->c_row) {
        take = lesser(rows, PRODUCT_ROWS);
        for (int i = 0; i < width; i += ACROSS * LANES) {
            const int n = lesser(ACROSS * LANES, width - i);
            switch (product) {
            case PRODUCT_SQUARED_DISTANCE:
                KERNEL(product_tile)(PRODUCT_SQUARED_DISTANCE, slab, take, a, b + i, c + i, n);
                break;
            case PRODUCT_ABSOLUTE_DISTANCE:
                KERNEL(product_tile)(PRODUCT_ABSOLUTE_DISTANCE, slab, take, a, b + i, c + i, n);
                break;
            case PRODUCT_MAX_PLUS:
                KERNEL(product_tile)(PRODUCT_MAX_PLUS, slab, take, a, b + i, c + i, n);
                break;
            case PRODUCT_MIN_PLUS:
                KERNEL(product_tile)(PRODUCT_MIN_PLUS, slab, take, a, b + i, c + i, n);
                break;
            default: KERNEL(product_tile)(PRODUCT_LOG_PLUS, slab, take, a, b + i, c + i, n);
            }
        }
    }
}

#undef ACROSS
#undef PRODUCT_ROWS
