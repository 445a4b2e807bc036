#include "Unrolled.h"

#include "Gemm/Packed.h"

/* Numbers the inputs. Until the Packs are counted, `packs` is where they would start. */
static Unrolled number_inputs(const Recurrent* self) {
    const Recurrent_settings* s = &self->settings;
    Unrolled u = {.cell = s->cell,
                  .rounded = self->rounded,
                  .directions = 1 + s->bidirectional,
                  .states = 1 + (s->cell == CELL_LSTM)};
    int next = 1 + u.directions * WEIGHTS_EACH;
    if (s->has_lengths) u.lengths = next++;
    if (s->has_state) {
        u.first_state = next;
        next += u.states;
    }
    u.packs = next;
    return u;
}

static void lay_out(Unrolled* u, const Shape* x, int64_t units, int64_t sequences,
                    void* saved_block, void* scratch_block) {
    const int64_t gates = u->cell == CELL_LSTM ? 4 : u->cell == CELL_GRU ? 3 : 1;
    const int64_t size = cell_size(x->dtype);
    u->dtype = x->dtype;
    u->tokens = x->size[0];
    u->features = x->size[1];
    u->units = units;
    u->gate_width = multiply_sizes(gates, units);
    u->sequences = sequences;
    const int64_t unit_row = multiply_sizes(units, size);
    const int64_t gate_row = multiply_sizes(u->gate_width, size);
    u->rounded = plan_rounded(u->dtype, u->rounded, 1, 1).tile;
    const int64_t rows = add_sizes(u->tokens, sequences), depth = add_sizes(u->features, units);
    const int64_t room = u->rounded ? rounding_bytes(u->dtype, rows, u->gate_width, depth) : 0;
    Carver saved = {.block = saved_block, .used = 0}, scratch = {.block = scratch_block, .used = 0};
    u->ranking = carve_ranking(&saved, &scratch, u->tokens, sequences);
    for (Direction* d = u->direction; d < u->direction + u->directions; d++) {
        d->tokens = carve(&saved, u->tokens, sizeof(int64_t));
        d->x = carve(&saved, shape_bytes(x), 1);
        d->previous = carve(&saved, u->tokens, unit_row);
        d->gates = carve(&saved, u->tokens, gate_row);
        d->kept = carve(&saved, u->tokens, multiply_sizes(unit_row, u->cell == CELL_LSTM ? 2 : 0));
        d->hidden = u->cell == CELL_GRU ? carve(&saved, u->tokens, gate_row)
                                        : carve(&scratch, sequences, gate_row);
        for (int i = 0; i < 2; i++) d->states[i] = carve(&scratch, sequences, unit_row);
        d->packed =
            carve(&scratch,
                  u->rounded ? rounding_bytes(u->dtype, 1, u->gate_width, units)
                             : multiply_sizes(greater(packed_cells(u->dtype, units, u->gate_width),
                                                      packed_cells(u->dtype, u->gate_width, units)),
                                              size),
                  1);
        d->room = u->rounded ? carve(&scratch, room, 1) : NULL;
        d->copies = carve(&scratch, u->tokens, sizeof(int64_t));
        d->slots = carve(&scratch, u->tokens, SLOTS_A_TOKEN * sizeof(int64_t));
    }
    u->saved_bytes = saved.used;
    u->scratch_bytes = scratch.used;
}

Status recurrent_shape(const void* function, Signature* signature) {
    Unrolled u = number_inputs(function);
    const Shape *x = &signature->inputs[0], *recurrent = &signature->inputs[1 + WEIGHT_HH];
    const bool packed = signature->input_count > u.packs;
    int64_t sequences = 1;
    REQUIRE(signature->input_count == u.packs + (packed ? 2 * u.directions : 0),
            "expected %d inputs", u.packs);
    TRY(expect_real(signature, 0, "the input"));
    REQUIRE(x->rank == 2 && recurrent->rank == 2, "the input and the weights must be matrices");
    if (u.lengths) TRY(expect_lengths(signature, u.lengths, &sequences));
    lay_out(&u, x, recurrent->size[1], sequences, NULL, NULL);

    const Shape state = {.dtype = u.dtype, .rank = 3, .size = {u.directions, sequences, u.units}};
    const Shape bias = {.dtype = u.dtype, .rank = 1, .size = {u.gate_width}};
    for (int d = 0; d < u.directions; d++) {
        const int first = 1 + d * WEIGHTS_EACH;
        TRY(expect_shape(signature, first + WEIGHT_IH,
                         (Shape){.dtype = u.dtype, .rank = 2, .size = {u.gate_width, u.features}},
                         "weight_ih"));
        TRY(expect_shape(signature, first + WEIGHT_HH,
                         (Shape){.dtype = u.dtype, .rank = 2, .size = {u.gate_width, u.units}},
                         "weight_hh"));
        TRY(expect_shape(signature, first + BIAS_IH, bias, "bias_ih"));
        TRY(expect_shape(signature, first + BIAS_HH, bias, "bias_hh"));
        for (int i = 0; packed && i < 2; i++) {
            const Shape pack = {
                .dtype = u.dtype,
                .rank = 1,
                .size = {packed_cells(u.dtype, i ? u.units : u.features, u.gate_width)}};
            TRY(expect_shape(signature, u.packs + 2 * d + i, pack, "a Pack"));
        }
    }
    for (int i = 0; i < u.states; i++) {
        if (u.first_state) TRY(expect_shape(signature, u.first_state + i, state, "the state"));
        signature->outputs[1 + i] = state;
    }
    signature->outputs[0].size[1] = multiply_sizes(u.directions, u.units);
    signature->saved = u.saved_bytes;
    signature->scratch = signature->gradient_scratch = u.scratch_bytes;
    signature->reads = ~input_bit(0);
    return STATUS_OK;
}

Unrolled unroll(const Recurrent* self, const Call* call) {
    Unrolled u = number_inputs(self);
    const Shape* state = &call->outputs[1]->shape;
    u.call = call;
    if (call->input_count == u.packs) u.packs = 0;
    lay_out(&u, &call->inputs[0]->shape, state->size[2], state->size[1], call->saved,
            call->scratch);
    return u;
}

Status rank_sequences(const Unrolled* u) {
    const Ranking* ranking = &u->ranking;
    TRY(rank_by_length(ranking, u->lengths ? u->call->inputs[u->lengths] : NULL));
    for (int64_t step = 0, row = 0; ranking->running[step] > 0; step++)
        for (int64_t rank = 0; rank < ranking->running[step]; rank++, row++)
            for (int d = 0; d < u->directions; d++)
                u->direction[d].tokens[row] = token_at(ranking, rank, step, d == 1);
    return STATUS_OK;
}
