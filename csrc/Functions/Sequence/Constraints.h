/* Which label may follow which, sorted for decoding.
 *
 * Tagging schemes have two kinds of label. An open one, such as O or B-X, may follow a great many
 * others, its feeders: these transitions form a dense block. A closed one, such as I-X, may follow
 * only a few, which are listed. */
#pragma once

#include "Functions/ShapeRules.h"

typedef struct {
    int64_t labels;
    bool* follows; /* [to][from], where label number `labels` is the edge; NULL allows everything */

    int64_t open_count, feeder_count, closed_count;
    int32_t *open, *feeders, *closed;
    bool* feeds_all;  /* whether each feeder may precede every open label */
    int32_t* sources; /* what each closed label may follow: a list that ends with -1 for each */
} Constraints;

static inline bool may_follow(const Constraints* constraints, int64_t from, int64_t to) {
    return !constraints->follows || constraints->follows[to * (constraints->labels + 1) + from];
}

/* Sorts a table `allowed` [from][to] into the carver's block, or only measures. */
Constraints sort_constraints(Carver* carver, int64_t labels, const bool* allowed);

/* The same for no table, where every label is open and a feeder. */
Constraints no_constraints(Carver* carver, int64_t labels);
