/* The named edges, after Java's. Each returns the new node, or NULL, and `is_biased` appends a 1 to
 * each of its rows. */
#pragma once

#include "../Graph/ComputationalGraph.h"

BEGIN_PUBLIC

/* function(input). The graph borrows the function. */
Computational_node_ptr add_sequence_function_edge(Computational_graph_ptr graph,
                                                  Computational_node_ptr input,
                                                  const void* function, bool is_biased);

/* a + b and a ⊙ b, which broadcast, and the matrix product a·b. */
Computational_node_ptr add_addition_edge(Computational_graph_ptr graph, Computational_node_ptr a,
                                         Computational_node_ptr b, bool is_biased);
Computational_node_ptr add_edge_with_hadamard(Computational_graph_ptr graph,
                                              Computational_node_ptr a, Computational_node_ptr b,
                                              bool is_biased);
Computational_node_ptr add_multiplication_edge(Computational_graph_ptr graph,
                                               Computational_node_ptr a, Computational_node_ptr b,
                                               bool is_biased);

/* The parts may differ in size along `dimension`. */
Computational_node_ptr concat_edges(Computational_graph_ptr graph,
                                    const Computational_node_ptr* nodes, int count, int dimension);

/* Only appends the 1: for a biased input. */
Computational_node_ptr add_bias_edge(Computational_graph_ptr graph, Computational_node_ptr input);

END_PUBLIC
