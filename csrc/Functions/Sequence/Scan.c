/* The loop around a step. It keeps each carry on a tape, step by step and rank by rank, so that a
 * step reads its carries where they lie, going forward and going back. */
#include "Ranking.h"
#include "ScanStep.h"

#include "Kernels/Strips.h"

#include <limits.h>

typedef struct {
    Function function;
    sp_Scan_settings settings;
    Step step;    /* its arrays follow the struct */
    int* results; /* and so does this */
} Scan;

typedef struct {
    void* tape;    /* saved: what it was before each token */
    void* pending; /* in the gradient: its slope after the step at hand, for each rank */
} Carry;

/* One call. */
typedef struct {
    const Scan* self;
    const Call* call;
    Step_frame frame;
    Carry* carries;
    Ranking ranking;
    int64_t rows; /* that the step is fitted to */
} Scanning;

static int output_count(const void* function) {
    const sp_Scan_settings* s = &((const Scan*) function)->settings;
    return s->carries + s->ys;
}

static Step_value* result_of(const Scanning* job, int output) {
    return &job->frame.values[job->self->results[output]];
}

static Shape with_rows(Shape shape, int64_t rows) {
    shape.size[0] = rows;
    return shape;
}

/* The shape of a carry whose first value has this one. */
static Shape carry_shape(const Shape* first, int64_t rows) {
    if (first->rank >= 2) return with_rows(*first, rows);
    return (Shape){.dtype = first->dtype, .rank = first->rank + 1, .size = {rows, first->size[0]}};
}

static bool is_shared(const Shape* first) {
    return first->rank < 2 || first->size[0] == 1;
}

/* Writes or adds row `from` of one array of this shape to row `to` of another. */
static void move_row(const Shape* shape, void* target, int64_t to, const void* source, int64_t from,
                     bool accumulate) {
    const int64_t cells = span_cells(shape, 1, shape->rank);
    emit_cells(shape->dtype, cell_at(target, shape->dtype, to * cells),
               cell_at(source, shape->dtype, from * cells), cells, accumulate);
}

static void* rows_at(const Shape* shape, const void* cells, int64_t row) {
    return cell_at(cells, shape->dtype, row * span_cells(shape, 1, shape->rank));
}

static void carve_tables(Scanning* job, Carver* scratch) {
    job->frame.step = &job->self->step;
    carve_frame(&job->frame, scratch);
    job->carries = carve(scratch, job->self->settings.carries, sizeof(Carry));
}

/* Takes memory for the widest step, once the step's inputs have the scan's shapes and `varies`. */
static Status lay_out(Scanning* job, int64_t sequences, Carver* saved, Carver* scratch) {
    const sp_Scan_settings* s = &job->self->settings;
    Step_value* values = job->frame.values;
    const int64_t tokens = values[s->carries].tensor.shape.size[0];
    job->rows = sequences ? sequences : 1;
    job->ranking = carve_ranking(saved, scratch, tokens, sequences);
    job->frame.latched = carve(saved, s->edge_count, sizeof(int64_t));
    for (int i = 0; i < s->carries + s->xs; i++) {
        const Shape* given = &values[i].tensor.shape;
        const Shape shape =
            i < s->carries ? carry_shape(given, job->rows) : with_rows(*given, job->rows);
        const int64_t bytes = shape_bytes(&shape);
        values[i].tensor = dense_tensor(&shape, i < s->carries ? NULL : carve(scratch, bytes, 1));
        values[i].slope = dense_tensor(&shape, values[i].varies ? carve(scratch, bytes, 1) : NULL);
        if (i >= s->carries) continue;
        const Shape tape = with_rows(shape, tokens);
        job->carries[i].tape = carve(saved, shape_bytes(&tape), 1);
        if (values[i].varies) job->carries[i].pending = carve(scratch, bytes, 1);
    }
    return fit_step(&job->frame, scratch);
}

static Status expect_result(const Scanning* job, int output, const Shape* whole) {
    const Shape* found = &result_of(job, output)->tensor.shape;
    Signature probe = {.input_count = 1, .inputs = found};
    return expect_shape(&probe, 0, with_rows(*whole, job->rows),
                        output < job->self->settings.carries ? "the next carry" : "y");
}

