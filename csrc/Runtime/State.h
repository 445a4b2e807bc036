/* What a program remembers of a sequence that it is given piece by piece: the keys and values of
 * its cached attention. A state belongs to the caller, so any number may share one program.
 *
 *     if (sp_begin_piece(state)) return;
 *     sp_end_piece(state, run_program(program, inputs, NULL, outputs, NULL) == STATUS_OK);
 *
 * A state serves one program, and one thread at a time: calls that find it in use fail. */
#pragma once

#include "../Tensor/Error.h"

BEGIN_PUBLIC

typedef struct sp_state* sp_State_ptr;

/* Each returns a new state, or NULL. */
sp_State_ptr sp_create_state(void);
sp_State_ptr sp_copy_state(sp_State_ptr state);
void sp_free_state(sp_State_ptr state);

/* Forgets every token, and keeps the memory. */
Status sp_reset_state(sp_State_ptr state);

/* The tokens that it holds. */
int64_t sp_state_length(sp_State_ptr state);

/* Lends the state to one run, which this thread makes between the two calls. Unless `keep`, the
 * state is left as it was. Ending a piece that has not begun does nothing. */
Status sp_begin_piece(sp_State_ptr state);
void sp_end_piece(sp_State_ptr state, bool keep);

END_PUBLIC
