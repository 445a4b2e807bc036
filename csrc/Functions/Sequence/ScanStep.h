/* The step of a scan: a list of edges, run forward and backward in its caller's scratch.
 *
 * It is no Program, because all that a program fixes when it is compiled or begins a run comes here
 * from the call: the weights, which gradients are wanted and where they add up, and the dropout. */
#pragma once

#include "Functions/Scan.h"
#include "Functions/ShapeRules.h"

typedef struct {
    int value;
    bool repeated; /* an earlier input of its edge is the same value */
} Step_operand;

typedef struct {
    sp_Step_edge given;
    int first_operand, first_output, output_count;
} Step_edge;

typedef struct {
    int edge_count, operand_count, value_count;
    int first_captured, input_count; /* the first values are its inputs */
    int widest;                      /* the most inputs and outputs of an edge */
    Step_edge* edges;
    Step_operand* operands;
} Step;

/* Fills the arrays of a step whose counts of edges and inputs are set, or refuses the wiring. */
Status wire_step(Step* step, const sp_Step_edge* edges, const int* operands);

typedef struct {
    Tensor tensor, slope;
    int64_t room; /* bytes, for each of the two */
    bool varies;  /* its slope is wanted */
    bool written; /* its slope holds something */
} Step_value;

/* All that changes as a step runs. The owner gives each input its cells, shapes and `varies`. */
typedef struct {
    const Step* step;
    const Call* call; /* the scan's own */
    bool java, backward;
    Step_value* values;
    int64_t* latched; /* for each edge */
    struct edge_memory* edges;
    Tensor* spares; /* for each operand: the slope of a repeated one */
    void* scratch;
    int64_t scratch_bytes;
    /* Room for one edge's lists: */
    Shape* shapes;
    Tensor** tensors;
    Gradient* gradients;
} Step_frame;

/* Takes room for the tables of a frame whose `step` is set. They must then be zeroed. */
void carve_frame(Step_frame* frame, Carver* carver);

/* Derives every shape from those of the inputs. The first fit takes memory from `carver`. Later
 * ones, given NULL, keep within that. */
Status fit_step(Step_frame* frame, Carver* carver);

/* Reads the state of each function that has some, such as a Switch, into `latched`. */
void latch_step(const Step_frame* frame);

Status run_step(const Step_frame* frame, sp_When when, uint64_t random);

/* Where the next term of a value's slope goes. */
Gradient next_term(Step_value* value);

/* Carries the slopes that are written back to the inputs, adding to any that is written already. */
Status differentiate_step(const Step_frame* frame, uint64_t random);
