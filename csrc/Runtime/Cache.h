/* How a function's forward reaches the state that was lent to its run. */
#pragma once

#include "Tensor/Layout.h"

/* A cache grows by whole pages, so that nothing in it ever moves. */
enum { PAGE_TOKENS = 64 };

/* Says that this run brings `tokens` more, and gives the position of the first. */
Status place_piece(int64_t tokens, int64_t* first);

/* After place_piece: the pages of the run's next cache, enough to hold the piece too. Each has the
 * shape `page`, and what lies in it is the function's own affair. */
Status next_cache(const Shape* page, void* const** pages);
