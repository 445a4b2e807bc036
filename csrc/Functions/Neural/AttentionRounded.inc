/* One head of one sequence, forward, with both products in bfloat16. Its keys and values are
 * rounded once, and a softmax that only feeds a rounded product needs only a rough exponential. */

#include "Gemm/Pairs.inc"

enum { ROUNDED_KEYS = 2 * KEY_BLOCK }; /* whose weights go into one product */

/* e^x for x ≤ 0 or NaN, to a relative 1e-4. */
INLINE vec rough_exp(vec x) {
#if X86_BYTES
    const vec z = x * 1.4426950408889634f;
    const __mmask16 normal = _mm512_cmp_ps_mask(z, splat(-100), _CMP_NLT_UQ);
    const vec f = _mm512_maskz_reduce_ps(normal, z, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    const vec power = 1 + f * (0.69511679f + f * (0.22764499f + f * 0.07706704f));
    return _mm512_maskz_scalef_ps(normal, power, z);
#else
    return vexp_below_zero(x);
#endif
}

/* A row of words for each key. */
static void round_keys(const Head* head, Matrix words) {
    const int64_t depth = head->job->depth;
    for (int64_t key = 0; key < head->keys; key++)
        for (int64_t p = 0; p < depth; p += 2 * LANES)
            store((float*) words.data + key * words.row + p / 2,
                  pair_run((const float*) head->k.data + key * head->k.row, p, depth, 1), LANES);
}

/* A row of words for each column, which pair neighbouring keys. */
static void round_values(const Head* head, Matrix words) {
    const float* v = head->v.data;
    const int64_t step = head->v.row;
    for (int64_t first = 0; first < head->keys; first += 2 * LANES)
        EACH_VECTOR(head->job->breadth, {
            vec square[LANES];
            UNROLLED
            for (int r = 0; r < LANES; r++) {
                const int64_t key = first + 2 * r;
                square[r] = key >= head->keys ? splat(0)
                                              : pair_lanes(load(v + key * step + i, n),
                                                           key + 1 < head->keys
                                                               ? load(v + (key + 1) * step + i, n)
                                                               : splat(0));
            }
            transpose_vectors(square);
            UNROLLED
            for (int r = 0; r < LANES; r++)
                store((float*) words.data + (i + r) * words.row + first / 2, square[r], LANES);
        });
}

/* Lines of words, scaled. The spare lanes repeat the last query. */
static void round_queries(const Head* head, Patch patch, float* lines) {
    const Attending* job = head->job;
    const Matrix q = query_rows(head, job->call->inputs[0], patch.query);
    for (int query = 0; query < patch.queries; query += LANES)
        for (int64_t p = 0; p < job->depth; p += 2 * LANES) {
            vec square[LANES];
            UNROLLED
            for (int r = 0; r < LANES; r++)
                square[r] =
                    pair_run((const float*) q.data + lesser(query + r, patch.queries - 1) * q.row,
                             p, job->depth, job->scale);
            transpose_vectors(square);
            UNROLLED
            for (int r = 0; r < LANES; r++)
                store(lines + (p / 2 + r) * LINE + query, square[r], LANES);
        }
}

/* As `exponentiate`, but each two keys' weights become one line of words, up to a whole square. */
INLINE void exponentiate_rounded(const Head* head, int keys, bool opening, float* scores, float* y,
                                 vec* peak, vec* sum) {
    const vec best = KERNEL(raise_peak)(head, keys, opening, scores, y, peak, sum);
    const int words = divide_up(keys, 2);
    vec added = {0};
    if (keys % 2) store(scores + keys * LINE, splat(-INFINITY), LANES);
    PRAGMA(GCC unroll 2)
    for (int word = 0; word < words; word++) {
        const vec even = rough_exp(load(scores + 2 * word * LINE, LANES) - best);
        const vec odd = rough_exp(load(scores + (2 * word + 1) * LINE, LANES) - best);
        const vec pairs = (vec) ((uvec) even >> 16 | ((uvec) odd & 0xffff0000));
        store(scores + word * LINE, pairs, LANES);
        added += (vec) ((uvec) even & 0xffff0000) + (vec) ((uvec) odd & 0xffff0000);
    }
    for (int word = words; word % SIDE; word++) store(scores + word * LINE, splat(0), LANES);
    *sum += added;
}

/* The scores of the next few patches of keys, which it counts. */
static int score_rounded(const Head* head, const Rounded* room, Patch patch, float* scores) {
    int keys = 0;
    for (; keys < ROUNDED_KEYS && (patch.keys = keys_left(head, patch)) > 0;
         patch.key += patch.keys) {
        float* own = scores + keys * LINE;
        multiply_pairs(own, rows_from(room->k, patch.key, DTYPE_FLOAT32), patch.keys, room->q,
                       divide_up(head->job->depth, 2), patch.vectors, false);
        KERNEL(adjust)(head, patch, own);
        if (term_count(head->job->self)) KERNEL(add_positions)(head, patch, head->room, own);
        keys += patch.keys;
    }
    return keys;
}

static void attend_rounded(const Head* head) {
    const Attending* job = head->job;
    if (hides_keys(job) && !KERNEL(is_finite)(head->v, head->keys, job->breadth)) {
        KERNEL(attend)(head);
        return;
    }
    _Alignas(ALIGNMENT) float scores[ROUNDED_KEYS * LINE];
    const Rounded room = carve_rounded(head->copies, head->keys, job->depth, job->breadth);
    round_keys(head, room.k);
    round_values(head, room.v);
    KERNEL(line_up_keys)(head);
    for (int64_t query = 0; query < head->queries; query += LINE) {
        Patch patch = term_count(job->self) ? KERNEL(open_block)(head, query, head->room)
                                            : KERNEL(first_patch)(head, query);
        const Matrix result = query_rows(head, job->call->outputs[0], query);
        vec peaks[QUERY_VECTORS], sums[QUERY_VECTORS] = {{0}};
        for (int v = 0; v < QUERY_VECTORS; v++) peaks[v] = splat(-FLT_MAX);
        round_queries(head, patch, room.q);
        KERNEL(fetch_rows)(result, patch.queries, job->breadth);
        patch.key -= patch.key % (2 * SIDE); /* where a square of the values starts */
        for (bool opening = true; (patch.keys = score_rounded(head, &room, patch, scores));
             opening = false) {
            for (int i = 0; i < patch.queries; i += LANES)
                exponentiate_rounded(head, patch.keys, opening, scores + i, room.y + i,
                                     &peaks[i / LANES], &sums[i / LANES]);
            multiply_pairs(room.y,
                           row_major((const float*) room.v.data + patch.key / 2, room.v.row),
                           job->breadth, scores, divide_up(patch.keys, 2), patch.vectors, !opening);
            patch.key += patch.keys;
        }
        for (int v = 0; v < patch.vectors; v++) sums[v] = only(sums[v] != 0, 1 / sums[v]);
        KERNEL(to_rows)(result, room.y, job->breadth, patch, sums, false);
    }
}
