/* SGD, Adam and AdamW over shared parameters. An optimizer holds only state: each call brings its
 * settings. A step is all or nothing, and skips the parameters that have no gradient. */
#pragma once

#include "../Kernels/OptimizerSettings.h"
#include "Program.h"

BEGIN_PUBLIC

typedef struct optimizer* Optimizer_ptr;

Optimizer_ptr create_optimizer(Parameters_ptr parameters);
void free_optimizer(Optimizer_ptr optimizer);

/* Forward, backward and update. The program's `wrt` must be parameters. The lists are those of
 * execute_program, without the gradients. */
Status step_optimizer(Optimizer_ptr optimizer, const Optimizer_settings* settings,
                      Program_ptr program, const Shape* shapes, void* const* buffers);

/* Updates from a dense gradient, or NULL, for each of parameters 0 to `count` - 1. */
Status apply_gradients(Optimizer_ptr optimizer, const Optimizer_settings* settings, int count,
                       void* const* gradients);

/* Settings that differ from parameter to parameter. Parameter i has settings[group_of[i]], and
 * those from `parameter_count` on have settings[0]. All gradients are clipped together, by its
 * limit. */
typedef struct {
    int count;
    const Optimizer_settings* settings;
    int parameter_count;
    const int* group_of;
} sp_Groups;

/* The same two calls, with groups. */
Status sp_step_in_groups(Optimizer_ptr optimizer, const sp_Groups* groups, Program_ptr program,
                         const Shape* shapes, void* const* buffers);
Status sp_apply_in_groups(Optimizer_ptr optimizer, const sp_Groups* groups, int count,
                          void* const* gradients);

/* Whether, since this was last asked, an update failed on gradients that were not finite. */
bool sp_has_diverged(Optimizer_ptr optimizer);

/* Copy out, or replace, the state of parameters 0 to `count` - 1: the steps that each has taken,
 * and MAX_MOMENTS buffers for each, where NULL skips a moment. */
Status read_optimizer_state(Optimizer_ptr optimizer, int count, int64_t* steps,
                            void* const* moments);
Status write_optimizer_state(Optimizer_ptr optimizer, int count, const int64_t* steps,
                             void* const* moments);

/* Copies `count` cells, from `first`, out of one moment of one parameter; or into it, if `writing`.
 * A large state can then move a piece at a time, after write_optimizer_state has set the steps. */
Status sp_exchange_moment(Optimizer_ptr optimizer, int index, int moment, int64_t first,
                          int64_t count, void* cells, bool writing);

END_PUBLIC
