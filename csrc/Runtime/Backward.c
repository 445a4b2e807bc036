/* The backward half of a schedule: reverse-mode differentiation, decided once. */
#include "Schedule.h"

/* What is known of one node's gradient. */
typedef struct {
    bool varies;  /* it depends on a `wrt` node */
    bool dense;   /* some contribution is not row-sparse */
    bool written; /* a step has been scheduled that writes it */
    int sources;  /* edges and outputs that contribute to it */
    int value, row_set;
    int last_edge; /* for spotting a node that one edge takes twice */
} Flow;

static const int* edge_inputs(const Compilation* compilation, const Edge* edge) {
    return compilation->graph->inputs.items + edge->first_input;
}

static void mark_varying(const Compilation* compilation, Flow* flows) {
    const Computational_graph_ptr graph = compilation->graph;
    for (int e = 0; e < graph->edges.count; e++) {
        const Edge* edge = &graph->edges.items[e];
        if (compilation->steps[e] == NONE || compilation->signatures[e].no_gradient) continue;
        bool varies = false;
        for (int i = 0; i < edge->input_count; i++)
            varies |= flows[edge_inputs(compilation, edge)[i]].varies;
        for (int id = edge->first_output; id < edge->first_output + edge->output_count; id++)
            flows[id].varies |= varies && graph->nodes.items[id]->shape.dtype != DTYPE_INT64;
    }
}

/* Whether a gradient both reaches an edge and is wanted beyond it. */
static bool carries_gradient(const Compilation* compilation, const Flow* flows, int e) {
    const Edge* edge = &compilation->graph->edges.items[e];
    if (compilation->steps[e] == NONE || compilation->signatures[e].no_gradient) return false;
    bool reached = false, wanted = false;
    for (int i = 0; i < edge->output_count; i++)
        reached |= flows[edge->first_output + i].sources > 0;
    for (int i = 0; i < edge->input_count; i++)
        wanted |= flows[edge_inputs(compilation, edge)[i]].varies;
    return reached && wanted;
}

static void count_sources(const Compilation* compilation, Flow* flows) {
    const Program* program = compilation->program;
    for (int i = 0; i < program->outputs.count - program->options.aux_count; i++) {
        Flow* flow = &flows[program->outputs.items[i]];
        flow->sources += flow->varies;
        flow->dense = true;
    }
    for (int e = compilation->graph->edges.count - 1; e >= 0; e--) {
        const Edge* edge = &compilation->graph->edges.items[e];
        if (!carries_gradient(compilation, flows, e)) continue;
        for (int i = 0; i < edge->input_count; i++) {
            Flow* flow = &flows[edge_inputs(compilation, edge)[i]];
            flow->sources += flow->varies;
            flow->dense |= !(compilation->signatures[e].row_sparse & input_bit(i));
        }
    }
}

/* The target of the next contribution to a node's gradient: the first writes, the others add. */
static Status next_target(Program* program, Flow* flows, int node, Target* target) {
    Flow* flow = &flows[node];
    if (flow->value == NONE) TRY(add_value(program, node, HOME_ARENA, 0, &flow->value));
    *target = (Target){.mode = flow->written ? GRADIENT_ACCUMULATE : GRADIENT_WRITE,
                       .value = flow->value,
                       .row_set = flow->row_set};
    flow->written = true;
    return STATUS_OK;
}

static Status contribute(Program* program, Flow* flows, int node, int source) {
    Target target;
    TRY(next_target(program, flows, node, &target));
    return add_chore(program, source, target);
}

/* The caller's buffers receive the gradients of `wrt`, and hold the backward of each output. */
static Status schedule_ends(Program* program, Flow* flows) {
    for (int i = 0; i < program->wrt.count; i++) {
        Wrt* wrt = &program->wrt.items[i];
        Flow* flow = &flows[wrt->node];
        TRY(add_value(program, wrt->node, HOME_OPERAND, first_gradient(program) + i, &flow->value));
        wrt->sparse = wrt->parameter != NONE && flow->sources && !flow->dense;
        if (wrt->sparse) flow->row_set = i;
        if (wrt->sparse || !flow->sources) TRY(contribute(program, flows, wrt->node, NONE));
    }
    for (int i = 0, seed; i < program->outputs.count - program->options.aux_count; i++) {
        const int node = program->outputs.items[i];
        if (!flows[node].varies) continue;
        TRY(add_value(program, node, HOME_OPERAND, first_backward(program) + i, &seed));
        if (flows[node].sources == 1 && flows[node].value == NONE) {
            flows[node].value = seed;
            flows[node].written = true;
        } else
            TRY(contribute(program, flows, node, seed));
    }
    return STATUS_OK;
}

