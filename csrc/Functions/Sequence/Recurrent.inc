/* The cells. `input` holds the input's projection and `hidden` the state's. Forward leaves in
 * `gates` and `kept` what the gradient needs, and the gradient replaces `gates` with theirs. */

static void KERNEL(advance)(Cell cell, int64_t units, const Token* token) {
    real *gates = token->gates, *h = token->h, *c = token->c, *y = token->y, *kept = token->kept;
    const real *input = token->input, *hidden = token->hidden;
    switch (cell) {
    case CELL_TANH:
    case CELL_RELU:
        EACH_VECTOR(units, {
            const vec sum = load(input + i, n) + load(hidden + i, n);
            const vec next = cell == CELL_TANH ? vtanh(sum) : vmax(splat(0), sum);
            store(gates + i, next, n);
            store(h + i, next, n);
            store(y + i, next, n);
        });
        break;
    case CELL_GRU:
        EACH_VECTOR(2 * units,
                    store(gates + i, vsigmoid(load(input + i, n) + load(hidden + i, n)), n));
        EACH_VECTOR(units, {
            const vec reset = load(gates + i, n), update = load(gates + units + i, n);
            const vec fresh =
                vtanh(load(input + 2 * units + i, n) + reset * load(hidden + 2 * units + i, n));
            const vec next = fresh + update * (load(h + i, n) - fresh);
            store(gates + 2 * units + i, fresh, n);
            store(h + i, next, n);
            store(y + i, next, n);
        });
        break;
    case CELL_LSTM:
        /* Short loops, whose turns overlap; one long one would wait on its own exponentials. */
        for (int gate = 0; gate < 4; gate++) {
            real* cells = gates + gate * units;
            const real *one = input + gate * units, *other = hidden + gate * units;
            if (gate == 2)
                EACH_VECTOR(units,
                            store(cells + i, vtanh(load(one + i, n) + load(other + i, n)), n));
            else
                EACH_VECTOR(units,
                            store(cells + i, vsigmoid(load(one + i, n) + load(other + i, n)), n));
        }
        EACH_VECTOR(units, {
            const vec before = load(c + i, n);
            const vec memory = load(gates + units + i, n) * before +
                               load(gates + i, n) * load(gates + 2 * units + i, n);
            const vec squashed = vtanh(memory), next = load(gates + 3 * units + i, n) * squashed;
            store(kept + i, before, n);
            store(kept + units + i, squashed, n);
            store(c + i, memory, n);
            store(h + i, next, n);
            store(y + i, next, n);
        });
    }
}

/* Here `h`, `c` and `y` are gradients. `h` is left with the part that skips the recurrent matmul.
 */
static void KERNEL(retreat)(Cell cell, int64_t units, const Token* token) {
    real *gates = token->gates, *hidden = token->hidden, *dh = token->h, *dc = token->c;
    const real *dy = token->y, *kept = token->kept, *previous = token->previous;
    switch (cell) {
    case CELL_TANH:
    case CELL_RELU:
        EACH_VECTOR(units, {
            const vec g = load(dh + i, n) + load(dy + i, n), y = load(gates + i, n);
            store(gates + i, cell == CELL_TANH ? g * (1 - y * y) : only(y > 0, g), n);
            store(dh + i, splat(0), n);
        });
        break;
    case CELL_GRU:
        EACH_VECTOR(units, {
            const vec g = load(dh + i, n) + load(dy + i, n), reset = load(gates + i, n);
            const vec update = load(gates + units + i, n), fresh = load(gates + 2 * units + i, n);
            const vec d_fresh = g * (1 - update) * (1 - fresh * fresh);
            const vec d_reset = d_fresh * load(hidden + 2 * units + i, n) * reset * (1 - reset);
            const vec d_update = g * (load(previous + i, n) - fresh) * update * (1 - update);
            store(gates + i, d_reset, n);
            store(hidden + i, d_reset, n);
            store(gates + units + i, d_update, n);
            store(hidden + units + i, d_update, n);
            store(gates + 2 * units + i, d_fresh, n);
            store(hidden + 2 * units + i, d_fresh * reset, n);
            store(dh + i, g * update, n);
        });
        break;
    case CELL_LSTM:
        EACH_VECTOR(units, {
            const vec g = load(dh + i, n) + load(dy + i, n), squashed = load(kept + units + i, n);
            const vec input = load(gates + i, n), forget = load(gates + units + i, n);
            const vec fresh = load(gates + 2 * units + i, n);
            const vec output = load(gates + 3 * units + i, n);
            const vec d_memory = load(dc + i, n) + g * output * (1 - squashed * squashed);
            store(gates + i, d_memory * fresh * input * (1 - input), n);
            store(gates + units + i, d_memory * load(kept + i, n) * forget * (1 - forget), n);
            store(gates + 2 * units + i, d_memory * input * (1 - fresh * fresh), n);
            store(gates + 3 * units + i, g * squashed * output * (1 - output), n);
            store(dc + i, d_memory * forget, n);
            store(dh + i, splat(0), n);
        });
    }
}
