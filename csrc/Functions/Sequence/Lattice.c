#include "Lattice.h"

#include "Kernels/Vector.h"
#include "Gemm/Gemm.h"
#include "Functions/Traversal.h"

/* A pass over each sequence that has tokens, and the tables that it uses. */
typedef struct pass {
    const Lattice* lattice;
    void (*visit)(const struct pass* pass, int64_t first, int64_t end, int64_t sequence);
    const void *marginals, *values;
    void *result, *past, *future;
} Pass;

#define KERNEL_TEXT "Functions/Sequence/Lattice.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(fill_sequence);
KERNEL_TABLE(sequence_marginals);
KERNEL_TABLE(sequence_covariances);
KERNEL_TABLE(share_pairs);

static void* carve_rows(Carver* carver, const Field* field, int64_t rows) {
    return carve(carver, multiply_sizes(rows, field->labels), cell_size(field->dtype));
}

Field carve_field(Carver* carver, const Shape* scores, int64_t sequences, const Call* call) {
    Field field = {.dtype = scores->dtype,
                   .tokens = scores->size[0],
                   .labels = scores->size[1],
                   .sequences = sequences};
    field.offsets = carve(carver, add_sizes(sequences, 1), sizeof(int64_t));
    field.peak = carve(carver, 1, sizeof(double));
    field.weights = carve_rows(carver, &field, field.labels);
    field.transposed = carve_rows(carver, &field, field.labels);
    if (!call) return field;
    field.scores = call->inputs[SCORES]->data;
    field.transitions = call->inputs[TRANSITIONS]->data;
    field.start = call->inputs[START]->data;
    field.end = call->inputs[END]->data;
    return field;
}

Lattice carve_lattice(Carver* carver, const Field* field, const int64_t* known) {
    Lattice lattice = {.field = field, .known = known};
    lattice.alpha = carve_rows(carver, field, field->tokens);
    lattice.mass = carve_rows(carver, field, field->tokens);
    lattice.inflow = carve_rows(carver, field, field->tokens);
    lattice.log_totals = carve(carver, field->sequences, sizeof(double));
    return lattice;
}

Status prepare_field(const Field* field, const Tensor* lengths) {
    const int64_t labels = field->labels;
    TRY(sequence_offsets(lengths, field->tokens, field->offsets));
    exponentiate_row(field->dtype, field->transitions, field->weights, labels * labels, 1,
                     field->peak);
    transpose_block(field->dtype, field->transposed, labels, field->weights, labels, labels, labels,
                    false);
    return STATUS_OK;
}

static void visit_sequences(const void* context, int64_t first, int64_t count) {
    const Pass* pass = context;
    const int64_t* offsets = pass->lattice->field->offsets;
    for (int64_t sequence = first; sequence < first + count; sequence++)
        if (offsets[sequence] < offsets[sequence + 1])
            pass->visit(pass, offsets[sequence], offsets[sequence + 1], sequence);
}

static void run_pass(Pass pass) {
    const Field* field = pass.lattice->field;
    const double cycles_a_token = 150 + field->labels * (3 + field->labels / 16.);
    parallel_ranges(field->sequences, cycles_a_token * field->tokens / greater(field->sequences, 1),
                    visit_sequences, &pass);
}

void fill_lattice(const Lattice* lattice) {
    memset(lattice->log_totals, 0, lattice->field->sequences * sizeof(double));
    run_pass((Pass){.lattice = lattice, .visit = PICK(fill_sequence, lattice->field->dtype)});
}

void find_marginals(const Lattice* lattice, void* marginals) {
    run_pass((Pass){.lattice = lattice,
                    .visit = PICK(sequence_marginals, lattice->field->dtype),
                    .result = marginals});
}

void find_covariances(const Lattice* lattice, const void* marginals, const void* values,
                      void* covariances, void* past, void* future) {
    run_pass((Pass){.lattice = lattice,
                    .visit = PICK(sequence_covariances, lattice->field->dtype),
                    .marginals = marginals,
                    .values = values,
                    .result = covariances,
                    .past = past,
                    .future = future});
}

typedef struct {
    void *shares, *masses, *products;
    int64_t bytes;
} Pair_tables;

static Pair_tables pair_tables(const Field* field, void* scratch) {
    Carver carver = {.block = scratch};
    Pair_tables tables = {0};
    tables.shares = carve_rows(&carver, field, field->tokens);
    tables.masses = carve_rows(&carver, field, field->tokens);
    tables.products = carve_rows(&carver, field, field->labels);
    tables.bytes = carver.used;
    return tables;
}

int64_t pair_scratch(const Field* field) {
    return pair_tables(field, NULL).bytes;
}

/* P(from | to) is mass·weight/inflow, so the sum over all tokens is one matrix product. */
void add_pairs(const Lattice* lattice, const void* before, const void* after, double scale,
               void* sums, void* scratch) {
    const Field* field = lattice->field;
    const Dtype dtype = field->dtype;
    const int64_t labels = field->labels;
    const Pair_tables tables = pair_tables(field, scratch);
    if (field->tokens < 2) return;
    PICK(share_pairs, dtype)(lattice, before, after, scale, sums, tables.shares);
    if (before)
        combine_strips(COMBINE_MULTIPLY, dtype, lattice->mass, before, tables.masses,
                       field->tokens * labels);
    gemm(&(Gemm){.dtype = dtype,
                 .m = labels,
                 .n = labels,
                 .k = field->tokens - 1,
                 .a = transposed(row_major(before ? tables.masses : lattice->mass, labels)),
                 .b = row_major(cell_at(tables.shares, dtype, labels), labels),
                 .c = tables.products,
                 .c_step = labels});
    combine_strips(COMBINE_MULTIPLY, dtype, tables.products, field->weights, tables.products,
                   labels * labels);
    scale_strip(dtype, sums, tables.products, scale, labels * labels, true);
}
