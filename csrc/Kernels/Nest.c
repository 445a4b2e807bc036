#include "Nest.h"

#include "Pool.h"
#include "Strips.h"

#include <math.h>

enum { PARTS = 16 /* of one long fold, for the pool */, LINEAR_TERMS = 16 };

/* Strips run along one axis. A task makes one strip of the output, or one cell if that axis is
 * folded, from its terms. */
typedef struct {
    Nest nest;
    Formula formula;
    const void* context;
    Combinator fold;
    bool accumulate, along_kept;
    int along, kept[NEST_RANK], kept_count, folded[NEST_RANK], folded_count;
    int64_t strips, tasks, terms;
} Plan;

/* A position: a cell offset for each input and then the output, and a strip's length. */
typedef struct {
    int64_t offset[NEST_INPUTS + 1], length;
} Place;

void start_nest(Nest* nest, const Shape* shape) {
    nest->rank = shape->rank;
    nest->input_count = 0;
    nest->finish = NULL;
    memcpy(nest->size, shape->size, sizeof shape->size);
}

Walk broadcast_walk(const void* data, const Shape* shape, int rank) {
    Walk walk = {.data = data, .dtype = shape->dtype, .stride = {0}};
    int64_t* stride = walk.stride + rank - shape->rank;
    dense_strides(shape, stride);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->size[axis] == 1) stride[axis] = 0;
    return walk;
}

void combine_formula(const void* context, Dtype dtype, const void* const* strips, void* result,
                     int64_t count) {
    combine_strips(*(const Combinator*) context, dtype, strips[0], strips[1], result, count);
}

static Walk* operand(const Nest* nest, int index) {
    return (Walk*) (index < nest->input_count ? &nest->inputs[index] : &nest->output);
}

void simplify_nest(Nest* nest) {
    int rank = 0;
    for (int axis = 0; axis < nest->rank; axis++) {
        const int64_t size = nest->size[axis];
        if (size == 1) continue;
        bool merges = rank > 0 && size > 0;
        for (int i = 0; merges && i <= nest->input_count; i++)
            merges = operand(nest, i)->stride[rank - 1] == operand(nest, i)->stride[axis] * size;
        if (merges)
            nest->size[rank - 1] *= size;
        else
            nest->size[rank++] = size;
        for (int i = 0; i <= nest->input_count; i++)
            operand(nest, i)->stride[rank - 1] = operand(nest, i)->stride[axis];
    }
    nest->rank = rank;
    if (rank > 0) return;
    nest->rank = nest->size[0] = 1;
    for (int i = 0; i <= nest->input_count; i++) operand(nest, i)->stride[0] = 1;
}

/* The axis with the fewest cycles a cell: long strips, and few operands to gather. */
static int cheapest_axis(const Nest* nest) {
    int best = 0;
    double least = INFINITY;
    for (int axis = 0; axis < nest->rank; axis++) {
        double cost = (nest->output.stride[axis] ? 60. : 90.) / lesser(nest->size[axis] + 1, STRIP);
        for (int i = 0; i <= nest->input_count; i++) {
            const int64_t stride = operand(nest, i)->stride[axis];
            cost += stride == 1 ? 0 : stride == 0 ? 0.1 : 2;
        }
        if (cost <= least) {
            least = cost;
            best = axis;
        }
    }
    return best;
}

static void advance(const Nest* nest, Place* place, int axis, int64_t steps) {
    for (int i = 0; i <= nest->input_count; i++)
        place->offset[i] += steps * operand(nest, i)->stride[axis];
}

/* Moves to the `index`-th place, in row-major order, of some axes and perhaps of the strips. */
static Place locate(const Plan* plan, Place place, int64_t index, const int* axes, int count,
                    bool strips) {
    const Nest* nest = &plan->nest;
    if (strips && plan->strips > 1) {
        const int64_t start = index % plan->strips * STRIP;
        advance(nest, &place, plan->along, start);
        place.length = lesser(STRIP, nest->size[plan->along] - start);
        index /= plan->strips;
    }
    for (int i = count - 1; i > 0; index /= nest->size[axes[i--]])
        advance(nest, &place, axes[i], index % nest->size[axes[i]]);
    if (count > 0) advance(nest, &place, axes[0], index);
    return place;
}

static const void* gather(const Walk* walk, int64_t offset, int64_t step, int64_t length,
                          Dtype dtype, void* spare) {
    const void* cells = cell_at(walk->data, walk->dtype, offset);
    if (step == 1 && walk->dtype == dtype) return cells;
    if (step == 0)
        fill_strip(dtype, spare, read_cell(cells, walk->dtype, 0), length);
    else if (dtype == DTYPE_FLOAT32 && walk->dtype == dtype)
        for (int64_t i = 0; i < length; i++) ((float*) spare)[i] = ((const float*) cells)[i * step];
    else
        for (int64_t i = 0; i < length; i++)
            write_real(spare, dtype, i, read_cell(cells, walk->dtype, i * step));
    return spare;
}

/* The formula's strip at a place. It lies in `result` unless it can be read where it is. */
static const void* form_strip(const Plan* plan, const Place* place, void* result) {
    const Walk* inputs = plan->nest.inputs;
    const Dtype dtype = plan->nest.output.dtype;
    if (!plan->formula)
        return gather(inputs, place->offset[0], inputs->stride[plan->along], place->length, dtype,
                      result);
    Strip spares[NEST_INPUTS];
    const void* strips[NEST_INPUTS];
    for (int i = 0; i < plan->nest.input_count; i++)
        strips[i] = gather(&inputs[i], place->offset[i], inputs[i].stride[plan->along],
                           place->length, dtype, &spares[i]);
    plan->formula(plan->context, dtype, strips, result, place->length);
    return result;
}

