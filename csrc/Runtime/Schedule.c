/* The forward half of a schedule, and the steps and values that both halves are made of. */
#include "Schedule.h"

#include "Kernels/Strips.h"

/* Each symbol gets its own plausible size, so that values of one shape find each other's slots. */
static int64_t estimate_bytes(const Shape* shape) {
    int64_t bytes = cell_size(shape->dtype);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->size[axis];
        bytes = multiply_sizes(bytes, size >= 0 ? size : 67 - size % 61);
    }
    return bytes;
}

Status add_value(Program* program, int like, Home home, int64_t place, int* value) {
    *value = program->values.count;
    const int64_t estimate = like == NONE ? 0 : estimate_bytes(&program->declared.items[like]);
    return APPEND(program->values, (Value){.like = like,
                                           .owner = *value,
                                           .home = home,
                                           .place = place,
                                           .last_step = program->steps.count,
                                           .estimate = estimate});
}

void keep_alive(Program* program, int value) {
    Value* owner = owner_of(program, value);
    owner->last_step = greater(owner->last_step, program->steps.count);
}

Status add_step(Program* program, Step step) {
    program->widest_step = greater(program->widest_step, step.input_count + step.output_count);
    return APPEND(program->steps, step);
}

static Status transfer(UNUSED const void* function, const Call* call) {
    const Tensor* target = call->gradients->tensor;
    emit_cells(target->shape.dtype, target->data, call->inputs[0]->data,
               shape_cells(&target->shape), accumulates(call->gradients));
    return STATUS_OK;
}

static Status clear(UNUSED const void* function, const Call* call) {
    const Tensor* target = call->gradients->tensor;
    Row_set* set = call->gradients->rows;
    if (!set || !set->tracking) {
        clear_tensor(target);
        return STATUS_OK;
    }
    const int64_t bytes = target->stride[0] * cell_size(target->shape.dtype);
    while (set->count > 0) {
        const int64_t row = set->rows[--set->count];
        memset((char*) target->data + row * bytes, 0, bytes);
        set->marked[row] = false;
    }
    return STATUS_OK;
}

Status add_chore(Program* program, int source, Target target) {
    const Step step = {.run = source == NONE ? clear : transfer,
                       .edge = NONE,
                       .input_count = 1,
                       .operands = program->operands.count,
                       .targets = program->targets.count,
                       .saved = NONE,
                       .latch = NONE};
    if (source == NONE) source = target.value;
    TRY(APPEND(program->operands, source));
    TRY(APPEND(program->targets, target));
    keep_alive(program, source);
    keep_alive(program, target.value);
    return add_step(program, step);
}

/* Gives a home to each node that the outputs and `wrt` depend on. */
static void mark_reached(const Compilation* compilation) {
    const Computational_graph_ptr graph = compilation->graph;
    const Program_options* options = compilation->options;
    Value* values = compilation->program->values.items;
    for (int i = 0; i < options->output_count; i++)
        values[options->outputs[i]->id].home = HOME_ARENA;
    for (int i = 0; i < options->wrt_count; i++) values[options->wrt[i]->id].home = HOME_ARENA;
    for (int e = graph->edges.count - 1; e >= 0; e--) {
        const Edge* edge = &graph->edges.items[e];
        bool reached = false;
        for (int i = 0; i < edge->output_count; i++)
            reached |= values[edge->first_output + i].home != HOME_NOWHERE;
        if (!reached) continue;
        for (int i = 0; i < edge->output_count; i++)
            values[edge->first_output + i].home = HOME_ARENA;
        for (int i = 0; i < edge->input_count; i++)
            values[graph->inputs.items[edge->first_input + i]].home = HOME_ARENA;
    }
}

static Status house_leaf(Program* program, const Node* node) {
    Value* value = &program->values.items[node->id];
    if (node->parameter != NONE) {
        Parameter* parameter = find_parameter(program->parameters, node->parameter);
        value->home = HOME_PARAMETER;
        value->place = program->read.count;
        TRY(house_cells(program->parameters, parameter, 1));
        const Status status = APPEND(program->read, parameter);
        if (status) leave_cells(program->parameters, parameter);
        return status;
    }
    if (node->packed) {
        value->home = HOME_PACKED;
        value->place = program->packed.count;
        TRY(APPEND(program->packed, node->packed));
        share_packed_weight(program->parameters, node->packed);
        return STATUS_OK;
    }
    if (!node->constant) {
        value->home = HOME_OPERAND;
        value->place = program->inputs.count;
        return APPEND(program->inputs, (Input){.node = node->id, .name = node->name});
    }
    value->home = HOME_CONSTANT;
    value->place = program->constants.count;
    TRY(APPEND(program->constants, NULL));
    program->constants.items[value->place] = share_tensor(*node->constant);
    return program->constants.items[value->place] ? STATUS_OK : STATUS_NO_MEMORY;
}

