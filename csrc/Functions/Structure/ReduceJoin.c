#include "Functions/ReduceJoin.h"

#include "Gemm/Contraction.h"
#include "Kernels/Median.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "JoinPattern.h"
#include "LogSumSlope.h"

typedef struct {
    Function function;
    Join_pattern pattern;
    Combinator combinator;
    Aggregator aggregator;
    bool truncate;
} Reduce_join;

/* The inputs of a nest. With one operand, B repeats A. The last three are shaped like the result.
 */
enum { A, B, BACKWARD, LEVEL, TALLY };

static Status shape(const void* function, Signature* signature) {
    const Reduce_join* self = function;
    const Join_pattern* pattern = &self->pattern;
    Shape* result = signature->outputs;
    int64_t sizes[NEST_RANK], terms = 1, cells = 1;
    int shared = 0;
    TRY(join_sizes(pattern, signature, self->truncate, sizes));
    result->rank = pattern->sides[RESULT].rank;
    for (int axis = 0; axis < result->rank; axis++)
        result->size[axis] = sizes[pattern->sides[RESULT].dimension[axis]];
    for (int d = 0; d < pattern->dimensions; d++) {
        cells = multiply_sizes(cells, greater(sizes[d], 1));
        if (side_has(pattern, RESULT, d)) continue;
        terms = multiply_sizes(terms, sizes[d]);
        shared += side_has(pattern, 0, d) && side_has(pattern, 1, d);
    }
    REQUIRE(cells < INT64_MAX >> 8, "the join has too many cells");

    const Aggregator aggregator = self->aggregator;
    if (aggregator == AGGREGATE_MEDIAN)
        signature->scratch =
            multiply_sizes(terms, cell_size(result->dtype) *
                                      lesser(greater(shape_cells(result), 1), get_num_threads()));
    else if (shared > 1) /* to bring those dimensions together */
        signature->scratch =
            add_sizes(shape_bytes(&signature->inputs[0]), shape_bytes(&signature->inputs[1]));
    if (aggregator != AGGREGATE_SUM)
        signature->gradient_scratch =
            add_sizes(multiply_sizes(align_bytes(shape_bytes(result)), 3), signature->scratch);
    signature->reads = pattern->operands == 2 || aggregator > AGGREGATE_COUNT ? UINT64_MAX : 0;
    signature->reads_outputs = aggregator > AGGREGATE_COUNT;
    signature->no_gradient = aggregator == AGGREGATE_COUNT;
    return STATUS_OK;
}

/* One call, and the context of its formulas. */
typedef struct {
    const Reduce_join* self;
    const Call* call;
    Nest nest; /* of A and B, into the result */
    double terms;
    int side; /* the operand being differentiated */
} Join;

static void describe(Join* join, const Reduce_join* self, const Call* call) {
    const Join_pattern* pattern = &self->pattern;
    const Tensor* a = call->inputs[0];
    const Tensor* b = call->inputs[pattern->operands - 1];
    const Tensor* result = call->outputs[0];
    *join = (Join){.self = self,
                   .call = call,
                   .nest = {.rank = pattern->dimensions,
                            .input_count = 2,
                            .output = side_walk(pattern, RESULT, &result->shape, result->data)},
                   .terms = 1};
    join->nest.inputs[A] = side_walk(pattern, 0, &a->shape, a->data);
    join->nest.inputs[B] = side_walk(pattern, pattern->operands - 1, &b->shape, b->data);
    const Shape shapes[] = {a->shape, b->shape};
    join_sizes(pattern, &(Signature){.input_count = pattern->operands, .inputs = shapes},
               self->truncate, join->nest.size);
    for (int d = 0; d < pattern->dimensions; d++)
        if (!side_has(pattern, RESULT, d)) join->terms *= join->nest.size[d];
}

/* Adds to a nest the input `index`, shaped like the result. */
static void add_walk(const Join* join, Nest* nest, int index, const void* cells) {
    for (; nest->input_count <= index; nest->input_count++)
        nest->inputs[nest->input_count] = nest->inputs[A];
    nest->inputs[index] = join->nest.output;
    nest->inputs[index].data = cells;
}

