/* DeBERTa's two terms: a query times the position key of its distance to a key, and that key times
 * the position query of the same distance.
 *
 * Each is worked out for a vector of tokens at a time. One product gives them against every row of
 * the table that their distances use, and moving each lane by its own number then puts the cells of
 * one counterpart side by side. So no cell is gathered, and no unused row is read. */

/* The vector from a patch's query number `first` on, or for the other term from that key on. */
INLINE Strip KERNEL(strip)(const Attending* job, Term term, Patch patch, int first) {
    const bool of_keys = term == POSITION_TO_CONTENT;
    const int tokens = lesser(LANES, (of_keys ? patch.keys : patch.queries) - first);
    const int others = of_keys ? patch.queries : patch.keys, direction = of_keys ? 1 : -1;
    /* From the first token to the first counterpart. */
    const int64_t offset = direction * (patch.query - patch.key) - first;
    const int64_t one = bucket_place(job, direction * (offset - (tokens - 1)));
    const int64_t other = bucket_place(job, direction * (offset + others - 1));
    return (Strip) {.term = term,
                    .tokens = tokens,
                    .others = others,
                    .origin = job->reach + direction * (offset - (LANES - 1)),
                    .direction = direction,
                    .least = lesser(one, other),
                    .most = greater(one, other)};
}

/* Which of a strip's lines of products serves a diagonal. Spare lanes borrow the nearest. */
INLINE int64_t KERNEL(line_of)(const int64_t* slots, Strip strip, int diagonal) {
    const int64_t place = strip.origin + strip.direction * diagonal;
    return slots[greater(lesser(place, strip.most), strip.least)] - slots[strip.least];
}

/* Lane l of the first `count` vectors takes that of the vector `shifts[l]` further on. Each bit of
 * the shifts is a stage, which holds the other lanes back by so many vectors, in registers. */
INLINE void KERNEL(slant)(vec* cells, int count, ivec shifts) {
    vec held[LANES] = {0};
    for (int first = 0; first < count + LANES - 1; first += LANES) {
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            vec v = cells[lesser(first + i, count + LANES - 2)];
            UNROLLED
            for (int step = LANES / 2; step > 0; step /= 2) {
                const vec earlier = held[step + i % step];
                held[step + i % step] = v;
                v = choose((shifts & step) != 0, v, earlier);
            }
            const int at = first + i - (LANES - 1);
            if (at >= 0 && at < count) cells[at] = v;
        }
    }
}

/* Some rows of a table by a vector of tokens, rounded if the call allows that. */
INLINE void KERNEL(product)(const Attending* job, real* c, Matrix a, int64_t rows,
                            const real* lines) {
#if BITS == 32 && VECTOR_BYTES == 64
    if (job->rounded) {
        multiply_rounded(c, a, rows, lines, job->depth);
        return;
    }
#endif
    KERNEL(multiply)(c, a, rows, lines, job->depth, 1, false);
}

/* terms[c] = the tokens of `lines`, each times the row of its distance to counterpart c. */
static void KERNEL(relate)(const Head* head, Strip strip, const real* lines, vec* terms) {
    const Attending* job = head->job;
    const Matrix table = head->tables[strip.term];
    const int64_t first = job->slots[strip.least], end = job->slots[strip.most] + 1;
    _Alignas(ALIGNMENT) real products[(KEY_BLOCK + LANES + SIDE) * LINE];
    for (int64_t slot = first, count; slot < end; slot += count) {
        count = lesser(job->runs[slot].length, end - slot);
        KERNEL(product)(job, products + (slot - first) * LINE,
                        rows_from(table, job->runs[slot].row, REAL_DTYPE), count, lines);
    }
    const int whole = divide_up(strip.others, LANES) * LANES;
    for (int d = 0; d < whole + LANES - 1; d++)
        terms[d] = load(products + KERNEL(line_of)(job->slots, strip, d) * LINE, LANES);
    KERNEL(slant)(terms, whole, LANES - 1 - lane_numbers());
}

/* The vector from `key` on, among the keys that `line_up_keys` has turned. */
INLINE real* KERNEL(key_lines)(const Head* head, int64_t key) {
    return (real*) head->key_lines + key / LINE * LINE * head->job->depth + key % LINE;
}

/* Turns all the keys into lines, scaled, once for every block of queries. */
static void KERNEL(line_up_keys)(const Head* head) {
    const Attending* job = head->job;
    for (int64_t key = 0; job->self->terms[POSITION_TO_CONTENT] && key < head->keys; key += LINE)
        KERNEL(to_lines)(KERNEL(key_lines)(head, key), rows_from(head->k, key, REAL_DTYPE),
                         job->depth, (Patch) {.queries = lesser(LINE, head->keys - key)},
                         job->scale);
}

/* Where a worker sums the gradient of one vector of keys. */
INLINE real* KERNEL(key_slopes)(const Head* head) {
    return (real*) head->room + (2 * head->job->depth + head->job->breadth) * LINE;
}

