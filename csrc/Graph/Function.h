/* The one kind of operation. A Function is the first field of every function's struct, and each
 * slot receives that struct. */
#pragma once

#include "../Tensor/Tensor.h"

BEGIN_PUBLIC

typedef struct function {
    /* For functions of one input. Each returns a new tensor, or NULL on failure. `derivative` is
     * Java's formula, and `value` is the function's OUTPUT. */
    Tensor_ptr (*calculate)(const void* function, const Tensor* tensor);
    Tensor_ptr (*derivative)(const void* function, const Tensor* value, const Tensor* backward);
    /* What the executor needs. Leave it NULL to run the two slots above in a graph: the output then
     * has the input's shape, and `derivative` serves as the gradient too. */
    const struct operation* operation;
} Function;

/* A shape rule's question and answer. The rule runs on symbolic sizes as a graph is built, and on
 * real ones whenever they change. Only shapes and byte counts may depend on real sizes. */
typedef struct signature {
    int input_count;
    const Shape* inputs;
    bool java; /* the gradient is to be Java's `derivative` */

    Shape* outputs;                    /* each starts as a copy of the first input */
    int64_t scratch, gradient_scratch; /* bytes, for the length of one call */
    int64_t saved;                     /* bytes, kept from forward for the gradient */

    /* Sets of inputs: bit i is input i, and bit 63 every later one too. */
    uint64_t reads;      /* those whose cells the gradient reads */
    uint64_t in_place;   /* those whose cells the first output may overwrite */
    uint64_t row_sparse; /* those whose gradient only adds to rows that it names to mark_row */
    bool reads_outputs;  /* the gradient reads the outputs' cells */
    bool view;           /* the output is the first input's cells, so forward has nothing to do */
    bool cached;         /* worth keeping between runs if every input is a parameter or constant */
    bool no_gradient;    /* no gradient flows back from the outputs */

    /* Where match_size notes the pairs of sizes that it assumed equal; may be NULL. */
    int64_t* assumed;
    int assumed_count, assumed_capacity;
} Signature;

typedef enum { GRADIENT_SKIP, GRADIENT_WRITE, GRADIENT_ACCUMULATE } Gradient_mode;

typedef struct gradient {
    Gradient_mode mode;
    Tensor* tensor; /* shaped like the input; NULL when skipped */
    struct row_set* rows;
} Gradient;

/* The buffers of one call. All are dense, and no two gradients share cells. In `gradient`, inputs
 * and outputs have their shapes, but their cells only if the signature reads them. */
typedef struct call {
    int input_count;
    Tensor* const* inputs;
    Tensor* const* outputs;
    Tensor* const* backward;   /* the gradient of each output; read only */
    const Gradient* gradients; /* one for each input */
    void *scratch, *saved;     /* aligned to 64 bytes */
    int64_t scratch_bytes;     /* at least what the signature asked for */
    int64_t latched;           /* what `latch` returned as the run began */
    uint64_t random;           /* a hash of the seed, the step and the edge */
    bool training, java;
    bool forward_only; /* no gradient will follow, so `saved` is only more scratch */
} Call;

/* Which Dtypes are let through to the shape rule. */
typedef enum {
    TYPES_REAL, /* all float32 or all float64 */
    TYPES_SAME, /* any one Dtype */
    TYPES_MIXED /* the rule checks them */
} Types;

typedef struct operation {
    const char* name;
    int min_inputs, max_inputs;
    Types types;
    Status (*shape)(const void* function, Signature* signature);
    Status (*forward)(const void* function, const Call* call);
    Status (*gradient)(const void* function, const Call* call);

    /* The rest may be NULL. */
    int (*output_count)(const void* function); /* otherwise 1 */
    int64_t (*latch)(const void* function);    /* reads, once a run, state that may change */
    /* Turns an output's shape into the one that `derivative` returns; otherwise they are equal. */
    Status (*derivative_shape)(const void* function, Shape* shape);
} Operation;

const char* function_name(const Function* function);
int function_output_count(const Function* function);

/* Checks the inputs and runs the shape rule. The caller sets the first three fields and `outputs`,
 * and zeroes the rest. */
Status infer_signature(const Function* function, Signature* signature);

/* For shape rules: whether two sizes can be equal. `*size` becomes the more definite of them. */
bool match_size(Signature* signature, int64_t* size, int64_t other);

/* For the gradients of `row_sparse` inputs, before adding to a row of the first axis. */
void mark_row(const Gradient* gradient, int64_t row);

/* Frees any function that this library created. Accepts NULL. */
void free_function(void* function);

END_PUBLIC
