/* All that one run of a program changes. Each concurrent run has its own. */
#pragma once

#include "Schedule.h"

typedef struct workspace {
    struct workspace* next; /* among the program's idle ones */
    Tensor* tensors;        /* one for each value */
    Tensor** operands;      /* as the program's lists, with tensors for numbers */
    Gradient* gradients;
    Shape* shapes; /* room for the operands of one step */
    int64_t *symbols, *offsets, *latched;

    bool fitted; /* the tensors and offsets hold for the shapes of the inputs */
    Footprint footprint;
    int64_t scratch_bytes; /* the end of the arena, after the slots */
    LIST(char) arena;

    /* For an optimizer's steps: one of each for each `wrt` node. */
    void** own_gradients;
    Row_set* row_sets;
} Workspace;

/* An idle workspace, or a new one, or NULL. */
Workspace* borrow_workspace(Program* program);
void return_workspace(Program* program, Workspace* workspace);
void free_workspace(const Program* program, Workspace* workspace);

/* Derives every shape and offset from the shapes of the inputs, unless those have not changed. */
Status fit_workspace(const Program* program, Workspace* workspace, const Shape* inputs);

/* The shape of one of the caller's operands, in a fitted workspace. */
const Shape* operand_shape(const Program* program, const Workspace* workspace, int operand);