/* Folds a formula of the joined cells, and perhaps of a level, into an array like the result. */
static void fold_join(const Join* join, Formula formula, Combinator fold, const void* level,
                      void* target, double (*finish)(double before, double total)) {
    Nest nest = join->nest;
    nest.output.data = target;
    nest.finish = finish;
    if (level) add_walk(join, &nest, LEVEL, level);
    fold_nest(&nest, formula, join, fold, false);
}

static void joined(const void* context, Dtype dtype, const void* const* strips, void* result,
                   int64_t count) {
    const Reduce_join* self = ((const Join*) context)->self;
    if (self->pattern.operands == 2)
        combine_strips(self->combinator, dtype, strips[A], strips[B], result, count);
    else
        memcpy(result, strips[A], count * cell_size(dtype));
}

static void exp_under_level(const void* context, Dtype dtype, const void* const* strips,
                            void* result, int64_t count) {
    joined(context, dtype, strips, result, count);
    exp_strip(dtype, result, strips[LEVEL], result, count);
}

static void at_level(const void* context, Dtype dtype, const void* const* strips, void* result,
                     int64_t count) {
    joined(context, dtype, strips, result, count);
    combine_strips(COMBINE_EQUAL, dtype, result, strips[LEVEL], result, count);
}

static void is_zero(const void* context, Dtype dtype, const void* const* strips, void* result,
                    int64_t count) {
    Strip ones;
    fill_strip(dtype, &ones, 1, count);
    joined(context, dtype, strips, result, count);
    select_strips(dtype, result, NULL, &ones, result, count);
}

static void one_for_zero(const void* context, Dtype dtype, const void* const* strips, void* result,
                         int64_t count) {
    Strip ones;
    fill_strip(dtype, &ones, 1, count);
    joined(context, dtype, strips, result, count);
    select_strips(dtype, result, result, &ones, result, count);
}

static double log_above(double peak, double sum) {
    return isfinite(peak) ? peak + log(sum) : peak;
}

/* Runs the pairs that have a tuned tile, where the layout allows. */
static bool run_on_tiles(const Join* join) {
    const Combinator combinator = join->self->combinator;
    const Aggregator aggregator = join->self->aggregator;
    int product = -1;
    if (aggregator <= AGGREGATE_AVG)
        product = combinator == COMBINE_MULTIPLY              ? PRODUCT_PLAIN
                  : combinator == COMBINE_SQUARED_DIFFERENCE  ? PRODUCT_SQUARED_DISTANCE
                  : combinator == COMBINE_ABSOLUTE_DIFFERENCE ? PRODUCT_ABSOLUTE_DISTANCE
                                                              : -1;
    else if (combinator == COMBINE_ADD)
        product = aggregator == AGGREGATE_MAX         ? PRODUCT_MAX_PLUS
                  : aggregator == AGGREGATE_MIN       ? PRODUCT_MIN_PLUS
                  : aggregator == AGGREGATE_LOGSUMEXP ? PRODUCT_LOG_PLUS
                                                      : -1;
    return join->self->pattern.operands == 2 && product >= 0 &&
           contract_nest(&join->nest, product, false, join->call->scratch);
}

static Status forward(const void* function, const Call* call) {
    static const Combinator FOLDS[] = {[AGGREGATE_MAX] = COMBINE_MAX,
                                       [AGGREGATE_MIN] = COMBINE_MIN,
                                       [AGGREGATE_PROD] = COMBINE_MULTIPLY,
                                       [AGGREGATE_LOGSUMEXP] = COMBINE_MAX};
    Join join;
    describe(&join, function, call);
    const Aggregator aggregator = join.self->aggregator;
    const int64_t cells = shape_cells(&call->outputs[0]->shape);
    void* result = call->outputs[0]->data;
    if (aggregator == AGGREGATE_COUNT) {
        fill_strip(call_dtype(call), result, join.terms, cells);
    } else if (aggregator == AGGREGATE_MEDIAN) {
        middle_values(&join.nest, joined, &join, result, NULL, call->scratch, call->scratch_bytes);
    } else if (!run_on_tiles(&join)) {
        fold_join(&join, join.self->pattern.operands == 2 ? joined : NULL, FOLDS[aggregator], NULL,
                  result, NULL);
        if (aggregator == AGGREGATE_LOGSUMEXP)
            fold_join(&join, exp_under_level, COMBINE_ADD, result, result, log_above);
    }
    if (aggregator == AGGREGATE_AVG)
        scale_strip(call_dtype(call), result, result, 1 / join.terms, cells, false);
    return STATUS_OK;
}

