/* A graph compiled to a schedule and a memory plan. A program no longer needs its graph, takes new
 * sizes without recompiling, and may run on many threads at once. A warm run allocates nothing but
 * its results. */
#pragma once

#include "../Graph/ComputationalGraph.h"

BEGIN_PUBLIC

typedef struct program* Program_ptr;

/* Zero is the default of every field. */
typedef struct {
    const Computational_node_ptr* outputs;
    int output_count;
    const Computational_node_ptr*
        wrt; /* the nodes to give gradients for; none means forward only */
    int wrt_count;
    int aux_count; /* this many of the last outputs are not differentiated */
    bool java;     /* use Java's `derivative` for the gradient */
    bool training; /* turn dropout on */
    bool no_reuse; /* give each value memory of its own */
    bool poison;   /* fill dead memory with NaN, to catch an Operation that reads it */
} Program_options;

Program_ptr compile_program(Computational_graph_ptr graph, const Program_options* options);
void free_program(Program_ptr program);

/* Runs forward and, if the program has `wrt` nodes, backward. `inputs` has a tensor for each input
 * that the program reaches, in the order that they were added. `backward` has one for each
 * differentiated output, or is NULL for ones. Fills `outputs` and `gradients` with new tensors; on
 * failure there are none. */
Status run_program(Program_ptr program, const Tensor_ptr* inputs, const Tensor_ptr* backward,
                   Tensor_ptr* outputs, Tensor_ptr* gradients);

/* The calls below work on the caller's dense buffers. Their lists hold the program's operands in
 * this order: inputs, outputs and, if it has `wrt` nodes, backwards and gradients. */
int program_operand_count(Program_ptr program);

typedef struct {
    int64_t arena, arena_without_reuse; /* bytes for each concurrent run */
    int64_t cache;                      /* bytes of packed weights, shared by all runs */
} Footprint;

/* Given the shapes of the inputs, fills in the rest, and `footprint` unless it is NULL. */
Status measure_program(Program_ptr program, Shape* shapes, Footprint* footprint);

/* Unless `seconds` is NULL, adds to seconds[2·e] and seconds[2·e + 1] the time of the graph's edge
 * number e, forward and backward. */
Status execute_program(Program_ptr program, const Shape* shapes, void* const* buffers,
                       double* seconds);

END_PUBLIC
