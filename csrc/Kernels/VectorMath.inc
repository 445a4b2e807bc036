/* Elementary functions on vectors. NaN gives NaN, and infinities give the limit.
 * Errors, in units in the last place of either precision: exp under 2, log under 3, tanh under 4.
 * exp flushes results below the smallest normal number to zero. */

#define MANTISSA_BITS (BITS == 32 ? 23 : 52)
/* Adding this rounds to an integer, and leaves that integer in the low bits. */
#define ROUNDER BY_PRECISION(0x1.8p23, 0x1.8p52)
/* ln 2 in two parts. The first is short, so its product with an exponent is exact. */
#define LN2_HIGH BY_PRECISION(0x1.62e4p-1, 0x1.62e42fefp-1)
#define LN2_LOW BY_PRECISION(0x1.7f7d1cf79abcap-20, 0x1.473de6af278edp-34)

/* c[0] + c[1]·x + ..., as two chains in x², which halves the latency of Horner's rule. */
INLINE vec KERNEL(polynomial)(vec x, const double* c, int pairs) {
    const vec square = x * x;
    vec even = splat(c[2 * pairs - 2]), odd = splat(c[2 * pairs - 1]);
    UNROLLED
    for (int i = pairs - 2; i >= 0; i--) {
        even = vfma(even, square, splat(c[2 * i]));
        odd = vfma(odd, square, splat(c[2 * i + 1]));
    }
    return vfma(odd, x, even);
}

/* Splits x into k·ln 2 + r. Returns e^r - 1, and k in the place of an exponent. */
INLINE vec KERNEL(reduced_expm1)(vec x, uvec* exponent) {
    static const double taylor[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    const vec rounded = vfma(x, splat(1.4426950408889634), splat(ROUNDER)), k = rounded - ROUNDER;
    const vec r = vfma(k, splat(-LN2_LOW), vfma(k, splat(-LN2_HIGH), x));
    *exponent = (uvec) rounded << MANTISSA_BITS;
    return vfma(r * r, KERNEL(polynomial)(r, taylor, BITS == 32 ? 3 : 6), r);
}

INLINE vec vexp(vec x) {
    uvec exponent;
    const vec mantissa = KERNEL(reduced_expm1)(x, &exponent) + 1;
    const ivec y =
        (ivec) ((uvec) mantissa + exponent) & (x >= BY_PRECISION(-87.33654, -708.396418532264));
    return choose(x <= BY_PRECISION(88.72283, 709.782712893383), (vec) y, x + (real) INFINITY);
}

/* For x ≤ 0 or NaN, as under a softmax, where only the error beside 1 counts: under 3e-7 in
 * float32. It takes two thirds of the steps. The least x gives a power of two whose bits are zero.
 */
INLINE vec vexp_below_zero(vec x) {
#if BITS == 32
    static const real fit[] = {1,           0.9999997071,  0.4999914935,
                               0.166676364, 0.04189795401, 0.008290310975};
    const vec clamped = vmax(splat(-88), x);
    const vec rounded = vfma(clamped, splat(1.4426950408889634), splat(ROUNDER + 127));
    const vec r = vfma(rounded - (ROUNDER + 127), splat(-0.6931471805599453), clamped);
    vec sum = splat(fit[5]);
    UNROLLED
    for (int i = 4; i >= 0; i--) sum = vfma(sum, r, splat(fit[i]));
    return sum * (vec) ((uvec) rounded << MANTISSA_BITS);
#else
    return vexp(x);
#endif
}

/* e^x - 1 for x ≤ 0, accurate near 0. */
INLINE vec vexpm1(vec x) {
    uvec exponent;
    const vec small = KERNEL(reduced_expm1)(vmax(splat(-40), x), &exponent);
    const vec scale = (vec) (exponent + (uvec) splat(1));
    return vfma(scale, small, scale - 1);
}

INLINE vec vtanh(vec x) {
    const vec e = vexpm1(-2 * vabs(x));
    return (vec) ((uvec) vabs(e / (e + 2)) | ((uvec) x & (uvec) splat(-0.0)));
}

INLINE vec vsigmoid(vec x) {
    return 1 / (1 + vexp(-x));
}

/* With x = 2^k·m and m near 1, log x = k·ln 2 + 2·atanh((m - 1)/(m + 1)). */
INLINE vec vlog(vec x) {
    static const double series[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                    2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
    const ivec subnormal = x < BY_PRECISION(FLT_MIN, DBL_MIN);
    const uvec bits = (uvec) choose(subnormal, x * (real) 0x1p60, x), one = (uvec) splat(1);
    const uvec biased = (bits + (one - (uvec) splat(0.7071067811865476))) >> MANTISSA_BITS;
    const vec f = (vec) (bits - (biased << MANTISSA_BITS) + one) - 1;
    const vec k = (vec) (biased | (uvec) splat(ROUNDER)) - (ROUNDER + BY_PRECISION(127, 1023)) -
                  choose(subnormal, splat(60), splat(0));
    const vec s = f / (f + 2), z = s * s;
    const vec tail = s * (z * KERNEL(polynomial)(z, series, BITS == 32 ? 2 : 5) - f);
    const vec y = vfma(k, splat(LN2_HIGH), vfma(k, splat(LN2_LOW), tail) + f);
    const vec special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < (real) INFINITY), y, special);
}

/* log(1 + e^x). The quotient gives back what rounding 1 + e lost. */
INLINE vec vsoftplus(vec x) {
    const vec e = vexp(-vabs(x)), sum = 1 + e;
    return vmax(splat(0), x) + (vlog(sum) + (e - (sum - 1)) / sum);
}

/* The standard normal distribution function. */
INLINE vec vnormal_cdf(vec x) {
#if BITS == 32
    /* A least-squares fit of tail(a)·exp(a²/2)/t on 0 ≤ a ≤ 14, to a relative 5e-9. */
    static const double fit[] = {0.119687323,  0.119559049,   0.110344492, 0.0778701907,
                                 0.0976802316, -0.0822841241, 0.195234022, -0.230796761,
                                 0.113528711,  -0.0208231354};
    const vec t = 1 / (1 + 0.3f * vabs(x));
    const vec tail = t * KERNEL(polynomial)(t, fit, 5) * vexp(-0.5f * x * x);
    return choose(x > 0, 1 - tail, tail);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = erfc(x[lane] * -0.7071067811865476) / 2;
    return x;
#endif
}

INLINE vec vpow(vec x, vec y) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = BY_PRECISION(powf(x[lane], y[lane]), pow(x[lane], y[lane]));
    return x;
}

#undef MANTISSA_BITS
#undef ROUNDER
#undef LN2_HIGH
#undef LN2_LOW
