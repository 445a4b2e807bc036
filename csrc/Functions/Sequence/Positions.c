#include "Functions/Sequences.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Sequence/Positions.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(rotate_head);
KERNEL_TABLE(rotate_halves);

static Status positions_shape(UNUSED const void* function, Signature* signature) {
    int64_t sequences = 1;
    REQUIRE(signature->inputs->rank > 0, "expected an axis of tokens");
    if (signature->input_count > 1) TRY(expect_lengths(signature, 1, &sequences));
    *signature->outputs =
        (Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {signature->inputs->size[0]}};
    signature->scratch = multiply_sizes(add_sizes(sequences, 1), sizeof(int64_t));
    signature->no_gradient = true;
    return STATUS_OK;
}

static Status positions_forward(UNUSED const void* function, const Call* call) {
    int64_t *starts = call->scratch, *positions = call->outputs[0]->data;
    const int64_t tokens = call->outputs[0]->shape.size[0];
    if (call->input_count > 1)
        TRY(sequence_offsets(call->inputs[1], tokens, starts));
    else {
        starts[0] = 0;
        starts[1] = tokens;
    }
    for (int64_t token = 0; token < tokens; token++) {
        while (starts[1] <= token) starts++;
        positions[token] = token - starts[0];
    }
    return STATUS_OK;
}

static const Operation POSITIONS = {
    .name = "Positions",
    .min_inputs = 1,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = positions_shape,
    .forward = positions_forward,
    .derivative_shape = no_derivative,
};

Function* create_positions(void) {
    return create_plain(&POSITIONS);
}

enum { TABLE_CELLS = 1 << 15 };

/* The sine and cosine of each pair's angle, in that pair's two columns. The first positions are in
 * a table. The arrays are stored after the struct. */
typedef struct {
    Function function;
    int64_t width, tabled;
    bool halves;         /* pair i is the columns i and i + width/2, and not 2i and 2i + 1 */
    double* frequencies; /* of each pair */
    double* table;       /* followed by the same in float32 */
} Angles;

static void compute_angles(const Angles* self, int64_t position, Dtype dtype, void* row) {
    const int64_t pairs = self->width / 2;
    for (int64_t i = 0; i < pairs; i++) {
        const double angle = position * self->frequencies[i];
        write_real(row, dtype, self->halves ? i : 2 * i, sin(angle));
        write_real(row, dtype, self->halves ? pairs + i : 2 * i + 1, cos(angle));
    }
}

/* The sums of two rows of angles. */
static void add_angles(const Angles* self, const double* a, const double* b, Dtype dtype,
                       void* row) {
    const int64_t pairs = self->width / 2;
    for (int64_t i = 0; i < pairs; i++) {
        const int64_t s = self->halves ? i : 2 * i, c = self->halves ? pairs + i : 2 * i + 1;
        write_real(row, dtype, s, a[s] * b[c] + a[c] * b[s]);
        write_real(row, dtype, c, a[c] * b[c] - a[s] * b[s]);
    }
}

/* Past the table, a position is a multiple of its length plus a place in it. Neighbours share that
 * multiple, so its angles stay in the scratch. `held` names it, and starts at 0. */
static const void* angles_of(const Angles* self, const Call* call, int64_t token, int64_t* held) {
    const int64_t position = ((const int64_t*) call->inputs[1]->data)[token];
    const Dtype dtype = call_dtype(call);
    const double* table = self->table + (dtype == DTYPE_FLOAT32 ? self->tabled * self->width : 0);
    if (position >= 0 && position < self->tabled)
        return cell_at(table, dtype, position * self->width);
    double *row = call->scratch, *far = row + self->width;
    if (position < 0 || !self->tabled) {
        compute_angles(self, position, dtype, row);
        return row;
    }
    const int64_t place = position % self->tabled;
    if (*held != position - place) {
        *held = position - place;
        compute_angles(self, *held, DTYPE_FLOAT64, far);
    }
    add_angles(self, far, self->table + place * self->width, dtype, row);
    return row;
}

