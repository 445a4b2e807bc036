/* The loops round a pointwise function's formulas. `self` is a copy, so that stores cannot alias
 * its settings. */

static void KERNEL(PASTE(NAME, _value))(const void* function, const void* input, void* output,
                                        int64_t count) {
    UNUSED const SELF self = *(const SELF*) function;
    EACH_VECTOR(count, {
        const vec x = load((const real*) input + i, n);

        store((real*) output + i, VALUE, n);
    });
}

#ifdef ROUGH
static void KERNEL(PASTE(NAME, _rough))(UNUSED const void* function, const void* input,
                                        void* output, int64_t count) {
    EACH_VECTOR(count, {
        const vec x = load((const real*) input + i, n);
        store((real*) output + i, ROUGH, n);
    });
}
#endif

#ifdef DERIVATIVE
static void KERNEL(PASTE(NAME, _derivative))(const void* function, const void* output,
                                             const void* backward, void* dx, int64_t count,
                                             bool accumulate) {
    UNUSED const SELF self = *(const SELF*) function;
    EACH_VECTOR(count, {
        UNUSED const vec y = load((const real*) output + i, n);
        UNUSED const vec g = load((const real*) backward + i, n);
        emit((real*) dx + i, DERIVATIVE, n, accumulate);
    });
}
#endif

#ifdef GRADIENT
static void KERNEL(PASTE(NAME, _gradient))(const void* function, const void* input,
                                           const void* backward, void* dx, int64_t count,
                                           bool accumulate) {
    UNUSED const SELF self = *(const SELF*) function;
    EACH_VECTOR(count, {
        const vec x = load((const real*) input + i, n), g = load((const real*) backward + i, n);
        emit((real*) dx + i, GRADIENT, n, accumulate);
    });
}
#endif
