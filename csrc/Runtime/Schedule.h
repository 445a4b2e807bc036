/* The inside of a program: values, the steps that compute them, and where each value lives. None of
 * it depends on the sizes of a run. */
#pragma once

#include "Program.h"
#include "Graph/Topology.h"

typedef enum {
    HOME_NOWHERE,   /* a node that the program does not reach */
    HOME_ARENA,     /* place: a slot */
    HOME_OPERAND,   /* place: an index into the caller's buffers */
    HOME_PARAMETER, /* place: an index into the program's `read` */
    HOME_PACKED,    /* place: an index into its `packed` */
    HOME_CONSTANT,  /* place: an index into its `constants` */
    HOME_CACHE      /* place: bytes into its `cache` */
} Home;

/* The first values are the graph's nodes; gradients and saved state follow. */
typedef struct {
    int like;  /* the node whose shape it has, or NONE for saved state */
    int owner; /* the value whose cells it uses: itself, unless it is a view or made in place */
    /* Of owners: */
    Home home;
    int64_t place;
    int last_step;    /* the last that needs its cells */
    int64_t estimate; /* of its bytes, with a guess for each symbol */
} Value;

typedef struct {
    Gradient_mode mode;
    int value;
    int row_set; /* an index into `wrt`, or NONE */
} Target;

/* A function's forward or gradient, or a chore of the executor's, such as adding two gradients. */
typedef struct {
    Status (*run)(const void* function, const Call* call);
    const Function* function; /* NULL for a chore */
    int edge, input_count, output_count;
    int operands; /* where its inputs, outputs and backwards start in the program's `operands` */
    int targets;  /* where its targets start, or NONE in the forward direction */
    int saved, latch;
    uint64_t key, in_place;
    bool cached; /* runs only after a parameter that it depends on changes */
} Step;

typedef struct {
    int node;
    Name name;
} Input;

typedef struct {
    int node;
    int parameter; /* NONE for other nodes */
    bool sparse;
} Wrt;

typedef struct program {
    Program_options options; /* its lists of nodes are not kept */
    Parameters_ptr parameters;
    LIST(Shape) declared; /* of each node */
    LIST(Value) values;
    LIST(Step) steps;
    LIST(int) operands;
    LIST(Target) targets;
    LIST(Input) inputs;
    LIST(int) outputs;
    LIST(Wrt) wrt;
    LIST(Parameter*) read; /* those whose own cells it uses */
    LIST(Packed_weight*) packed;
    LIST(Tensor_ptr) constants;
    LIST(const Function*) latches;
    int64_t symbol_count, slot_count, widest_step;

    LIST(char) cache;
    uint64_t* stamps; /* for each value in the cache, the sum of the versions that it came from */
    _Atomic uint64_t
        fresh_version; /* of the parameters, when the cache and `packed` were checked */
    Lock cache_lock;
    struct workspace* idle; /* a stack, changed inside the critical section */
} Program;

/* Where each kind of operand starts in the caller's lists. */
static inline int first_output(const Program* program) {
    return program->inputs.count;
}

static inline int first_backward(const Program* program) {
    return first_output(program) + program->outputs.count;
}

static inline int first_gradient(const Program* program) {
    const int seeds = program->outputs.count - program->options.aux_count;
    return first_backward(program) + (program->wrt.count ? seeds : 0);
}

static inline int operand_count(const Program* program) {
    return first_gradient(program) + program->wrt.count;
}

static inline Value* owner_of(const Program* program, int value) {
    Value* values = program->values.items;
    while (values[value].owner != value) value = values[value].owner;
    return &values[value];
}

/* What the passes of compile_program share. Each pass leaves the program fit to free. */
typedef struct {
    Program* program;
    Computational_graph_ptr graph;
    const Program_options* options;
    Signature* signatures; /* of each edge; their shapes are not kept */
    int* steps;            /* each edge's forward step, or NONE if it is not reached */
    int*
        latches; /* a hash table of 1 + each latched function's index, twice as long as the edges */
} Compilation;

Status schedule_forward(const Compilation* compilation);
Status schedule_backward(const Compilation* compilation);
Status plan_memory(Program* program);

/* For those passes. */
Status add_value(Program* program, int like, Home home, int64_t place, int* value);
Status add_step(Program* program, Step step);

/* Notes that the step now being added needs a value's cells. */
void keep_alive(Program* program, int value);

/* A step that writes or adds `source` to the target, or clears the target if `source` is NONE. */
Status add_chore(Program* program, int source, Target target);