/* Lays the call out in `tables` alone, for its outputs and the bytes of one direction. */
static Status measure(const Scan* self, Signature* signature, int64_t sequences, bool backward,
                      void* tables) {
    const sp_Scan_settings* s = &self->settings;
    Scanning job = {.self = self, .frame = {.java = signature->java, .backward = backward}};
    Carver saved = {0};
    Carver scratch = {.block = tables};
    carve_tables(&job, &scratch);
    memset(tables, 0, scratch.used);
    scratch.block = NULL;
    for (int i = 0; i < self->step.input_count; i++) {
        job.frame.values[i].tensor.shape = signature->inputs[i];
        job.frame.values[i].varies = backward && signature->inputs[i].dtype != DTYPE_INT64;
    }
    TRY(lay_out(&job, sequences, &saved, &scratch));
    for (int i = 0; i < output_count(self); i++) {
        const Shape* result = &result_of(&job, i)->tensor.shape;
        REQUIRE(result->rank > 0, "each result of the step needs a row for each sequence");
        signature->outputs[i] = i < s->carries ? carry_shape(&signature->inputs[i], sequences)
                                               : with_rows(*result, job.ranking.tokens);
        TRY(expect_result(&job, i, &signature->outputs[i]));
    }
    signature->saved = saved.used;
    *(backward ? &signature->gradient_scratch : &signature->scratch) = scratch.used;
    return STATUS_OK;
}

static Status shape(const void* function, Signature* signature) {
    const Scan* self = function;
    const sp_Scan_settings* s = &self->settings;
    const Shape* xs = signature->inputs + s->carries;
    const int inputs = self->step.input_count + s->has_lengths;
    int64_t sequences = 1;
    int64_t tokens = SIZE_UNKNOWN;
    REQUIRE(signature->input_count == inputs, "expected %d inputs", inputs);
    if (s->has_lengths) TRY(expect_lengths(signature, inputs - 1, &sequences));
    for (const Shape* first = signature->inputs; first < xs; first++)
        REQUIRE(is_shared(first) || match_size(signature, &sequences, first->size[0]),
                "init must have one row, or one for each sequence");
    for (const Shape* x = xs; x < xs + s->xs; x++)
        REQUIRE(x->rank > 0 && match_size(signature, &tokens, x->size[0]),
                "each of the xs must have a row for each token");
    signature->reads = UINT64_MAX;

    Carver size = {0};
    carve_tables(&(Scanning){.self = self}, &size);
    void* tables = allocate(1, size.used);
    Status status = tables ? measure(self, signature, sequences, false, tables) : STATUS_NO_MEMORY;
    if (!status) status = measure(self, signature, sequences, true, tables);
    release(tables);
    return status;
}

/* A captured value's slope adds up in the call's own gradient. */
static Status open_call(Scanning* job) {
    const Call* call = job->call;
    const Step* step = &job->self->step;
    Carver saved = {.block = call->saved};
    Carver scratch = {.block = call->scratch};
    job->frame =
        (Step_frame){.call = call, .java = call->java, .backward = call->gradients != NULL};
    carve_tables(job, &scratch);
    memset(call->scratch, 0, scratch.used);
    for (int i = 0; i < step->input_count; i++) {
        Step_value* value = &job->frame.values[i];
        value->tensor = *call->inputs[i];
        if (!job->frame.backward || value->tensor.shape.dtype == DTYPE_INT64) continue;
        value->varies = i < job->self->settings.carries || call->gradients[i].mode;
        if (i < step->first_captured || !value->varies) continue;
        value->slope = dense_tensor(&value->tensor.shape, summable_gradient(call, i));
        value->written = true;
    }
    return lay_out(job, call->outputs[0]->shape.size[0], &saved, &scratch);
}

static Status set_rows(Scanning* job, int64_t rows) {
    if (rows == job->rows) return STATUS_OK;
    job->rows = rows;
    for (int i = 0; i < job->self->step.first_captured; i++) {
        job->frame.values[i].tensor.shape.size[0] = rows;
        job->frame.values[i].slope.shape.size[0] = rows;
    }
    TRY(fit_step(&job->frame, NULL));
    for (int i = 0; i < output_count(job->self); i++)
        TRY(expect_result(job, i, &job->call->outputs[i]->shape));
    return STATUS_OK;
}

