#include "Executor.h"

static Status check_nodes(Computational_graph_ptr graph, const Computational_node_ptr* nodes,
                          int count) {
    REQUIRE(count == 0 || (nodes && count > 0), "expected a list of %d nodes", count);
    for (int i = 0; i < count; i++) {
        if (!nodes[i])
            return last_status() ? last_status() : report_error(STATUS_BAD_VALUE, "a node is NULL");
        REQUIRE(nodes[i]->graph == graph, "a node belongs to another graph");
    }
    return STATUS_OK;
}

static Status compile(const Compilation* compilation) {
    const Program_options* options = compilation->options;
    Program* program = compilation->program;
    if (!program || !compilation->signatures || !compilation->steps || !compilation->latches)
        return STATUS_NO_MEMORY;
    REQUIRE(options->aux_count >= 0 && options->aux_count < options->output_count,
            "expected at least one output that is not auxiliary");
    TRY(check_nodes(compilation->graph, options->outputs, options->output_count));
    TRY(check_nodes(compilation->graph, options->wrt, options->wrt_count));
    program->options = *options;
    program->options.outputs = program->options.wrt = NULL;
    program->parameters = share_parameters(compilation->graph->parameters);
    TRY(schedule_forward(compilation));
    TRY(schedule_backward(compilation));
    TRY(plan_memory(program));
    program->cache.items = allocate(1, program->cache.count);
    program->stamps = allocate(program->values.count, sizeof *program->stamps);
    return program->cache.items && program->stamps ? STATUS_OK : STATUS_NO_MEMORY;
}

Program_ptr compile_program(Computational_graph_ptr graph, const Program_options* options) {
    if (!graph) return NULL;
    if (!options) return REFUSE("expected options, got NULL");
    const Compilation compilation = {.program = allocate(1, sizeof(Program)),
                                     .graph = graph,
                                     .options = options,
                                     .signatures = allocate(graph->edges.count, sizeof(Signature)),
                                     .steps = allocate(graph->edges.count, sizeof(int)),
                                     .latches = allocate(2 * graph->edges.count, sizeof(int))};
    const Status status = compile(&compilation);
    release(compilation.signatures);
    release(compilation.steps);
    release(compilation.latches);
    if (status) free_program(compilation.program);
    return status ? NULL : compilation.program;
}

void free_program(Program_ptr program) {
    if (!program) return;
    for (Workspace *workspace = program->idle, *next; workspace; workspace = next) {
        next = workspace->next;
        free_workspace(program, workspace);
    }
    for (int i = 0; i < program->constants.count; i++) free_tensor(program->constants.items[i]);
    for (int i = 0; i < program->read.count; i++)
        leave_cells(program->parameters, program->read.items[i]);
    for (int i = 0; i < program->packed.count; i++)
        leave_packed_weight(program->parameters, program->packed.items[i]);
    release(program->read.items);
    release(program->packed.items);
    release(program->stamps);
    release(program->declared.items);
    release(program->values.items);
    release(program->steps.items);
    release(program->operands.items);
    release(program->targets.items);
    release(program->inputs.items);
    release(program->outputs.items);
    release(program->wrt.items);
    release(program->constants.items);
    release(program->latches.items);
    release(program->cache.items);
    free_parameters(program->parameters);
    release(program);
}

int program_operand_count(Program_ptr program) {
    return program ? operand_count(program) : 0;
}

Status measure_program(Program_ptr program, Shape* shapes, Footprint* footprint) {
    REQUIRE(program && shapes, "expected a program and shapes, got NULL");
    Workspace* workspace = borrow_workspace(program);
    if (!workspace) return STATUS_NO_MEMORY;
    const Status status = fit_workspace(program, workspace, shapes);
    for (int i = first_output(program); !status && i < program_operand_count(program); i++)
        shapes[i] = *operand_shape(program, workspace, i);
    if (!status && footprint) *footprint = workspace->footprint;
    return_workspace(program, workspace);
    return status;
}

Status execute_program(Program_ptr program, const Shape* shapes, void* const* buffers,
                       double* seconds) {
    REQUIRE(program, "expected a program, got NULL");
    Workspace* workspace = borrow_workspace(program);
    if (!workspace) return STATUS_NO_MEMORY;
    const Status status = execute(program, workspace, shapes, buffers, false, seconds);
    return_workspace(program, workspace);
    return status;
}
