#include "SequenceFunctionEdge.h"

#include "Tensor/Support.h"
#include "StaticFunctions.h"

typedef Computational_graph_ptr Graph;
typedef Computational_node_ptr Node;

Node add_bias_edge(Graph graph, Node input) {
    return add_edge(graph, shared_append_bias(), &input, 1);
}

static Node add_biased(Graph graph, const void* function, const Node* inputs, int count,
                       bool is_biased) {
    const Node node = add_edge(graph, function, inputs, count);
    return is_biased ? add_bias_edge(graph, node) : node;
}

Node add_sequence_function_edge(Graph graph, Node input, const void* function, bool is_biased) {
    return add_biased(graph, function, &input, 1, is_biased);
}

Node add_addition_edge(Graph graph, Node a, Node b, bool is_biased) {
    return add_biased(graph, shared_addition(), (Node[]){a, b}, 2, is_biased);
}

Node add_edge_with_hadamard(Graph graph, Node a, Node b, bool is_biased) {
    return add_biased(graph, shared_hadamard(), (Node[]){a, b}, 2, is_biased);
}

Node add_multiplication_edge(Graph graph, Node a, Node b, bool is_biased) {
    return add_biased(graph, shared_matmul(), (Node[]){a, b}, 2, is_biased);
}

Node concat_edges(Graph graph, const Node* nodes, int count, int dimension) {
    if (dimension < 0 || dimension >= MAX_RANK)
        return REFUSE("Concat: there is no axis %d", dimension);
    return add_edge(graph, shared_concat(dimension), nodes, count);
}
