#include "Executor.h"

#include "Platform/System.h"
#include "Kernels/Strips.h"

enum { NAN_BYTE = 0xff };

static Status prepare_gradients(const Program* program, Workspace* workspace) {
    for (int i = 0; i < program->wrt.count; i++) {
        const Wrt* wrt = &program->wrt.items[i];
        const Shape* shape = &program->declared.items[wrt->node];
        Row_set* set = &workspace->row_sets[i];
        void** cells = &workspace->own_gradients[i];
        REQUIRE(wrt->parameter != NONE,
                "an optimizer needs a program whose `wrt` are all parameters");
        if (!*cells && !(*cells = allocate(1, shape_bytes(shape)))) return STATUS_NO_MEMORY;
        if (!wrt->sparse) continue;
        if (!set->marked && !(set->marked = allocate(shape->size[0], sizeof(bool))))
            return STATUS_NO_MEMORY;
        if (!set->rows && !(set->rows = allocate(shape->size[0], sizeof(int64_t))))
            return STATUS_NO_MEMORY;
    }
    return STATUS_OK;
}

/* The arena grows with room to spare, so that slowly rising sizes seldom move it. */
static Status prepare_arena(Workspace* workspace) {
    const int64_t bytes = workspace->footprint.arena;
    if (workspace->arena.items && bytes <= workspace->arena.capacity) return STATUS_OK;
    const int64_t capacity = add_sizes(bytes, workspace->arena.items ? bytes / 4 : 0);
    release(workspace->arena.items);
    workspace->arena.items = allocate(1, capacity);
    workspace->arena.capacity = capacity;
    return workspace->arena.items ? STATUS_OK : STATUS_NO_MEMORY;
}

static void bind(const Program* program, Workspace* workspace, void* const* buffers,
                 void* const* gradients) {
    const int gradients_from = first_gradient(program);
    for (int i = 0; i < program->values.count; i++) {
        const Value* owner = &program->values.items[program->values.items[i].owner];
        const int64_t place = owner->place;
        void** data = &workspace->tensors[i].data;
        switch (owner->home) {
        case HOME_NOWHERE: break;
        case HOME_ARENA: *data = workspace->arena.items + workspace->offsets[place]; break;
        case HOME_OPERAND:
            *data = place < gradients_from ? buffers[place] : gradients[place - gradients_from];
            break;
        case HOME_PARAMETER: *data = program->read.items[place]->cells; break;
        case HOME_PACKED: *data = program->packed.items[place]->matrix.cells; break;
        case HOME_CONSTANT: *data = program->constants.items[place]->data; break;
        case HOME_CACHE: *data = program->cache.items + place; break;
        }
    }
}

static void poison_value(const Program* program, const Workspace* workspace, int value, int index) {
    if (value == NONE) return;
    const Value* owner = owner_of(program, value);
    const Tensor* tensor = &workspace->tensors[value];
    if (owner->home == HOME_ARENA && owner->last_step == index)
        memset(tensor->data, NAN_BYTE, shape_bytes(&tensor->shape));
}

/* Spoils the scratch, and each value that no step after this one may read. */
static void poison(const Program* program, const Workspace* workspace, int index,
                   const Call* call) {
    const Step* step = &program->steps.items[index];
    const int count = step->input_count + step->output_count * (step->targets == NONE ? 1 : 2);
    for (int i = 0; i < count; i++)
        poison_value(program, workspace, program->operands.items[step->operands + i], index);
    poison_value(program, workspace, step->saved, index);
    memset(call->scratch, NAN_BYTE, call->scratch_bytes);
}

/* What the calls of one run share. */
static Call blank_call(const Program* program, const Workspace* workspace) {
    const int64_t slots = workspace->footprint.arena - workspace->scratch_bytes;
    return (Call){.scratch = workspace->arena.items + slots,
                  .scratch_bytes = workspace->scratch_bytes,
                  .training = program->options.training,
                  .java = program->options.java,
                  .forward_only = !program->wrt.count};
}

