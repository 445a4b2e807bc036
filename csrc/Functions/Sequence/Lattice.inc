/* Terms below the smallest normal number are lost, which is nothing beside a sum above this. */
#define FAINT BY_PRECISION(1e-24, 1e-270)

INLINE real* KERNEL(token_row)(const Lattice* lattice, const void* table, int64_t token) {
    return (real*) table + token * lattice->field->labels;
}

/* result = x · matrix, for a square matrix. Four sums run at once: across the columns while they
 * last, and then down the rows. */
static void KERNEL(times_matrix)(const real* x, const real* matrix, int64_t side, real* result) {
    int64_t first = 0;
    for (; first + 4 * LANES <= side; first += 4 * LANES) {
        vec sums[4] = {0};
        for (int64_t row = 0; row < side; row++) {
            const real* cells = matrix + row * side + first;
            UNROLLED
            for (int v = 0; v < 4; v++)
                sums[v] = vfma(splat(x[row]), load(cells + v * LANES, LANES), sums[v]);
        }
        UNROLLED
        for (int v = 0; v < 4; v++) store(result + first + v * LANES, sums[v], LANES);
    }
    for (; first < side; first += LANES) {
        const int n = lesser(LANES, side - first);
        vec sums[4] = {0};
        int64_t row = 0;
        for (; row + 4 <= side; row += 4) {
            UNROLLED
            for (int r = 0; r < 4; r++)
                sums[r] =
                    vfma(splat(x[row + r]), load(matrix + (row + r) * side + first, n), sums[r]);
        }
        for (; row < side; row++)
            sums[0] = vfma(splat(x[row]), load(matrix + row * side + first, n), sums[0]);
        store(result + first, (sums[0] + sums[1]) + (sums[2] + sums[3]), n);
    }
}

/* The log of the weight of the paths that step from one label to another at a token. */
static double KERNEL(log_step)(const Lattice* lattice, int64_t token, int64_t from, int64_t to) {
    const Field* field = lattice->field;
    return (double) KERNEL(token_row)(lattice, lattice->alpha, token - 1)[from] +
           ((const real*) field->transitions)[from * field->labels + to] - *field->peak;
}

/* The log of an inflow, with no underflow. */
static double KERNEL(log_inflow)(const Lattice* lattice, int64_t token, int64_t to) {
    double peak = -INFINITY;
    double sum = 0;
    for (int64_t from = 0; from < lattice->field->labels; from++) {
        const double term = KERNEL(log_step)(lattice, token, from, to);
        if (term == -INFINITY) continue;
        sum = term > peak ? sum * exp(peak - term) + 1 : sum + exp(term - peak);
        peak = fmax(peak, term);
    }
    return peak + log(sum);
}

/* Whether a label that some path reaches has an inflow too faint to divide by. */
INLINE bool KERNEL(is_faint)(const Lattice* lattice, int64_t token, int64_t label) {
    return KERNEL(token_row)(lattice, lattice->inflow, token)[label] < FAINT &&
           KERNEL(token_row)(lattice, lattice->alpha, token)[label] > -INFINITY;
}

/* result = values / inflow, but 0 where that is faint. Says whether such a value was not 0. */
INLINE bool KERNEL(per_inflow)(const Lattice* lattice, int64_t token, const real* values,
                               real* result) {
    const real* inflow = KERNEL(token_row)(lattice, lattice->inflow, token);
    vec left_out = splat(0);
    EACH_VECTOR(lattice->field->labels, {
        const vec v = load(values + i, n);
        const vec q = load_or(inflow + i, n, 1);
        left_out += only((q < FAINT) & (v != 0), splat(1));
        store(result + i, only(~(q < FAINT), v / vmax(splat(FAINT), q)), n);
    });
    return sum_lanes(left_out) > 0;
}

/* Sets a token's alpha to the log of what flows in, plus its scores. */
INLINE void KERNEL(advance)(const Lattice* lattice, int64_t token) {
    const Field* field = lattice->field;
    const real* scores = KERNEL(token_row)(lattice, field->scores, token);
    real* inflow = KERNEL(token_row)(lattice, lattice->inflow, token);
    real* alpha = KERNEL(token_row)(lattice, lattice->alpha, token);
    KERNEL(times_matrix)(KERNEL(token_row)(lattice, lattice->mass, token - 1), field->weights,
                         field->labels, inflow);
    vec faint = splat(0);
    EACH_VECTOR(field->labels, {
        const vec q = load_or(inflow + i, n, 1);
        faint += only(q < FAINT, splat(1));
        store(alpha + i, vlog(q) + load(scores + i, n), n);
    });
    if (sum_lanes(faint) == 0) return;
    const int64_t known = lattice->known ? lattice->known[token] : -1;
    for (int64_t to = 0; to < field->labels; to++)
        if (inflow[to] < FAINT && (known < 0 || known == to))
            alpha[to] = KERNEL(log_inflow)(lattice, token, to) + scores[to];
}

