/* The formulas of the elementary functions that need more than one expression. */

/* vexp flushes subnormal results to zero, so those are found as a product. */
INLINE vec KERNEL(gradual_exp)(vec x) {
    const ivec low = x < BY_PRECISION(-80, -700);
    return vexp(x + only(low, splat(64))) * choose(low, splat(1.603810890548638e-28), splat(1));
}

/* The quotient gives back what rounding 1 + x lost. */
INLINE vec KERNEL(log_one_plus)(vec x) {
    const vec sum = 1 + x;
    const vec lost = only((sum > 0) & (sum < (real) INFINITY), (x - (sum - 1)) / sum);
    return choose(x == 0, x, vlog(sum) + lost);
}

/* sin(x + quarters·π/2). With x = k·π/2 + r, it is ±sin r or ±cos r, by the low bits of k. */
INLINE vec KERNEL(shifted_sine)(vec x, unsigned quarters) {
    /* π/2 in parts. The first three are short, so their products with k are exact up to the limit.
     */
#if BITS == 32
    static const double half_pi[] = {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234c4c6629p-39};
    const real limit = 8192;
#else
    static const double half_pi[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                     0x1.b839a252049c1p-104};
    const real limit = 0x1p21;
#endif
    static const double sine[] = {
        -1. / 6,        1. / 120,        -1. / 5040,          1. / 362880,
        -1. / 39916800, 1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000};
    static const double cosine[] = {
        -1. / 2,       1. / 24,        -1. / 720,         1. / 40320,
        -1. / 3628800, 1. / 479001600, -1. / 87178291200, 1. / 20922789888000};
    const real rounder = BY_PRECISION(0x1.8p23, 0x1.8p52);
    const vec rounded = vfma(x, splat(0.6366197723675814), splat(rounder));
    const vec k = rounded - rounder;
    vec r = x;
    UNROLLED
    for (int part = 0; part < 4; part++) r = vfma(k, splat(-half_pi[part]), r);
    const vec z = r * r;
    const vec sin_r = vfma(r * z, KERNEL(polynomial)(z, sine, BITS == 32 ? 2 : 4), r);
    const vec cos_r = vfma(z, KERNEL(polynomial)(z, cosine, BITS == 32 ? 2 : 4), splat(1));
    const uvec turn = (uvec) rounded + quarters;
    vec y = (vec) ((uvec) choose((turn & 1) != 0, cos_r, sin_r) ^ (turn >> 1 << (BITS - 1)));
    if (quarters == 0) y = choose(x == 0, x, y);
    if (max_lanes(only(vabs(x) > limit, splat(1))) == 0) return y;
    for (int lane = 0; lane < LANES; lane++)
        if (fabs(x[lane]) > limit) y[lane] = quarters ? cos(x[lane]) : sin(x[lane]);
    return y;
}

INLINE vec KERNEL(clip_slope)(vec x, vec g, real low, real high, real tie) {
    return only(~((x < low) | (x > high)), choose((x == low) | (x == high), tie * g, g));
}