static Status schedule_gradient(const Compilation* compilation, Flow* flows, int e) {
    Program* program = compilation->program;
    const Edge* edge = &compilation->graph->edges.items[e];
    const Signature* signature = &compilation->signatures[e];
    const int *inputs = edge_inputs(compilation, edge), outputs = edge->first_output;
    for (int i = 0; i < edge->output_count; i++)
        if (!flows[outputs + i].written) TRY(contribute(program, flows, outputs + i, NONE));

    Step step = program->steps.items[compilation->steps[e]];
    step.run = operation_of(edge->function)->gradient;
    step.operands = program->operands.count;
    step.targets = program->targets.count;
    step.in_place = 0;
    step.cached = false;
    if (step.saved != NONE) keep_alive(program, step.saved);
    for (int i = 0; i < edge->input_count; i++) {
        Flow* flow = &flows[inputs[i]];
        Target target = {.mode = GRADIENT_SKIP, .value = NONE, .row_set = NONE};
        if (flow->varies && flow->last_edge == e) { /* a second use gets a buffer of its own */
            target.mode = GRADIENT_WRITE;
            TRY(add_value(program, inputs[i], HOME_ARENA, 0, &target.value));
        } else if (flow->varies) {
            TRY(next_target(program, flows, inputs[i], &target));
            keep_alive(program, target.value);
        }
        flow->last_edge = e;
        TRY(APPEND(program->targets, target));
        TRY(APPEND(program->operands, inputs[i]));
        if (signature->reads & input_bit(i)) keep_alive(program, inputs[i]);
    }
    for (int i = 0; i < edge->output_count; i++) {
        TRY(APPEND(program->operands, outputs + i));
        if (signature->reads_outputs) keep_alive(program, outputs + i);
    }
    for (int i = 0; i < edge->output_count; i++) {
        TRY(APPEND(program->operands, flows[outputs + i].value));
        keep_alive(program, flows[outputs + i].value);
    }
    TRY(add_step(program, step));

    for (int i = 0; i < edge->input_count; i++) {
        const Target target = program->targets.items[step.targets + i];
        if (target.mode && target.value != flows[inputs[i]].value)
            TRY(contribute(program, flows, inputs[i], target.value));
    }
    return STATUS_OK;
}

static Status schedule_flows(const Compilation* compilation, Flow* flows) {
    Program* program = compilation->program;
    for (int id = 0; id < compilation->graph->nodes.count; id++)
        flows[id] = (Flow){.value = NONE, .row_set = NONE, .last_edge = NONE};
    for (int i = 0; i < compilation->options->wrt_count; i++) {
        const Node* node = compilation->options->wrt[i];
        REQUIRE(!flows[node->id].varies, "wrt names a node twice");
        if (node->shape.dtype == DTYPE_INT64)
            return report_error(STATUS_BAD_TYPE, "an int64 node has no gradient");
        flows[node->id].varies = true;
        TRY(APPEND(program->wrt,
                   (Wrt){.node = node->id, .parameter = node->parameter, .sparse = false}));
    }
    mark_varying(compilation, flows);
    count_sources(compilation, flows);
    TRY(schedule_ends(program, flows));
    for (int e = compilation->graph->edges.count - 1; e >= 0; e--)
        if (carries_gradient(compilation, flows, e)) TRY(schedule_gradient(compilation, flows, e));
    return STATUS_OK;
}

Status schedule_backward(const Compilation* compilation) {
    if (compilation->options->wrt_count == 0) return STATUS_OK;
    Flow* flows = allocate(compilation->graph->nodes.count, sizeof *flows);
    const Status status = flows ? schedule_flows(compilation, flows) : STATUS_NO_MEMORY;
    release(flows);
    return status;
}
