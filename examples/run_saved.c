/* Runs a program that Python saved, and prints the cells of its first output, a row on each line.
 *
 *     cc run_saved.c $(pkg-config --cflags --libs sequenceprocessing) -o run_saved
 *     run_saved [--precision=int8] PROGRAM ids=5,6,7 lengths=2,1
 *
 * An input's open size follows from the number of its cells. Where it has several, give its shape
 * before the cells, as in x=2x3:1,2,3,4,5,6. */
#include <sequenceprocessing.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Status refuse(const char* name, const char* complaint) {
    return report_error(STATUS_BAD_VALUE, "input '%s': %s", name, complaint);
}

static int64_t count_cells(const char* text) {
    int64_t count = *text != '\0';
    for (; *text; text++) count += *text == ',';
    return count;
}

/* From "2x3:". The program checks the sizes when it runs. */
static Status read_sizes(const char* name, const char* text, Shape* shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        char* end;
        shape->size[axis] = strtoll(text, &end, 10);
        if (end == text || *end != (axis + 1 < shape->rank ? 'x' : ':'))
            return refuse(name, "expected a size for each of its axes, as in 2x3:");
        text = end + 1;
    }
    return STATUS_OK;
}

static Status deduce_size(const char* name, int64_t cells, Shape* shape) {
    int64_t* open = NULL;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->size[axis] >= 0) continue;
        if (open) return refuse(name, "it has several open sizes, so give its shape, as in 2x3:");
        open = &shape->size[axis];
        *open = 1;
    }
    if (open && shape_cells(shape)) *open = cells / shape_cells(shape);
    return STATUS_OK;
}

static Status read_cells(const char* name, const char* text, const Tensor* tensor) {
    const Dtype dtype = tensor->shape.dtype;
    for (int64_t i = 0; i < shape_cells(&tensor->shape); i++) {
        char* end = NULL;
        errno = 0;
        if (dtype == DTYPE_INT64) ((int64_t*) tensor->data)[i] = strtoll(text, &end, 10);
        if (dtype == DTYPE_FLOAT32) ((float*) tensor->data)[i] = strtof(text, &end);
        if (dtype == DTYPE_FLOAT64) ((double*) tensor->data)[i] = strtod(text, &end);
        if (end == text || (*end && *end != ',') || (errno && dtype == DTYPE_INT64))
            return refuse(name, dtype == DTYPE_INT64 ? "expected integers" : "expected numbers");
        text = end + 1;
    }
    return STATUS_OK;
}

/* Gives an argument NAME=CELLS to the input of that name. */
static Status read_input(sp_Saved_ptr saved, char* argument, Tensor_ptr* inputs) {
    char* text = strrchr(argument, '=');
    if (!text) return report_error(STATUS_BAD_VALUE, "expected NAME=CELLS, got '%s'", argument);
    *text++ = '\0';
    const char* name = argument;
    int i = 0;
    while (i < sp_saved_input_count(saved) && strcmp(name, sp_saved_input_name(saved, i))) i++;
    if (i == sp_saved_input_count(saved)) return refuse(name, "the program has no such input");
    if (inputs[i]) return refuse(name, "it is given twice");

    Shape shape = *sp_saved_input_shape(saved, i);
    const char* colon = strchr(text, ':');
    const char* cells = colon ? colon + 1 : text;
    const int64_t count = count_cells(cells);
    if (colon ? read_sizes(name, text, &shape) : deduce_size(name, count, &shape))
        return last_status();
    if (shape_cells(&shape) != count) return refuse(name, "that many cells do not fill its shape");
    inputs[i] = create_tensor(&shape, NULL);
    return inputs[i] ? read_cells(name, cells, inputs[i]) : last_status();
}

static void print_cells(const Tensor* tensor) {
    const Shape* shape = &tensor->shape;
    const int64_t width = shape->rank ? shape->size[shape->rank - 1] : 1;
    for (int64_t i = 0; i < shape_cells(shape); i++) {
        if (shape->dtype == DTYPE_INT64) printf("%" PRId64, ((const int64_t*) tensor->data)[i]);
        if (shape->dtype == DTYPE_FLOAT32) printf("%.9g", ((const float*) tensor->data)[i]);
        if (shape->dtype == DTYPE_FLOAT64) printf("%.17g", ((const double*) tensor->data)[i]);
        putchar((i + 1) % width ? ' ' : '\n');
    }
}

/* Only a program with cached attention uses the state. For it, this is a sequence's first piece. */
static Status run(sp_Saved_ptr saved, const Tensor_ptr* inputs, Tensor_ptr* outputs) {
    sp_State_ptr state = sp_create_state();
    Status status = state ? sp_begin_piece(state) : last_status();
    if (!status) {
        status = run_program(sp_saved_program(saved), inputs, NULL, outputs, NULL);
        sp_end_piece(state, !status);
    }
    sp_free_state(state);
    return status;
}

static Status run_arguments(sp_Saved_ptr saved, char** arguments) {
    const int count = sp_saved_input_count(saved) + sp_saved_output_count(saved);
    Tensor_ptr* inputs = calloc(count, sizeof *inputs);
    if (!inputs) return report_error(STATUS_NO_MEMORY, "out of memory");
    Tensor_ptr* outputs = inputs + sp_saved_input_count(saved);
    Status status = STATUS_OK;
    while (!status && *arguments) status = read_input(saved, *arguments++, inputs);
    if (!status) status = run(saved, inputs, outputs);
    if (!status) print_cells(outputs[0]);
    for (int i = 0; i < count; i++) free_tensor(inputs[i]);
    free(inputs);
    return status;
}

/* Steps over the option, if it is there. */
static sp_Precision take_precision(char*** arguments) {
    static const char* const OPTIONS[] = {[SP_PRECISION_FULL] = "--precision=float32",
                                          [SP_PRECISION_BFLOAT16] = "--precision=bfloat16",
                                          [SP_PRECISION_INT8] = "--precision=int8",
                                          [SP_PRECISION_FLOAT16] = "--precision=float16"};
    for (int precision = 0; **arguments && precision <= SP_PRECISION_FLOAT16; precision++) {
        if (strcmp(**arguments, OPTIONS[precision])) continue;
        ++*arguments;
        return precision;
    }
    return SP_PRECISION_FULL;
}

int main(int count, char** arguments) {
    if (count) arguments++;
    const sp_Precision precision = take_precision(&arguments);
    if (!*arguments || **arguments == '-') {
        fputs(
            "usage: run_saved [--precision=float32|bfloat16|float16|int8] PROGRAM NAME=CELLS...\n",
            stderr);
        return 2;
    }
    sp_Saved_ptr saved = sp_load_program(*arguments, precision);
    const Status status = saved ? run_arguments(saved, arguments + 1) : last_status();
    if (status) fprintf(stderr, "run_saved: %s\n", last_error());
    sp_free_saved(saved);
    return status != STATUS_OK;
}
