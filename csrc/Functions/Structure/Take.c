#include "Functions/Rearrange.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Graph/Topology.h"

/* A smaller table would save little, and a narrower one nothing beside its scales. */
enum { LARGE_TABLE = 1 << 20, LEAST_WIDTH = 16 };

/* A Take from a reduced table, whose node has the table's shape and the packed cells. */
typedef struct {
    Function function;
    sp_Precision precision;
} Lookup;

static Status shape(UNUSED const void* function, Signature* signature) {
    const Shape *table = &signature->inputs[0], *indices = &signature->inputs[1];
    Shape* output = signature->outputs;
    TRY(expect_type(signature, 1, DTYPE_INT64, "the indices"));
    REQUIRE(table->rank > 0, "the table needs an axis of rows");
    output->rank = indices->rank + table->rank - 1;
    REQUIRE(output->rank <= MAX_RANK, "the result would have more than %d axes", MAX_RANK);
    for (int axis = 0; axis < output->rank; axis++)
        output->size[axis] =
            axis < indices->rank ? indices->size[axis] : table->size[axis - indices->rank + 1];
    signature->reads = input_bit(1);
    signature->row_sparse = input_bit(0);
    return STATUS_OK;
}

/* Each index is checked as it is used, since the caller's array could change under a run. */
static Status read_index(const Call* call, int64_t i, int64_t* row) {
    const int64_t rows = call->inputs[0]->shape.size[0];
    *row = ((const int64_t*) call->inputs[1]->data)[i];
    REQUIRE(*row >= 0 && *row < rows,
            "index %" PRId64 " is out of range for a table of %" PRId64 " rows", *row, rows);
    return STATUS_OK;
}

/* Copies rows out of the table, or adds the backward's rows to its gradient. */
static Status run(UNUSED const void* function, const Call* call) {
    const Shape* table = &call->inputs[0]->shape;
    const int64_t width = span_cells(table, 1, table->rank);
    const int64_t count = shape_cells(&call->inputs[1]->shape);
    void* sums = call->gradients ? summable_gradient(call, 0) : NULL;
    for (int64_t i = 0, row; i < count; i++) {
        TRY(read_index(call, i, &row));
        if (sums) {
            mark_row(call->gradients, row);
            emit_cells(table->dtype, cell_at(sums, table->dtype, row * width),
                       cells_from(call->backward[0], i * width), width, true);
        } else {
            memcpy(cells_from(call->outputs[0], i * width),
                   cells_from(call->inputs[0], row * width), width * cell_size(table->dtype));
        }
    }
    return STATUS_OK;
}

static const Operation TAKE = {
    .name = "Take",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = run,
    .gradient = run,
};

Function* create_take(void) {
    return create_plain(&TAKE);
}

static Status lookup_shape(const void* function, Signature* signature) {
    signature->no_gradient = true;
    return shape(function, signature);
}

static Status look_up(const void* function, const Call* call) {
    const int64_t* size = call->inputs[0]->shape.size;
    Packed table = plan_table(((const Lookup*) function)->precision, size[0], size[1]);
    table.cells = call->inputs[0]->data;
    for (int64_t i = 0, row, count = shape_cells(&call->inputs[1]->shape); i < count; i++) {
        TRY(read_index(call, i, &row));
        unpack_row(&table, row, cells_from(call->outputs[0], i * size[1]));
    }
    return STATUS_OK;
}

static const Operation LOOKUP = {
    .name = "Take",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = lookup_shape,
    .forward = look_up,
};

static const Lookup LOOKUPS[] = {
    [SP_PRECISION_BFLOAT16] = {.function = BUILT_IN(&LOOKUP), .precision = SP_PRECISION_BFLOAT16},
    [SP_PRECISION_INT8] = {.function = BUILT_IN(&LOOKUP), .precision = SP_PRECISION_INT8},
    [SP_PRECISION_FLOAT16] = {.function = BUILT_IN(&LOOKUP), .precision = SP_PRECISION_FLOAT16},
};

static bool is_large_table(const Node* node) {
    const Shape* table = &node->shape;
    return node->parameter != NONE && table->dtype == DTYPE_FLOAT32 && table->rank == 2 &&
           table->size[1] >= LEAST_WIDTH && shape_cells(table) >= LARGE_TABLE;
}

/* Whether a Take reads the node, and nothing else does, not even packed. */
static bool is_only_looked_up(const Node* node, const Parameter* parameter) {
    const Computational_graph_ptr graph = node->graph;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Packed_weight* packed = graph->nodes.items[id]->packed;
        if (packed && find_part(packed, parameter)) return false;
    }
    bool taken = false;
    for (int e = 0; e < graph->edges.count; e++) {
        const Edge* edge = &graph->edges.items[e];
        for (int i = 0; i < edge->input_count; i++) {
            const Node* input = graph->nodes.items[graph->inputs.items[edge->first_input + i]];
            if (input == node && operation_of(edge->function) != &TAKE) return false;
            taken |= input == node;
        }
    }
    return taken;
}

static Status reduce_table(const Node* node, sp_Precision precision) {
    const Computational_graph_ptr graph = node->graph;
    Parameter* parameter = find_parameter(graph->parameters, node->parameter);
    if (!is_only_looked_up(node, parameter)) return STATUS_OK;
    Packed_weight* table = use_packed_table(graph->parameters, parameter, precision);
    const Node* reduced = table ? add_packed(graph, table, &node->shape) : NULL;
    if (!reduced) return last_status();
    for (int e = 0; e < graph->edges.count; e++) {
        Edge* edge = &graph->edges.items[e];
        if (graph->inputs.items[edge->first_input] != node->id) continue;
        graph->inputs.items[edge->first_input] = reduced->id;
        edge->function = &LOOKUPS[precision].function;
    }
    return STATUS_OK;
}

Status sp_reduce_tables(Computational_graph_ptr graph, sp_Precision precision) {
    REQUIRE(graph, "expected a graph, got NULL");
    if (precision == SP_PRECISION_FULL) return STATUS_OK;
    if (!sp_precision_kernel(precision)) return last_status();
    for (int id = 0; id < graph->nodes.count; id++)
        if (is_large_table(graph->nodes.items[id]))
            TRY(reduce_table(graph->nodes.items[id], precision));
    return STATUS_OK;
}
