#include "ScanStep.h"

#include "Kernels/Strips.h"

typedef struct edge_memory {
    void* saved;
    int64_t saved_bytes;
    bool view;
} Edge_memory;

Status wire_step(Step* step, const sp_Step_edge* edges, const int* operands) {
    step->value_count = step->input_count;
    for (int e = 0; e < step->edge_count; e++) {
        const sp_Step_edge* edge = &edges[e];
        const int* inputs = operands + step->operand_count;
        const int least = edge->when == SP_EACH_STEP ? 0 : step->first_captured;
        const int end = edge->when == SP_EACH_STEP ? step->value_count : step->input_count;
        const int outputs = function_output_count(edge->function);
        step->edges[e] = (Step_edge){.given = *edge,
                                     .first_operand = step->operand_count,
                                     .first_output = step->value_count,
                                     .output_count = outputs};
        for (int i = 0; i < edge->input_count; i++) {
            REQUIRE(inputs[i] >= least && inputs[i] < end,
                    "Scan: edge %d: expected a value from %d to %d, got %d", e, least, end - 1,
                    inputs[i]);
            Step_operand* operand = &step->operands[step->operand_count++];
            operand->value = inputs[i];
            for (int j = 0; j < i; j++) operand->repeated |= inputs[j] == inputs[i];
        }
        step->value_count += outputs;
        step->widest = greater(step->widest, edge->input_count + outputs);
    }
    return STATUS_OK;
}

void carve_frame(Step_frame* frame, Carver* carver) {
    const Step* step = frame->step;
    frame->values = carve(carver, step->value_count, sizeof(Step_value));
    frame->edges = carve(carver, step->edge_count, sizeof(Edge_memory));
    frame->spares = carve(carver, step->operand_count, sizeof(Tensor));
    frame->shapes = carve(carver, step->widest, sizeof(Shape));
    frame->tensors = carve(carver, 2 * step->widest, sizeof(Tensor*));
    frame->gradients = carve(carver, step->widest, sizeof(Gradient));
}

static Step_value* input_of(const Step_frame* frame, const Step_edge* edge, int input) {
    return &frame->values[frame->step->operands[edge->first_operand + input].value];
}

/* Gives memory to an edge's outputs and slopes, and decides which slopes are wanted. */
static void house_edge(Step_frame* frame, int e, const Signature* signature, Carver* carver) {
    const Step_edge* edge = &frame->step->edges[e];
    bool varies = false;
    for (int i = 0; i < edge->given.input_count; i++) {
        const Step_value* input = input_of(frame, edge, i);
        varies |= input->varies;
        if (input->varies && frame->step->operands[edge->first_operand + i].repeated)
            frame->spares[edge->first_operand + i].data =
                carve(carver, shape_bytes(&input->tensor.shape), 1);
    }
    varies &= !signature->no_gradient && edge->given.when == SP_EACH_STEP;
    for (int i = 0; i < edge->output_count; i++) {
        Step_value* output = &frame->values[edge->first_output + i];
        output->room = shape_bytes(&signature->outputs[i]);
        output->varies = varies && signature->outputs[i].dtype != DTYPE_INT64;
        if (!signature->view) output->tensor.data = carve(carver, output->room, 1);
        if (output->varies) output->slope.data = carve(carver, output->room, 1);
    }
    frame->edges[e] = (Edge_memory){.saved = carve(carver, signature->saved, 1),
                                    .saved_bytes = signature->saved,
                                    .view = signature->view};
}

static Status fit_edge(Step_frame* frame, int e, Carver* carver) {
    const Step_edge* edge = &frame->step->edges[e];
    const int count = edge->given.input_count;
    for (int i = 0; i < count; i++) frame->shapes[i] = input_of(frame, edge, i)->tensor.shape;
    Signature signature = {.input_count = count,
                           .inputs = frame->shapes,
                           .java = frame->java,
                           .outputs = frame->shapes + count};
    TRY(infer_signature(edge->given.function, &signature));
    const int64_t scratch =
        greater(signature.scratch, frame->backward ? signature.gradient_scratch : 0);
    if (carver) {
        house_edge(frame, e, &signature, carver);
        frame->scratch_bytes = greater(frame->scratch_bytes, scratch);
    }
    bool fits = scratch <= frame->scratch_bytes && signature.saved <= frame->edges[e].saved_bytes;
    for (int i = 0; i < edge->output_count; i++) {
        Step_value* output = &frame->values[edge->first_output + i];
        fits &= shape_bytes(&signature.outputs[i]) <= output->room;
        output->tensor = dense_tensor(&signature.outputs[i], output->tensor.data);
        output->slope = dense_tensor(&signature.outputs[i], output->slope.data);
    }
    REQUIRE(fits, "%s: it needs more memory for fewer rows", function_name(edge->given.function));
    return STATUS_OK;
}

