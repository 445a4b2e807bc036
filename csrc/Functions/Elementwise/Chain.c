/* Chains of cell-by-cell functions. Each link runs its own function's loop over a piece small
 * enough that every intermediate stays in L1. */
#include "ArithmeticLink.h"
#include "Pointwise.h"

enum { PIECE_BYTES = 1024, REGISTERS = MAX_CHAIN_INPUTS + MAX_CHAIN_LINKS };

typedef struct {
    Function function;
    int input_count, link_count;
    Link links[MAX_CHAIN_LINKS];
    double cycles;
} Chain;

typedef struct {
    _Alignas(ALIGNMENT) char bytes[PIECE_BYTES];
} Piece;

static Status shape(const void* function, Signature* signature) {
    const Chain* self = function;
    REQUIRE(signature->input_count == self->input_count, "expected %d inputs", self->input_count);
    for (int i = 1; i < self->input_count; i++)
        TRY(expect_shape(signature, i, signature->inputs[0], "every input"));
    signature->reads = signature->in_place = UINT64_MAX;
    return STATUS_OK;
}

/* Computes one piece of every link. The last goes to `result`. */
static void evaluate(const Job* job, int64_t first, int64_t count, const void** values,
                     Piece* pieces, void* result) {
    const Chain* self = job->function;
    const Dtype dtype = call_dtype(job->call);
    for (int i = 0; i < self->input_count; i++) values[i] = cells_from(job->call->inputs[i], first);
    for (int i = 0; i < self->link_count; i++) {
        const Link* link = &self->links[i];
        const Arithmetic* arithmetic = as_arithmetic(link->function);
        void* value = i + 1 < self->link_count ? &pieces[i] : result;
        if (arithmetic)
            combine_strips(arithmetic->combinator, dtype, values[link->operands[0]],
                           values[link->operands[1]], value, count);
        else
            pointwise_value(link->function, dtype, values[link->operands[0]], value, count);
        values[self->input_count + i] = value;
    }
}

static void forward_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const int64_t step = PIECE_BYTES / cell_size(call_dtype(job->call)), end = first + count;
    const void* values[REGISTERS];
    Piece pieces[MAX_CHAIN_LINKS];
    for (; first < end; first += step)
        evaluate(job, first, lesser(step, end - first), values, pieces,
                 cells_from(job->call->outputs[0], first));
}

static void differentiate(const Job* job, int64_t first, int64_t count) {
    const Chain* self = job->function;
    const Call* call = job->call;
    const Dtype dtype = call_dtype(call);
    const int inputs = self->input_count, last = self->link_count - 1;
    Piece pieces[MAX_CHAIN_LINKS], slopes[MAX_CHAIN_LINKS], spare;
    const void* values[REGISTERS];
    void* sums[REGISTERS]; /* the gradient of each operand, or NULL if it is not wanted */
    bool started[REGISTERS];
    evaluate(job, first, count, values, pieces, &pieces[last]);
    for (int i = 0; i < inputs; i++) {
        sums[i] = call->gradients[i].mode ? cells_from(call->gradients[i].tensor, first) : NULL;
        started[i] = accumulates(&call->gradients[i]);
    }
    for (int i = 0; i <= last; i++) {
        const int* operands = self->links[i].operands;
        sums[inputs + i] = sums[operands[0]] || sums[operands[1]] ? &slopes[i] : NULL;
        started[inputs + i] = false;
    }
    sums[inputs + last] = cells_from(call->backward[0], first);
    for (int i = last; i >= 0; i--) {
        const Link* link = &self->links[i];
        const Arithmetic* arithmetic = as_arithmetic(link->function);
        const void* a = values[link->operands[0]];
        const void* b = values[link->operands[1]];
        const void* g = sums[inputs + i];
        for (int side = 0; side < (arithmetic ? 2 : 1); side++) {
            const int operand = link->operands[side];
            if (!sums[operand]) continue;
            if (arithmetic) {
                combine_slope(arithmetic->combinator, side, dtype, a, b, g,
                              started[operand] ? &spare : sums[operand], count);
                if (started[operand])
                    combine_strips(COMBINE_ADD, dtype, sums[operand], &spare, sums[operand], count);
            } else {
                pointwise_slope(link->function, dtype, call->java, a, values[inputs + i], g,
                                sums[operand], count, started[operand]);
            }
            started[operand] = true;
        }
    }
}

static void gradient_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const int64_t step = PIECE_BYTES / cell_size(call_dtype(job->call)), end = first + count;
    for (; first < end; first += step) differentiate(job, first, lesser(step, end - first));
}

static Status forward(const void* function, const Call* call) {
    return each_range(function, call, ((const Chain*) function)->cycles, forward_range);
}

static Status gradient(const void* function, const Call* call) {
    return each_range(function, call, 2 * ((const Chain*) function)->cycles, gradient_range);
}

static const Operation CHAIN = {
    .name = "Chain",
    .min_inputs = 1,
    .max_inputs = MAX_CHAIN_INPUTS,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* create_chain(int input_count, const Link* links, int link_count) {
    if (!links || input_count < 1 || input_count > MAX_CHAIN_INPUTS || link_count < 1 ||
        link_count > MAX_CHAIN_LINKS)
        return REFUSE("Chain: expected 1 to %d inputs and 1 to %d links", MAX_CHAIN_INPUTS,
                      MAX_CHAIN_LINKS);
    Chain chain = {
        .function = BUILT_IN(&CHAIN), .input_count = input_count, .link_count = link_count};
    unsigned used = 0;
    for (int i = 0; i < link_count; i++) {
        Link link = links[i];
        const Pointwise* pointwise = link.function ? as_pointwise(link.function) : NULL;
        if (!pointwise && !(link.function && as_arithmetic(link.function)))
            return REFUSE("Chain: link %d does not work cell by cell", i);
        if (pointwise) link.operands[1] = link.operands[0];
        for (int side = 0; side < 2; side++) {
            if (link.operands[side] < 0 || link.operands[side] >= input_count + i)
                return REFUSE("Chain: link %d uses a value that does not precede it", i);
            used |= 1u << link.operands[side];
        }
        chain.links[i] = link;
        chain.cycles += pointwise ? pointwise->cycles : 0.3;
    }
    if (used != (1u << (input_count + link_count - 1)) - 1)
        return REFUSE("Chain: every input and link must lead to the last link");
    return copy_function(&chain, sizeof chain, 0);
}