/* The share of its result's gradient that each joined cell takes, before any division by a tally.
 */
static void share_of(const Join* join, Dtype dtype, const void* const* strips, void* share,
                     int64_t count) {
    Strip spare;
    if (join->self->aggregator == AGGREGATE_LOGSUMEXP) { /* its softmax, or 0 if all are -inf */
        exp_under_level(join, dtype, strips, share, count);
        fill_strip(dtype, &spare, -INFINITY, count);
        combine_strips(COMBINE_EQUAL, dtype, strips[LEVEL], &spare, &spare, count);
        select_strips(dtype, &spare, NULL, share, share, count);
    } else if (join->self->aggregator == AGGREGATE_PROD) { /* the product of the others */
        one_for_zero(join, dtype, strips, share, count);
        combine_strips(COMBINE_DIVIDE, dtype, strips[LEVEL], share, share, count);
        is_zero(join, dtype, strips, &spare, count);
        combine_strips(COMBINE_EQUAL, dtype, strips[TALLY], &spare, &spare, count);
        select_strips(dtype, &spare, share, NULL, share, count);
    } else {
        at_level(join, dtype, strips, share, count);
    }
}

static void slope(const void* context, Dtype dtype, const void* const* strips, void* result,
                  int64_t count) {
    const Join* join = context;
    const Reduce_join* self = join->self;
    const bool selective = self->aggregator > AGGREGATE_COUNT;
    Strip share, weighted;
    if (selective) {
        share_of(join, dtype, strips, &share, count);
        combine_strips(COMBINE_MULTIPLY, dtype, &share, strips[BACKWARD], &weighted, count);
    }
    combine_slope(self->pattern.operands == 2 ? self->combinator : COMBINE_ADD, join->side, dtype,
                  strips[A], strips[B], selective ? &weighted : strips[BACKWARD], result, count);
    if (selective)
        select_strips(dtype, &share, result, NULL, result,
                      count); /* even if its slope is infinite */
}

/* Adds to each operand's gradient: a sum over the dimensions that the operand lacks. */
static void spread(Join* join, const void* backward, const void* level, const void* tally) {
    const Reduce_join* self = join->self;
    const bool linear = self->aggregator <= AGGREGATE_AVG;
    for (join->side = 0; join->side < self->pattern.operands; join->side++) {
        Nest nest = join->nest;
        nest.output = nest.inputs[join->side];
        if (!(nest.output.data = gradient_cells(join->call, join->side))) continue;
        if (linear && (self->pattern.operands == 1 || self->combinator == COMBINE_MULTIPLY)) {
            /* The backward takes the operand's place in the same kind of join. */
            add_walk(join, &nest, join->side, backward);
            if (self->pattern.operands == 1) nest.input_count = 1;
            if (nest.input_count == 1 || !contract_nest(&nest, PRODUCT_PLAIN, true, NULL))
                fold_nest(&nest, nest.input_count == 1 ? NULL : joined, join, COMBINE_ADD, true);
            continue;
        }
        add_walk(join, &nest, BACKWARD, backward);
        if (level) add_walk(join, &nest, LEVEL, level);
        if (tally) add_walk(join, &nest, TALLY, tally);
        fold_nest(&nest, slope, join, COMBINE_ADD, true);
    }
}

