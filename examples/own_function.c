/* Builds and differentiates y = SquareRoot(Cube(x·w)), where Cube is a Function of our own. */
#include <sequenceprocessing.h>

#include <math.h>
#include <stdio.h>

static Tensor_ptr calculate_cube(const void* function, const Tensor* x) {
    (void) function;
    if (x->shape.dtype != DTYPE_FLOAT64) return NULL;
    Tensor_ptr y = duplicate_tensor(x);
    for (int64_t i = 0; y && i < shape_cells(&y->shape); i++) {
        double* cell = (double*) y->data + i;
        *cell = pow(*cell, 3);
    }
    return y;
}

/* As in Java, `value` is the output: 3x² is 3·∛y². A graph hands over dense tensors. */
static Tensor_ptr derivative_cube(const void* function, const Tensor* value,
                                  const Tensor* backward) {
    (void) function;
    Tensor_ptr dx = duplicate_tensor(backward);
    for (int64_t i = 0; dx && i < shape_cells(&dx->shape); i++)
        ((double*) dx->data)[i] *= 3 * pow(cbrt(((const double*) value->data)[i]), 2);
    return dx;
}

int main(void) {
    const Function cube = {.calculate = calculate_cube, .derivative = derivative_cube};
    Square_root_ptr root = create_square_root(0);
    Tensor_ptr row = create_tensor(&(Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {1, 2}},
                                   (double[]){1, 2});
    Tensor_ptr weights = create_tensor(&(Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {2, 1}},
                                       (double[]){2, 1});

    /* A failure gives NULL, which every later call passes on, so one check at the end will do. */
    Computational_graph_ptr graph = create_computational_graph(NULL);
    Computational_node_ptr x = add_input(
        graph, "x", &(Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {SIZE_UNKNOWN, 2}});
    Computational_node_ptr w = add_parameter(graph, weights);
    Computational_node_ptr y = add_multiplication_edge(graph, x, w, false);
    y = add_sequence_function_edge(graph, y, &cube, false);
    y = add_sequence_function_edge(graph, y, root, false);
    Program_ptr program = compile_program(
        graph, &(Program_options){.outputs = &y, .output_count = 1, .wrt = &w, .wrt_count = 1});

    Tensor_ptr value = NULL, gradient = NULL;
    const Status status = run_program(program, &row, NULL, &value, &gradient);
    if (status) {
        fprintf(stderr, "%s\n", last_error());
    } else {
        const double* dw = gradient->data;
        printf("y = %g, dy/dw = (%g, %g)\n", *(double*) value->data, dw[0], dw[1]);
    }

    free_tensor(value);
    free_tensor(gradient);
    free_tensor(row);
    free_tensor(weights);
    free_program(program);
    free_computational_graph(graph);
    free_square_root(root);
    return status;
}