static int64_t token_of(const Scanning* job, int64_t rank, int64_t time) {
    return token_at(&job->ranking, rank, time, job->self->settings.reverse);
}

static uint64_t random_at(const Scanning* job, int64_t time) {
    return scramble(job->call->random + time);
}

/* Runs the step at `time`, whose carries start at `row` of the tapes. */
static Status take_step(Scanning* job, int64_t time, int64_t row) {
    const sp_Scan_settings* s = &job->self->settings;
    TRY(set_rows(job, job->ranking.running[time]));
    for (int i = 0; i < s->carries; i++) {
        Tensor* carry = &job->frame.values[i].tensor;
        carry->data = rows_at(&carry->shape, job->carries[i].tape, row);
    }
    for (int i = s->carries; i < s->carries + s->xs; i++) {
        const Tensor* x = &job->frame.values[i].tensor;
        for (int64_t rank = 0; rank < job->rows; rank++)
            move_row(&x->shape, x->data, rank, job->call->inputs[i]->data,
                     token_of(job, rank, time), false);
    }
    return run_step(&job->frame, SP_EACH_STEP, random_at(job, time));
}

/* Hands carry i of one rank to the step at `time`, or to the output if that sequence is over. */
static void pass_on(const Scanning* job, int i, int64_t rank, int64_t time, int64_t row,
                    const void* source, int64_t from) {
    const Tensor* last = job->call->outputs[i];
    if (rank < job->ranking.running[time])
        move_row(&last->shape, job->carries[i].tape, row + rank, source, from, false);
    else
        move_row(&last->shape, last->data, job->ranking.order[rank], source, from, false);
}

/* The row of carry i's first value that a rank starts from. */
static int64_t first_row(const Scanning* job, int i, int64_t rank) {
    return is_shared(&job->call->inputs[i]->shape) ? 0 : job->ranking.order[rank];
}

static Status forward(const void* function, const Call* call) {
    Scanning job = {.self = function, .call = call};
    const sp_Scan_settings* s = &job.self->settings;
    TRY(open_call(&job));
    TRY(rank_by_length(&job.ranking, s->has_lengths ? call->inputs[call->input_count - 1] : NULL));
    latch_step(&job.frame);
    TRY(run_step(&job.frame, SP_ONCE, 0));
    for (int i = 0; i < s->carries; i++)
        for (int64_t rank = 0; rank < job.ranking.sequences; rank++)
            pass_on(&job, i, rank, 0, 0, call->inputs[i]->data, first_row(&job, i, rank));

    for (int64_t time = 0, row = 0; job.ranking.running[time] > 0; time++) {
        TRY(take_step(&job, time, row));
        row += job.rows;
        for (int i = 0; i < output_count(function); i++) {
            const Tensor* result = &result_of(&job, i)->tensor;
            for (int64_t rank = 0; rank < job.rows; rank++) {
                if (i < s->carries)
                    pass_on(&job, i, rank, time + 1, row, result->data, rank);
                else
                    move_row(&result->shape, call->outputs[i]->data, token_of(&job, rank, time),
                             result->data, rank, false);
            }
        }
    }
    return STATUS_OK;
}

/* Gives the step's results their slopes: from the step after it, and from the backward of each y.
 */
static void seed_results(const Scanning* job, int64_t time) {
    for (int i = 0; i < output_count(job->self); i++) {
        const Gradient term = next_term(result_of(job, i));
        if (!term.mode) continue;
        const Shape* shape = &term.tensor->shape;
        if (i < job->self->settings.carries) {
            emit_cells(shape->dtype, term.tensor->data, job->carries[i].pending, shape_cells(shape),
                       accumulates(&term));
            continue;
        }
        for (int64_t rank = 0; rank < job->rows; rank++)
            move_row(shape, term.tensor->data, rank, job->call->backward[i]->data,
                     token_of(job, rank, time), accumulates(&term));
    }
}

