/* The two calls whose fixed cost shows: a function of one array, and a program's forward run.
 *
 * Through CFFI each array takes a buffer object and several attribute look-ups, which for a small
 * call cost more than the work. These read clean arrays directly. For anything else they give None,
 * and the general path converts it or says what is wrong.
 *
 * Each is bound to a tuple that starts with an address and the object that owns it. Holding the
 * owner keeps another thread from freeing it during a call. */
#include "sequenceprocessing.h"

enum { MOST_OPERANDS = 16, CLEAN = 0x101 /* C order, and aligned */ };

/* The start of an ndarray, which NumPy's own macros compile into every extension. */
typedef struct {
    PyObject_HEAD
    void* data;
    int rank;
    Py_ssize_t *sizes, *strides;
    PyObject *base, *dtype;
    int flags;
} Array;

/* The type, `empty`, and then each Dtype's dtype. */
enum { NDARRAY, EMPTY, FIRST_DTYPE, NUMPY_COUNT = FIRST_DTYPE + DTYPE_INT64 + 1 };
static PyObject* numpy[NUMPY_COUNT];

static bool read_array(PyObject* object, Shape* shape, void** cells) {
    const Array* array = (const Array*) object;
    if (!object || (PyObject*) Py_TYPE(object) != numpy[NDARRAY]) return false;
    if ((array->flags & CLEAN) != CLEAN || array->rank > MAX_RANK) return false;
    shape->rank = array->rank;
    for (int axis = 0; axis < array->rank; axis++) shape->size[axis] = array->sizes[axis];
    *cells = array->data;
    for (shape->dtype = 0; shape->dtype <= DTYPE_INT64; shape->dtype++)
        if (array->dtype == numpy[FIRST_DTYPE + shape->dtype]) return true;
    return false;
}

static PyObject* new_array(const Shape* shape, void** cells) {
    PyObject* sizes = PyTuple_New(shape->rank);
    for (int axis = 0; sizes && axis < shape->rank; axis++) {
        PyObject* size = PyLong_FromLongLong(shape->size[axis]);
        if (!size || PyTuple_SetItem(sizes, axis, size)) Py_CLEAR(sizes);
    }
    if (!sizes) return NULL;
    PyObject* dtype = numpy[FIRST_DTYPE + shape->dtype];
    PyObject* array = PyObject_CallFunctionObjArgs(numpy[EMPTY], sizes, dtype, NULL);
    Py_DECREF(sizes);
    if (array) *cells = ((Array*) array)->data;
    return array;
}

/* Bound to a Function of one input and one output. */
static PyObject* calculate(PyObject* bound, PyObject* x) {
    const Function* function = PyLong_AsVoidPtr(PyTuple_GetItem(bound, 0));
    Shape shapes[2];
    void *input, *output;
    Signature signature = {.input_count = 1, .inputs = shapes, .outputs = shapes + 1};
    if (!read_array(x, shapes, &input) || shapes->dtype == DTYPE_INT64 ||
        function_output_count(function) != 1 || infer_signature(function, &signature))
        Py_RETURN_NONE;
    PyObject* y = new_array(&shapes[1], &output);
    if (!y) return NULL;
    PyThreadState* thread = PyEval_SaveThread();
    const Status status = calculate_one(function, shapes, input, output);
    PyEval_RestoreThread(thread);
    if (!status) return y;
    Py_DECREF(y);
    Py_RETURN_NONE;
}

/* A list of the outputs, or False if the run failed. */
static PyObject* run_on(Program_ptr program, int inputs, Shape* shapes, void** buffers) {
    if (measure_program(program, shapes, NULL)) Py_RETURN_NONE;
    PyObject* outputs = PyList_New(program_operand_count(program) - inputs);
    for (int i = inputs; outputs && i < program_operand_count(program); i++) {
        PyObject* array = new_array(&shapes[i], &buffers[i]);
        if (!array || PyList_SetItem(outputs, i - inputs, array)) Py_CLEAR(outputs);
    }
    if (!outputs) return NULL;
    PyThreadState* thread = PyEval_SaveThread();
    const Status status = execute_program(program, shapes, buffers, NULL);
    PyEval_RestoreThread(thread);
    if (!status) return outputs;
    Py_DECREF(outputs);
    Py_RETURN_FALSE;
}

/* Bound to a program with no gradients, the names of its inputs, and the names that it lets
 * pass. Takes a dict of arrays, and holds them, since another thread could change it. */
static PyObject* run(PyObject* bound, PyObject* given) {
    Program_ptr program = PyLong_AsVoidPtr(PyTuple_GetItem(bound, 0));
    PyObject *names = PyTuple_GetItem(bound, 2), *others = PyTuple_GetItem(bound, 3);
    const int count = PyTuple_Size(names);
    if (!PyDict_CheckExact(given) || program_operand_count(program) > MOST_OPERANDS) Py_RETURN_NONE;
    Py_ssize_t unknown = PyDict_Size(given) - count;
    for (Py_ssize_t i = 0; unknown > 0 && i < PyTuple_Size(others); i++)
        unknown -= PyDict_Contains(given, PyTuple_GetItem(others, i)) == 1;

    PyObject* arrays[MOST_OPERANDS];
    Shape shapes[MOST_OPERANDS];
    void* buffers[MOST_OPERANDS];
    bool clean = unknown == 0;
    for (int i = 0; i < count; i++) {
        arrays[i] = PyObject_GetItem(given, PyTuple_GetItem(names, i));
        if (!arrays[i]) PyErr_Clear();
        clean = clean && read_array(arrays[i], &shapes[i], &buffers[i]);
    }
    PyObject* result = clean ? run_on(program, count, shapes, buffers) : Py_BuildValue("");
    for (int i = 0; i < count; i++) Py_XDECREF(arrays[i]);
    return result;
}

static PyMethodDef CALCULATE = {.ml_name = "calculate", .ml_meth = calculate, .ml_flags = METH_O};
static PyMethodDef RUN = {.ml_name = "run", .ml_meth = run, .ml_flags = METH_O};

static PyObject* bind_calculate(PyObject* unbound, PyObject* arguments) {
    (void) unbound;
    return PyCFunction_NewEx(&CALCULATE, arguments, NULL);
}

static PyObject* bind_run(PyObject* unbound, PyObject* arguments) {
    (void) unbound;
    return PyCFunction_NewEx(&RUN, arguments, NULL);
}

/* Adds the two binders to a module. Both it and the tuple of NumPy's objects are given by `id`. */
static void python_install_calls(uintptr_t module, uintptr_t objects) {
    static PyMethodDef binders[] = {
        {.ml_name = "bind_calculate", .ml_meth = bind_calculate, .ml_flags = METH_VARARGS},
        {.ml_name = "bind_run", .ml_meth = bind_run, .ml_flags = METH_VARARGS}};
    const PyGILState_STATE held = PyGILState_Ensure();
    for (int i = 0; i < NUMPY_COUNT; i++) numpy[i] = PySequence_GetItem((PyObject*) objects, i);
    for (int i = 0; i < 2; i++)
        PyModule_AddObject((PyObject*) module, binders[i].ml_name,
                           PyCFunction_NewEx(&binders[i], NULL, NULL));
    PyGILState_Release(held);
}
