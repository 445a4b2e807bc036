/* Positions and pooling over packed sequences: one matrix of tokens and a vector of int64 lengths.
 * Each call returns a new function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Of x (tokens, ...) and, unless x is one sequence, lengths: each token's int64 position in its
 * sequence, from 0. */
Function* create_positions(void);

/* Both turn pair i of `width` columns by the angle position·base^(-2i/width). The width is even.
 * Sinusoidal, of x (tokens, width) and positions, adds the sine and the cosine to the pair. Rotary,
 * of x (tokens, heads·width) and positions, rotates the pair in each head. */
Function* create_sinusoidal(int64_t width, double base);
Function* create_rotary(int64_t width, double base);

/* Rotary, where pair i is the columns i and i + width/2, as in Llama. */
Function* sp_create_half_rotary(int64_t width, double base);

typedef enum { POOL_MEAN, POOL_SUM, POOL_MAX, POOL_FIRST, POOL_LAST } Pool_mode;

/* Of x (tokens, features) and lengths: one row for each sequence, zeros for an empty one. The
 * gradient of a tied maximum goes to the first. */
Function* create_pooling(Pool_mode mode);

/* Of a table, int64 indices and lengths: POOL_MEAN of those rows, which are never copied out. It
 * has no gradient. */
Function* sp_create_bag(void);

END_PUBLIC
