/* From the records of an index to a graph. Each record is one call that builds it. */
#pragma once

#include "Reader.h"
#include "SavedProgram.h"
#include "Source.h"

typedef struct {
    char* name;
    Shape shape;
} Saved_input;

typedef struct {
    Shape shape;
    int64_t offset; /* of its cells in the source */
    int packings;   /* that it is part of */
} Saved_tensor;

typedef struct {
    Reader reader;
    const Source* source;                         /* NULL to leave constants as zeros */
    int64_t first_cell, extent;                   /* the offsets between which tensors lie */
    int64_t tensor_bytes, operands, packed_parts; /* so far */
    Computational_graph_ptr graph;
    LIST(Computational_node_ptr) nodes, outputs;
    LIST(Saved_input) inputs;
    LIST(Saved_tensor) parameters; /* declared, and still to be read */
} Replay;

/* Fills a zeroed Replay from an index whose head has been checked. Free it whatever happens. */
Status replay_records(Replay* replay, const int64_t* index, const Source* source,
                      sp_Precision precision);

/* Frees all but the functions and the inputs, which a program's owner needs. */
void free_topology(Replay* replay);
void free_replay(Replay* replay);