/* One term of a task. Not inlined, so that its strips stay out of the recursion's frames. */
static __attribute__((noinline)) const void* evaluate(const Plan* plan, const Place* task,
                                                      int64_t term, void* result) {
    const Dtype dtype = plan->nest.output.dtype;
    const Place place =
        locate(plan, *task, term, plan->folded, plan->folded_count, !plan->along_kept);
    Strip formed;
    if (plan->along_kept) return form_strip(plan, &place, result);
    const void* cells = form_strip(plan, &place, &formed);
    write_real(result, dtype, 0, fold_strip(plan->fold, dtype, cells, place.length));
    return result;
}

static int64_t task_width(const Plan* plan, const Place* task) {
    return plan->along_kept ? task->length : 1;
}

static void fold_terms(const Plan* plan, const Place* task, int64_t first, int64_t count,
                       void* total) {
    const Dtype dtype = plan->nest.output.dtype;
    const int64_t width = task_width(plan, task);
    Strip next;
    if (count > LINEAR_TERMS) {
        fold_terms(plan, task, first, count / 2, total);
        fold_terms(plan, task, first + count / 2, count - count / 2, &next);
        combine_strips(plan->fold, dtype, total, &next, total, width);
    } else if (count > 0) {
        const void* so_far = evaluate(plan, task, first, total);
        for (int64_t term = first + 1; term < first + count; term++, so_far = total)
            combine_strips(plan->fold, dtype, so_far, evaluate(plan, task, term, &next), total,
                           width);
        if (so_far != total) memcpy(total, so_far, width * cell_size(dtype));
    } else {
        const double unit = plan->fold == COMBINE_MAX   ? -INFINITY
                            : plan->fold == COMBINE_MIN ? INFINITY
                                                        : plan->fold == COMBINE_MULTIPLY;
        fill_strip(dtype, total, unit, width);
    }
}

typedef struct {
    const Plan* plan;
    const Place* task;
    Strip* totals;
} Parts;

static void fold_part(const void* context, int64_t part) {
    const Parts* parts = context;
    const int64_t length = divide_up(parts->plan->terms, PARTS), first = part * length;
    fold_terms(parts->plan, parts->task, first, lesser(length, parts->plan->terms - first),
               &parts->totals[part]);
}

static double task_cycles(const Plan* plan) {
    return (plan->terms + 0.1) * (60 + lesser(plan->nest.size[plan->along], STRIP) / 2);
}

static __attribute__((noinline)) void fold_in_parts(const Plan* plan, const Place* task,
                                                    void* total) {
    Strip totals[PARTS];
    parallel_for(PARTS, task_cycles(plan), fold_part,
                 &(Parts){.plan = plan, .task = task, .totals = totals});
    for (int part = 1; part < PARTS; part++)
        combine_strips(plan->fold, plan->nest.output.dtype, part == 1 ? totals : total,
                       &totals[part], total, task_width(plan, task));
}

static bool folds_in_parts(const Plan* plan) {
    return plan->tasks < PARTS / 2 && plan->terms >= PARTS * LINEAR_TERMS;
}

static void run_tasks(const void* context, int64_t first, int64_t count) {
    const Plan* plan = context;
    const Walk* output = &plan->nest.output;
    const Dtype dtype = output->dtype;
    const Place origin = {.length = plan->nest.size[plan->along]};
    for (int64_t index = first; index < first + count; index++) {
        const Place task =
            locate(plan, origin, index, plan->kept, plan->kept_count, plan->along_kept);
        const int64_t width = task_width(plan, &task), step = output->stride[plan->along];
        void* target = cell_at(output->data, dtype, task.offset[plan->nest.input_count]);
        const bool dense = (step == 1 || width == 1) && !plan->nest.finish;
        Strip spare;
        void* total = dense && !plan->accumulate ? target : &spare;
        if (folds_in_parts(plan))
            fold_in_parts(plan, &task, total);
        else
            fold_terms(plan, &task, 0, plan->terms, total);
        if (dense && plan->accumulate)
            combine_strips(COMBINE_ADD, dtype, target, total, target, width);
        for (int64_t i = 0; !dense && i < width; i++) {
            double cell = read_cell(total, dtype, i);
            if (plan->nest.finish)
                cell = plan->nest.finish(read_cell(target, dtype, i * step), cell);
            else if (plan->accumulate)
                cell += read_cell(target, dtype, i * step);
            write_real(target, dtype, i * step, cell);
        }
    }
}

void fold_nest(const Nest* nest, Formula formula, const void* context, Combinator fold,
               bool accumulate) {
    Plan plan = {.nest = *nest,
                 .formula = formula,
                 .context = context,
                 .fold = fold,
                 .accumulate = accumulate,
                 .tasks = 1,
                 .terms = 1};
    nest = &plan.nest;
    simplify_nest(&plan.nest);
    plan.along = cheapest_axis(nest);
    plan.along_kept = nest->output.stride[plan.along] != 0;
    plan.strips = divide_up(nest->size[plan.along], STRIP);
    *(plan.along_kept ? &plan.tasks : &plan.terms) = plan.strips;
    for (int axis = 0; axis < nest->rank; axis++) {
        if (axis == plan.along) continue;
        if (nest->output.stride[axis]) {
            plan.kept[plan.kept_count++] = axis;
            plan.tasks *= nest->size[axis];
        } else {
            plan.folded[plan.folded_count++] = axis;
            plan.terms *= nest->size[axis];
        }
    }
    if (folds_in_parts(&plan))
        run_tasks(&plan, 0, plan.tasks);
    else
        parallel_ranges(plan.tasks, task_cycles(&plan), run_tasks, &plan);
}
