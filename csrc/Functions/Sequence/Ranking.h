/* Packed sequences, laid out in time. They are ranked from the longest, so those still running at a
 * step are the first few. */
#pragma once

#include "Functions/ShapeRules.h"

typedef struct {
    int64_t tokens, sequences;
    int64_t* starts;  /* each sequence's first token, and then `tokens` */
    int64_t* order;   /* the sequence at each rank */
    int64_t* running; /* how many run at each step, ending in 0 */
    int64_t* cursors; /* for sorting */
} Ranking;

Ranking carve_ranking(Carver* saved, Carver* scratch, int64_t tokens, int64_t sequences);

/* Checks the lengths and fills the ranking. NULL stands for one sequence. */
Status rank_by_length(const Ranking* ranking, const Tensor* lengths);

/* The token that the sequence of this rank is at. */
static inline int64_t token_at(const Ranking* ranking, int64_t rank, int64_t step, bool reverse) {
    const int64_t* start = ranking->starts + ranking->order[rank];
    return reverse ? start[1] - 1 - step : start[0] + step;
}