/* Takes the slopes of the step's carries and xs. Each token comes here once. */
static void collect_slopes(const Scanning* job, int64_t time) {
    for (int i = 0; i < job->self->step.first_captured; i++) {
        Step_value* value = &job->frame.values[i];
        const Tensor* slope = &value->slope;
        if (!value->varies) continue;
        if (!value->written) clear_tensor(slope);
        value->written = false;
        if (i < job->self->settings.carries) {
            memcpy(job->carries[i].pending, slope->data, shape_bytes(&slope->shape));
            continue;
        }
        for (int64_t rank = 0; rank < job->rows; rank++)
            move_row(&slope->shape, gradient_cells(job->call, i), token_of(job, rank, time),
                     slope->data, rank, accumulates(&job->call->gradients[i]));
    }
}

static Status gradient(const void* function, const Call* call) {
    Scanning job = {.self = function, .call = call};
    const int carries = job.self->settings.carries;
    TRY(open_call(&job));
    TRY(run_step(&job.frame, SP_ONCE, 0));
    TRY(run_step(&job.frame, SP_ONCE_FOR_GRADIENT, 0));
    for (int i = 0; i < carries; i++)
        for (int64_t rank = 0; job.carries[i].pending && rank < job.ranking.sequences; rank++)
            move_row(&call->outputs[i]->shape, job.carries[i].pending, rank,
                     call->backward[i]->data, job.ranking.order[rank], false);

    int64_t time = 0;
    while (job.ranking.running[time] > 0) time++;
    for (int64_t row = job.ranking.tokens; time-- > 0;) {
        row -= job.ranking.running[time];
        TRY(take_step(&job, time, row));
        seed_results(&job, time);
        TRY(differentiate_step(&job.frame, random_at(&job, time)));
        collect_slopes(&job, time);
    }

    for (int i = 0; i < carries; i++) {
        void* sums = summable_gradient(call, i);
        for (int64_t rank = 0; sums && rank < job.ranking.sequences; rank++)
            move_row(&call->outputs[i]->shape, sums, first_row(&job, i, rank),
                     job.carries[i].pending, rank, true);
    }
    return STATUS_OK;
}

static const Operation SCAN = {
    .name = "Scan",
    .min_inputs = 2,
    .max_inputs = INT_MAX,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
    .output_count = output_count,
    .derivative_shape = no_derivative,
};

static void carve_arrays(Scan* self, Carver* carver, int64_t operands) {
    self->step.edges = carve(carver, self->settings.edge_count, sizeof(Step_edge));
    self->step.operands = carve(carver, operands, sizeof(Step_operand));
    self->results = carve(carver, output_count(self), sizeof(int));
}

static Status wire(Scan* self, const sp_Step_edge* edges, const int* operands, const int* results) {
    TRY(wire_step(&self->step, edges, operands));
    for (int i = 0; i < output_count(self); i++) {
        REQUIRE(results[i] >= 0 && results[i] < self->step.value_count,
                "Scan: result %d: the step has no value %d", i, results[i]);
        self->results[i] = results[i];
    }
    return STATUS_OK;
}

Function* sp_create_scan(sp_Scan_settings s, const sp_Step_edge* edges, const int* operands,
                         const int* results) {
    if (s.carries < 1 || s.xs < 1 || s.captured < 0 || s.ys < 0 || s.edge_count < 0 || !results ||
        (s.edge_count > 0 && !(edges && operands)))
        return REFUSE("Scan: expected at least one carry and one x, and the lists of its step");
    int64_t operand_count = 0;
    for (int e = 0; e < s.edge_count; e++) {
        if (!edges[e].function || edges[e].input_count < 1)
            return REFUSE("Scan: edge %d: expected a function and at least one input", e);
        operand_count += edges[e].input_count;
    }
    Scan settings = {.function = BUILT_IN(&SCAN),
                     .settings = s,
                     .step = {.edge_count = s.edge_count,
                              .first_captured = s.carries + s.xs,
                              .input_count = s.carries + s.xs + s.captured}};
    Carver size = {0};
    carve_arrays(&settings, &size, operand_count);
    Scan* self = copy_function(&settings, sizeof settings, size.used);
    if (!self) return NULL;
    carve_arrays(self, &(Carver){.block = (char*) (self + 1)}, operand_count);
    if (!wire(self, edges, operands, results)) return &self->function;
    free_function(self);
    return NULL;
}
