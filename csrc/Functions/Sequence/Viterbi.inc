/* Viterbi's recursion keeps only the best total that ends in each label. The choices are made
 * again, for one label a token, on the way back. */

/* Copies the transitions from feeders to open labels into the block, and finds each row's range. */
static void KERNEL(gather_block)(const Search* search) {
    const Constraints* rules = &search->constraints;
    const int64_t width = rules->open_count;
    for (int64_t f = 0; f < rules->feeder_count; f++) {
        const int64_t from = rules->feeders[f];
        const real* source = (const real*) search->transitions + from * rules->labels;
        real* row = (real*) search->block + f * width;
        for (int64_t i = 0; i < width; i++) {
            const bool allowed = rules->feeds_all[f] || may_follow(rules, from, rules->open[i]);
            row[i] = allowed ? source[rules->open[i]] : -INFINITY;
        }
        ((real*) search->ceilings)[f] = fold_strip(COMBINE_MAX, REAL_DTYPE, row, width);
        ((real*) search->floors)[f] = fold_strip(COMBINE_MIN, REAL_DTYPE, row, width);
    }
}

/* Lists the feeders that could win somewhere: the one whose worst offer is best, and those whose
 * best offer beats that. Where the scores are confident, this leaves very few. */
INLINE int64_t KERNEL(contenders)(const Search* search, const real* before, int32_t* rows) {
    const Constraints* rules = &search->constraints;
    const real* floors = search->floors;
    const real* ceilings = search->ceilings;
    real assured = -INFINITY;
    int32_t leader = 0;
    for (int32_t f = 0; f < rules->feeder_count; f++) {
        const real worst = before[rules->feeders[f]] + floors[f];
        leader = worst > assured ? f : leader;
        assured = worst > assured ? worst : assured;
    }
    int64_t count = 0;
    for (int32_t f = 0; f < rules->feeder_count; f++) {
        rows[count] = f;
        count += f == leader || before[rules->feeders[f]] + ceilings[f] > assured;
    }
    return count;
}

static void KERNEL(enter_open)(const Search* search, const real* before, real* after, real* best,
                               int32_t* rows) {
    enum { TOGETHER = 4 };
    const Constraints* rules = &search->constraints;
    const int64_t width = rules->open_count;
    const int64_t count = KERNEL(contenders)(search, before, rows);
    for (int64_t first = 0; first < count; first += TOGETHER) {
        const real* row[TOGETHER];
        real total[TOGETHER];
        UNROLLED
        for (int r = 0; r < TOGETHER; r++) {
            const int64_t f = rows[lesser(first + r, count - 1)];
            row[r] = (const real*) search->block + f * width;
            total[r] = before[rules->feeders[f]];
        }
        /* `best` has room for whole vectors. */
        EACH_VECTOR(width, {
            vec v = first ? load(best + i, LANES) : splat(-INFINITY);
            for (int r = 0; r < TOGETHER; r++) v = vmax(total[r] + load(row[r] + i, n), v);
            store(best + i, v, LANES);
        });
    }
    for (int64_t i = 0; i < width; i++) after[rules->open[i]] = best[i];
}

/* With no transition scores, the best feeder that may precede every open label serves them all. */
static void KERNEL(enter_open_freely)(const Constraints* rules, const real* before, real* after) {
    real assured = -INFINITY;
    for (int64_t f = 0; f < rules->feeder_count; f++)
        if (rules->feeds_all[f] && before[rules->feeders[f]] > assured)
            assured = before[rules->feeders[f]];
    for (int64_t i = 0; i < rules->open_count; i++) after[rules->open[i]] = assured;
    for (int64_t f = 0; f < rules->feeder_count; f++) {
        const int64_t from = rules->feeders[f];
        for (int64_t i = 0; before[from] > assured && i < rules->open_count; i++) {
            const int64_t to = rules->open[i];
            if (before[from] > after[to] && may_follow(rules, from, to)) after[to] = before[from];
        }
    }
}

INLINE real KERNEL(table_cell)(const void* table, int64_t index) {
    return table ? ((const real*) table)[index] : 0;
}

static void KERNEL(enter_closed)(const Search* search, const real* before, real* after) {
    const Constraints* rules = &search->constraints;
    const int32_t* from = rules->sources;
    for (int64_t i = 0; i < rules->closed_count; i++) {
        const int64_t to = rules->closed[i];
        real best = -INFINITY;
        for (; *from >= 0; from++) {
            const real total =
                before[*from] + KERNEL(table_cell)(search->transitions, *from * rules->labels + to);
            best = total > best ? total : best;
        }
        after[to] = best;
        from++;
    }
}

/* Adds a token's scores, and makes the best total 0, so that length costs no precision. */
static void KERNEL(add_scores)(real* totals, const real* scores, int64_t labels) {
    vec best = splat(-INFINITY);
    EACH_VECTOR(labels, best = vmax(load(totals + i, n) + load_or(scores + i, n, -INFINITY), best));
    const real peak = max_lanes(best);
    const real shift = isfinite(peak) ? peak : 0;
    EACH_VECTOR(labels, store(totals + i, load(totals + i, n) + load(scores + i, n) - shift, n));
}

/* The first label that leads best to `to`, which may be the edge; -1 if none does. */
static int64_t KERNEL(best_source)(const Search* search, const real* totals, int64_t to) {
    const Constraints* rules = &search->constraints;
    const bool edge = to == rules->labels;
    const void* table = edge ? search->end : search->transitions;
    real best = -INFINITY;
    int64_t found = -1;
    for (int64_t from = 0; from < rules->labels; from++) {
        if (!may_follow(rules, from, to)) continue;
        const real total =
            totals[from] + KERNEL(table_cell)(table, edge ? from : from * rules->labels + to);
        found = total > best ? from : found;
        best = total > best ? total : best;
    }
    return found;
}

/* Writes the best path of a sequence that has tokens, and says whether there is one. */
static bool KERNEL(search_sequence)(const Search* search, int64_t sequence) {
    const Constraints* rules = &search->constraints;
    const int64_t labels = rules->labels;
    const int64_t first = search->offsets[sequence];
    const int64_t end = search->offsets[sequence + 1];
    real* totals = search->totals;
    for (int64_t token = first; token < end; token++) {
        real* row = totals + token * labels;
        if (token == first) {
            for (int64_t to = 0; to < labels; to++)
                row[to] = may_follow(rules, labels, to) ? KERNEL(table_cell)(search->start, to)
                                                        : -INFINITY;
        } else {
            if (search->transitions)
                KERNEL(enter_open)(search, row - labels, row,
                                   (real*) search->best + sequence * search->room,
                                   search->contenders + sequence * search->room);
            else
                KERNEL(enter_open_freely)(rules, row - labels, row);
            KERNEL(enter_closed)(search, row - labels, row);
        }
        KERNEL(add_scores)(row, (const real*) search->scores + token * labels, labels);
    }
    int64_t label = labels;
    for (int64_t token = end - 1; token >= first; token--) {
        label = KERNEL(best_source)(search, totals + token * labels, label);
        if (label < 0) return false;
        search->path[token] = label;
    }
    return true;
}