static void KERNEL(add_positions)(const Head* head, Patch patch, const real* q, real* scores) {
    const Attending* job = head->job;
    vec terms[KEY_BLOCK + LANES];
    for (int i = 0; job->self->terms[CONTENT_TO_POSITION] && i < patch.queries; i += LANES) {
        KERNEL(relate)(head, KERNEL(strip)(job, CONTENT_TO_POSITION, patch, i), q + i, terms);
        for (int key = 0; key < patch.keys; key++)
            emit(scores + key * LINE + i, terms[key], LANES, true);
    }
    for (int key = 0; job->self->terms[POSITION_TO_CONTENT] && key < patch.keys; key += LANES) {
        const int keys = lesser(LANES, patch.keys - key);
        const real* k = KERNEL(key_lines)(head, patch.key + key);
        KERNEL(relate)(head, KERNEL(strip)(job, POSITION_TO_CONTENT, patch, key), k, terms);
        for (int i = 0; i < patch.queries; i += LANES) {
            vec square[LANES];
            memcpy(square, terms + i, sizeof square);
            transpose_vectors(square);
            UNROLLED
            for (int r = 0; r < LANES; r++)
                if (r < keys) emit(scores + (key + r) * LINE + i, square[r], LANES, true);
        }
    }
}

/* The way back through `relate`. `slopes` has the gradient of each term, after LANES - 1 vectors of
 * zeros and before as many. Adds to the table's gradient, and to the tokens' `d_lines`, if any. */
static void KERNEL(pass_back)(const Head* head, Strip strip, vec* slopes, Matrix tokens,
                              real* d_lines) {
    const Attending* job = head->job;
    const int input = term_input(job->self, strip.term);
    const Gradient* d_table = &job->call->gradients[input];
    const int64_t first = job->slots[strip.least], end = job->slots[strip.most] + 1;
    _Alignas(ALIGNMENT) real sums[(KEY_BLOCK + LANES) * LINE];
    for (int64_t line = 0; line < end - first; line++) store(sums + line * LINE, splat(0), LANES);
    KERNEL(slant)(slopes, strip.others + LANES - 1, lane_numbers());
    for (int d = 0; d < strip.others + LANES - 1; d++)
        emit(sums + KERNEL(line_of)(job->slots, strip, d) * LINE, slopes[d], LANES, true);
    for (int64_t slot = first, count; slot < end; slot += count) {
        const int64_t row = job->runs[slot].row;
        const real* lines = sums + (slot - first) * LINE;
        count = lesser(job->runs[slot].length, end - slot);
        if (d_lines)
            KERNEL(multiply)(d_lines,
                             transposed(position_rows(head, job->call->inputs[input], row)),
                             job->depth, lines, count, 1, true);
        if (d_table->mode)
            KERNEL(add_to_rows)(position_rows(head, d_table->tensor, row), count, job->depth, lines,
                                tokens, strip.tokens);
    }
}

/* `slopes` is the gradient of the scores, times the scale, and zero in the spare lanes. */
static void KERNEL(pass_to_positions)(const Head* head, Patch patch, const real* slopes, real* dq) {
    const Attending* job = head->job;
    const Call* call = job->call;
    vec padded[KEY_BLOCK + 2 * LANES], *own = padded + LANES - 1;
    for (int i = 0; job->self->terms[CONTENT_TO_POSITION] && i < patch.queries; i += LANES) {
        memset(padded, 0, sizeof padded);
        for (int key = 0; key < patch.keys; key++) own[key] = load(slopes + key * LINE + i, LANES);
        KERNEL(pass_back)(head, KERNEL(strip)(job, CONTENT_TO_POSITION, patch, i), padded,
                          query_rows(head, call->inputs[0], patch.query + i),
                          call->gradients[0].mode ? dq + i : NULL);
    }
    for (int key = 0; job->self->terms[POSITION_TO_CONTENT] && key < patch.keys; key += LANES) {
        const int keys = lesser(LANES, patch.keys - key);
        memset(padded, 0, sizeof padded);
        for (int i = 0; i < patch.queries; i += LANES) {
            for (int r = 0; r < keys; r++) own[i + r] = load(slopes + (key + r) * LINE + i, LANES);
            transpose_vectors(own + i);
        }
        real* dk = call->gradients[1].mode ? KERNEL(key_slopes)(head) : NULL;
        for (int64_t column = 0; dk && column < job->depth; column++)
            store(dk + column * LINE, splat(0), LANES);
        KERNEL(pass_back)(head, KERNEL(strip)(job, POSITION_TO_CONTENT, patch, key), padded,
                          key_rows(head, call->inputs[1], patch.key + key), dk);
        if (dk)
            KERNEL(to_rows)(key_rows(head, call->gradients[1].tensor, patch.key + key), dk,
                            job->depth, (Patch) {.queries = keys}, (vec[]) {splat(1)}, true);
    }
}
