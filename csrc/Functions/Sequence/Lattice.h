/* Sums over all the paths of a CRF.
 *
 * The forward algorithm keeps logarithms, but sums over the label before as a product of plain
 * numbers: (exp alpha) · (exp transitions). Only where such a sum is so faint that underflow could
 * have changed it is it done again in logarithms. What it keeps describes the paths as a Markov
 * chain that runs backwards, P(label before | label), and everything else is a product with that.
 */
#pragma once

#include "CrfInputs.h"

/* What the lattices of a call share. */
typedef struct {
    Dtype dtype;
    int64_t tokens, labels, sequences;
    const void *scores, *transitions, *start, *end;
    int64_t* offsets;
    double* peak;     /* of the transitions */
    void* weights;    /* exp(transitions - peak) */
    void* transposed; /* the same, [to][from] */
} Field;

/* The paths that agree with `known`. Each table is (tokens, labels). */
typedef struct {
    const Field* field;
    const int64_t* known; /* a label or -1 for each token; NULL for all paths */
    void* alpha;          /* the log of the paths' total so far, less the token's largest */
    void* mass;           /* exp alpha */
    void* inflow;         /* the mass of the token before, times the weights */
    double* log_totals;   /* of each sequence */
} Lattice;

/* These lay out their tables in the carver's block. `call` is NULL when it only measures. */
Field carve_field(Carver* carver, const Shape* scores, int64_t sequences, const Call* call);
Lattice carve_lattice(Carver* carver, const Field* field, const int64_t* known);

/* Checks the lengths, and fills the field's own tables. */
Status prepare_field(const Field* field, const Tensor* lengths);

/* Runs the forward algorithm. */
void fill_lattice(const Lattice* lattice);

/* The probability of each label at each token. */
void find_marginals(const Lattice* lattice, void* marginals);

/* For f = Σ values[token, label] along a path, finds the covariance of f with each label's being at
 * each token. That is the gradient of Σ values·marginals in the scores. Also leaves two tables for
 * add_pairs: the transitions' gradient is the pairs of (`past`, marginals) plus those of (NULL,
 * `future`). */
void find_covariances(const Lattice* lattice, const void* marginals, const void* values,
                      void* covariances, void* past, void* future);

/* sums[from, to] += scale · Σ before[token - 1, from] · P(from | to at token) · after[token, to],
 * where a NULL `before` is all ones. With the marginals as `after`, these are the expected counts
 * of the transitions. `scratch` has pair_scratch() bytes. */
void add_pairs(const Lattice* lattice, const void* before, const void* after, double scale,
               void* sums, void* scratch);
int64_t pair_scratch(const Field* field);
