#include "Functions/Integers.h"

#include "Kernels/Nest.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Structure/Lines.h"
#include "Functions/Traversal.h"
#include "Links.h"

enum { MOST_INPUTS = 3 };

typedef struct {
    Function function;
    int kind; /* an operator, a comparison or a Dtype */
    int axis;
} Integers;

/* C rounds towards zero, and traps on two divisors. */
static void divide_integers(int kind, const int64_t* a, const int64_t* b, int64_t* result,
                            int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const bool traps = b[i] == 0 || b[i] == -1;
        const int64_t quotient = traps ? (int64_t) ((uint64_t) a[i] * b[i]) : a[i] / b[i];
        const int64_t rest = traps ? 0 : a[i] % b[i];
        const bool too_high = rest != 0 && (rest < 0) != (b[i] < 0);
        result[i] = kind == SP_INTEGER_REMAINDER ? rest + too_high * b[i] : quotient - too_high;
    }
}

#define KERNEL_TEXT "Functions/Elementwise/Integers.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(combine_integers);
KERNEL_TABLE(compare_integers);
KERNEL_TABLE(compare_reals);
KERNEL_TABLE(compare_to_reals);
KERNEL_TABLE(select_integers);
KERNEL_TABLE(to_reals);
KERNEL_TABLE(to_integers);

typedef void (*Strip_loop)(int kind, const void* const* strips, void* result, int64_t count);

/* fold_nest would convert each input to the output's Dtype; this leaves every cell as it is. Along
 * the last axis of a simplified nest, an input is either dense or one repeated cell. */
typedef struct {
    Nest nest;
    Strip_loop loop;
    int kind;
} Mapping;

static const void* input_strip(const Walk* input, int64_t offset, bool repeated, int64_t count,
                               Strip* spare) {
    const void* cells = cell_at(input->data, input->dtype, offset);
    if (!repeated) return cells;
    if (input->dtype == DTYPE_INT64)
        for (int64_t i = 0; i < count; i++) memcpy(&spare->doubles[i], cells, sizeof(int64_t));
    else
        fill_strip(input->dtype, spare, read_cell(cells, input->dtype, 0), count);
    return spare;
}

static void map_range(const void* context, int64_t first, int64_t count) {
    const Mapping* mapping = context;
    const Nest* nest = &mapping->nest;
    const int last = nest->rank - 1;
    for (const int64_t end = first + count; first < end; first += count) {
        count = lesser(lesser(end - first, STRIP), nest->size[last] - first % nest->size[last]);
        Strip spares[MOST_INPUTS];
        const void* strips[MOST_INPUTS];
        for (int i = 0; i < nest->input_count; i++) {
            const Walk* input = &nest->inputs[i];
            int64_t offset = 0;
            int64_t rest = first;
            for (int axis = last; axis >= 0; axis--) {
                offset += rest % nest->size[axis] * input->stride[axis];
                rest /= nest->size[axis];
            }
            strips[i] = input_strip(input, offset, input->stride[last] == 0, count, &spares[i]);
        }
        mapping->loop(mapping->kind, strips, cell_at(nest->output.data, nest->output.dtype, first),
                      count);
    }
}

static Status map_strips(const void* function, const Call* call, Strip_loop loop) {
    const Tensor* output = call->outputs[0];
    const int rank = output->shape.rank;
    if (shape_cells(&output->shape) == 0) return STATUS_OK;
    Mapping mapping = {.loop = loop, .kind = ((const Integers*) function)->kind};
    start_nest(&mapping.nest, &output->shape);
    mapping.nest.output = broadcast_walk(output->data, &output->shape, rank);
    mapping.nest.input_count = call->input_count;
    for (int i = 0; i < call->input_count; i++)
        mapping.nest.inputs[i] =
            broadcast_walk(call->inputs[i]->data, &call->inputs[i]->shape, rank);
    simplify_nest(&mapping.nest);
    parallel_ranges(shape_cells(&output->shape), 1, map_range, &mapping);
    return STATUS_OK;
}

static Status compare_shape(UNUSED const void* function, Signature* signature) {
    for (int i = 1; i < signature->input_count; i++)
        TRY(broadcast_shapes(signature, signature->outputs, &signature->inputs[i]));
    signature->outputs->dtype = DTYPE_INT64;
    signature->no_gradient = true;
    return STATUS_OK;
}

static Status integer_shape(const void* function, Signature* signature) {
    TRY(expect_type(signature, 0, DTYPE_INT64, "every input"));
    return compare_shape(function, signature);
}

static Status arithmetic_forward(const void* function, const Call* call) {
    return map_strips(function, call, PICK(combine_integers, DTYPE_FLOAT64));
}

static const Operation ARITHMETIC = {
    .name = "IntegerArithmetic",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_SAME,
    .shape = integer_shape,
    .forward = arithmetic_forward,
};