static Status run_step(const Program* program, const Workspace* workspace, int index, Call* call,
                       uint64_t random, double* seconds) {
    const Step* step = &program->steps.items[index];
    call->input_count = step->input_count;
    call->inputs = workspace->operands + step->operands;
    call->outputs = call->inputs + step->input_count;
    call->backward = call->outputs + step->output_count;
    call->gradients = step->targets == NONE ? NULL : workspace->gradients + step->targets;
    call->saved = step->saved == NONE ? call->scratch : workspace->tensors[step->saved].data;
    call->latched = step->latch == NONE ? 0 : workspace->latched[step->latch];
    call->random = scramble(random + step->key);

    const double start = seconds ? monotonic_seconds() : 0;
    const Status status = step->run(step->function, call);
    if (status) return report_error(status, "%s: %s", function_name(step->function), last_error());
    if (seconds && step->function)
        seconds[2 * step->edge + (step->targets != NONE)] += monotonic_seconds() - start;
    if (program->options.poison) poison(program, workspace, index, call);
    return STATUS_OK;
}

static Status run_steps(const Program* program, const Workspace* workspace, uint64_t random,
                        double* seconds) {
    Call call = blank_call(program, workspace);
    for (int index = 0; index < program->steps.count; index++) {
        const Step* step = &program->steps.items[index];
        if (step->run && !step->cached)
            TRY(run_step(program, workspace, index, &call, random, seconds));
    }
    return STATUS_OK;
}

/* A number that rises whenever a value that outlasts runs changes. */
static uint64_t stamp_of(const Program* program, int value) {
    const Value* owner = owner_of(program, value);
    switch (owner->home) {
    case HOME_PARAMETER: return program->read.items[owner->place]->version;
    case HOME_PACKED: return program->parameters->version;
    case HOME_CACHE: return program->stamps[owner->owner];
    default: return 1;
    }
}

static Status refresh_weights(Program* program, const Workspace* workspace, double* seconds) {
    for (int i = 0; i < program->packed.count; i++)
        TRY(refresh_packed_weight(program->parameters, program->packed.items[i]));
    Call call = blank_call(program, workspace);
    for (int index = 0; index < program->steps.count; index++) {
        const Step* step = &program->steps.items[index];
        if (!step->run || !step->cached) continue;
        const int* operands = program->operands.items + step->operands;
        const int* outputs = operands + step->input_count;
        uint64_t stamp = 0;
        for (int i = 0; i < step->input_count; i++) stamp += stamp_of(program, operands[i]);
        if (program->stamps[outputs[0]] == stamp) continue;
        TRY(run_step(program, workspace, index, &call, 0, seconds));
        for (int i = 0; i < step->output_count; i++) program->stamps[outputs[i]] = stamp;
    }
    return STATUS_OK;
}

/* Every run in progress reads the same version, so none can be using a copy that is stale. */
static Status refresh(Program* program, const Workspace* workspace, double* seconds) {
    const uint64_t version = program->parameters->version;
    if (program->fresh_version == version) return STATUS_OK;
    begin_excluding(&program->cache_lock);
    const Status status = refresh_weights(program, workspace, seconds);
    if (!status) program->fresh_version = version;
    end_writing(&program->cache_lock);
    return status;
}

Status execute(Program* program, Workspace* workspace, const Shape* shapes, void* const* buffers,
               bool own_gradients, double* seconds) {
    REQUIRE(shapes && buffers, "expected shapes and buffers, got NULL");
    TRY(fit_workspace(program, workspace, shapes));
    const int count = own_gradients ? first_gradient(program) : operand_count(program);
    for (int i = 0; i < count; i++)
        REQUIRE(buffers[i] && same_shape(&shapes[i], operand_shape(program, workspace, i)),
                "operand %d: expected a buffer of shape %s", i,
                shape_text(operand_shape(program, workspace, i)).text);
    TRY(prepare_arena(workspace));
    if (own_gradients) TRY(prepare_gradients(program, workspace));
    for (int i = 0; i < program->wrt.count; i++) workspace->row_sets[i].tracking = own_gradients;
    for (int i = 0; i < program->latches.count; i++)
        workspace->latched[i] =
            operation_of(program->latches.items[i])->latch(program->latches.items[i]);
    if (program->options.poison)
        memset(workspace->arena.items, NAN_BYTE, workspace->footprint.arena);

    Parameters_ptr parameters = program->parameters;
    const uint64_t step = program->options.training ? parameters->step++ : 0;
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    bind(program, workspace, buffers,
         own_gradients ? workspace->own_gradients : buffers + first_gradient(program));
    Status status = refresh(program, workspace, seconds);
    if (!status)
        status =
            run_steps(program, workspace, scramble(scramble(parameters->seed + 1) + step), seconds);
    end_reading(&hold);
    return status;
}