/* Closes a token to all but its known label, takes out the largest alpha, and returns that. */
INLINE real KERNEL(settle)(const Lattice* lattice, int64_t token) {
    const int64_t labels = lattice->field->labels;
    const int64_t known = lattice->known ? lattice->known[token] : -1;
    real* alpha = KERNEL(token_row)(lattice, lattice->alpha, token);
    real* mass = KERNEL(token_row)(lattice, lattice->mass, token);
    for (int64_t label = 0; known >= 0 && label < labels; label++)
        if (label != known) alpha[label] = -INFINITY;
    vec best = splat(-INFINITY);
    EACH_VECTOR(labels, best = vmax(load_or(alpha + i, n, -INFINITY), best));
    const real peak = max_lanes(best);
    const real shift = peak == -INFINITY ? 0 : peak;
    EACH_VECTOR(labels, {
        const vec v = load(alpha + i, n) - shift;
        store(alpha + i, v, n);
        store(mass + i, vexp(v), n);
    });
    return shift;
}

/* Writes the probabilities of a sequence's last label, and returns the log of what they summed to.
 */
static double KERNEL(finish)(const Lattice* lattice, int64_t last, real* result) {
    const Field* field = lattice->field;
    double peak;
    combine_strips(COMBINE_ADD, REAL_DTYPE, KERNEL(token_row)(lattice, lattice->alpha, last),
                   field->end, result, field->labels);
    const double sum = exponentiate_row(REAL_DTYPE, result, result, field->labels, 1, &peak);
    scale_strip(REAL_DTYPE, result, result, sum == 0 ? 0 : 1 / sum, field->labels, false);
    return peak + log(sum);
}

static void KERNEL(fill_sequence)(const Pass* pass, int64_t first, int64_t end, int64_t sequence) {
    const Lattice* lattice = pass->lattice;
    const Field* field = lattice->field;
    combine_strips(COMBINE_ADD, REAL_DTYPE, field->start,
                   KERNEL(token_row)(lattice, field->scores, first),
                   KERNEL(token_row)(lattice, lattice->alpha, first), field->labels);
    double total = KERNEL(settle)(lattice, first);
    for (int64_t token = first + 1; token < end; token++) {
        KERNEL(advance)(lattice, token);
        total += *field->peak + KERNEL(settle)(lattice, token);
    }
    /* Nothing flows into the first token, so its row is free. */
    real* spare = KERNEL(token_row)(lattice, lattice->inflow, first);
    lattice->log_totals[sequence] = total + KERNEL(finish)(lattice, end - 1, spare);
}

/* result[from] = Σ P(from | to)·values[to], for the step into a token. */
static void KERNEL(step_back)(const Lattice* lattice, int64_t token, const real* values,
                              real* result, real* spare) {
    const int64_t labels = lattice->field->labels;
    const real* mass = KERNEL(token_row)(lattice, lattice->mass, token - 1);
    const bool faint = KERNEL(per_inflow)(lattice, token, values, spare);
    KERNEL(times_matrix)(spare, lattice->field->transposed, labels, result);
    EACH_VECTOR(labels, store(result + i, load(result + i, n) * load(mass + i, n), n));
    for (int64_t to = 0; faint && to < labels; to++) {
        if (values[to] == 0 || !KERNEL(is_faint)(lattice, token, to)) continue;
        const double all = KERNEL(log_inflow)(lattice, token, to);
        for (int64_t from = 0; from < labels; from++)
            result[from] += exp(KERNEL(log_step)(lattice, token, from, to) - all) * values[to];
    }
}

/* result[to] = Σ P(from | to)·values[from] */
static void KERNEL(step_on)(const Lattice* lattice, int64_t token, const real* values, real* result,
                            real* spare) {
    const int64_t labels = lattice->field->labels;
    const real* mass = KERNEL(token_row)(lattice, lattice->mass, token - 1);
    EACH_VECTOR(labels, store(spare + i, load(values + i, n) * load(mass + i, n), n));
    KERNEL(times_matrix)(spare, lattice->field->weights, labels, result);
    KERNEL(per_inflow)(lattice, token, result, result);
    for (int64_t to = 0; to < labels; to++) {
        if (!KERNEL(is_faint)(lattice, token, to)) continue;
        const double all = KERNEL(log_inflow)(lattice, token, to);
        for (int64_t from = 0; from < labels; from++)
            result[to] += exp(KERNEL(log_step)(lattice, token, from, to) - all) * values[from];
    }
}

