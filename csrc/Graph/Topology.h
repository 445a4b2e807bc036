/* The inside of a graph. Nodes and edges are numbered as they are added, so each comes after all
 * that it depends on, and a loop over them does the work of a recursion. */
#pragma once

#include "ComputationalGraph.h"
#include "Operations.h"
#include "WeightStore.h"

enum { NONE = -1 };

typedef struct {
    char text[64];
} Name;

typedef struct computational_node {
    Computational_graph_ptr graph;
    int id;
    Shape shape;
    /* A node has one of these; an input has none. */
    int edge, parameter;
    Tensor_ptr constant;
    Packed_weight* packed;
    Name name;
} Node;

typedef struct {
    const Function* function;
    int first_input, input_count;   /* in the graph's `inputs` */
    int first_output, output_count; /* consecutive nodes */
    uint64_t key;
} Edge;

struct computational_graph {
    Parameters_ptr parameters;
    LIST(Node*) nodes;
    LIST(Edge) edges;
    LIST(int) inputs;
    LIST(Shape) shapes; /* room for the operands of the widest edge */
};

/* A node that takes over the caller's use of a packed weight, even if it fails. */
Node* add_packed(Computational_graph_ptr graph, Packed_weight* weight, const Shape* shape);

/* Runs an edge's shape rule. The signature's shapes last until the next call. */
Status edge_signature(Computational_graph_ptr graph, const Edge* edge, bool java,
                      Signature* signature);
