/* Runs a schedule. It knows no function: each step is a pointer to call. */
#pragma once

#include "Workspace.h"

/* As execute_program. With `own_gradients` the caller's lists end before the gradients, which go
 * to the workspace, row-sparse where they can be. */
Status execute(Program* program, Workspace* workspace, const Shape* shapes, void* const* buffers,
               bool own_gradients, double* seconds);