Status fit_step(Step_frame* frame, Carver* carver) {
    for (int e = 0; e < frame->step->edge_count; e++) TRY(fit_edge(frame, e, carver));
    if (carver) frame->scratch = carve(carver, frame->scratch_bytes, 1);
    return STATUS_OK;
}

void latch_step(const Step_frame* frame) {
    for (int e = 0; e < frame->step->edge_count; e++) {
        const Function* function = frame->step->edges[e].given.function;
        const Operation* operation = operation_of(function);
        frame->latched[e] = operation->latch ? operation->latch(function) : 0;
    }
}

static Call call_of(const Step_frame* frame, int e, uint64_t random) {
    const Step_edge* edge = &frame->step->edges[e];
    const int count = edge->given.input_count;
    Tensor** outputs = frame->tensors + count;
    Tensor** backward = outputs + edge->output_count;
    for (int i = 0; i < count; i++) frame->tensors[i] = &input_of(frame, edge, i)->tensor;
    for (int i = 0; i < edge->output_count; i++) {
        outputs[i] = &frame->values[edge->first_output + i].tensor;
        backward[i] = &frame->values[edge->first_output + i].slope;
    }
    return (Call){.input_count = count,
                  .inputs = frame->tensors,
                  .outputs = outputs,
                  .backward = backward,
                  .scratch = frame->scratch,
                  .saved = frame->edges[e].saved,
                  .scratch_bytes = frame->scratch_bytes,
                  .latched = frame->latched[e],
                  .random = scramble(random + edge->given.key),
                  .training = frame->call->training,
                  .java = frame->java};
}

static Status blame(const Function* function, Status status) {
    return status ? report_error(status, "%s: %s", function_name(function), last_error()) : status;
}

Status run_step(const Step_frame* frame, sp_When when, uint64_t random) {
    for (int e = 0; e < frame->step->edge_count; e++) {
        const Function* function = frame->step->edges[e].given.function;
        if (frame->step->edges[e].given.when != when) continue;
        const Call call = call_of(frame, e, random);
        if (frame->edges[e].view)
            call.outputs[0]->data = call.inputs[0]->data;
        else
            TRY(blame(function, operation_of(function)->forward(function, &call)));
    }
    return STATUS_OK;
}

Gradient next_term(Step_value* value) {
    if (!value->varies) return (Gradient){.mode = GRADIENT_SKIP};
    const Gradient_mode mode = value->written ? GRADIENT_ACCUMULATE : GRADIENT_WRITE;
    value->written = true;
    return (Gradient){.mode = mode, .tensor = &value->slope};
}

/* Whether a slope has reached an edge. If so, it zeroes the slopes of the outputs that none has,
 * and leaves them all unwritten for the next step. */
static bool take_slopes(Step_value* outputs, int count) {
    bool reached = false;
    for (int i = 0; i < count; i++) reached |= outputs[i].written;
    for (int i = 0; reached && i < count; i++) {
        if (outputs[i].varies && !outputs[i].written) clear_tensor(&outputs[i].slope);
        outputs[i].written = false;
    }
    return reached;
}

/* No two gradients of a call may share cells, so a repeated input's goes by way of a spare. */
static Status differentiate_edge(const Step_frame* frame, int e, uint64_t random) {
    const Step_edge* edge = &frame->step->edges[e];
    const Function* function = edge->given.function;
    Tensor* spares = frame->spares + edge->first_operand;
    Call call = call_of(frame, e, random);
    call.gradients = frame->gradients;
    for (int i = 0; i < call.input_count; i++) {
        frame->gradients[i] = next_term(input_of(frame, edge, i));
        if (!spares[i].data) continue;
        spares[i] = dense_tensor(&call.inputs[i]->shape, spares[i].data);
        frame->gradients[i] = (Gradient){.mode = GRADIENT_WRITE, .tensor = &spares[i]};
    }
    TRY(blame(function, operation_of(function)->gradient(function, &call)));
    for (int i = 0; i < call.input_count; i++)
        if (spares[i].data)
            emit_cells(spares[i].shape.dtype, input_of(frame, edge, i)->slope.data, spares[i].data,
                       shape_cells(&spares[i].shape), true);
    return STATUS_OK;
}

Status differentiate_step(const Step_frame* frame, uint64_t random) {
    for (int e = frame->step->edge_count - 1; e >= 0; e--) {
        const Step_edge* edge = &frame->step->edges[e];
        if (take_slopes(frame->values + edge->first_output, edge->output_count))
            TRY(differentiate_edge(frame, e, random));
    }
    return STATUS_OK;
}
