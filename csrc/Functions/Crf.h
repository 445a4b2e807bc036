/* Linear-chain conditional random fields over packed sequences. Each call returns a new function,
 * or NULL; free it with free_function.
 *
 * The inputs are scores (tokens, labels), int64 lengths (sequences), transitions (from, to), start
 * (labels) and end (labels). A path's score is the sum of its cells of these, and -inf forbids. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Takes int64 labels (tokens) as a sixth input, and gives their negative log-likelihood, summed and
 * divided by the tokens. A label of `ignore_index` is unknown, and is summed over. Labels that are
 * forbidden give +inf, with a finite gradient. */
Function* sp_create_crf_loss(int64_t ignore_index);

/* The probability of each label at each token. A sequence with no path gives zeros. */
Function* sp_create_crf_marginals(void);

/* The int64 labels of each sequence's best path. Ties go to the first label, and a sequence with no
 * path gets the best label of each token.
 *
 * `allowed`, which is copied, says which label may follow which. It is a matrix [from][to] with
 * sides of `labels` + 1, whose last label is the edge of a sequence; NULL allows everything. The
 * last three inputs may be left out together, to stand for zeros. */
Function* sp_create_crf_decode(int64_t labels, const bool* allowed);

END_PUBLIC
