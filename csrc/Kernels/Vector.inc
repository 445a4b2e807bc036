/* A thin layer over GNU C vectors. It holds every intrinsic in the library. */

#if BITS == 32
typedef float real;
#define X86_TYPE _ps
#else
typedef double real;
#define X86_TYPE _pd
#endif

#if X86_BYTES == 64
#define X86(name) PASTE(_mm512_##name, X86_TYPE)
#elif X86_BYTES == 32
#define X86(name) PASTE(_mm256_##name, X86_TYPE)
#elif X86_BYTES == 16
#define X86(name) PASTE(_mm_##name, X86_TYPE)
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef PASTE(PASTE(int, BITS), _t) ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef PASTE(PASTE(uint, BITS), _t) uvec __attribute__((vector_size(VECTOR_BYTES)));

INLINE vec splat(real value) {
    return value - (vec) {0}; /* subtracting zero, unlike adding it, is exact for -0 */
}

INLINE ivec lane_numbers(void) {
    ivec numbers = {0};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers;
}

/* `yes` where a comparison held, else `no`. The other's value, NaN included, leaves no trace. */
INLINE vec choose(ivec condition, vec yes, vec no) {
    return (vec) ((condition & (ivec) yes) | (~condition & (ivec) no));
}

/* `v` where a comparison held, else zero. */
INLINE vec only(ivec condition, vec v) {
    return (vec) (condition & (ivec) v);
}

/* The first `n` lanes, then zeros. */
INLINE vec first_lanes(vec v, int n) {
    return n == LANES ? v : only(lane_numbers() < n, v);
}

/* Reads exactly `n` cells, at any alignment; the other lanes are zero. */
INLINE vec load(const real* cells, int n) {
    vec v = {0};
    if (n == LANES) {
        memcpy(&v, cells, sizeof v);
        return v;
    }
#if X86_BYTES == 64
    return X86(maskz_loadu)((1u << n) - 1, cells);
#elif X86_BYTES == 32
    return X86(maskload)(cells, (__m256i) (lane_numbers() < n));
#else
    for (int lane = 0; lane < LANES; lane++) v[lane] = lane < n ? cells[lane] : 0;
    return v;
#endif
}

INLINE vec load_or(const real* cells, int n, real filler) {
    return n == LANES ? load(cells, n) : choose(lane_numbers() < n, load(cells, n), splat(filler));
}

/* Writes exactly `n` cells. */
INLINE void store(real* cells, vec v, int n) {
    if (n == LANES) {
        memcpy(cells, &v, sizeof v);
        return;
    }
#if X86_BYTES == 64
    X86(mask_storeu)(cells, (1u << n) - 1, v);
#elif X86_BYTES == 32
    X86(maskstore)(cells, (__m256i) (lane_numbers() < n), v);
#else
    for (int lane = 0; lane < LANES; lane++)
        if (lane < n) cells[lane] = v[lane];
#endif
}

/* Writes or accumulates. */
INLINE void emit(real* cells, vec v, int n, bool accumulate) {
    store(cells, accumulate ? load(cells, n) + v : v, n);
}

/* a·b + c */
INLINE vec vfma(vec a, vec b, vec c) {
#if X86_BYTES >= 32
    return X86(fmadd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* Where either is NaN, these give `b`. */
INLINE vec vmax(vec a, vec b) {
#if X86_BYTES
    return X86(max)(a, b);
#else
    return choose(a > b, a, b);
#endif
}

INLINE vec vmin(vec a, vec b) {
#if X86_BYTES
    return X86(min)(a, b);
#else
    return choose(a < b, a, b);
#endif
}

INLINE vec vabs(vec v) {
    return (vec) ((uvec) v & ~(uvec) splat(-0.0));
}

INLINE vec vsqrt(vec v) {
#if X86_BYTES
    return X86(sqrt)(v);
#else
    for (int lane = 0; lane < LANES; lane++) v[lane] = BY_PRECISION(sqrtf(v[lane]), sqrt(v[lane]));
    return v;
#endif
}

/* Lane i of the result is lane i ^ distance of `v`. */
INLINE vec swap_lanes(vec v, int distance) {
#ifdef __clang__
    vec swapped = v;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) swapped[lane] = v[lane ^ distance];
    return swapped;
#else
    return __builtin_shuffle(v, lane_numbers() ^ distance);
#endif
}

/* Transposes a square of vectors: each round swaps the off-diagonal quarters of smaller squares. */
INLINE void transpose_vectors(vec* square) {
    UNROLLED
    for (int side = LANES / 2; side > 0; side /= 2) {
        const ivec right = (lane_numbers() & side) != 0;
        UNROLLED
        for (int top = 0; top < LANES; top++) {
            if (top & side) continue;
            const vec upper = square[top], lower = square[top + side];
            const vec crossed = swap_lanes(choose(right, upper, lower), side);
            square[top] = choose(right, crossed, upper);
            square[top + side] = choose(right, lower, crossed);
        }
    }
}

INLINE real sum_lanes(vec v) {
    UNROLLED
    for (int distance = LANES / 2; distance > 0; distance /= 2) v += swap_lanes(v, distance);
    return v[0];
}

/* Of lanes that hold no NaN. */
INLINE real max_lanes(vec v) {
    UNROLLED
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        v = vmax(v, swap_lanes(v, distance));
    return v[0];
}

#undef X86
#undef X86_TYPE
