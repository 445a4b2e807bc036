#include "Workspace.h"

void free_workspace(const Program* program, Workspace* workspace) {
    for (int i = 0; i < program->wrt.count; i++) {
        if (workspace->own_gradients) release(workspace->own_gradients[i]);
        if (workspace->row_sets) {
            release(workspace->row_sets[i].marked);
            release(workspace->row_sets[i].rows);
        }
    }
    release(workspace->tensors);
    release(workspace->operands);
    release(workspace->gradients);
    release(workspace->shapes);
    release(workspace->symbols);
    release(workspace->offsets);
    release(workspace->latched);
    release(workspace->own_gradients);
    release(workspace->row_sets);
    release(workspace->arena.items);
    release(workspace);
}

static Workspace* create_workspace(const Program* program) {
    Workspace* w = allocate(1, sizeof *w);
    if (!w) return NULL;
    if (!(w->tensors = allocate(program->values.count, sizeof(Tensor))) ||
        !(w->operands = allocate(program->operands.count, sizeof(Tensor*))) ||
        !(w->gradients = allocate(program->targets.count, sizeof(Gradient))) ||
        !(w->shapes = allocate(program->widest_step, sizeof(Shape))) ||
        !(w->symbols = allocate(program->symbol_count, sizeof(int64_t))) ||
        !(w->offsets = allocate(program->slot_count, sizeof(int64_t))) ||
        !(w->latched = allocate(program->latches.count, sizeof(int64_t))) ||
        !(w->own_gradients = allocate(program->wrt.count, sizeof(void*))) ||
        !(w->row_sets = allocate(program->wrt.count, sizeof(Row_set)))) {
        free_workspace(program, w);
        return NULL;
    }
    for (int i = 0; i < program->operands.count; i++)
        w->operands[i] = &w->tensors[program->operands.items[i]];
    for (int i = 0; i < program->targets.count; i++) {
        const Target target = program->targets.items[i];
        w->gradients[i] =
            (Gradient){.mode = target.mode,
                       .tensor = target.mode ? &w->tensors[target.value] : NULL,
                       .rows = target.row_set == NONE ? NULL : &w->row_sets[target.row_set]};
    }
    for (int i = 0; i < program->declared.count; i++) /* parameters and constants keep these */
        if (program->values.items[i].home >= HOME_PARAMETER)
            w->tensors[i] = dense_tensor(&program->declared.items[i], NULL);
    return w;
}

Workspace* borrow_workspace(Program* program) {
    enter_critical();
    Workspace* workspace = program->idle;
    if (workspace) program->idle = workspace->next;
    leave_critical();
    return workspace ? workspace : create_workspace(program);
}

void return_workspace(Program* program, Workspace* workspace) {
    enter_critical();
    workspace->next = program->idle;
    program->idle = workspace;
    leave_critical();
}

/* Gives a node its real shape, which must be what was declared, with one value for each symbol. */
static Status settle(const Program* program, Workspace* workspace, int node, const Shape* shape) {
    TRY(check_shape(shape, false));
    Shape expected = program->declared.items[node];
    if (shape->dtype != expected.dtype)
        return report_error(STATUS_BAD_TYPE, "expected %s, got %s", dtype_name(expected.dtype),
                            dtype_name(shape->dtype));
    for (int axis = 0; axis < expected.rank && shape->rank == expected.rank; axis++) {
        const int64_t size = expected.size[axis];
        int64_t* symbol = size < SIZE_UNKNOWN ? &workspace->symbols[SIZE_UNKNOWN - 1 - size]
                                              : &expected.size[axis];
        if (*symbol == SIZE_UNKNOWN) *symbol = shape->size[axis];
        expected.size[axis] = *symbol;
    }
    REQUIRE(same_shape(shape, &expected), "expected shape %s, got %s", shape_text(&expected).text,
            shape_text(shape).text);
    workspace->tensors[node] = dense_tensor(shape, NULL);
    return STATUS_OK;
}

