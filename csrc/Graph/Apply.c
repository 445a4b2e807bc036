#include "Operations.h"

/* One call's tensors, and one block for its scratch, saved state and recomputed outputs. */
typedef struct {
    Signature signature;
    Call call;
    int output_count;
    Tensor tensors[2 * MAX_OPERANDS], *operands[2 * MAX_OPERANDS];
    char* block;
} Frame;

static Status open_frame(Frame* frame, const Function* function, int count, const Shape* shapes,
                         void* const* buffers, bool java) {
    REQUIRE(function && shapes && buffers, "expected a function, shapes and buffers, got NULL");
    const Operation* operation = operation_of(function);
    const int outputs = frame->output_count = function_output_count(function);
    REQUIRE(count <= MAX_OPERANDS && outputs <= MAX_OPERANDS,
            "%s: outside a graph, at most %d inputs and outputs", operation->name, MAX_OPERANDS);
    Shape inferred[MAX_OPERANDS];
    frame->signature =
        (Signature){.input_count = count, .inputs = shapes, .java = java, .outputs = inferred};
    const Status status = infer_signature(function, &frame->signature);
    frame->signature.outputs = NULL;
    TRY(status);
    for (int i = 0; i < count + outputs; i++) {
        REQUIRE(i < count || same_shape(&shapes[i], &inferred[i - count]),
                "%s: expected a result of shape %s, got %s", operation->name,
                shape_text(&inferred[i - count]).text, shape_text(&shapes[i]).text);
        TRY(check_shape(&shapes[i], false));
        frame->tensors[i] = dense_tensor(&shapes[i], buffers[i]);
        frame->operands[i] = &frame->tensors[i];
    }
    frame->block = NULL;
    frame->call = (Call){.input_count = count,
                         .inputs = frame->operands,
                         .outputs = frame->operands + count,
                         .java = java,
                         .latched = operation->latch ? operation->latch(function) : 0};
    return STATUS_OK;
}

static Status furnish(Frame* frame, int64_t scratch, bool own_outputs) {
    const int64_t saved = align_bytes(frame->signature.saved);
    int64_t bytes = add_sizes(align_bytes(scratch), saved);
    for (int i = 0; own_outputs && i < frame->output_count; i++)
        bytes = add_sizes(bytes, align_bytes(shape_bytes(&frame->call.outputs[i]->shape)));
    if (bytes > 0 && !(frame->block = allocate(1, bytes))) return STATUS_NO_MEMORY;
    char* next = bytes > 0 ? frame->block : (char*) frame; /* never NULL, though nothing is there */
    frame->call.saved = next;
    next += saved;
    frame->call.scratch = next;
    next += align_bytes(scratch);
    frame->call.scratch_bytes = scratch;
    for (int i = 0; own_outputs && i < frame->output_count; i++) {
        frame->call.outputs[i]->data = next;
        next += align_bytes(shape_bytes(&frame->call.outputs[i]->shape));
    }
    return STATUS_OK;
}

static Status run_forward(const Function* function, const Frame* frame) {
    if (!frame->signature.view) return operation_of(function)->forward(function, &frame->call);
    const Tensor* input = frame->call.inputs[0];
    memmove(frame->call.outputs[0]->data, input->data, shape_bytes(&input->shape));
    return STATUS_OK;
}

static Status close_frame(const Frame* frame, const Function* function, Status status) {
    release(frame->block);
    return status ? report_error(status, "%s: %s", function_name(function), last_error()) : status;
}

Status calculate_into(const Function* function, int count, const Shape* shapes,
                      void* const* buffers) {
    Frame frame;
    TRY(open_frame(&frame, function, count, shapes, buffers, false));
    TRY(furnish(&frame, frame.signature.scratch, false));
    return close_frame(&frame, function, run_forward(function, &frame));
}

Status calculate_one(const Function* function, const Shape* shapes, void* input, void* output) {
    REQUIRE(function && function_output_count(function) == 1, "expected a function of one output");
    return calculate_into(function, 1, shapes, (void*[]){input, output});
}

