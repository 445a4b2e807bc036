/* One RNN, GRU or LSTM layer over a packed batch, as a single operation, with PyTorch's equations,
 * weight layout and gate order: r, z, n for the GRU, whose reset gate applies after the recurrent
 * matmul and its bias; i, f, g, o for the LSTM. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef enum { CELL_TANH, CELL_RELU, CELL_GRU, CELL_LSTM } Cell;

typedef struct {
    Cell cell;
    bool bidirectional;
    bool has_lengths; /* otherwise the input is one sequence */
    bool has_state;   /* otherwise the first state is zeros */
} Recurrent_settings;

/* The inputs are x (tokens, features); weight_ih, weight_hh, bias_ih and bias_hh for each
 * direction; the lengths; the first h and, for an LSTM, c, each (directions, sequences, units); and
 * optionally, for each direction, the transposed Packs of weight_ih and weight_hh.
 *
 * The outputs are y (tokens, directions·units), the last h and, for an LSTM, the last c. An empty
 * sequence keeps its state.
 *
 * Returns a new function, or NULL; free it with free_function. */
Function* create_recurrent(Recurrent_settings settings);

/* The same, with products as those of sp_create_rounded_matmul. */
Function* sp_create_rounded_recurrent(Recurrent_settings settings);

END_PUBLIC
