/* Multi-head attention: softmax(scale·q·kᵀ + mask)·v for each head. It works on blocks of scores,
 * forward and backward, so its memory is linear in the tokens. */
#pragma once

#include "../Graph/Function.h"
#include "../Kernels/Machine.h"

BEGIN_PUBLIC

typedef struct {
    int64_t heads;  /* each takes its share of the columns of q, k and v */
    double scale;   /* NaN for 1/√(a head's width) */
    double dropout; /* of the weights, in training */
    bool causal;    /* hide each key whose position is past the query's; both count from 0 */
    bool masked;    /* a mask follows v */
} Attention_settings;

/* The inputs are q (..., queries, d), k (..., keys, d) and v (..., keys, e); then the mask, if any;
 * then, for packed matrices, the lengths of the queries' sequences and of the keys'.
 *
 * The mask is (queries, keys) or (1, keys). An int64 mask hides where it is not zero. A real mask
 * is added, and hides where it is -inf. A query with every key hidden gives zeros.
 * A hidden key or value leaves no trace, even if it is NaN.
 *
 * Returns a new function, or NULL; free it with free_function. */
Function* create_attention(Attention_settings settings);

/* The same, where k and v have only `kv_heads` heads, each of which serves a run of q's. With
 * `relative`, a table (heads, 2·r + 1) follows the mask: a score gets the cell of its head's row at
 * r + the key's position - the query's, or the nearer end.
 *
 * In a reduced `precision` it has no gradient. If it also hides no keys, and the CPU multiplies
 * bfloat16, its products take float32 operands rounded to that. */
Function* sp_create_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                              sp_Precision precision);

/* The same, where a query sees only the keys at most `window` places from its own, and the rest
 * cost nothing. A window does not keep the products from being rounded, except in a head whose
 * values are not all finite. */
Function* sp_create_windowed_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                                       sp_Precision precision, int64_t window);

/* DeBERTa's attention. A score is scale·(q·k + k·Q[b] + q·K[b]), where Q holds position queries, K
 * position keys, and b is the bucket of the distance. Either term may be left out, and a `scale` of
 * NaN stands for 1/√(a head's width · the terms of that sum).
 *
 * The inputs are q, k and v; Q and K, as wanted, each (rows, d); the buckets; then perhaps the two
 * vectors of lengths. The buckets are 2·r + 1 rows, as int64: b is the one at r + the query's
 * position - the key's, or the nearer end. It is fastest where each is the last, or one more. */
Function* sp_create_disentangled_attention(int64_t heads, double scale, double dropout,
                                           bool position_queries, bool position_keys,
                                           sp_Precision precision);

END_PUBLIC