/* A function that serves many edges is latched once. */
static Status find_latch(const Compilation* compilation, const Function* function, int* latch) {
    Program* program = compilation->program;
    *latch = NONE;
    if (!operation_of(function)->latch) return STATUS_OK;
    const uint64_t size = 2 * compilation->graph->edges.count;
    uint64_t place = scramble((uintptr_t) function) % size;
    int* table = compilation->latches;
    while (table[place] && program->latches.items[table[place] - 1] != function)
        place = (place + 1) % size;
    if (!table[place]) {
        TRY(APPEND(program->latches, function));
        table[place] = program->latches.count;
    }
    *latch = table[place] - 1;
    return STATUS_OK;
}

static Status schedule_edge(const Compilation* compilation, int index) {
    Program* program = compilation->program;
    const Edge* edge = &compilation->graph->edges.items[index];
    const int* inputs = compilation->graph->inputs.items + edge->first_input;
    Signature* signature = &compilation->signatures[index];
    TRY(edge_signature(compilation->graph, edge, program->options.java, signature));
    Step step = {.run = signature->view ? NULL : operation_of(edge->function)->forward,
                 .function = edge->function,
                 .edge = index,
                 .input_count = edge->input_count,
                 .output_count = edge->output_count,
                 .operands = program->operands.count,
                 .targets = NONE,
                 .saved = NONE,
                 .key = edge->key,
                 .in_place = signature->in_place,
                 .cached =
                     signature->cached && !(signature->saved && compilation->options->wrt_count)};
    TRY(find_latch(compilation, edge->function, &step.latch));
    for (int i = 0; i < edge->input_count; i++) {
        TRY(APPEND(program->operands, inputs[i]));
        keep_alive(program, inputs[i]);
        step.cached &= owner_of(program, inputs[i])->home >= HOME_PARAMETER;
    }
    for (int i = 0; i < edge->output_count; i++) {
        Value* output = &program->values.items[edge->first_output + i];
        TRY(APPEND(program->operands, edge->first_output + i));
        keep_alive(program, edge->first_output + i);
        if (signature->view) output->owner = owner_of(program, inputs[0])->owner;
        if (!step.cached) continue;
        output->home = HOME_CACHE;
        output->place = program->cache.count;
        program->cache.count =
            add_sizes(output->place, align_bytes(shape_bytes(&signature->outputs[i])));
    }
    if (signature->saved) {
        TRY(add_value(program, NONE, HOME_ARENA, 0, &step.saved));
        program->values.items[step.saved].estimate =
            signature->saved > 0 ? signature->saved
                                 : program->values.items[edge->first_output].estimate / 2;
    }
    compilation->steps[index] = program->steps.count;
    return add_step(program, step);
}

Status schedule_forward(const Compilation* compilation) {
    Program* program = compilation->program;
    const Computational_graph_ptr graph = compilation->graph;
    for (int id = 0, value; id < graph->nodes.count; id++) {
        const Shape* shape = &graph->nodes.items[id]->shape;
        TRY(APPEND(program->declared, *shape));
        TRY(add_value(program, id, HOME_NOWHERE, 0, &value));
        for (int axis = 0; axis < shape->rank; axis++)
            program->symbol_count =
                greater(program->symbol_count, SIZE_UNKNOWN - shape->size[axis]);
    }
    mark_reached(compilation);
    for (int id = 0; id < graph->nodes.count; id++)
        if (program->values.items[id].home && graph->nodes.items[id]->edge == NONE)
            TRY(house_leaf(program, graph->nodes.items[id]));
    for (int e = 0; e < graph->edges.count; e++) {
        compilation->steps[e] = NONE;
        if (program->values.items[graph->edges.items[e].first_output].home)
            TRY(schedule_edge(compilation, e));
    }
    for (int i = 0; i < compilation->options->output_count; i++)
        TRY(APPEND(program->outputs, compilation->options->outputs[i]->id));
    return STATUS_OK;
}