static Status infer_step(const Program* program, Workspace* workspace, const Step* step) {
    const int* operands = program->operands.items + step->operands;
    Shape* shapes = workspace->shapes;
    for (int i = 0; i < step->input_count; i++) shapes[i] = workspace->tensors[operands[i]].shape;
    Signature signature = {.input_count = step->input_count,
                           .inputs = shapes,
                           .java = program->options.java,
                           .outputs = shapes + step->input_count};
    TRY(infer_signature(step->function, &signature));
    for (int i = step->input_count; i < step->input_count + step->output_count; i++) {
        const Status status = settle(program, workspace, operands[i], &shapes[i]);
        if (status)
            return report_error(status, "result of %s: %s", function_name(step->function),
                                last_error());
    }
    REQUIRE(step->saved != NONE || !signature.saved,
            "%s: asked for saved state only once its sizes were known",
            function_name(step->function));
    if (step->saved != NONE)
        workspace->tensors[step->saved].shape =
            (Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {divide_up(signature.saved, 8)}};
    const int64_t scratch =
        greater(signature.scratch, program->wrt.count ? signature.gradient_scratch : 0);
    workspace->scratch_bytes = greater(workspace->scratch_bytes, align_bytes(scratch));
    return STATUS_OK;
}

static int64_t packed_bytes(const Program* program) {
    int64_t bytes = program->cache.count;
    for (int i = 0; i < program->packed.count; i++) {
        const Shape shape = packed_shape(&program->packed.items[i]->matrix);
        bytes += shape_bytes(&shape);
    }
    return bytes;
}

static void lay_out(const Program* program, Workspace* workspace) {
    int64_t *offsets = workspace->offsets, unshared = workspace->scratch_bytes, end = 0;
    memset(offsets, 0, program->slot_count * sizeof *offsets);
    for (int i = 0; i < program->values.count; i++) {
        const Value* value = &program->values.items[i];
        const Value* owner = &program->values.items[value->owner];
        if (value->like != i && value->like != NONE)
            workspace->tensors[i] = workspace->tensors[value->like];
        if (owner->home != HOME_ARENA) continue;
        const int64_t bytes = align_bytes(shape_bytes(&workspace->tensors[i].shape));
        offsets[owner->place] = greater(offsets[owner->place], bytes);
        unshared = add_sizes(unshared, bytes);
    }
    for (int slot = 0; slot < program->slot_count; slot++) { /* from sizes to offsets */
        const int64_t bytes = offsets[slot];
        offsets[slot] = end;
        end = add_sizes(end, bytes);
    }
    workspace->footprint = (Footprint){.arena = add_sizes(end, workspace->scratch_bytes),
                                       .arena_without_reuse = unshared,
                                       .cache = packed_bytes(program)};
}

Status fit_workspace(const Program* program, Workspace* workspace, const Shape* inputs) {
    for (int i = 0; workspace->fitted && i < program->inputs.count; i++)
        workspace->fitted = same_shape(&inputs[i], operand_shape(program, workspace, i));
    if (workspace->fitted) return STATUS_OK;

    workspace->scratch_bytes = 0;
    for (int i = 0; i < program->symbol_count; i++) workspace->symbols[i] = SIZE_UNKNOWN;
    for (int i = 0; i < program->inputs.count; i++) {
        const Input* input = &program->inputs.items[i];
        const Status status = settle(program, workspace, input->node, &inputs[i]);
        if (status) return report_error(status, "input '%s': %s", input->name.text, last_error());
    }
    for (int i = 0; i < program->steps.count && program->steps.items[i].targets == NONE; i++)
        TRY(infer_step(program, workspace, &program->steps.items[i]));
    lay_out(program, workspace);
    workspace->fitted = true;
    return STATUS_OK;
}

const Shape* operand_shape(const Program* program, const Workspace* workspace, int operand) {
    const int node = operand < first_output(program) ? program->inputs.items[operand].node
                     : operand < first_backward(program)
                         ? program->outputs.items[operand - first_output(program)]
                     : operand < first_gradient(program)
                         ? program->outputs.items[operand - first_backward(program)]
                         : program->wrt.items[operand - first_gradient(program)].node;
    return &workspace->tensors[node].shape;
}
