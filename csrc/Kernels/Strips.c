#include "Strips.h"

#include "Pool.h"
#include "Vector.h"

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (order){__VA_ARGS__})
#endif

#define KERNEL_TEXT "Strips.inc"
#include "Stamp.inc"

void combine_strips(Combinator combinator, Dtype dtype, const void* a, const void* b, void* result,
                    int64_t count) {
    KERNEL_TABLE(combine);
    PICK(combine, dtype)(combinator, a, b, result, count);
}

void combine_slope(Combinator combinator, int side, Dtype dtype, const void* a, const void* b,
                   const void* g, void* result, int64_t count) {
    KERNEL_TABLE(left_slope);
    KERNEL_TABLE(right_slope);
    PICK(side ? right_slope : left_slope, dtype)(combinator, a, b, g, result, count);
}

void select_strips(Dtype dtype, const void* condition, const void* yes, const void* no,
                   void* result, int64_t count) {
    KERNEL_TABLE(select_cells);
    PICK(select_cells, dtype)(condition, yes, no, result, count);
}

double fold_strip(Combinator combinator, Dtype dtype, const void* cells, int64_t count) {
    KERNEL_TABLE(fold);
    return PICK(fold, dtype)(combinator, cells, count);
}

double sum_of_squares(Dtype dtype, const void* cells, int64_t count) {
    KERNEL_TABLE(squares);
    return PICK(squares, dtype)(cells, count);
}

void repeat_means(Dtype dtype, void* target, const void* source, int64_t rows, int64_t width,
                  bool squared) {
    KERNEL_TABLE(means);
    PICK(means, dtype)(target, source, rows, width, squared);
}

void exp_strip(Dtype dtype, const void* cells, const void* shift, void* result, int64_t count) {
    KERNEL_TABLE(exponentiate);
    PICK(exponentiate, dtype)(cells, shift, result, count);
}

double exponentiate_row(Dtype dtype, const void* x, void* result, int64_t count, double scale,
                        double* peak) {
    KERNEL_TABLE(exponentials);
    return PICK(exponentials, dtype)(x, result, count, scale, peak);
}

KERNEL_TABLE(fill);

void fill_strip(Dtype dtype, void* cells, double value, int64_t count) {
    PICK(fill, dtype)(cells, value, count, false);
}

void shift_strip(Dtype dtype, void* cells, double value, int64_t count) {
    PICK(fill, dtype)(cells, value, count, true);
}

void scale_strip(Dtype dtype, void* target, const void* source, double scale, int64_t count,
                 bool accumulate) {
    KERNEL_TABLE(scale_cells);
    PICK(scale_cells, dtype)(target, source, scale, count, accumulate);
}

void drop_strip(Dtype dtype, void* target, const void* source, int64_t count, bool accumulate,
                double p, uint64_t key, int64_t first) {
    KERNEL_TABLE(drop);
    const int64_t period = (int64_t) 1 << 32; /* each turn of the counter gets its own key */
    for (int64_t done = 0, run; done < count; done += run) {
        const int64_t cell = first + done;
        run = lesser(count - done, period - cell % period);
        PICK(drop, dtype)(cell_at(target, dtype, done), cell_at(source, dtype, done), run,
                          accumulate, p, scramble(key + cell / period), (uint32_t) cell);
    }
}

void transpose_block(Dtype dtype, void* target, int64_t target_step, const void* source,
                     int64_t source_step, int64_t rows, int64_t columns, bool accumulate) {
    KERNEL_TABLE(transpose);
    PICK(transpose, dtype)(target, target_step, source, source_step, rows, columns, accumulate);
}

typedef struct {
    Dtype dtype;
    void* target;
    const void* source;
    bool accumulate;
} Transfer;

static void transfer(const void* context, int64_t first, int64_t count) {
    const Transfer* job = context;
    void* target = cell_at(job->target, job->dtype, first);
    const void* source = cell_at(job->source, job->dtype, first);
    if (job->accumulate)
        combine_strips(COMBINE_ADD, job->dtype, target, source, target, count);
    else if (target != source)
        memcpy(target, source, count * cell_size(job->dtype));
}

void emit_cells(Dtype dtype, void* target, const void* source, int64_t count, bool accumulate) {
    parallel_ranges(
        count, 0.3, transfer,
        &(Transfer){.dtype = dtype, .target = target, .source = source, .accumulate = accumulate});
}
