#include "Contraction.h"

#include "Kernels/Pool.h"

#include <math.h>

typedef struct {
    Gemm gemm;
    Nest batch; /* the kept axes that are not the matrix's; theirs have size 1 here */
} Products;

static void copy_axis(Nest* target, int to, const Nest* source, int from) {
    target->size[to] = source->size[from];
    target->output.stride[to] = source->output.stride[from];
    for (int i = 0; i < 2; i++) target->inputs[i].stride[to] = source->inputs[i].stride[from];
}

/* Puts the folded axes last, where they can merge, and returns how many remain. */
static int gather_folded(Nest* nest) {
    const Nest before = *nest;
    int next = 0, folded = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < before.rank; axis++)
            if ((before.output.stride[axis] == 0) == pass) copy_axis(nest, next++, &before, axis);
    simplify_nest(nest);
    for (int axis = 0; axis < nest->rank; axis++) folded += !nest->output.stride[axis];
    return folded;
}

/* An input alone, over the axes that it has. The output is a dense copy's, but has no cells yet. */
static Nest own_nest(const Nest* nest, int input, int64_t* cells) {
    Nest own = *nest;
    own.inputs[0] = nest->inputs[input];
    own.input_count = 1;
    *cells = 1;
    for (int axis = nest->rank - 1; axis >= 0; axis--) {
        const bool has = own.inputs[0].stride[axis];
        own.output.stride[axis] = has ? *cells : 0;
        *cells *= own.size[axis] = has ? own.size[axis] : 1;
    }
    return own;
}

static void repack(Nest* nest, void* scratch) {
    for (int i = 0; i < 2; i++) {
        int64_t cells;
        Nest copy = own_nest(nest, i, &cells);
        copy.output.data = scratch;
        fold_nest(&copy, NULL, NULL, COMBINE_ADD, false);
        nest->inputs[i] = copy.output;
        scratch = cell_at(scratch, copy.output.dtype, cells);
    }
}

static double extreme(const Nest* nest, int input, Combinator fold) {
    int64_t cells;
    Strip result;
    Nest own = own_nest(nest, input, &cells);
    own.output = (Walk){.data = &result, .dtype = nest->output.dtype, .stride = {0}};
    fold_nest(&own, NULL, NULL, fold, false);
    return read_cell(&result, own.output.dtype, 0);
}

/* The vector max and min lose a NaN, so they serve only where no sum can be one. */
static bool sums_are_ordered(const Nest* nest) {
    return !isnan(extreme(nest, 0, COMBINE_MAX) + extreme(nest, 1, COMBINE_MIN)) &&
           !isnan(extreme(nest, 0, COMBINE_MIN) + extreme(nest, 1, COMBINE_MAX));
}

static void run_product(const void* context, int64_t index) {
    const Products* products = context;
    const Nest* batch = &products->batch;
    Gemm job = products->gemm;
    for (int axis = batch->rank - 1; axis >= 0; index /= batch->size[axis--]) {
        const int64_t step = index % batch->size[axis];
        job.a.data = cell_at(job.a.data, job.dtype, step * batch->inputs[0].stride[axis]);
        job.b.data = cell_at(job.b.data, job.dtype, step * batch->inputs[1].stride[axis]);
        job.c = cell_at(job.c, job.dtype, step * batch->output.stride[axis]);
    }
    gemm(&job);
}

bool contract_nest(const Nest* given, Product product, bool accumulate, void* scratch) {
    Products products = {.batch = *given};
    Nest* nest = &products.batch;
    int folded = gather_folded(nest), rows = -1, columns = -1;
    for (int axis = 0; axis < nest->rank; axis++) {
        const bool shared = nest->inputs[0].stride[axis] && nest->inputs[1].stride[axis];
        if (nest->size[axis] == 0 || (!nest->output.stride[axis] && !shared)) return false;
    }
    if (folded > 1 && scratch) {
        repack(nest, scratch);
        folded = gather_folded(nest);
    }

    /* The columns are the output's dense axis. Every product is symmetric, so let b have it. */
    for (int axis = 0; axis < nest->rank; axis++)
        if (nest->output.stride[axis] == 1) columns = axis;
    if (folded != 1 || columns < 0) return false;
    const int side = nest->inputs[0].stride[columns] != 0, depth = nest->rank - 1;
    const Walk a = nest->inputs[side], b = nest->inputs[!side];
    nest->inputs[0] = a;
    nest->inputs[1] = b;
    for (int axis = 0; axis < depth; axis++)
        if (!b.stride[axis] && (rows < 0 || nest->size[axis] > nest->size[rows])) rows = axis;
    /* One row against the rows of a matrix is a series of dot products, which need no packing. */
    if (a.stride[columns] || !b.stride[columns] || (rows < 0 && b.stride[columns] != 1))
        return false;
    if (product >= PRODUCT_MAX_PLUS && !sums_are_ordered(nest)) return false;

    const Gemm* job = &products.gemm;
    products.gemm = (Gemm){
        .dtype = a.dtype,
        .m = rows < 0 ? 1 : nest->size[rows],
        .n = nest->size[columns],
        .k = nest->size[depth],
        .a = {.data = a.data, .row = rows < 0 ? 0 : a.stride[rows], .column = a.stride[depth]},
        .b = {.data = b.data, .row = b.stride[depth], .column = b.stride[columns]},
        .c = (void*) nest->output.data,
        .c_step = rows < 0 ? 0 : nest->output.stride[rows],
        .accumulate = accumulate,
        .product = product};
    int64_t count = 1;
    for (int axis = 0; axis < nest->rank; axis++) {
        if (axis == rows || axis == columns || axis == depth) nest->size[axis] = 1;
        count *= nest->size[axis];
    }
    parallel_for(count, count * (100 + 0.1 * job->m * job->n * job->k), run_product, &products);
    return true;
}
