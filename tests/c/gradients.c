#include "gradients.h"

enum { MOST = 12 };

/* A call's operands, in the order of gradient_into. */
typedef struct {
    int inputs, outputs;
    Shape shapes[2 * MOST];
    Tensor_ptr tensors[4 * MOST];
    void* buffers[4 * MOST];
} Operands;

static Operands make_operands(const Function* f, int count, const Shape* shapes,
                              const int64_t* integers, Dtype dtype) {
    Operands o = {.inputs = count, .outputs = function_output_count(f)};
    for (int i = 0; i < count; i++) {
        o.shapes[i] = shapes[i];
        if (shapes[i].dtype != DTYPE_INT64) o.shapes[i].dtype = dtype;
    }
    CHECK(!infer_signature(
        f, &(Signature){.input_count = count, .inputs = o.shapes, .outputs = o.shapes + count}));
    for (int i = 0; i < 2 * (count + o.outputs); i++) {
        const int like = i < count + o.outputs       ? i
                         : i < count + 2 * o.outputs ? i - o.outputs
                                                     : i - count - 2 * o.outputs;
        const Shape* shape = &o.shapes[like];
        const bool real = shape->dtype != DTYPE_INT64;
        o.tensors[i] =
            real ? random_tensor(*shape) : create_tensor(shape, i < count ? integers : NULL);
        o.buffers[i] = o.tensors[i]->data;
        if (!real && i < count) integers += shape_cells(shape);
    }
    return o;
}

/* Σ backward·output */
static double objective(const Function* f, const Operands* o) {
    double total = 0;
    CHECK(!calculate_into(f, o->inputs, o->shapes, o->buffers));
    for (int i = o->inputs; i < o->inputs + o->outputs; i++)
        for (int64_t j = 0; j < shape_cells(&o->shapes[i]); j++)
            total += isinf(cell(o->tensors[i], j))
                         ? 0
                         : cell(o->tensors[i], j) * cell(o->tensors[i + o->outputs], j);
    return total;
}

static void move_input(const Operands* o, int input, const Tensor* direction, double step) {
    for (int64_t j = 0; j < shape_cells(&direction->shape); j++)
        ((double*) o->buffers[input])[j] += step * cell(direction, j);
}

void check_function(void* f, int count, const Shape* shapes, const int64_t* integers) {
    const Operands wide = make_operands(f, count, shapes, integers, DTYPE_FLOAT64);
    const Operands narrow = make_operands(f, count, shapes, integers, DTYPE_FLOAT32);
    const int total = 2 * (count + wide.outputs);
    for (int i = 0; i < total; i++)
        for (int64_t j = 0; j < shape_cells(&wide.tensors[i]->shape); j++)
            if (wide.tensors[i]->shape.dtype != DTYPE_INT64)
                write_real(wide.buffers[i], DTYPE_FLOAT64, j, cell(narrow.tensors[i], j));
    objective(f, &wide);
    objective(f, &narrow);
    CHECK(!gradient_into(f, count, wide.shapes, wide.buffers, false) &&
          !gradient_into(f, count, narrow.shapes, narrow.buffers, false));
    bool close = true;
    for (int i = count; i < total; i++)
        for (int64_t j = 0; j < shape_cells(&wide.tensors[i]->shape); j++)
            close &= near(cell(narrow.tensors[i], j), cell(wide.tensors[i], j), 2e-4);
    report_check(close, function_name(f), __FILE__, __LINE__);
    for (int i = 0; i < count; i++) {
        if (shapes[i].dtype == DTYPE_INT64) continue;
        Tensor_ptr direction = random_tensor(wide.shapes[i]);
        double slope = 0;
        for (int64_t j = 0; j < shape_cells(&direction->shape); j++)
            slope += cell(direction, j) * cell(wide.tensors[total - count + i], j);
        move_input(&wide, i, direction, 1e-7);
        const double above = objective(f, &wide);
        move_input(&wide, i, direction, -2e-7);
        report_check(near((above - objective(f, &wide)) / 2e-7, slope, 1e-5), function_name(f),
                     __FILE__, __LINE__);
        move_input(&wide, i, direction, 1e-7);
        free_tensor(direction);
    }
    for (int i = 0; i < total; i++) {
        free_tensor(wide.tensors[i]);
        free_tensor(narrow.tensors[i]);
    }
    free_function(f);
}