static Function* create_angles(const Operation* operation, int64_t width, double base,
                               bool halves) {
    if (width < 2 || width % 2 || !(base > 0))
        return REFUSE("%s: expected an even width and a positive base", operation->name);
    const int64_t tabled = lesser(TABLE_CELLS / width, 256);
    const int64_t cells = tabled * width;
    const Angles settings = {
        .function = BUILT_IN(operation), .width = width, .tabled = tabled, .halves = halves};
    Angles* self = copy_function(&settings, sizeof settings,
                                 add_sizes(multiply_sizes(width / 2, sizeof(double)),
                                           cells * (sizeof(double) + sizeof(float))));
    if (!self) return NULL;
    self->frequencies = (double*) (self + 1);
    self->table = self->frequencies + width / 2;
    for (int64_t i = 0; i < width / 2; i++) self->frequencies[i] = pow(base, -2. * i / width);
    for (int64_t position = 0; position < tabled; position++)
        compute_angles(self, position, DTYPE_FLOAT64, self->table + position * width);
    for (int64_t i = 0; i < cells; i++)
        write_real(self->table + cells, DTYPE_FLOAT32, i, self->table[i]);
    return &self->function;
}

static Status angles_shape(const Angles* self, Signature* signature, int64_t width) {
    const Shape* x = signature->inputs;
    TRY(expect_real(signature, 0, "the input"));
    TRY(expect_shape(signature, 0,
                     (Shape){.dtype = x->dtype, .rank = 2, .size = {SIZE_UNKNOWN, width}},
                     "the input"));
    TRY(expect_shape(signature, 1, (Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {x->size[0]}},
                     "the positions"));
    signature->scratch = signature->gradient_scratch =
        multiply_sizes(self->width, 2 * sizeof(double));
    signature->in_place = input_bit(0);
    return STATUS_OK;
}

static Status sinusoidal_shape(const void* function, Signature* signature) {
    return angles_shape(function, signature, ((const Angles*) function)->width);
}

static Status sinusoidal_forward(const void* function, const Call* call) {
    const Shape* shape = &call->outputs[0]->shape;
    for (int64_t token = 0, held = 0; token < shape->size[0]; token++)
        combine_strips(COMBINE_ADD, shape->dtype, row_at(call->inputs[0], token),
                       angles_of(function, call, token, &held), row_at(call->outputs[0], token),
                       shape->size[1]);
    return STATUS_OK;
}

static const Operation SINUSOIDAL = {
    .name = "Sinusoidal",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = sinusoidal_shape,
    .forward = sinusoidal_forward,
    .gradient = pass_gradient,
};

Function* create_sinusoidal(int64_t width, double base) {
    return create_angles(&SINUSOIDAL, width, base, false);
}

static Status rotary_shape(const void* function, Signature* signature) {
    const Angles* self = function;
    REQUIRE(greater(row_width(signature->inputs), 0) % self->width == 0,
            "the width must be a multiple of %" PRId64, self->width);
    signature->reads = input_bit(1);
    return angles_shape(self, signature, SIZE_UNKNOWN);
}

/* The gradient is the opposite rotation. */
static Status rotate(const void* function, const Call* call) {
    const Gradient* gradient = call->gradients;
    const Tensor* source = gradient ? call->backward[0] : call->inputs[0];
    const Tensor* target = gradient ? gradient->tensor : call->outputs[0];
    const Angles* self = function;
    const int64_t columns = source->shape.size[1];
    const bool accumulate = gradient && accumulates(gradient);
    const Dtype dtype = call_dtype(call);
    for (int64_t token = 0, held = 0; token < source->shape.size[0]; token++) {
        const void* angles = angles_of(self, call, token, &held);
        for (int64_t first = token * columns; first < (token + 1) * columns; first += self->width)
            PICK(self->halves ? rotate_halves : rotate_head,
                 dtype)(cells_from(target, first), cells_from(source, first), angles, self->width,
                        gradient ? -1 : 1, accumulate);
    }
    return STATUS_OK;
}

static const Operation ROTARY = {
    .name = "Rotary",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = rotary_shape,
    .forward = rotate,
    .gradient = rotate,
};

Function* create_rotary(int64_t width, double base) {
    return create_angles(&ROTARY, width, base, false);
}

Function* sp_create_half_rotary(int64_t width, double base) {
    return create_angles(&ROTARY, width, base, true);
}
