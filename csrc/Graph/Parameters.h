/* Trainable values, which any number of graphs, programs and optimizers share, along with their
 * packed copies. They change only through calls, which wait for runs in progress and which every
 * later run sees. All calls are thread-safe, and a fork waits for those that change a value. */
#pragma once

#include "../Kernels/Machine.h"
#include "../Tensor/Shape.h"

BEGIN_PUBLIC

typedef struct parameters* Parameters_ptr;

/* `seed` keys dropout. Whatever uses the parameters keeps them alive past free_parameters. */
Parameters_ptr create_parameters(uint64_t seed);
void free_parameters(Parameters_ptr parameters);

/* Adds a float32 or float64 parameter with a copy of dense `cells`. Returns its index, or -1.
 * `decays` says whether weight decay applies to it. */
int append_parameter(Parameters_ptr parameters, const Shape* shape, const void* cells, bool decays);

/* The same, with zeros, which take no memory until they are written. */
int sp_declare_parameter(Parameters_ptr parameters, const Shape* shape, bool decays);

/* Copy parameters 0 to `count` - 1 to or from dense buffers, as one change. NULL skips one. */
Status read_parameters(Parameters_ptr parameters, int count, void* const* buffers);
Status write_parameters(Parameters_ptr parameters, int count, void* const* buffers);

/* The same for `count` places of one parameter's first axis, from `first`. A scalar has one. */
Status sp_read_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                    void* cells);
Status sp_write_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                     const void* cells);

/* Between these, other threads wait, so that many calls count as one. They nest. */
Status sp_hold_parameters(Parameters_ptr parameters);
void sp_release_parameters(Parameters_ptr parameters);

/* How a matrix is packed: transposed or not, and without its last row if `bias_row`. A parameter's
 * axes after the first count as one. */
typedef struct {
    bool transpose, bias_row;
    sp_Precision precision;
} sp_Packing;

/* Frees the cells of a parameter that programs use only packed, and otherwise does nothing. They
 * come back when they are needed, in the precision that they were packed in. One that is
 * rounded in two ways, and never packed in full, keeps its cells. */
Status sp_keep_packed(Parameters_ptr parameters, int index);

/* As sp_write_rows, for a parameter that sp_keep_packed will be called on. A table that programs
 * use only reduced is rounded as its rows come, so its cells are never held whole. */
Status sp_serve_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                     const void* cells);

/* Dropout is a function of the seed and the step, which each run of a training program advances. */
uint64_t get_dropout_step(Parameters_ptr parameters);
void set_dropout_state(Parameters_ptr parameters, uint64_t seed, uint64_t step);

END_PUBLIC
