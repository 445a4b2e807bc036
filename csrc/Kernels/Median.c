#include "Median.h"

#include "Pool.h"
#include "Strips.h"

#include <math.h>

typedef struct {
    const Nest* nest;
    Nest row; /* over the folded axes alone, writing each term to its own cell */
    Formula formula;
    const void* context;
    void *low, *high, *scratch;
    int64_t cells, terms, lanes;
} Medians;

/* Hoare's selection, on pivots drawn by a hash: puts the k-th smallest in place, with nothing
 * larger before it and nothing smaller after. */
static inline double select_cell(Dtype dtype, void* cells, int64_t count, int64_t k) {
    for (int64_t left = 0, right = count - 1; left < right;) {
        const double pivot =
            read_cell(cells, dtype, left + scramble(left + right * count) % (right - left + 1));
        int64_t i = left, j = right;
        while (i <= j) {
            while (read_cell(cells, dtype, i) < pivot) i++;
            while (read_cell(cells, dtype, j) > pivot) j--;
            if (i > j) break;
            const double held = read_cell(cells, dtype, i);
            write_real(cells, dtype, i++, read_cell(cells, dtype, j));
            write_real(cells, dtype, j--, held);
        }
        if (j < k) left = i;
        if (k < i) right = j;
    }
    return read_cell(cells, dtype, k);
}

static void run_lane(const void* context, int64_t lane) {
    const Medians* job = context;
    const Nest* nest = job->nest;
    const Dtype dtype = nest->output.dtype;
    Nest row = job->row;
    void* terms = cell_at(job->scratch, dtype, lane * job->terms);
    row.output.data = terms;
    for (int64_t cell = job->cells * lane / job->lanes; cell < job->cells * (lane + 1) / job->lanes;
         cell++) {
        for (int i = 0; i < nest->input_count; i++) {
            int64_t offset = 0;
            for (int axis = 0; axis < nest->rank; axis++)
                if (nest->output.stride[axis])
                    offset += cell / nest->output.stride[axis] % nest->size[axis] *
                              nest->inputs[i].stride[axis];
            row.inputs[i].data = cell_at(nest->inputs[i].data, dtype, offset);
        }
        fold_nest(&row, job->formula, job->context, COMBINE_ADD, false);
        double low = NAN, high = NAN;
        if (job->terms > 0 && !isnan(fold_strip(COMBINE_MAX, dtype, terms, job->terms))) {
            high = select_cell(dtype, terms, job->terms, job->terms / 2);
            low = job->terms % 2 ? high : fold_strip(COMBINE_MAX, dtype, terms, job->terms / 2);
        }
        if (job->high) write_real(job->high, dtype, cell, high);
        write_real(job->low, dtype, cell, job->high || low == high ? low : low / 2 + high / 2);
    }
}

void middle_values(const Nest* nest, Formula formula, const void* context, void* low, void* high,
                   void* scratch, int64_t scratch_bytes) {
    Medians job = {.nest = nest,
                   .row = *nest,
                   .formula = formula,
                   .context = context,
                   .low = low,
                   .high = high,
                   .scratch = scratch,
                   .cells = 1,
                   .terms = 1};
    for (int axis = nest->rank - 1; axis >= 0; axis--) {
        const bool kept = nest->output.stride[axis];
        job.row.output.stride[axis] = kept ? 0 : greater(job.terms, 1);
        if (kept) job.row.size[axis] = 1;
        *(kept ? &job.cells : &job.terms) *= nest->size[axis];
    }
    const int64_t rows =
        job.terms ? scratch_bytes / (job.terms * cell_size(nest->output.dtype)) : 1;
    job.lanes = lesser(lesser(rows, job.cells), get_num_threads());
    parallel_for(job.lanes, job.cells * (500 + 30. * job.terms), run_lane, &job);
}
