/* Chains of cell-by-cell functions. Each link runs its own function's loop over a piece small
 * enough that every intermediate stays in L1. */
#include "Links.h"
#include "Pointwise.h"

enum { PIECE_BYTES = 1024, REGISTERS = MAX_CHAIN_INPUTS + MAX_CHAIN_LINKS, MOST_OPERANDS = 3 };

typedef enum { POINTWISE, ARITHMETIC, COMPARISON, WHERE } Kind;

/* A Link, or the two Links of a where. */
typedef struct {
    const Function* function;
    Kind kind;
    int operands[MOST_OPERANDS];
    unsigned sloped; /* the set of those that a gradient flows to */
} Stage;

typedef struct {
    Function function;
    int input_count, stage_count;
    Stage stages[MAX_CHAIN_LINKS];
    double cycles;
} Chain;

typedef struct {
    _Alignas(ALIGNMENT) char bytes[PIECE_BYTES];
} Piece;

/* A piece of each input, and then of each stage. */
typedef struct {
    const void* values[REGISTERS];
    Piece pieces[REGISTERS];
} Registers;

static Status shape(const void* function, Signature* signature) {
    const Chain* self = function;
    REQUIRE(signature->input_count == self->input_count, "expected %d inputs", self->input_count);
    for (int i = 0; i < self->input_count; i++) {
        if (!signature->inputs[i].rank) continue;
        if (signature->outputs->rank)
            TRY(expect_shape(signature, i, *signature->outputs, "every input"));
        else
            *signature->outputs = signature->inputs[i];
        signature->in_place |= input_bit(i);
    }
    signature->reads = UINT64_MAX;
    return STATUS_OK;
}

static bool is_repeated(const Call* call, int input) {
    return call->inputs[input]->shape.rank < call->outputs[0]->shape.rank;
}

static int64_t piece_cells(const Call* call) {
    return PIECE_BYTES / cell_size(call_dtype(call));
}

static void repeat_scalars(const Call* call, Registers* registers) {
    const Dtype dtype = call_dtype(call);
    for (int i = 0; i < call->input_count; i++)
        if (is_repeated(call, i))
            fill_strip(dtype, &registers->pieces[i], read_cell(call->inputs[i]->data, dtype, 0),
                       piece_cells(call));
}

static void stage_value(const Stage* stage, Dtype dtype, const void* const* values, void* result,
                        int64_t count) {
    const void* a = values[stage->operands[0]];
    const void* b = values[stage->operands[1]];
    switch (stage->kind) {
    case POINTWISE: pointwise_value(stage->function, dtype, a, result, count); break;
    case ARITHMETIC:
        combine_strips(as_arithmetic(stage->function)->combinator, dtype, a, b, result, count);
        break;
    case COMPARISON: compare_strips(stage->function, dtype, a, b, result, count); break;
    case WHERE: select_strips(dtype, a, b, values[stage->operands[2]], result, count); break;
    }
}

/* Computes one piece of every stage. The last goes to `result`, if there is one. */
static void evaluate(const Job* job, int64_t first, int64_t count, Registers* registers,
                     void* result) {
    const Chain* self = job->function;
    const Call* call = job->call;
    for (int i = 0; i < self->input_count; i++)
        registers->values[i] =
            is_repeated(call, i) ? &registers->pieces[i] : cells_from(call->inputs[i], first);
    for (int i = 0; i < self->stage_count; i++) {
        const int own = self->input_count + i;
        void* value = result && i + 1 == self->stage_count ? result : &registers->pieces[own];
        stage_value(&self->stages[i], call_dtype(call), registers->values, value, count);
        registers->values[own] = value;
    }
}

static void forward_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const int64_t step = piece_cells(job->call), end = first + count;
    Registers registers;
    repeat_scalars(job->call, &registers);
    for (; first < end; first += step)
        evaluate(job, first, lesser(step, end - first), &registers,
                 cells_from(job->call->outputs[0], first));
}

/* Writes, or adds to `sum`, `g` times the slope of a stage, whose value is `y`, in one operand. */
static void stage_slope(const Stage* stage, int side, const Call* call, const void* const* values,
                        const void* y, const void* g, void* sum, int64_t count, bool accumulate) {
    const Dtype dtype = call_dtype(call);
    const void* a = values[stage->operands[0]];
    if (stage->kind == POINTWISE) {
        pointwise_slope(stage->function, dtype, call->java, a, y, g, sum, count, accumulate);
        return;
    }
    Piece spare;
    void* slope = accumulate ? &spare : sum;
    if (stage->kind == WHERE)
        select_strips(dtype, a, side == 1 ? g : NULL, side == 2 ? g : NULL, slope, count);
    else
        combine_slope(as_arithmetic(stage->function)->combinator, side, dtype, a,
                      values[stage->operands[1]], g, slope, count);
    if (accumulate) combine_strips(COMBINE_ADD, dtype, sum, slope, sum, count);
}