static void KERNEL(sequence_marginals)(const Pass* pass, int64_t first, int64_t end,
                                       UNUSED int64_t sequence) {
    const Lattice* lattice = pass->lattice;
    real* spare = KERNEL(token_row)(lattice, lattice->inflow, first);
    KERNEL(finish)(lattice, end - 1, KERNEL(token_row)(lattice, pass->result, end - 1));
    for (int64_t token = end - 1; token > first; token--)
        KERNEL(step_back)(lattice, token, KERNEL(token_row)(lattice, pass->result, token),
                          KERNEL(token_row)(lattice, pass->result, token - 1), spare);
}

/* With each token's values centred, f has mean 0, and a covariance is the marginal times the mean
 * of f given the label. `past` is the mean of f up to the token. `future` is the marginal times the
 * mean of f from the token on. */
static void KERNEL(sequence_covariances)(const Pass* pass, int64_t first, int64_t end,
                                         UNUSED int64_t sequence) {
    const Lattice* lattice = pass->lattice;
    const int64_t labels = lattice->field->labels;
    real* spare = KERNEL(token_row)(lattice, lattice->inflow, first);
    for (int64_t token = first; token < end; token++) {
        const real* marginals = KERNEL(token_row)(lattice, pass->marginals, token);
        const real* values = KERNEL(token_row)(lattice, pass->values, token);
        real* past = KERNEL(token_row)(lattice, pass->past, token);
        real* future = KERNEL(token_row)(lattice, pass->future, token);
        const real mean = SUM_VECTORS(labels, load(marginals + i, n) * load(values + i, n));
        if (token > first) KERNEL(step_on)(lattice, token, past - labels, past, spare);
        EACH_VECTOR(labels, {
            const vec centred = load(values + i, n) - mean;
            emit(past + i, centred, n, token > first);
            store(future + i, load(marginals + i, n) * centred, n);
        });
    }
    for (int64_t token = end - 1; token >= first; token--) {
        const real* marginals = KERNEL(token_row)(lattice, pass->marginals, token);
        const real* past = KERNEL(token_row)(lattice, pass->past, token);
        real* future = KERNEL(token_row)(lattice, pass->future, token);
        real* result = KERNEL(token_row)(lattice, pass->result, token);
        const bool last = token + 1 == end;
        if (!last) KERNEL(step_back)(lattice, token + 1, future + labels, result, spare);
        EACH_VECTOR(labels, {
            const vec later = last ? splat(0) : load(result + i, n);
            emit(future + i, later, n, true);
            store(result + i, vfma(load(marginals + i, n), load(past + i, n), later), n);
        });
    }
}

/* The part of add_pairs that is not a matrix product. Writes after/inflow to `shares`, and adds the
 * pairs whose inflow is faint. */
static void KERNEL(share_pairs)(const Lattice* lattice, const void* before, const void* after,
                                double scale, void* sums, void* shares) {
    const Field* field = lattice->field;
    const int64_t labels = field->labels;
    for (int64_t sequence = 0; sequence < field->sequences; sequence++) {
        const int64_t first = field->offsets[sequence];
        for (int64_t token = first; token < field->offsets[sequence + 1]; token++) {
            const real* values = KERNEL(token_row)(lattice, after, token);
            real* row = KERNEL(token_row)(lattice, shares, token);
            if (token == first) memset(row, 0, labels * sizeof(real));
            if (token == first || !KERNEL(per_inflow)(lattice, token, values, row)) continue;
            const real* factors = before ? KERNEL(token_row)(lattice, before, token - 1) : NULL;
            for (int64_t to = 0; to < labels; to++) {
                if (values[to] == 0 || !KERNEL(is_faint)(lattice, token, to)) continue;
                const double all = KERNEL(log_inflow)(lattice, token, to);
                for (int64_t from = 0; from < labels; from++)
                    ((real*) sums)[from * labels + to] +=
                        scale * (factors ? factors[from] : 1) * values[to] *
                        exp(KERNEL(log_step)(lattice, token, from, to) - all);
            }
        }
    }
}

#undef FAINT
