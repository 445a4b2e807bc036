/* A recurrent call, laid out in time.
 *
 * Every matrix of "rows" below is in the order of the Ranking: step by step, rank by rank. Each
 * step's rows are then adjacent, and the input's projection and both weight gradients are one GEMM
 * each. */
#pragma once

#include "Functions/Recurrent.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"
#include "Ranking.h"

typedef struct {
    Function function;
    Recurrent_settings settings;
    bool rounded;
} Recurrent;

/* A direction's inputs, from its first. */
enum { WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH, WEIGHTS_EACH };

enum { SLOTS_A_TOKEN = 4 };

/* A direction's matrices. */
typedef struct {
    /* Saved, with a row for each token: */
    int64_t* tokens;    /* which token that is */
    void *x, *previous; /* the input, and the h before it */
    void *gates, *kept;
    /* Scratch: */
    void* states[2]; /* h and c, or their gradients, for each rank */
    void* packed;    /* weight_hh */
    void* room;      /* for rounding, or NULL */
    int64_t* copies; /* for each row, which of the distinct inputs it has */
    int64_t* slots;  /* a hash table of those */
    /* The state's projection: saved for a GRU, whose gradient needs it; otherwise one step's. */
    void* hidden;
} Direction;

typedef struct {
    const Call* call;
    Cell cell;
    Dtype dtype;
    bool rounded;
    int directions, states;          /* 1 or 2 of each */
    int lengths, first_state, packs; /* which inputs those are, or 0 */
    int64_t tokens, features, units, gate_width, sequences;
    Ranking ranking;
    Direction direction[2];
    int64_t saved_bytes, scratch_bytes;
} Unrolled;

Status recurrent_shape(const void* function, Signature* signature);

/* Lays out a call's saved state and scratch. */
Unrolled unroll(const Recurrent* self, const Call* call);

/* Checks the lengths, and fills the ranking and each direction's tokens. */
Status rank_sequences(const Unrolled* u);