static void differentiate(const Job* job, int64_t first, int64_t count, Registers* registers) {
    const Chain* self = job->function;
    const Call* call = job->call;
    const Dtype dtype = call_dtype(call);
    const int inputs = self->input_count, last = inputs + self->stage_count - 1;
    Piece slopes[REGISTERS];
    void* sums[REGISTERS] = {0}; /* the gradient of each operand, or NULL if it is not wanted */
    bool started[REGISTERS] = {0};
    evaluate(job, first, count, registers, NULL);
    for (int i = 0; i < inputs; i++) {
        if (!call->gradients[i].mode) continue;
        sums[i] = is_repeated(call, i) ? &slopes[i] : cells_from(call->gradients[i].tensor, first);
        started[i] = !is_repeated(call, i) && accumulates(&call->gradients[i]);
    }
    for (int i = inputs; i < last; i++)
        for (int side = 0; side < MOST_OPERANDS; side++)
            if (sums[self->stages[i - inputs].operands[side]]) sums[i] = &slopes[i];
    sums[last] = cells_from(call->backward[0], first);
    started[last] = true;
    for (int i = last; i >= inputs; i--) {
        const Stage* stage = &self->stages[i - inputs];
        for (int side = 0; started[i] && side < MOST_OPERANDS; side++) {
            const int operand = stage->operands[side];
            if (!(stage->sloped >> side & 1) || !sums[operand]) continue;
            stage_slope(stage, side, call, registers->values, registers->values[i], sums[i],
                        sums[operand], count, started[operand]);
            started[operand] = true;
        }
    }
    for (int i = 0; i < inputs; i++) {
        if (sums[i] && !started[i]) fill_strip(dtype, sums[i], 0, count);
        if (sums[i] && is_repeated(call, i))
            add_to_cell(gradient_cells(call, i), dtype, 0,
                        fold_strip(COMBINE_ADD, dtype, sums[i], count));
    }
}

static void gradient_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const int64_t step = piece_cells(job->call), end = first + count;
    Registers registers;
    repeat_scalars(job->call, &registers);
    for (; first < end; first += step)
        differentiate(job, first, lesser(step, end - first), &registers);
}

static Status forward(const void* function, const Call* call) {
    return each_range(function, call, ((const Chain*) function)->cycles, forward_range);
}

/* Every piece adds to a scalar's gradient, so then one thread takes them in order. */
static Status gradient(const void* function, const Call* call) {
    bool ordered = false;
    for (int i = 0; i < call->input_count; i++)
        if (is_repeated(call, i) && summable_gradient(call, i)) ordered = true;
    if (!ordered)
        return each_range(function, call, 2 * ((const Chain*) function)->cycles, gradient_range);
    gradient_range(&(Job){.function = function, .call = call}, 0,
                   shape_cells(&call->outputs[0]->shape));
    return STATUS_OK;
}

static const Operation CHAIN = {
    .name = "Chain",
    .min_inputs = 1,
    .max_inputs = MAX_CHAIN_INPUTS,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

/* Reads the first of `count` links, and the second too if it is a where. */
static bool read_stage(const Link* links, int count, Stage* stage) {
    const Function* function = links->function;
    if (!function) return false;
    const int a = links->operands[0], b = links->operands[1];
    *stage = (Stage){.function = function, .operands = {a, b, a}};
    if (as_pointwise(function)) {
        stage->kind = POINTWISE;
        stage->operands[1] = a;
        stage->sloped = 1;
    } else if (as_arithmetic(function)) {
        stage->kind = ARITHMETIC;
        stage->sloped = as_arithmetic(function)->combinator == COMBINE_GREATER ? 0 : 1 | 2;
    } else if (is_comparison(function)) {
        stage->kind = COMPARISON;
    } else if (is_where(function) && count > 1 && links[1].function == function) {
        stage->kind = WHERE;
        stage->operands[2] = links[1].operands[0];
        stage->sloped = 2 | 4;
    } else {
        return false;
    }
    return true;
}

Function* create_chain(int input_count, const Link* links, int link_count) {
    if (!links || input_count < 1 || input_count > MAX_CHAIN_INPUTS || link_count < 1 ||
        link_count > MAX_CHAIN_LINKS)
        return REFUSE("Chain: expected 1 to %d inputs and 1 to %d links", MAX_CHAIN_INPUTS,
                      MAX_CHAIN_LINKS);
    Chain chain = {.function = BUILT_IN(&CHAIN), .input_count = input_count};
    unsigned used = 0;
    for (int i = 0; i < link_count; chain.stage_count++) {
        Stage* stage = &chain.stages[chain.stage_count];
        if (!read_stage(links + i, link_count - i, stage))
            return REFUSE("Chain: link %d does not work cell by cell", i);
        for (int side = 0; side < MOST_OPERANDS; side++) {
            const int operand = stage->operands[side];
            if (operand < 0 || operand >= input_count + chain.stage_count)
                return REFUSE("Chain: link %d uses a value that does not precede it", i);
            used |= 1u << operand;
        }
        chain.cycles += stage->kind == POINTWISE ? as_pointwise(stage->function)->cycles : 0.3;
        i += stage->kind == WHERE ? 2 : 1;
    }
    if (used != (1u << (input_count + chain.stage_count - 1)) - 1)
        return REFUSE("Chain: every input and link must lead to the last link");
    return copy_function(&chain, sizeof chain, 0);
}
