/* The topology of a model. A graph owns its nodes and borrows its functions, so one function may
 * serve many edges; it must outlive the programs compiled from them. One thread builds a graph.
 *
 * A call that fails returns NULL and changes nothing. Given a NULL node, a call fails and leaves
 * the earlier message in place, so a whole model can be built before one check. */
#pragma once

#include "Function.h"
#include "Parameters.h"

BEGIN_PUBLIC

typedef struct computational_graph* Computational_graph_ptr;
typedef struct computational_node* Computational_node_ptr;

/* A graph over `parameters`, or over new ones with seed 0 if that is NULL. */
Computational_graph_ptr create_computational_graph(Parameters_ptr parameters);
void free_computational_graph(Computational_graph_ptr graph);

/* Borrowed from the graph. */
Parameters_ptr graph_parameters(Computational_graph_ptr graph);

/* The shape may hold SIZE_UNKNOWN and symbols. The name is for messages. */
Computational_node_ptr add_input(Computational_graph_ptr graph, const char* name,
                                 const Shape* shape);

/* These two copy the tensor. Parameters are numbered in the order that they are added. */
Computational_node_ptr add_constant(Computational_graph_ptr graph, const Tensor* value);
Computational_node_ptr add_parameter(Computational_graph_ptr graph, const Tensor* initial);

/* A node for a parameter that exists already. Make only one for each. */
Computational_node_ptr use_parameter(Computational_graph_ptr graph, int index);

/* A node for `count` matrices among the parameters, side by side and packed. Every graph over the
 * parameters shares that copy, and a part of it is packed again only after it changes. In full
 * precision it stands wherever a Pack does. No gradient flows to it. */
Computational_node_ptr sp_use_packed(Computational_graph_ptr graph, const int* indices, int count,
                                     sp_Packing packing);

/* Has the graph's Takes read each large table from a copy in `precision`, which graphs share as
 * they do a packed weight, and to which no gradient flows. A large table is a float32 matrix among
 * the parameters, of at least 2²⁰ cells and 16 columns, that the graph only looks up. Call it when
 * the graph is complete. If it fails, some tables may be left as they were. */
Status sp_reduce_tables(Computational_graph_ptr graph, sp_Precision precision);

/* Applies a function to `count` nodes, checks what sizes are known, and returns its first output.
 */
Computational_node_ptr add_edge(Computational_graph_ptr graph, const void* function,
                                const Computational_node_ptr* inputs, int count);

/* Output `index` of the edge that made `node`. */
Computational_node_ptr sibling_node(Computational_node_ptr node, int index);

const Shape* node_shape(Computational_node_ptr node);

/* States what else is known of a node's negative sizes. Each run checks it. */
Status declare_shape(Computational_node_ptr node, const Shape* shape);

/* Fixes the part that an edge plays in Call.random; by default it is the edge's number. */
Status set_random_key(Computational_node_ptr node, uint64_t key);

END_PUBLIC
