/* Trainable values, end to end in one block that any number of graphs, programs and optimizers
 * share. They change only through calls, which wait for runs in progress and which every later run
 * sees. All calls are thread-safe. */
#pragma once

#include "../Tensor/Shape.h"

BEGIN_PUBLIC

typedef struct parameters* Parameters_ptr;

/* `seed` keys dropout. Whatever uses the parameters keeps them alive past free_parameters. */
Parameters_ptr create_parameters(uint64_t seed);
void free_parameters(Parameters_ptr parameters);

/* Adds a float32 or float64 parameter with a copy of dense `cells`. Returns its index, or -1.
 * `decays` says whether weight decay applies to it. */
int append_parameter(Parameters_ptr parameters, const Shape* shape, const void* cells, bool decays);

/* Copy parameters 0 to `count` - 1 to or from dense buffers, as one change. NULL skips one. */
Status read_parameters(Parameters_ptr parameters, int count, void* const* buffers);
Status write_parameters(Parameters_ptr parameters, int count, void* const* buffers);

/* Dropout is a function of the seed and the step, which each run of a training program advances. */
uint64_t get_dropout_step(Parameters_ptr parameters);
void set_dropout_state(Parameters_ptr parameters, uint64_t seed, uint64_t step);

END_PUBLIC
