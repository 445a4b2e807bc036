/* The parts of the activations' formulas that need more than one expression. */

/* Small whole powers by repeated squaring, which is both faster than pow and as exact. */
INLINE vec KERNEL(raise)(vec x, double n) {
    if (!(fabs(n) <= 8) || n != (int) n) return vpow(x, splat(n));
    vec power = splat(1), square = n < 0 ? 1 / x : x;
    for (int bits = (int) fabs(n); bits; bits >>= 1, square *= square)
        if (bits & 1) power *= square;
    return power;
}

/* x·gate, but 0 where the gate is 0: the limit at an infinite x. */
INLINE vec KERNEL(gated)(vec x, vec gate) {
    return only(gate != 0, x * gate);
}

INLINE vec KERNEL(silu_slope)(vec x) {
    const vec s = vsigmoid(x);
    return s + KERNEL(gated)(x, s * (1 - s));
}

/* GELU is max(x, 0) - |x|·Φ(-|x|). The fourth root of that tail is nearly a polynomial, which is
 * fitted to be zero at 4.5. The error is under 6e-5. */
INLINE vec KERNEL(rough_gelu)(vec x) {
    static const double fit[] = {0.8409185412425251,  -0.16797800537485114, -0.04991436286204456,
                                 0.00457481781620084, 0.004222356022807107, -0.0006625341308827225};
    const vec size = vmin(vabs(x), splat(4.5));
    const vec root = KERNEL(polynomial)(size, fit, 3);
    const vec square = root * root;
    return vmax(splat(0), x) - size * square * square;
}

INLINE vec KERNEL(gelu_slope)(vec x) {
    return vnormal_cdf(x) + KERNEL(gated)(x, (real) 0.3989422804014327 * vexp(x * x / -2));
}

/* (1 + tanh u)/2 is sigmoid(2u), and u is √(2/π)·(x + 0.044715·x³). */
INLINE vec KERNEL(tanh_gate)(vec x) {
    return vsigmoid((real) 1.5957691216057308 * x * (1 + (real) 0.044715 * x * x));
}

INLINE vec KERNEL(tanh_gelu_slope)(vec x) {
    const vec s = KERNEL(tanh_gate)(x);
    return s + KERNEL(gated)((real) 1.5957691216057308 * x * (1 + (real) 0.134145 * x * x),
                             s * (1 - s));
}

INLINE vec KERNEL(mish_slope)(vec x) {
    const vec t = vtanh(vsoftplus(x));
    return t + KERNEL(gated)(x, (1 - t * t) * vsigmoid(x));
}
