static void KERNEL(descend)(const Update* update, int64_t first, int64_t count) {
    const Optimizer_settings s = update->settings;
    const real* gradient = (const real*) update->gradient + first;
    real* weights = (real*) update->weights + first;
    real* velocity = s.momentum ? (real*) update->moments[0] + first : NULL;
    const real scale = update->scale, lr = s.lr, decay = s.weight_decay, momentum = s.momentum;
    const real fresh = update->first ? 1 : 1 - s.dampening;
    EACH_VECTOR(count, {
        const vec w = load(weights + i, n);
        vec g = scale * load(gradient + i, n);
        if (decay) g += decay * w;
        if (velocity) {
            const vec v = momentum * load(velocity + i, n) + fresh * g;
            store(velocity + i, v, n);
            g = s.nesterov ? g + momentum * v : v;
        }
        store(weights + i, w - lr * g, n);
    });
}

/* The moments of an unused row decay through the subnormal numbers, which are slow on many CPUs. */
INLINE vec KERNEL(flushed)(vec v) {
    return choose(vabs(v) < BY_PRECISION(FLT_MIN, DBL_MIN), splat(0), v);
}

static void KERNEL(adapt)(const Update* update, int64_t first, int64_t count) {
    const Optimizer_settings s = update->settings;
    const real* gradient = (const real*) update->gradient + first;
    real *weights = (real*) update->weights + first, *mean = (real*) update->moments[0] + first;
    real* square = (real*) update->moments[1] + first;
    real* peak = s.amsgrad ? (real*) update->moments[2] + first : NULL;
    const real decay = s.method == METHOD_ADAM ? s.weight_decay : 0;
    const real shrink = s.method == METHOD_ADAMW ? 1 - s.lr * s.weight_decay : 1;
    const real beta1 = s.beta1, rest1 = 1 - s.beta1, beta2 = s.beta2, rest2 = 1 - s.beta2;
    const real scale = update->scale;
    const real step = update->step_size;
    const real unbias = update->unbias;
    const real eps = s.eps;
    EACH_VECTOR(count, {
        const vec w = load(weights + i, n);
        vec g = scale * load(gradient + i, n);
        if (decay) g += decay * w;
        const vec m = KERNEL(flushed)(beta1 * load(mean + i, n) + rest1 * g);
        vec v = KERNEL(flushed)(beta2 * load(square + i, n) + rest2 * g * g);
        store(mean + i, m, n);
        store(square + i, v, n);
        if (peak) {
            v = vmax(load(peak + i, n), v);
            store(peak + i, v, n);
        }
        store(weights + i, shrink * w - step * m / (vsqrt(v) * unbias + eps), n);
    });
}