/* Shares `portion` of the backward among the cells that equal `level`. */
static void spread_over_ties(Join* join, const void* level, double portion, void* spare) {
    const Tensor* backward = join->call->backward[0];
    const Dtype dtype = backward->shape.dtype;
    const int64_t cells = shape_cells(&backward->shape);
    fold_join(join, at_level, COMBINE_ADD, level, spare, NULL);
    combine_strips(COMBINE_DIVIDE, dtype, backward->data, spare, spare, cells);
    scale_strip(dtype, spare, spare, portion, cells, false);
    spread(join, spare, level, NULL);
}

static void spread_softmax(Join* join, const void* backward, const void* result) {
    const int operands = join->self->pattern.operands;
    void* const gradients[] = {gradient_cells(join->call, A), gradient_cells(join->call, B)};
    const bool adds = operands == 1 || join->self->combinator == COMBINE_ADD;
    if (!adds || !spread_log_sum(&join->nest, operands, backward, gradients))
        spread(join, backward, result, NULL);
}

static Status gradient(const void* function, const Call* call) {
    Join join;
    describe(&join, function, call);
    const Tensor *result = call->outputs[0], *backward = call->backward[0];
    Carver scratch = {.block = join.self->aggregator == AGGREGATE_SUM ? NULL : call->scratch,
                      .used = 0};
    void* spare[3];
    for (int i = 0; i < 3; i++) spare[i] = carve(&scratch, shape_bytes(&result->shape), 1);
    for (int i = 0; i < call->input_count; i++) summable_gradient(call, i);
    switch (join.self->aggregator) {
    case AGGREGATE_AVG:
        scale_strip(call_dtype(call), spare[0], backward->data, 1 / join.terms,
                    shape_cells(&result->shape), false);
        spread(&join, spare[0], NULL, NULL);
        break;
    case AGGREGATE_MAX:
    case AGGREGATE_MIN: spread_over_ties(&join, result->data, 1, spare[0]); break;
    case AGGREGATE_MEDIAN:
        middle_values(&join.nest, joined, &join, spare[1], spare[2], scratch.block + scratch.used,
                      call->scratch_bytes - scratch.used);
        for (int i = 1; i <= 2; i++) spread_over_ties(&join, spare[i], 0.5, spare[0]);
        break;
    case AGGREGATE_PROD: /* from the product of the cells that are not zero, and a count of the rest
                          */
        fold_join(&join, one_for_zero, COMBINE_MULTIPLY, NULL, spare[0], NULL);
        fold_join(&join, is_zero, COMBINE_ADD, NULL, spare[1], NULL);
        spread(&join, backward->data, spare[0], spare[1]);
        break;
    case AGGREGATE_LOGSUMEXP: spread_softmax(&join, backward->data, result->data); break;
    default: spread(&join, backward->data, NULL, NULL);
    }
    return STATUS_OK;
}

#define JOINING(title)                                                                             \
    {.name = title,                                                                                \
     .min_inputs = 1,                                                                              \
     .max_inputs = 2,                                                                              \
     .types = TYPES_REAL,                                                                          \
     .shape = shape,                                                                               \
     .forward = forward,                                                                           \
     .gradient = gradient,                                                                         \
     .derivative_shape = no_derivative}
static const Operation REDUCE = JOINING("Reduce");
static const Operation JOIN = JOINING("Join");
static const Operation REDUCE_JOIN = JOINING("ReduceJoin");

Function* create_reduce_join(const char* text, Combinator combinator, Aggregator aggregator,
                             bool truncate) {
    Join_pattern pattern;
    if (!text || (unsigned) combinator > COMBINE_LESS ||
        (unsigned) aggregator > AGGREGATE_LOGSUMEXP)
        return REFUSE("expected a pattern, a Combinator and an Aggregator");
    if (parse_pattern(text, &pattern)) return REFUSE("pattern '%.200s': %s", text, last_error());
    const bool reduces = pattern.sides[RESULT].rank < pattern.dimensions;
    return CREATE(Reduce_join,
                  pattern.operands == 1 ? &REDUCE
                  : reduces             ? &REDUCE_JOIN
                                        : &JOIN,
                  .pattern = pattern, .combinator = combinator, .aggregator = aggregator,
                  .truncate = truncate);
}
