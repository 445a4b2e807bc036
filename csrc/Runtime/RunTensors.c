/* run_program: the buffer calls of Program.c, for callers who hold tensors. */
#include "Workspace.h"

typedef struct {
    Shape* shapes;
    void** buffers;
    Tensor_ptr* made; /* results, and dense copies of what the caller gave */
} Operands;

/* Uses the caller's cells where they are dense. With no tensor given, makes one. */
static Status take(const Operands* operands, int i, const Tensor* given) {
    if (!given || !is_dense(given)) {
        given = operands->made[i] =
            given ? duplicate_tensor(given) : create_tensor(&operands->shapes[i], NULL);
        if (!given) return last_status();
    }
    operands->shapes[i] = given->shape;
    operands->buffers[i] = given->data;
    return STATUS_OK;
}

static Status run(Program* program, const Operands* operands, const Tensor_ptr* inputs,
                  const Tensor_ptr* backward) {
    for (int i = 0; i < first_output(program); i++) {
        REQUIRE(inputs && inputs[i], "input '%s' is missing", program->inputs.items[i].name.text);
        TRY(take(operands, i, inputs[i]));
    }
    TRY(measure_program(program, operands->shapes, NULL));
    for (int i = first_output(program); i < program_operand_count(program); i++) {
        const bool seed = i >= first_backward(program) && i < first_gradient(program);
        const Tensor* given = seed && backward ? backward[i - first_backward(program)] : NULL;
        TRY(take(operands, i, given));
        if (seed && !given) TRY(fill_tensor(operands->made[i], 1));
    }
    return execute_program(program, operands->shapes, operands->buffers, NULL);
}

Status run_program(Program_ptr program, const Tensor_ptr* inputs, const Tensor_ptr* backward,
                   Tensor_ptr* outputs, Tensor_ptr* gradients) {
    if (!program)
        return last_status() ? last_status()
                             : report_error(STATUS_BAD_VALUE, "expected a program, got NULL");
    REQUIRE(outputs && (gradients || !program->wrt.count),
            "expected room for the results, got NULL");
    const int count = program_operand_count(program);
    Shape* block = allocate(count, sizeof(Shape) + sizeof(void*) + sizeof(Tensor_ptr));
    if (!block) return STATUS_NO_MEMORY;
    const Operands operands = {.shapes = block,
                               .buffers = (void**) (block + count),
                               .made = (Tensor_ptr*) (block + count) + count};
    const Status status = run(program, &operands, inputs, backward);
    for (int i = 0; i < count; i++) {
        Tensor_ptr* result = i >= first_gradient(program) ? &gradients[i - first_gradient(program)]
                             : i >= first_output(program) && i < first_backward(program)
                                 ? &outputs[i - first_output(program)]
                                 : NULL;
        if (result) *result = status ? NULL : operands.made[i];
        if (status || !result) free_tensor(operands.made[i]);
    }
    release(block);
    return status;
}
