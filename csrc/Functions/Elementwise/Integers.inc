/* As many int64 as a vector has reals. They are unsigned where they must wrap round. */
#define wholes KERNEL(whole_vector)
#define naturals KERNEL(natural_vector)
typedef int64_t wholes __attribute__((vector_size(8 * LANES)));
typedef uint64_t naturals __attribute__((vector_size(8 * LANES)));

INLINE wholes KERNEL(load_wholes)(const void* cells, int64_t first, int n) {
    wholes v = {0};
    memcpy(&v, (const int64_t*) cells + first, n * sizeof(int64_t));
    return v;
}

INLINE void KERNEL(store_wholes)(void* cells, int64_t first, wholes v, int n) {
    memcpy((int64_t*) cells + first, &v, n * sizeof(int64_t));
}

/* A loop that stores a formula of the int64 `a` and `b`. */
#define WHOLE_LOOP(formula)                                                                        \
    EACH_VECTOR(count, {                                                                           \
        const wholes a = KERNEL(load_wholes)(strips[0], i, n);                                     \
        const wholes b = KERNEL(load_wholes)(strips[1], i, n);                                     \
        KERNEL(store_wholes)(result, i, (wholes) (formula), n);                                    \
    })

/* The same for a comparison of reals. */
#define REAL_LOOP(comparison)                                                                      \
    EACH_VECTOR(count, {                                                                           \
        const vec a = load((const real*) strips[0] + i, n);                                        \
        const vec b = load((const real*) strips[1] + i, n);                                        \
        if (gives_reals)                                                                           \
            store((real*) result + i, only(comparison, splat(1)), n);                              \
        else                                                                                       \
            KERNEL(store_wholes)(result, i, __builtin_convertvector(-(comparison), wholes), n);    \
    })

static void KERNEL(combine_integers)(int kind, const void* const* strips, void* result,
                                     int64_t count) {
    switch ((sp_Integer_operator) kind) {
    case SP_INTEGER_ADD: WHOLE_LOOP((naturals) a + (naturals) b); break;
    case SP_INTEGER_SUBTRACT: WHOLE_LOOP((naturals) a - (naturals) b); break;
    case SP_INTEGER_MULTIPLY: WHOLE_LOOP((naturals) a * (naturals) b); break;
    case SP_INTEGER_MAX: WHOLE_LOOP(b ^ ((a ^ b) & (a > b))); break;
    case SP_INTEGER_MIN: WHOLE_LOOP(b ^ ((a ^ b) & (a < b))); break;
    case SP_INTEGER_AND: WHOLE_LOOP(a & b); break;
    case SP_INTEGER_OR: WHOLE_LOOP(a | b); break;
    case SP_INTEGER_XOR: WHOLE_LOOP(a ^ b); break;
    case SP_INTEGER_FLOOR_DIVIDE:
    case SP_INTEGER_REMAINDER: divide_integers(kind, strips[0], strips[1], result, count); break;
    }
}

static void KERNEL(compare_integers)(int kind, const void* const* strips, void* result,
                                     int64_t count) {
    switch ((sp_Comparison) kind) {
    case SP_COMPARE_EQUAL: WHOLE_LOOP(-(a == b)); break;
    case SP_COMPARE_NOT_EQUAL: WHOLE_LOOP(-(a != b)); break;
    case SP_COMPARE_GREATER: WHOLE_LOOP(-(a > b)); break;
    case SP_COMPARE_GREATER_EQUAL: WHOLE_LOOP(-(a >= b)); break;
    }
}

INLINE void KERNEL(compare)(int kind, const void* const* strips, void* result, int64_t count,
                            bool gives_reals) {
    switch ((sp_Comparison) kind) {
    case SP_COMPARE_EQUAL: REAL_LOOP(a == b); break;
    case SP_COMPARE_NOT_EQUAL: REAL_LOOP(a != b); break;
    case SP_COMPARE_GREATER: REAL_LOOP(a > b); break;
    case SP_COMPARE_GREATER_EQUAL: REAL_LOOP(a >= b); break;
    }
}

static void KERNEL(compare_reals)(int kind, const void* const* strips, void* result,
                                  int64_t count) {
    KERNEL(compare)(kind, strips, result, count, false);
}

static void KERNEL(compare_to_reals)(int kind, const void* const* strips, void* result,
                                     int64_t count) {
    KERNEL(compare)(kind, strips, result, count, true);
}

static void KERNEL(select_integers)(UNUSED int kind, const void* const* strips, void* result,
                                    int64_t count) {
    WHOLE_LOOP((b & (a != 0)) | (KERNEL(load_wholes)(strips[2], i, n) & (a == 0)));
}

static void KERNEL(to_reals)(UNUSED int kind, const void* const* strips, void* result,
                             int64_t count) {
    EACH_VECTOR(count,
                store((real*) result + i,
                      __builtin_convertvector(KERNEL(load_wholes)(strips[0], i, n), vec), n));
}

static void KERNEL(to_integers)(UNUSED int kind, const void* const* strips, void* result,
                                int64_t count) {
    EACH_VECTOR(count, {
        const vec x = load((const real*) strips[0] + i, n);
        const vec fitting = choose(vabs(x) < (real) 0x1p63, x, splat(-0x1p63));
        KERNEL(store_wholes)(result, i, __builtin_convertvector(fitting, wholes), n);
    });
}

#undef wholes
#undef naturals
#undef WHOLE_LOOP
#undef REAL_LOOP
