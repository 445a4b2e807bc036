/* softplus(x) - t·x, arranged so that nothing large cancels and a certain, right logit costs 0. */
static void KERNEL(binary_losses)(const void* logits, const void* targets, void* result,
                                  int64_t count) {
    EACH_VECTOR(count, {
        const vec x = load((const real*) logits + i, n);
        const vec t = load((const real*) targets + i, n);
        const vec wrong = choose(x > 0, 1 - t, t);
        store((real*) result + i, vsoftplus(-vabs(x)) + only(wrong != 0, wrong * vabs(x)), n);
    });
}

/* g·(sigmoid(x) - t) for the logits, and -g·x for the targets. */
static void KERNEL(binary_slopes)(const void* logits, const void* targets, const void* backward,
                                  void* result, int64_t count, bool of_targets, bool accumulate) {
    EACH_VECTOR(count, {
        const vec x = load((const real*) logits + i, n);
        const vec slope = of_targets ? -x : vsigmoid(x) - load((const real*) targets + i, n);
        emit((real*) result + i, slope * load((const real*) backward + i, n), n, accumulate);
    });
}