Function* sp_create_integer_arithmetic(sp_Integer_operator kind) {
    if ((unsigned) kind > SP_INTEGER_XOR)
        return REFUSE("unknown sp_Integer_operator %d", (int) kind);
    return CREATE(Integers, &ARITHMETIC, .kind = kind);
}

static Status reduce_shape(const void* function, Signature* signature) {
    const Integers* self = function;
    TRY(expect_axis(signature->inputs, self->axis));
    REQUIRE(self->kind == SP_INTEGER_ADD || lines_along(signature->inputs, self->axis).length != 0,
            "axis %d is empty", self->axis);
    drop_axis(signature->outputs, self->axis);
    return integer_shape(function, signature);
}

static void reduce_lines(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Integers* self = job->function;
    const Lines lines = lines_along(&job->call->inputs[0]->shape, self->axis);
    const int64_t* x = job->call->inputs[0]->data;
    for (int64_t line = first; line < first + count; line++) {
        const int64_t start = line_start(lines, line);
        int64_t total = lines.length ? x[start] : 0;
        for (int64_t i = 1; i < lines.length; i++) {
            const int64_t cell = x[start + i * lines.step];
            total = self->kind == SP_INTEGER_MAX   ? greater(total, cell)
                    : self->kind == SP_INTEGER_MIN ? lesser(total, cell)
                                                   : (int64_t) ((uint64_t) total + cell);
        }
        ((int64_t*) job->call->outputs[0]->data)[line] = total;
    }
}

static Status reduce_forward(const void* function, const Call* call) {
    const Lines lines = lines_along(&call->inputs[0]->shape, ((const Integers*) function)->axis);
    return each_range(function, call, 20. + lines.length, reduce_lines);
}

static const Operation REDUCE = {
    .name = "IntegerReduce",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = reduce_shape,
    .forward = reduce_forward,
    .derivative_shape = no_derivative,
};

Function* sp_create_integer_reduce(int axis, sp_Integer_operator kind) {
    if (kind != SP_INTEGER_ADD && kind != SP_INTEGER_MAX && kind != SP_INTEGER_MIN)
        return REFUSE("IntegerReduce: expected add, max or min");
    return CREATE(Integers, &REDUCE, .kind = kind, .axis = axis);
}

static Status where_forward(const void* function, const Call* call) {
    return map_strips(function, call, PICK(select_integers, DTYPE_FLOAT64));
}

static const Operation WHERE = {
    .name = "IntegerWhere",
    .min_inputs = 3,
    .max_inputs = 3,
    .types = TYPES_SAME,
    .shape = integer_shape,
    .forward = where_forward,
};

Function* sp_create_integer_where(void) {
    return CREATE(Integers, &WHERE, .kind = 0);
}

static Status compare_forward(const void* function, const Call* call) {
    const Dtype dtype = call->inputs[0]->shape.dtype;
    return map_strips(function, call,
                      dtype == DTYPE_INT64 ? PICK(compare_integers, DTYPE_FLOAT64)
                                           : PICK(compare_reals, dtype));
}

static const Operation COMPARE = {
    .name = "Compare",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_SAME,
    .shape = compare_shape,
    .forward = compare_forward,
};

Function* sp_create_compare(sp_Comparison kind) {
    if ((unsigned) kind > SP_COMPARE_GREATER_EQUAL)
        return REFUSE("unknown sp_Comparison %d", (int) kind);
    return CREATE(Integers, &COMPARE, .kind = kind);
}

bool is_comparison(const Function* function) {
    return operation_of(function) == &COMPARE;
}

void compare_strips(const Function* function, Dtype dtype, const void* a, const void* b,
                    void* result, int64_t count) {
    PICK(compare_to_reals, dtype)(((const Integers*) function)->kind, (const void*[]){a, b}, result,
                                  count);
}

static Status cast_shape(const void* function, Signature* signature) {
    signature->outputs->dtype = ((const Integers*) function)->kind;
    signature->no_gradient = true;
    return signature->outputs->dtype == DTYPE_INT64
               ? expect_real(signature, 0, "its input")
               : expect_type(signature, 0, DTYPE_INT64, "its input");
}

static Status cast_forward(const void* function, const Call* call) {
    return map_strips(function, call,
                      call_dtype(call) == DTYPE_INT64
                          ? PICK(to_integers, call->inputs[0]->shape.dtype)
                          : PICK(to_reals, call_dtype(call)));
}

static const Operation CAST = {
    .name = "Cast",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = cast_shape,
    .forward = cast_forward,
    .derivative_shape = no_derivative,
};

Function* sp_create_cast(Dtype dtype) {
    if ((unsigned) dtype > DTYPE_INT64) return REFUSE("unknown Dtype %d", (int) dtype);
    return CREATE(Integers, &CAST, .kind = dtype);
}
