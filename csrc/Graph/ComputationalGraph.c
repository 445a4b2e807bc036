#include "Topology.h"

#include <stdio.h>

Computational_graph_ptr create_computational_graph(Parameters_ptr parameters) {
    Computational_graph_ptr graph = allocate(1, sizeof *graph);
    if (!graph) return NULL;
    graph->parameters = parameters ? share_parameters(parameters) : create_parameters(0);
    if (graph->parameters) return graph;
    release(graph);
    return NULL;
}

/* Frees the nodes from number `count` on. */
static void truncate_nodes(Computational_graph_ptr graph, int64_t count) {
    while (graph->nodes.count > count) {
        Node* node = graph->nodes.items[--graph->nodes.count];
        if (node->packed) leave_packed_weight(graph->parameters, node->packed);
        free_tensor(node->constant);
        release(node);
    }
}

void free_computational_graph(Computational_graph_ptr graph) {
    if (!graph) return;
    truncate_nodes(graph, 0);
    release(graph->nodes.items);
    release(graph->edges.items);
    release(graph->inputs.items);
    release(graph->shapes.items);
    free_parameters(graph->parameters);
    release(graph);
}

Parameters_ptr graph_parameters(Computational_graph_ptr graph) {
    return graph ? graph->parameters : NULL;
}

static Node* add_node(Computational_graph_ptr graph, const Shape* shape) {
    if (!graph || check_shape(shape, true)) return NULL;
    Node* node = allocate(1, sizeof *node);
    if (!node) return NULL;
    *node = (Node){
        .graph = graph, .id = graph->nodes.count, .shape = *shape, .edge = NONE, .parameter = NONE};
    if (!APPEND(graph->nodes, node)) return node;
    release(node);
    return NULL;
}

Node* add_input(Computational_graph_ptr graph, const char* name, const Shape* shape) {
    Node* node = add_node(graph, shape);
    if (node) snprintf(node->name.text, sizeof node->name.text, "%s", name ? name : "");
    return node;
}

Node* add_constant(Computational_graph_ptr graph, const Tensor* value) {
    Tensor_ptr copy = duplicate_tensor(value);
    Node* node = copy ? add_node(graph, &copy->shape) : NULL;
    if (node)
        node->constant = copy;
    else
        free_tensor(copy);
    return node;
}

Node* add_parameter(Computational_graph_ptr graph, const Tensor* initial) {
    Node* node = add_constant(graph, initial);
    if (!node) return NULL;
    node->parameter = append_parameter(graph->parameters, &node->shape, node->constant->data, true);
    free_tensor(node->constant);
    node->constant = NULL;
    if (node->parameter != NONE) return node;
    truncate_nodes(graph, node->id);
    return NULL;
}

Node* use_parameter(Computational_graph_ptr graph, int index) {
    const Parameter* parameter = graph ? find_parameter(graph->parameters, index) : NULL;
    Node* node = parameter ? add_node(graph, &parameter->shape) : NULL;
    if (node) node->parameter = index;
    return node;
}

Node* add_packed(Computational_graph_ptr graph, Packed_weight* weight, const Shape* shape) {
    Node* node = add_node(graph, shape);
    if (node)
        node->packed = weight;
    else
        leave_packed_weight(graph->parameters, weight);
    return node;
}

Node* sp_use_packed(Computational_graph_ptr graph, const int* indices, int count,
                    sp_Packing packing) {
    if (!graph) return NULL;
    Packed_weight* weight = use_packed_weight(graph->parameters, indices, count, packing);
    if (!weight) return NULL;
    const Shape shape = packed_shape(&weight->matrix);
    return add_packed(graph, weight, &shape);
}

Status edge_signature(Computational_graph_ptr graph, const Edge* edge, bool java,
                      Signature* signature) {
    TRY(reserve(&graph->shapes.items, &graph->shapes.capacity,
                edge->input_count + edge->output_count, sizeof(Shape)));
    Shape* shapes = graph->shapes.items;
    for (int i = 0; i < edge->input_count; i++)
        shapes[i] = graph->nodes.items[graph->inputs.items[edge->first_input + i]]->shape;
    *signature = (Signature){.input_count = edge->input_count,
                             .inputs = shapes,
                             .java = java,
                             .outputs = shapes + edge->input_count};
    return infer_signature(edge->function, signature);
}

static Status connect(Computational_graph_ptr graph, const Edge* edge, Node* const* inputs) {
    for (int i = 0; i < edge->input_count; i++) {
        REQUIRE(inputs[i]->graph == graph, "%s: input %d belongs to another graph",
                function_name(edge->function), i);
        TRY(APPEND(graph->inputs, inputs[i]->id));
    }
    Signature signature;
    TRY(edge_signature(graph, edge, false, &signature));
    for (int i = 0; i < edge->output_count; i++) {
        Node* node = add_node(graph, &signature.outputs[i]);
        if (!node) return last_status();
        node->edge = graph->edges.count;
    }
    return APPEND(graph->edges, *edge);
}

Node* add_edge(Computational_graph_ptr graph, const void* function, Node* const* inputs,
               int count) {
    if (!graph || !function) return NULL;
    if (!inputs || count < 1) return REFUSE("%s: expected input nodes", function_name(function));
    for (int i = 0; i < count; i++)
        if (!inputs[i]) return NULL;
    const Edge edge = {.function = function,
                       .first_input = graph->inputs.count,
                       .input_count = count,
                       .first_output = graph->nodes.count,
                       .output_count = function_output_count(function),
                       .key = graph->edges.count};
    if (!connect(graph, &edge, inputs)) return graph->nodes.items[edge.first_output];
    truncate_nodes(graph, edge.first_output);
    graph->inputs.count = edge.first_input;
    return NULL;
}

Node* sibling_node(Node* node, int index) {
    if (!node) return NULL;
    const Edge* edge = node->edge == NONE ? NULL : &node->graph->edges.items[node->edge];
    if (!edge || index < 0 || index >= edge->output_count)
        return REFUSE("there is no output %d", index);
    return node->graph->nodes.items[edge->first_output + index];
}

const Shape* node_shape(Node* node) {
    return node ? &node->shape : NULL;
}

Status declare_shape(Node* node, const Shape* shape) {
    REQUIRE(node, "expected a node, got NULL");
    TRY(check_shape(shape, true));
    bool fits = shape->dtype == node->shape.dtype && shape->rank == node->shape.rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = node->shape.size[axis] < 0 || node->shape.size[axis] == shape->size[axis];
    REQUIRE(fits, "cannot declare shape %s for a node of shape %s", shape_text(shape).text,
            shape_text(&node->shape).text);
    node->shape = *shape;
    return STATUS_OK;
}

Status set_random_key(Node* node, uint64_t key) {
    REQUIRE(node && node->edge != NONE, "expected the output of an edge");
    node->graph->edges.items[node->edge].key = key;
    return STATUS_OK;
}