Status gradient_into(const Function* function, int count, const Shape* shapes, void* const* buffers,
                     bool java) {
    Frame frame;
    TRY(open_frame(&frame, function, count, shapes, buffers, java));
    const Signature* signature = &frame.signature;
    const int outputs = frame.output_count;
    const bool recompute = signature->saved || (signature->reads_outputs && !buffers[count]);
    REQUIRE(buffers[0] || !(recompute || signature->reads),
            "%s: its output does not determine its slope; use the gradient",
            function_name(function));

    Tensor tensors[2 * MAX_OPERANDS], *backward[MAX_OPERANDS];
    Gradient gradients[MAX_OPERANDS];
    bool wanted = false;
    for (int i = 0; i < outputs; i++) {
        tensors[count + i] = dense_tensor(&shapes[count + i], buffers[count + outputs + i]);
        backward[i] = &tensors[count + i];
    }
    for (int i = 0; i < count; i++) {
        tensors[i] = dense_tensor(&shapes[i], buffers[count + 2 * outputs + i]);
        gradients[i] = (Gradient){0};
        if (!tensors[i].data) continue;
        if (signature->no_gradient || shapes[i].dtype == DTYPE_INT64)
            clear_tensor(&tensors[i]);
        else {
            gradients[i] = (Gradient){.mode = GRADIENT_WRITE, .tensor = &tensors[i], .rows = NULL};
            wanted = true;
        }
    }
    if (!wanted) return STATUS_OK;

    TRY(furnish(&frame, greater(signature->scratch, signature->gradient_scratch), recompute));
    Status status = recompute ? run_forward(function, &frame) : STATUS_OK;
    frame.call.backward = backward;
    frame.call.gradients = gradients;
    if (!status) status = operation_of(function)->gradient(function, &frame.call);
    return close_frame(&frame, function, status);
}

Status derivative_shape(const Function* function, Shape* shape) {
    REQUIRE(function, "expected a function, got NULL");
    TRY(check_shape(shape, false));
    const Operation* operation = operation_of(function);
    const Status status =
        operation->derivative_shape ? operation->derivative_shape(function, shape) : STATUS_OK;
    return status ? report_error(status, "%s: %s", operation->name, last_error()) : STATUS_OK;
}

/* The shapes of a one-input function's input and output. */
static Status unary_shapes(const Function* function, const Tensor* input, Shape* shapes) {
    REQUIRE(function && input, "expected a function and a tensor, got NULL");
    REQUIRE(function_output_count(function) == 1, "expected a function of one output");
    shapes[0] = input->shape;
    return infer_signature(function,
                           &(Signature){.input_count = 1, .inputs = shapes, .outputs = &shapes[1]});
}

/* A tensor of the caller's own with the same cells, dense. */
static Tensor_ptr densely(const Tensor* tensor) {
    return is_dense(tensor) ? share_tensor(*tensor) : duplicate_tensor(tensor);
}

Tensor_ptr calculate_function(const void* function, const Tensor* tensor) {
    Shape shapes[2];
    if (unary_shapes(function, tensor, shapes)) return NULL;
    Tensor_ptr input = densely(tensor), output = create_tensor(&shapes[1], NULL);
    if (!input || !output || calculate_one(function, shapes, input->data, output->data)) {
        free_tensor(output);
        output = NULL;
    }
    free_tensor(input);
    return output;
}

/* `known` is the output under `java`, and otherwise the input. */
static Tensor_ptr differentiate(const Function* function, const Shape* shapes, const Tensor* known,
                                const Tensor* backward, bool java) {
    if (!backward || !same_shape(&backward->shape, &shapes[1]))
        return REFUSE("%s: expected a %s backward of shape %s", function_name(function),
                      dtype_name(shapes[1].dtype), shape_text(&shapes[1]).text);
    Tensor_ptr given = densely(known), g = densely(backward), result = create_tensor(shapes, NULL);
    bool done = given && g && result;
    if (done) {
        void* buffers[] = {java ? NULL : given->data, java ? given->data : NULL, g->data,
                           result->data};
        done = !gradient_into(function, 1, shapes, buffers, java);
    }
    free_tensor(given);
    free_tensor(g);
    if (!done) free_tensor(result);
    return done ? result : NULL;
}

Tensor_ptr derivative_function(const void* function, const Tensor* value, const Tensor* backward) {
    if (!function || !value || function_output_count(function) != 1)
        return REFUSE("expected a function of one output, and its value");
    Shape shapes[] = {value->shape, value->shape};
    return derivative_shape(function, shapes)
               ? NULL
               : differentiate(function, shapes, value, backward, true);
}

Tensor_ptr gradient_function(const void* function, const Tensor* tensor, const Tensor* backward) {
    Shape shapes[2];
    return unary_shapes(function, tensor, shapes)
               ? NULL
               : differentiate(function, shapes, tensor, backward, false);
}
